"""The description of a leaf's two arms and their difference."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from cleartree._support.colours import INK, MUTED
from cleartree._support.text import percent, printable, rounded
from cleartree.document.blocks import Axis
from cleartree.outcomes.effect.adjustment import (
    ADJUSTED,
    BETTER,
    DOUBTED,
    LEAST_IN_AN_ARM,
    confounders_of,
    confounders_text,
)
from cleartree.outcomes.leaf import (
    Bar,
    Bars,
    Impurity,
    Leaf,
    LeafEstimate,
    Observed,
    Statistic,
    figure_of,
    is_weighted,
    node_size,
    position,
    stored_intervals,
)
from cleartree.tree.edits import REFITTED
from cleartree.tree.fitted import FittedTree

_ARMS = ("control", "treated")
_ADJUSTED_NOTE = "are adjusted for chance imbalance between the arms in other columns."
_CONFOUNDED_NOTE = (
    "Means and effects are adjusted for the chance of treatment, assuming that the columns account for it."
)
_DOUBTED_NOTE = "The arms were not alike, and these effects do not allow for it. Fit the tree again."
_HONEST_NOTE = " Below the root, figures are from the 40% of the rows that did not choose the splits."


class Trial:
    """What a tree keeps of its trial, and how its effects are written."""

    def __init__(self, tree: FittedTree) -> None:
        self.tree, self.confounders = tree, confounders_of(tree)
        self.are_shares = tree.schema.target.parts[0].positive is not None  # Of a class, and not means.
        self.unit = " points" if self.are_shares else ""
        self.good_sign = {"higher": 1, "lower": -1}.get(str(tree.training.notes.get(BETTER)), 0)
        self._largest = np.nanmax(np.abs([*figure_of(tree.nodes, "interval", 2)[0], *tree.nodes.value[:, 0]]))
        self.assumption = printable(
            f"The chance of treatment varies with {confounders_text(self.confounders)}, so the effects are "
            "adjusted. That assumes that every column was fixed before the treatment, and that nothing "
            "outside the table bears on both the arm and the outcome."
        )

    def size(self, size: float) -> str:
        """In points for shares, or else to three digits of the largest effect."""
        if self.are_shares:
            return f"{100 * size:z.{1 if self._largest > 0.01 else 2}f}"
        return printable(self.tree.schema.target.parts[0].column.written(float(size), self._digits))

    def _digits(self, size: float) -> str:
        if not 1e-6 < self._largest < 1e15:
            return rounded(size)
        return f"{size:z,.{max(0, 2 - math.floor(math.log10(self._largest)))}f}"

    def signed(self, effect: float) -> str:
        return "" if math.isnan(effect) else ("-" if effect < 0 else "+") + self.size(abs(effect))


def effect_leaf(tree: FittedTree) -> Leaf:
    nodes, (outcome, treatment), trial = tree.nodes, tree.schema.target.parts, Trial(tree)
    title, arm_title = printable(tree.schema.target.column.title), printable(treatment.column.title)
    are_shares, is_adjusted = trial.are_shares, ADJUSTED in tree.training.notes
    is_confounded, is_honest = bool(trial.confounders), REFITTED not in tree.training.notes
    better = {1: "; higher is better", -1: "; lower is better", 0: ""}[trial.good_sign]
    people, means = (
        [figure_of(nodes, name, 2, tested=tested) for tested in (False, True)]
        for name in ("arm_rows", "arm_means")
    )
    low, high = (float(end(np.append(means[0], 0))) for end in (np.nanmin, np.nanmax))
    bar_ends = low, 1.0 if are_shares and high > 0.5 else high

    def level(arm: int, node: int, tested: bool = False) -> str:
        mean = means[tested][node, arm]
        return "" if math.isnan(mean) else percent(mean, 1) if are_shares else trial.size(mean)

    def level_of_all(arm: int, node: int) -> str:
        count = people[0][node, arm]
        return "" if math.isnan(count) else f"{level(arm, node) or '–'} of {count:,.0f}"

    def observed(tested: bool) -> list[Observed]:
        found = zip(stored_intervals(tree, tested), people[tested].min(axis=1), strict=True)
        return [Observed() if fewest == 0 else seen for seen, fewest in found]

    def evidence(node: int, effect: str, tested: bool) -> str:
        said = [
            f"{level(arm, node, tested)} in {count:,.0f} {_ARMS[arm]}" if count else f"no {_ARMS[arm]}"
            for arm in (1, 0)
            if not math.isnan(count := people[tested][node, arm])
        ]
        return ", ".join([*said, f"effect {effect}{trial.unit}"] if effect else said)

    def bar(node: int, arm: int, colour: str) -> Bar:
        length = position(means[0][node, arm], bar_ends)
        return Bar(f"{people[0][node, arm]:,.0f} {_ARMS[arm]}", length, level(arm, node), colour)

    def marks(node: int, is_end: bool) -> Iterator[Bars]:
        if is_end and not np.isnan(means[0][node]).any():
            yield Bars([bar(node, 0, MUTED), bar(node, 1, INK)])

    def axis(effects: Sequence[float]) -> Axis:
        if not are_shares:
            return Axis.around(f"Effect on {title}{better}", [0, *effects])
        found = Axis.around(f"Effect on {title}, in points{better}", [0, *effects])
        return replace(found, ticks={tick: f"{round(tick * 100, 6):g}" for tick in found.ticks})

    control, treated = map(printable, treatment.class_names)
    measure = f"the mean of {title}"
    if outcome.positive is not None:
        measure = f"the share with {title}={printable(outcome.class_names[outcome.positive])}"
    contrast = f"{measure} for {arm_title}={treated} (treated) less {arm_title}={control} (control)"
    # A model from an earlier release has plain means, and only a note where the columns explained the arm.
    adds_up = np.allclose(np.diff(means[0][0]), nodes.observed[0], atol=0)
    caveats = {
        "Means are weighted too.": is_weighted(tree),
        f"{'Means and effects' if adds_up else 'Effects'} {_ADJUSTED_NOTE}": is_adjusted,
        _CONFOUNDED_NOTE: is_confounded,
        _DOUBTED_NOTE: DOUBTED in tree.training.notes,
    }
    estimation = "as the difference between the arms"
    if is_adjusted or is_confounded:
        chance = "a cross-fitted chance of treatment" if is_confounded else "one chance of treatment for all"
        estimation = f"by augmented inverse probability weighting, with that prediction and {chance}"
    return Leaf(
        subject=f"Effect of {treatment.column.name!r} on {outcome.column.name!r}",
        estimate=LeafEstimate(
            name="effect",
            figure=trial.signed,
            unit=trial.unit,
            observed=observed,
            meaning="treated less control" + (", in percentage points" if are_shares else ""),
            axis=axis,
            is_difference=True,
            is_honest=is_honest,
            good_sign=trial.good_sign,
        ),
        impurity=Impurity(
            "variance of the rows' own estimates of the effect",
            working=lambda node: ([f"the rows that chose the splits weigh {node_size(tree, node)}"], ""),
        ),
        evidence=evidence,
        method=f"The tree predicts a treatment's effect: {contrast}. A random 60% of those rows chose the "
        "splits, on the outcome centred by a cross-fitted prediction from the predictors, with at least "
        f"{LEAST_IN_AN_ARM} of each arm in each part of a leaf. Each leaf's effect was estimated on the "
        f"other 40%, {estimation}.{f' {trial.assumption}' if is_confounded else ''}",
        about=("effect of", arm_title),
        caveat=" ".join(note for note, holds in caveats.items() if holds),
        skill=("Qini area", "0 is one effect for all"),
        statistics=[Statistic(_ARMS[arm], partial(level_of_all, arm), partial(level, arm)) for arm in (0, 1)],
        statistics_note=f"The effect is {contrast}{', in points' if are_shares else ''}{better}."
        + (_HONEST_NOTE if len(nodes) > 1 and is_honest else ""),
        marks=marks,
        marks_note=f"The effect is {contrast}{better}.",
    )
