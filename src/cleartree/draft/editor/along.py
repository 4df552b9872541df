"""One column at one node: the outcome along it, and what a split on it would give."""

from collections.abc import Mapping, Sequence

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.errors import DataError
from cleartree._support.formats import rounded
from cleartree._support.text import counted, distinct, printable
from cleartree.display.picture.marks import marks_of
from cleartree.draft.editor.views import Message, with_signs
from cleartree.explain.leaves import leaves_of
from cleartree.explain.phrases import exact_cell
from cleartree.explain.questions import Wording
from cleartree.learn.assembly import is_below_min_cell
from cleartree.recipe.bench import Bench
from cleartree.recipe.candidates import gain_of
from cleartree.recipe.cells import spell_cut
from cleartree.recipe.division import ALONE, Division, chain_under, division_of
from cleartree.recipe.progress import loss_name, loss_text
from cleartree.recipe.replay import ACTIONS
from cleartree.recipe.splitting import best_division
from cleartree.recipe.stage import Stage
from cleartree.tree.nodes import Nodes

_MOST_BINS, _ROWS_FOR_A_BIN = 12, 15  # Few enough for each to show its figure.
_MOST_STOPS = 400  # About one to a pixel.
_MOST_LEVELS = 200
_LEVELS_IN_A_NAME = 3
_BAR_COLOUR = "#7db9e3"  # These bars have a scale of their own, so the picture's colours would mislead.


def column_view(stage: Stage, node: int, feature: int) -> Message:
    """It opens on the split that the node has, if that is on this column, and otherwise on the best."""
    bench, nodes = stage.bench, stage.nodes
    column, rows = bench.schema.features[feature], bench.rows_at(nodes, node)
    is_current = bool(nodes.feature[node] == feature)
    if is_current:
        splits, branches = chain_under(nodes, node, stage.joints)
        division = division_of(nodes, splits, column)
        has_splits_below = not nodes.is_leaf[branches].all()
    else:
        division = best_division(bench, feature, rows)
        has_splits_below = False
    values = bench.values(feature, rows)
    is_missing = bench.is_missing(feature, values)
    missing = int(bench.people(rows[is_missing]).sum())
    side = ALONE if division.alone else division.missing if missing else None
    arguments = {
        **division.arguments(column),
        "column": column.name,
        "missing": side,
        "keep_below": is_current,
    }
    along = _levels if column.has_levels else _bins
    return {
        "node": stage.numbers[node],
        "name": column.name,
        "kind": column.kind,
        "is_current": is_current,
        "has_splits_below": has_splits_below,
        "missing": side,
        "missing_rows": "a few" if 0 < missing < bench.min_cell else counted(missing, "row") * bool(missing),
        "preview": preview(stage, node, arguments),
        **along(bench, division, rows, values, ~is_missing),
    }


def preview(stage: Stage, node: int, arguments: Mapping[str, object]) -> Message:
    """A split's branches, or the reason for refusing it. Nothing is changed."""
    try:
        after = ACTIONS["split"](stage, node, **arguments)
    except DataError as refusal:
        return {"refusal": str(refusal)}
    bench, nodes = stage.bench, after.nodes
    words, branches = Wording(bench.bare_tree(nodes)), chain_under(nodes, node, after.joints)[1]
    shown, column = _outcomes(bench, nodes, branches), bench.schema.features[nodes.feature[node]]
    for branch, each in zip(branches, shown, strict=True):
        each["name"] = with_signs(words.step(branch, _LEVELS_IN_A_NAME, node).answer, column)
        each["tooltip"] = f"{words.step(branch, _MOST_LEVELS, node).statement}\n{each['tooltip']}"
    effect = f"Gain {rounded(gain_of(nodes, node, branches))}"
    if stage.loss is not None and after.loss is not None:
        effect += f" · {loss_name(bench)} {loss_text(stage, stage.loss)} → {loss_text(stage, after.loss)}"
    return {"branches": shown, "effect": effect}


def _outcomes(bench: Bench, nodes: Nodes, shown: Sequence[int]) -> list[Message]:
    """Each node's figures, and the stripes of a bar: its shares, or else one as long as its value."""
    tree = bench.bare_tree(nodes)
    outcome, hidden = leaves_of(tree), is_below_min_cell(nodes, bench.min_cell)
    marks = marks_of(outcome, shown)
    values = {node: outcome.value(node) for node in shown}
    stripes = {node: marks.stripes(node) for node in shown}
    if len(marks.stripes(0)) == 1:
        low, high = min(0.0, *values.values()), max(0.0, *values.values())
        lengths = {node: (values[node] - low) / ((high - low) or 1) for node in shown}
        stripes = {node: [(max(0.02, lengths[node]), _BAR_COLOUR)] for node in shown}
    # With many classes each figure is about the node's own commonest, and so must name it.
    names_differ = len({outcome.value_name(node) for node in (0, *shown)}) > 1
    return [
        {"rows": "", "figure": "hidden", "stripes": [], "tooltip": "Hidden by min_cell"}
        if hidden[node]
        else {
            "rows": counted(int(nodes.rows[node]), "row"),
            "figure": outcome.figure(values[node]) + f" {outcome.value_name(node)}" * names_differ,
            "heading": "" if names_differ else outcome.value_name(0),
            "stripes": stripes[node],
            "tooltip": outcome.summary(node),
        }
        for node in shown
    ]


def _bins(bench: Bench, division: Division, rows: Array, values: Array, known: Array) -> Message:
    """Bins of about equal rows, and the places at which a dragged cut can stop."""
    column, cuts = bench.schema.features[division.feature], bench.gains_along(rows, division.feature)
    distinct_values, place = np.unique(values[known], return_inverse=True)
    people = np.cumsum(np.bincount(place, bench.people(rows[known])))
    shares = people / people[-1]
    count = int(np.clip(people[-1] // max(_ROWS_FOR_A_BIN, 4 * bench.min_cell), 2, _MOST_BINS))
    ends = _evenly(shares, count) if len(shares) > count else np.arange(len(shares))
    groups = bench.grouped(rows[known], np.searchsorted(ends, place), len(ends))
    bins = _outcomes(bench, groups, groups.leaves.tolist())
    for each, first, last in zip(bins, np.append(0, ends[:-1] + 1), ends, strict=True):
        low, high = (exact_cell(column, float(distinct_values[at])) for at in (first, last))
        each["tooltip"] = f"{low if first == last else f'{low} to {high}'}\n{each['tooltip']}"
        tick = high if column.kind == "date" else column.written(float(distinct_values[last]), _four_digits)
        each |= {"from": shares[first - 1] if first else 0, "to": shares[last], "end": tick}

    stops = []
    if len(cuts.gain):
        reach, best = shares[np.searchsorted(distinct_values, cuts.low)], int(np.argmax(cuts.gain))
        chosen = (
            np.union1d(_evenly(reach, _MOST_STOPS), [best]) if len(reach) > _MOST_STOPS else range(len(reach))
        )
        stops = [
            {
                "at": spell_cut(column, float(cuts.at[at])),
                "low": spell_cut(column, float(cuts.low[at])),
                "share": reach[at],
                "gain": max(0.0, cuts.gain[at]) / cuts.gain[best] if cuts.gain[best] > 0 else 0,
            }
            for at in chosen
        ]
    return {"at": [spell_cut(column, cut) for cut in division.cuts], "bins": bins, "stops": stops}


def _four_digits(number: float) -> str:
    return rounded(number, 4)


def _evenly(shares: Array, count: int) -> Array:
    """Up to `count` places among rising shares, as evenly spread as they allow, ending with the last."""
    return np.unique(np.minimum(np.searchsorted(shares, np.arange(1, count + 1) / count), len(shares) - 1))


def _levels(bench: Bench, division: Division, rows: Array, values: Array, known: Array) -> Message:
    """The node's commonest levels: in their own order if they have one, and otherwise by their outcome."""
    column = bench.schema.features[division.feature]
    sizes = np.bincount(values[known], bench.people(rows[known]), len(column.levels))
    codes = np.sort(np.argsort(-sizes, kind="stable")[: min(_MOST_LEVELS, np.count_nonzero(sizes))])
    listed = np.isin(values, codes)
    groups = bench.grouped(rows[listed], np.searchsorted(codes, values[listed]), len(codes))
    levels = _outcomes(bench, groups, groups.leaves.tolist())
    names = distinct(column.level_names, column.levels)
    for each, code in zip(levels, codes.tolist(), strict=True):
        each |= {"level": column.levels[code], "name": printable(names[code])}
        each["tooltip"] = f"{each['name']}\n{each['tooltip']}"
    if column.kind != "ordinal":
        outcome = leaves_of(bench.bare_tree(groups)).values(0)[groups.leaves]
        levels = [levels[at] for at in np.argsort(-outcome, kind="stable")]
    rarer = int(np.count_nonzero(sizes)) - len(codes)
    return {
        "at": [[column.levels[code] for code in group] for group in division.groups],
        "others": division.others or 0,
        "levels": levels,
        "unlisted": f"This leaves {counted(rarer, 'rarer level')} unmoved." if rarer else "",
    }
