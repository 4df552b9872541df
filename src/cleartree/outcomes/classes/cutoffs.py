"""What a two-class tree would score at each of its cutoffs."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.text import aligned, exact, percent
from cleartree.disclosure.cells import Pools
from cleartree.document.blocks import Text, Tile
from cleartree.document.terminal import text_of
from cleartree.metrics.tally import Tally
from cleartree.outcomes.classes.counts import training_weights
from cleartree.outcomes.classes.matrix import CORE, MEASURES, binary_rates
from cleartree.outcomes.classes.risks import levels_of
from cleartree.outcomes.classes.summary import NEARLY_EVERYONE, ClassScores, goal_text
from cleartree.outcomes.scoring import Scores
from cleartree.tree.fitted import FittedTree

_MOST_STOPS = 150
_STRIDE = 0.05  # The outer neighbours of a cutoff flag at least this much more or less of the rows.


@dataclass(frozen=True)
class CutoffPoint:
    cutoff_text: str
    leaves: int  # How many are flagged.
    flagged: float  # The share of rows.
    counts: Array  # TP, FN, FP and TN.
    tiles: Sequence[Tile]
    is_saved: bool  # Whether the tree answers like this.


def cutoff_stops(tree: FittedTree, scores: Scores | None) -> list[CutoffPoint]:
    """From flagging nobody to flagging everyone, on the scored rows or else the training rows."""
    nodes, positive = tree.nodes, tree.schema.target.positive
    scores = scores if isinstance(scores, ClassScores) else None
    if positive is None or tree.schema.costs or (scores and scores.by_level is None):
        return []
    risks, level = levels_of(nodes.value[nodes.leaves, positive])
    if scores and scores.by_level:
        tally, cutoffs = scores.by_level, next(iter(scores.curves.values())).cutoffs
    else:
        tally, cutoffs = _training_tally(tree, level, positive), np.append(np.inf, risks)
    leaves = np.searchsorted(np.sort(-risks[level]), -cutoffs, side="right")
    saved = int((tree.answers[nodes.leaves] == positive).sum())
    points = {
        *np.linspace(0, len(cutoffs) - 1, _MOST_STOPS).round().astype(int),
        *np.flatnonzero(leaves == saved),
    }
    stops = []
    for point in sorted(points):
        # Nothing needs hiding here, because the scores' levels hold whole pools.
        matrix = tally.merged(2 * (tally.cell % 2) + (tally.cell // 2 >= point))
        rates = binary_rates(matrix, Pools.none(4), "positive")
        text = cutoff_text(risks, int((risks >= cutoffs[point]).sum()), _own_cutoff(tree))
        share = float(matrix.table(matrix.weight, 4)[::2].sum() / matrix.total)
        tiles, count = [MEASURES[name].tile(name, rates[name]) for name in CORE], int(leaves[point])
        stops.append(CutoffPoint(text, count, share, matrix.counts(4), tiles, is_saved=count == saved))
    return stops


def _training_tally(tree: FittedTree, level: Array, positive: int) -> Tally:
    rows, weight = (
        side[tree.nodes.leaves][:, [positive, 1 - positive]].ravel()
        for side in (tree.nodes.counts, training_weights(tree))
    )
    cells, used = np.add.outer(2 * level, [0, 1]).ravel(), rows > 0
    square = weight[used] ** 2 / rows[used]
    return Tally(cells[used], rows[used], weight[used], square, weighted=tree.training.weighted)


def cutoff_table(tree: FittedTree) -> str:
    """Empty unless an operating point was asked for. Costs that vary by row have no one cutoff."""
    nodes, positive = tree.nodes, tree.schema.target.positive
    if positive is None or not tree.decision.goal or tree.schema.costs:
        return ""
    risks, level = levels_of(nodes.value[nodes.leaves, positive])
    chosen = int(level[tree.answers[nodes.leaves] == positive].max(initial=-1)) + 1
    order = [positive, 1 - positive]
    trained = training_weights(tree)[:, order]
    sides = {"Training rows": trained}
    if nodes.test_counts is not None:
        tested = nodes.test_counts[:, order]
        if not np.isnan(_fractions(tested, nodes.leaves, level < chosen)).any():
            sides["Test rows, unweighted" if tree.training.weighted else "Test rows"] = tested
    table = [["  Cutoff", *["Flagged", "Sensitivity", "Specificity"] * len(sides)]]
    shares = np.bincount(level + 1, trained[nodes.leaves].sum(axis=1)).cumsum() / trained[0].sum()
    fewer, more = np.searchsorted(shares, shares[chosen] + np.array([-_STRIDE, _STRIDE])) - [1, 0]
    points = [min(fewer, chosen - 2), chosen - 1, chosen, chosen + 1, max(more, chosen + 2)]
    for point in np.unique(np.clip(points, 0, len(risks))).tolist():
        figures = [
            text for counts in sides.values() for text in _figures(counts, nodes.leaves, level < point)
        ]
        cutoff = cutoff_text(risks, point, _own_cutoff(tree))
        table.append([("→ " if point == chosen else "  ") + cutoff, *figures])
    lines = aligned(table)
    # Each side's name spans its three columns.
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    spans = [sum(widths[first : first + 3]) + 4 for first in range(1, len(widths), 3)]
    names = [f"{side} ".ljust(span, "─") for side, span in zip(sides, spans, strict=True)]
    above = "  ".join([" " * widths[0], *names])

    flagged = trained[nodes.leaves][level < chosen].sum(axis=0)
    leaves = f", in {int((level < chosen).sum()):,} of its {len(level):,} leaves" if len(level) > 1 else ""
    share = percent(min(1, shares[chosen]), 1)
    opening = f"For {goal_text(tree)}, the tree flags {share} of the training rows{leaves}."
    if flagged[1] >= NEARLY_EVERYONE * trained[0, 1]:
        opening += " That is flagging nearly everyone, so the tree has no value."
    return "\n".join([text_of([Text(opening)]), "", above, *lines])


def _own_cutoff(tree: FittedTree) -> float:
    """The saved cutoff, or the risk at which both answers are equally costly or equally likely."""
    decision, positive = tree.decision, tree.schema.target.positive or 0
    if decision.cutoff is not None:
        return decision.cutoff
    if decision.costs is None:
        return 0.5
    case, other = decision.costs[positive], decision.costs[1 - positive]
    miss, alarm = case[1 - positive] - case[positive], other[positive] - other[1 - positive]
    return round(alarm / (alarm + miss), 3) if alarm + miss > 0 else math.nan


def cutoff_text(risks: Array, point: int, preferred: float = math.nan) -> str:
    """A short cutoff that flags just the `point` highest of the descending `risks`.

    Many do, so the one that the tree quotes elsewhere is `preferred` wherever it is among them.
    """
    if 0 <= preferred <= 1 and (risks >= preferred).sum() == point:
        return f"{preferred:.3f}" if round(preferred, 3) == preferred else exact(preferred)
    if not point:
        return "none"
    risk, below = float(risks[point - 1]), float(risks[point]) if point < len(risks) else -1.0
    for decimals in range(3, 17):
        short = round(risk, decimals)
        short = short if short <= risk else round(short - 10.0**-decimals, decimals)
        if below < short <= risk:
            return f"{short:.{decimals}f}"
    return exact(risk)


def _fractions(counts: Array, leaves: Array, flagged: Array) -> Array:
    """The part and the whole of the share flagged, of sensitivity and of specificity. NaN where hidden."""
    known = np.where(counts < 0, np.nan, counts)
    totals, above = known[0], known[leaves][flagged].sum(axis=0)
    above = np.where(np.isnan(above), totals - known[leaves][~flagged].sum(axis=0), above)
    return np.array([(above.sum(), totals.sum()), (above[0], totals[0]), (totals[1] - above[1], totals[1])])


def _figures(counts: Array, leaves: Array, flagged: Array) -> Iterator[str]:
    for part, whole in _fractions(counts, leaves, flagged):
        if np.isnan(part + whole):
            yield "hidden"
        else:
            yield percent(min(1, max(0, part / whole)), 1) if whole else "–"
