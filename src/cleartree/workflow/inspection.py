"""What `fit` would see in a table."""

from collections.abc import Mapping, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np

from cleartree._support.errors import Notices
from cleartree._support.text import counted, listed, percent, printable
from cleartree.data.encoding import CellProblems, RowEncoder
from cleartree.data.infer.column_types import level_counts
from cleartree.data.infer.plan import TablePlan, plan_table
from cleartree.data.phrases import exact_cell
from cleartree.data.raw import Batch
from cleartree.data.storage.loading import load_table
from cleartree.data.values import read_column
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
    with load_table(data, options.reading, **storage_options(options)) as (info, parts):
        notices.of_reading(info.notices)
        plan = plan_table(info, parts, options, read_target, notices)
        left_out = dict(plan.left_out)
        if plan.target is not None:
            coded = encode_in_groups(plan, parts, {}, notices)
            plan, (people, _) = coded.plan, count_usable(coded, notices)
            holdout = hold_out(coded.rows, people, plan, options, notices)
            kept = training_schema(coded, holdout, options, notices).recodings
            leaks = {column.name: "a leak" for at, column in enumerate(plan.features) if at not in kept}
            left_out = plan.left_out | leaks
        else:
            encoder = RowEncoder(info, plan.features, Target(Column("")), labelled=False)
            found = parts.collect(lambda *part: encoder.encode(*part).problems, plan.profile.first_rows)
            reduce(CellProblems.merge, found).report_features(plan.features, notices)
        targets = [part.column for part in plan.target.read] if plan.target else []
        columns = [*filter(None, (plan.weight, plan.frequency, *targets, *plan.features))]
        measured = [column for column in columns if not column.has_levels]
        by_part = parts.collect(partial(_ranges, measured))
    described = {column.name: _describe_levels(column, plan) for column in columns if column.has_levels}
    rows = sum(plan.profile.lengths)
    for column, *ranges in zip(measured, *by_part, strict=True):
        lows, highs, gaps = zip(*ranges, strict=True)
        ends = [exact_cell(column, end) for end in (min(lows), max(highs)) if sum(gaps) < rows]
        described[column.name] = {"type": column.kind, "missing": sum(gaps) / rows, "range": ends}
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


def _ranges(columns: Sequence[Column], batch: Batch) -> list[tuple[float, float, int]]:
    """Each column's least value, greatest value and number of missing ones."""
    ranges = []
    for values in (read_column(column, batch) for column in columns):
        low, high = np.fmin.reduce(values, initial=np.inf), np.fmax.reduce(values, initial=-np.inf)
        ranges.append((float(low), float(high), int(np.isnan(values).sum())))
    return ranges


def _describe_levels(column: Column, plan: TablePlan) -> dict[str, object]:
    profile = plan.profile.columns[column.name]
    counts = level_counts(column, profile)
    levels = {name: counts[level] for level, name in zip(column.levels, column.level_names, strict=True)}
    missing = 1 - sum(levels.values()) / (profile.rows - profile.absent)
    return {"type": column.kind, "missing": missing, "levels": levels}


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
