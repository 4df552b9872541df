"""What `fit` would see in a table."""

from collections.abc import Mapping, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.errors import Notices
from cleartree._support.text import counted, listed, percent, printable
from cleartree.data.encoding import CellProblems
from cleartree.data.infer.column_types import level_counts
from cleartree.data.infer.plan import TablePlan, plan_table
from cleartree.data.phrases import exact_cell
from cleartree.data.raw import Batch
from cleartree.data.storage.loading import load_table
from cleartree.data.values import encode_column
from cleartree.document.blocks import Table, Text, in_words
from cleartree.document.terminal import text_of
from cleartree.outcomes.registry import read_target
from cleartree.tree.column import Column
from cleartree.tree.schema import Target
from cleartree.workflow.encoding import count_usable, training_schema
from cleartree.workflow.fit import checked_options, storage_options
from cleartree.workflow.groups import encode_in_groups
from cleartree.workflow.holdout import hold_out

_LEVELS_SHOWN = 5
_WIDEST_NAME = 40


def inspect_table(data: object, given: Mapping[str, object]) -> dict[str, Any]:
    """Takes the options of `fit`. Leaks can be found only if they include a target."""
    options = checked_options(given)
    notices = Notices(options.settings.min_cell)
    with load_table(data, options.reading, **storage_options(options)) as (info, parts, where):
        notices.extend([*info.notices, *where])
        plan = plan_table(info, parts, options, read_target, notices)
        left_out = dict(plan.left_out)
        if plan.target is not None:
            coded = encode_in_groups(plan, parts, {}, notices)
            plan, (people, _) = coded.plan, count_usable(coded, notices)
            _, kept = training_schema(
                coded, hold_out(coded.rows, people, plan, options, notices), options, notices
            )
            leaks = {column.name: "a leak" for at, column in enumerate(plan.features) if at not in kept}
            left_out = plan.left_out | leaks
        else:
            found = parts.collect(
                partial(_strays, plan.features, info.typed_by_hand), plan.profile.first_rows
            )
            reduce(CellProblems.merge, found).report_features(plan.features, notices)
        targets = [part.column for part in plan.target.read] if plan.target else []
        columns = [*filter(None, (plan.weight, plan.frequency, *targets, *plan.features))]
        measured = [column for column in columns if not column.has_levels]
        ranges = parts.reduce(partial(_ranges, columns=measured), _merge_ranges)
    described = {column.name: _describe_levels(column, plan) for column in columns if column.has_levels}
    rows = sum(plan.profile.lengths)
    for column, (low, high, missing) in zip(measured, ranges.tolist(), strict=True):
        ends = [exact_cell(column, end) for end in (low, high) if missing < rows]
        described[column.name] = {"type": column.kind, "missing": missing / rows, "range": ends}
    for name in (name for name in info.names if name in left_out or name not in described):
        profile = plan.profile.columns.get(name)
        why = left_out.get(name, "the group" if name == plan.roles.group else "not chosen")
        described[name] = {"type": "ignored", "missing": profile and 1 - profile.present / rows, "why": why}
    return {
        "origin": info.origin,
        "rows": rows,
        "target": plan.target and plan.target.column.name,
        "task": plan.target and plan.target.task,
        "positive": _positive(plan.target),
        "columns": {name: described[name] for name in info.names},
        "notices": list(notices),
    }


def _positive(target: Target | None) -> str | None:
    return None if target is None or target.positive is None else target.class_names[target.positive]


def _strays(columns: Sequence[Column], typed_by_hand: bool, batch: Batch, first_row: int) -> CellProblems:
    problems = CellProblems()
    for column in columns:
        cells = encode_column(batch.columns[column.name], column, loosely=typed_by_hand)
        problems.note_strays(batch, column, cells, first_row)
    return problems


def _ranges(batch: Batch, columns: Sequence[Column]) -> Array:
    """Each column's least value, greatest value and number of missing ones."""
    ranges = np.empty((len(columns), 3))
    for row, column in zip(ranges, columns, strict=True):
        values = encode_column(batch.columns[column.name], column)
        row[:] = (
            np.fmin.reduce(values, initial=np.inf),
            np.fmax.reduce(values, initial=-np.inf),
            np.isnan(values).sum(),
        )
    return ranges


def _merge_ranges(a: Array, b: Array) -> Array:
    return np.column_stack([np.minimum(a, b)[:, 0], np.maximum(a, b)[:, 1], a[:, 2] + b[:, 2]])


def _describe_levels(column: Column, plan: TablePlan) -> dict[str, object]:
    profile = plan.profile.columns[column.name]
    counts = level_counts(column, profile)
    levels = {name: counts[level] for level, name in zip(column.levels, column.level_names, strict=True)}
    return {
        "type": column.kind,
        "missing": 1 - sum(levels.values()) / (profile.rows - profile.absent),
        "levels": levels,
    }


def inspection_text(found: Mapping[str, Any]) -> str:
    rows = []
    for name, entry in found["columns"].items():
        kind = "target" if name == found["target"] else entry["type"]
        missing = percent(entry["missing"], 1) if entry["missing"] else ""
        rows.append([printable(name), kind, missing, printable(summary_of(entry))])
    title = f"{found['origin']}: {counted(found['rows'], 'row')} and {counted(len(rows), 'column')}"
    if found["task"]:
        title += f", for {found['task']} of {found['target']!r}"
    names, values = in_words("Column", _WIDEST_NAME), in_words("Levels or range", "rest")
    return text_of(
        [Text(printable(title)), Table([names, in_words("Type"), "Missing", values], rows)], wide=True
    )


def summary_of(entry: Mapping[str, Any]) -> str:
    if "levels" not in entry:
        return str(entry.get("why") or " to ".join(entry["range"]))
    levels = entry["levels"]
    names = list(levels) if entry["type"] == "ordinal" else sorted(levels, key=lambda level: -levels[level])
    return f"{counted(len(levels), 'level')}: {listed(names, _LEVELS_SHOWN)}"
