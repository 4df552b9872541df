"""How much of a tree would be the same if the sample had been another, as records and in words."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from cleartree._support.text import counted, listed, percent, printable
from cleartree.data.phrases import exact_cell
from cleartree.data.rows import Rows
from cleartree.document import Document
from cleartree.document.blocks import Block, Text, in_words
from cleartree.explain.questions import Wording
from cleartree.explain.records import Cells, Record, Records
from cleartree.tree.column import Column
from cleartree.tree.question import chain_under
from cleartree.validation.stability import RefitTally, agreement_meaning, best_surrogates

_MIDDLE = (0.05, 0.95)
_WORTH_NAMING = 0.1
_MOST_LEVELS = 3
_RECURS = (
    "A split recurs where a refitted tree asks about its column for much the same rows. "
    "Ranges hold nine in ten of the refitted trees."
)


@dataclass(frozen=True)
class ColumnUse(Record):
    column: str
    share: float  # Of the refitted trees, those that split on it anywhere.
    first: float  # Those that split on it first.
    in_tree: bool

    def _cells(self, words: Wording) -> Cells:
        cells: Cells = {
            in_words("column"): words.title_of[self.column],
            "used": percent(self.share),
            "used first": percent(self.first),
            "in this tree": "yes" if self.in_tree else "",
        }
        return cells if self.in_tree or self.share >= _WORTH_NAMING else {}


@dataclass(frozen=True)
class SplitRecurrence(Record):
    node: int
    column: str
    share: float  # Of the refitted trees, those that ask about this column for much the same rows.
    cut: float  # NaN for a column of levels, as are the next two.
    low: float  # Nine in ten of those trees cut between `low` and `high`.
    high: float
    levels: tuple[str, ...]  # Those that some of these trees put on the other side, the likeliest first.
    moved: tuple[float, ...]  # The share of these trees that do, for each.
    surrogates: tuple[str, ...]

    def _cells(self, words: Wording) -> Cells:
        return {
            **_split_cells(words, self.node),
            "recurs": "forced" if words.is_forced[self.node] else percent(self.share),
            in_words("how it varies"): self._variation(words.column_named[self.column]),
            in_words("divided most alike by"): ", ".join(words.title_of[name] for name in self.surrogates),
        }

    def _variation(self, column: Column) -> str:
        if not math.isnan(self.low):
            low, high = exact_cell(column, self.low), exact_cell(column, self.high)
            return f"cut at {low}" if low == high else f"cuts from {low} to {high}"
        moves = zip(self.levels, self.moved, strict=True)
        named = [f"{printable(level)} ({percent(share)})" for level, share in moves if share >= _WORTH_NAMING]
        return f"changing sides: {listed(named, _MOST_LEVELS)}" if named else ""


@dataclass(frozen=True)
class RuleAgreement(Record):
    leaf: int
    rule: str
    agreement: float  # On this rule's rows.
    value: float
    low: float  # Nine in ten refitted trees give these rows a mean value between `low` and `high`.
    high: float

    def _cells(self, words: Wording) -> Cells:
        return {
            "leaf": str(self.leaf),
            in_words("this tree"): words.outcome.verdict(self.leaf),
            "refitted trees": words.outcome.interval(self.low, self.high),
            "agreement": percent(self.agreement),
        }


@dataclass(frozen=True)
class Surrogate(Record):
    node: int
    column: str
    cut: float  # NaN for a column of levels.
    agreement: float  # The share of the node's rows that it sends the same way as the split.
    adjusted: float  # The same on a scale where sending all rows to the larger side is 0.

    def _cells(self, words: Wording) -> Cells:
        return {
            **_split_cells(words, self.node),
            in_words("column"): words.title_of[self.column],
            "cut": "" if math.isnan(self.cut) else exact_cell(words.column_named[self.column], self.cut),
            "agreement": percent(self.agreement, 1) or "hidden",
            "adjusted": percent(self.adjusted, 1),
        }


def _split_cells(words: Wording, node: int) -> Cells:
    return {"node": str(words.shown_as[node]), in_words("split"): words.question(node, _MOST_LEVELS)}


class Stability(Document):
    """How trees that were refitted on resamples of the training rows compare with one tree.

    Each set of records prints as a table, and has `to_dict` and `to_pandas`.

    Attributes
    ----------
    resamples : int
        How many trees were refitted.
    agreement : float
        From 0 to 1, between their answers and this tree's on the training rows.
    leaves : tuple of int
        The 5th, 50th and 95th percentiles of their numbers of leaves.
    columns
        For each column: the `share` of refitted trees that use it, and that use it `first`.
    splits
        For each split: the `share` of refitted trees that have it, and how their cuts and levels vary.
    rules
        For each leaf: the `agreement` on its rows, and the range of the refitted trees' values.
    surrogates
        For each split, up to three other columns that divide its rows most alike.
    summary : str
        The findings in a few sentences.
    """

    def __init__(self, tally: RefitTally, rows: Rows, asked: int) -> None:
        words, followed = Wording(tally.tree), tally.splits.tolist()
        self.resamples = len(tally.sizes)
        self.agreement = float(np.clip(np.mean(tally.agreements), 0, 1))
        self.leaves = tuple(np.quantile(tally.sizes, (0.05, 0.5, 0.95), method="nearest").tolist())
        surrogates = [each for node in followed for each in _surrogates_at(tally, rows, node)]
        splits = [_recurrence(tally, node, surrogates) for node in followed]
        caveats = []
        if self.resamples < asked:
            caveats.append(f"No tree could be grown on {asked - self.resamples:,} other resamples.")
        if len(splits) < len(tally.tree.nodes.questions):
            caveats.append(f"Only the {len(splits):,} splits with the most rows are followed.")
        self._hold(words, _column_uses(tally), splits, _rule_agreements(tally, words), surrogates, caveats)

    def _hold(
        self,
        words: Wording,
        columns: list[ColumnUse],
        splits: list[SplitRecurrence],
        rules: list[RuleAgreement],
        surrogates: list[Surrogate],
        caveats: list[str],
    ) -> None:
        self.columns = Records(ColumnUse, words, columns)
        self.splits = Records(SplitRecurrence, words, splits, [_RECURS])
        self.rules = Records(RuleAgreement, words, rules)
        self.surrogates = Records(Surrogate, words, surrogates)
        self.summary = " ".join([*self._findings(words), *caveats])

    def _findings(self, words: Wording) -> Iterator[str]:
        tree, (fewest, usual, most) = words.tree, self.leaves
        units = "whole groups" if tree.schema.group else "the training rows"
        yield (
            f"Trees refitted on {counted(self.resamples, 'resample')} of {units} agree with this one "
            f"{percent(self.agreement)}, which is {agreement_meaning(tree)}."
        )
        spread = f" (nine in ten have {fewest:,} to {most:,})" if fewest < most else ""
        yield f"They typically have {counted(usual, 'leaf', 'leaves')}{spread}."
        if chosen := [split for split in self.splits if not words.is_forced[split.node]]:
            firm = sum(split.share >= 0.5 for split in chosen)
            splits, recur = counted(len(chosen), "split"), "recurs" if firm == 1 else "recur"
            yield f"Of the {splits} that it chose, {firm:,} {recur} in at least half of them."
        if chosen and not words.is_forced[0]:
            first = next(use for use in self.columns if use.column == chosen[0].column)
            yield f"{percent(first.first)} also split first on {words.title_of[first.column]}."
        if words.is_forced.any():
            yield "Splits that were forced or made by hand were held fixed, so they always recur."

    def to_dict(self) -> dict[str, object]:
        """The figures as JSON data. Each set of records is a list for each field."""
        return {
            "resamples": self.resamples,
            "agreement": self.agreement,
            "leaves": dict(zip(("low", "median", "high"), self.leaves, strict=True)),
            "summary": self.summary,
            **{name: getattr(self, name).to_dict() for name in ("columns", "splits", "rules", "surrogates")},
        }

    def _blocks(self) -> list[Block]:
        return [
            Text(self.summary),
            *self.columns._abridged("How often each column is used"),
            *self.splits._abridged("How often each split recurs"),
            *self.rules._abridged("How each leaf's answer varies"),
            *self.surrogates._abridged("Columns that divide the rows most alike", most_printed=0),
        ]


def _column_uses(tally: RefitTally) -> list[ColumnUse]:
    tree, count = tally.tree, len(tally.sizes)
    shares, firsts = (tally.uses / count).tolist(), (tally.first_uses / count).tolist()
    uses = [
        ColumnUse(column.name, shares[at], firsts[at], at in tree.used_features)
        for at, column in enumerate(tree.schema.features)
    ]
    return sorted(uses, key=lambda use: (-use.share, -use.first))


def _recurrence(tally: RefitTally, node: int, surrogates: list[Surrogate]) -> SplitRecurrence:
    nodes, cuts = tally.tree.nodes, np.array(tally.cuts[node])
    column, cut = tally.tree.schema.features[nodes.feature[node]], float(nodes.threshold[node])
    low = high = math.nan
    if len(chain_under(nodes, node).branches) > 2:  # No one cut stands for it.
        cut = math.nan
    if math.isfinite(cut) and np.isfinite(cuts).any():
        low, high = np.quantile(cuts[np.isfinite(cuts)], _MIDDLE, method="nearest").tolist()
    moves = tally.level_changes.get(node, np.zeros(0))
    movers = np.argsort(-moves, kind="stable")[: np.count_nonzero(moves)].tolist()
    return SplitRecurrence(
        node,
        column.name,
        len(cuts) / len(tally.sizes),
        cut if math.isfinite(cut) else math.nan,
        low,
        high,
        tuple(column.level_names[level] for level in movers),
        tuple(float(moves[level]) / len(cuts) for level in movers),
        tuple(each.column for each in surrogates if each.node == node),
    )


def _rule_agreements(tally: RefitTally, words: Wording) -> list[RuleAgreement]:
    agreements = np.clip(np.mean(tally.leaf_agreements, axis=0), 0, 1).tolist()
    lows, highs = np.quantile(tally.leaf_values, _MIDDLE, axis=0).tolist()
    leaves = words.nodes.leaves.tolist()
    rules, values = map(words.rule, leaves), map(words.outcome.value, leaves)
    return list(map(RuleAgreement, leaves, rules, agreements, values, lows, highs))


def _surrogates_at(tally: RefitTally, rows: Rows, node: int) -> list[Surrogate]:
    tree, here = tally.tree, tally.rows_at(node)
    if len(chain_under(tree.nodes, node).branches) > 2:  # A surrogate divides rows in two.
        return []
    goes_left = tally.leaf[here] < tree.nodes.right[node]
    surrogates = []
    for split in best_surrogates(tree, node, rows.take(here), goes_left, tally.weight[here]):
        is_hidden = 0 < split.misses < tree.training.min_cell
        figures = (math.nan,) * 2 if is_hidden else (split.agreement, split.adjusted)
        surrogates.append(Surrogate(node, tree.schema.features[split.feature].name, split.cut, *figures))
    return surrogates
