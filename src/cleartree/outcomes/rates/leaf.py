"""The description of a leaf's rate and its events."""

import math
from functools import partial

from cleartree._support.formats import clipped, rounded
from cleartree._support.text import printable
from cleartree.document.blocks import Axis
from cleartree.outcomes.by_node import figure_of
from cleartree.outcomes.leaf import (
    Caption,
    Estimate,
    Impurity,
    Leaf,
    Statistic,
    event_count,
    events_text,
    stored_intervals,
    weighted,
)
from cleartree.tree.fitted import FittedTree


def rate_leaf(tree: FittedTree) -> Leaf:
    nodes, (count, exposure) = tree.nodes, (part.column for part in tree.schema.target.parts)
    events, unit = printable(tree.schema.target.column.title), printable(exposure.title)

    def exposed(node: int, tested: bool = False) -> str:
        amount = float(figure_of(nodes, "exposure", tested=tested)[node])
        return rounded(float(nodes.weight[node]) if math.isnan(amount) else amount, 4)

    def evidence(node: int, rate: str, tested: bool) -> str:
        counts = f"{events_text(tree, node, tested)} in an exposure of {exposed(node, tested)}"
        return f"{counts}, {weighted(tree, 'rate')} {rate}"

    return Leaf(
        subject=f"Rate of {count.name!r} for each unit of {exposure.name!r}",
        estimate=Estimate(
            name="rate",
            figure=lambda rate: rounded(float(rate), 3, abs(rate)),
            observed=partial(stored_intervals, tree),
            meaning=f"{weighted(tree, 'rates')}, allowing for overdispersion",
            axis=lambda rates: Axis.around(f"{events} for each unit of {unit}", [0, *rates]),
            noticeable=0.02 * float(nodes.observed[0, 0]),
        ),
        impurity=Impurity("half Poisson deviance for each unit of exposure", weight="exposure"),
        evidence=evidence,
        method=f"The outcome was a count over the exposure in {exposure.name!r}. Splits and size were judged "
        "by Poisson deviance, and each leaf's rate has a Poisson interval that was widened for any "
        "overdispersion.",
        about=("rate for each unit of", unit),
        skill=("deviance explained", Leaf.skill[1]),
        statistics=[
            Statistic(clipped(events, 12), partial(event_count, tree)),
            Statistic(clipped(unit, 12), exposed, is_optional=True),
        ],
        statistics_note=f"The rate is {events} for each unit of {unit}.",
        marks=lambda node, is_end: [Caption(f"{event_count(tree, node)} in {exposed(node)}")],
        marks_note=f"Cards count {events} in {unit}.",
    )
