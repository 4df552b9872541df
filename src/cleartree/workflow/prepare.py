"""From coded rows to training and test rows, by maps and reductions that run wherever the parts are."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.errors import DataError, flag
from cleartree._support.runtime import announce
from cleartree.data.encoding import CellProblems, RowEncoder
from cleartree.data.infer.column_types import level_counts
from cleartree.data.infer.leaks import FIRST_LEVEL, note_skipped_levels
from cleartree.data.infer.plan import TablePlan
from cleartree.data.notation import read_numbers
from cleartree.data.notices import Notices
from cleartree.data.raw import code_type
from cleartree.data.rows import Parts, Rows
from cleartree.options.fit import FitOptions
from cleartree.outcomes.registry import outcome_of
from cleartree.tree.column import MISSING, UNSEEN, Column
from cleartree.tree.schema import Schema
from cleartree.workflow.coding import Account, CodedRows
from cleartree.workflow.holding_out import Split, hold_out
from cleartree.workflow.screening import Screen


@dataclass(frozen=True, eq=False)
class Prepared:
    """Rows that are dealt and screened, and the schema that their training rows give."""

    schema: Schema
    split: Split
    skipped: int | None  # None if min_cell hides it.
    leaks: list[str]
    screen: Screen
    _recodings: dict[int, Array | None]  # For each kept feature, from its codes to its values.

    def pile(self, pile: int, carrying: Container[str]) -> Parts[Rows]:
        """The training or the test rows, encoded as the schema says."""
        return self.split.dealt.map(partial(_finish, pile=pile, recodings=self._recodings, carrying=carrying))


def _account_of(rows: CodedRows) -> Account:
    return rows.account


def prepare(
    plan: TablePlan, encoder: RowEncoder, coded: Parts[CodedRows], request: FitOptions, notices: Notices
) -> Prepared:
    target, columns = encoder.target, [column for column in encoder.features if column]
    min_cell = request.settings.min_cell or 0
    announce("Setting test rows aside and checking for leaks")
    account = coded.reduce(_account_of, Account.merge)
    tally, skipped = account.tally, account.tally.no_target + account.tally.zero_weight
    tally.min_cell = min_cell
    tally.report_skipped(encoder, notices)
    advice = f"List it in {flag('na')} if it means missing, or name the column in {flag('categorical')}."
    tally.report_features(plan.features, notices, advice)
    _note_where_skipped(plan, columns, account, min_cell, notices)

    rows = tally.rows - skipped
    if not rows:
        raise DataError(f"No row of {plan.info.origin} has a usable value of {target.column.name!r}.")
    split = hold_out(coded, rows, plan, request, notices)
    screen = Screen.of(columns, target, plan.roles.pinned)
    summaries = screen.evidence(split.dealt)
    summary, leaks = summaries[0], screen.leaks(summaries)
    features, recodings = [], {}
    for at, column in enumerate(plan.features):
        if at in leaks:
            what = "Left out as leaks, because the target alone determines them"
            notices.about(column.name, what, f"To use one, list it with the others in {flag('features')}.")
            continue
        for part, evidence in zip(screen.targets, summaries, strict=True):
            evidence.note_suspects(at, columns[at], part, not column.has_levels, min_cell, notices)
        feature, recodings[at] = _as_trained(column, columns[at], summary.tables[at].sum(axis=1))
        features.append(feature)
    trained = [
        outcome_of(part).reading.as_trained(part, request.columns, evidence.totals, notices)
        for part, evidence in zip(target.predicted, summaries, strict=True)
    ]
    target = replace(target, parts=tuple(trained)) if len(trained) > 1 else trained[0]
    schema = Schema(
        tuple(features),
        target,
        plan.weight,
        plan.group,
        had_header=plan.info.had_header,
        frequency=plan.frequency,
    )
    left_out = [columns[at].name for at in leaks]
    later_screen = Screen.of(features, target, plan.roles.pinned)
    return Prepared(schema, split, _skipped(tally, encoder), left_out, later_screen, recodings)


def _skipped(tally: CellProblems, encoder: RowEncoder) -> int | None:
    """None if that, less the counts that notices give, could be a small count."""
    strays = [tally.strays[part.column.name] for part in encoder.target.read]
    weightless = tally.zero_weight if encoder.weight else 0  # A frequency of 0 is nobody.
    if any(0 < count < tally.min_cell for count in (tally.no_target - sum(strays), *strays, weightless)):
        return None
    return tally.no_target + weightless


def _note_where_skipped(
    plan: TablePlan, columns: Sequence[Column], account: Account, min_cell: int, notices: Notices
) -> None:
    features, totals = sorted(account.by_level), []
    for column in (columns[at] for at in features):
        profile = plan.profile.columns[column.name]
        counts = level_counts(column, profile)
        rows = [counts[level] for level in column.levels]
        totals.append(np.array([0, profile.rows - profile.absent - sum(rows), *rows]))
    note_skipped_levels(
        [columns[at] for at in features], [account.by_level[at] for at in features], totals, min_cell, notices
    )


def _as_trained(column: Column, coded: Column, rows_by_level: Array) -> tuple[Column, Array | None]:
    """The column as its training rows show it, and a table from its codes to its values."""
    column = replace(column, had_missing=bool(rows_by_level[:FIRST_LEVEL].any()))
    if column.kind == "numeric" and coded.has_levels:
        numbers = np.append(read_numbers(coded.levels), [np.nan, np.nan])
        exact = np.abs(numbers[:-2]).max(initial=0) < 1 << 24 and (numbers[:-2] % 1 == 0).all()
        return column, numbers.astype(np.float32) if exact else numbers
    seen = np.flatnonzero(rows_by_level[FIRST_LEVEL:])
    if column.kind != "categorical" or len(seen) == len(column.levels):
        return column, None
    table = np.full(len(column.levels) + 2, UNSEEN, code_type(len(seen)))
    table[seen], table[MISSING] = np.arange(len(seen)), MISSING
    levels, labels = (
        tuple(words[at] for at in seen.tolist() if words) for words in (column.levels, column.labels)
    )
    return replace(column, levels=levels, labels=labels), table


def _finish(
    dealt: tuple[Rows, Array], pile: int, recodings: Mapping[int, Array | None], carrying: Container[str]
) -> Rows:
    rows, piles = dealt
    carried = {name: values for name, values in rows.carried.items() if name in carrying}
    kept = [rows.features[at] for at in recodings]
    rows = Rows(kept, rows.target, rows.weight, rows.group, rows.frequency, carried)
    if (piles != pile).any():
        rows = rows.take(np.flatnonzero(piles == pile))
    features = [
        codes if table is None or codes is None else table.take(codes)
        for table, codes in zip(recodings.values(), rows.features, strict=True)
    ]
    return replace(rows, features=features)
