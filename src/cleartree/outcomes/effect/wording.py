"""How a node's two arms and their difference are put into words and marks."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.colours import CLASSES, INK, LINE, MUTED, POSITIVE, mixed
from cleartree._support.formats import percent, rounded
from cleartree._support.text import counted, printable
from cleartree.document.blocks import Axis
from cleartree.outcomes.by_node import figure_of
from cleartree.outcomes.composite.wording import CompositeMarks, CompositeWording
from cleartree.outcomes.effect.learning import ADJUSTED, LEAST_IN_AN_ARM
from cleartree.outcomes.protocol.marks import Bar, Bars, Caption, KeyEntry, Mark, position
from cleartree.outcomes.protocol.wording import Observed, TextColumn, TextLayout

_ARMS = ("control", "treated")


class EffectWording(CompositeWording):
    name = "effect"
    skill_name = "Qini area"
    impurity_name = "variance of the rows' own estimates of the effect"
    skill_scale = "0 is one effect for all"
    has_lift = False
    flattery_note = "Each effect comes from training rows that did not choose the splits."
    squares_note = "Squares are training rows that did not choose the splits"

    @property
    def are_shares(self) -> bool:
        return self.first.positive is not None

    @property
    def outcome(self) -> str:
        """What each arm's figure is."""
        if self.first.positive is None:
            return f"the mean of {self.target}"
        return f"the share with {self.target}={printable(self.first.class_names[self.first.positive])}"

    @property
    def contrast(self) -> str:
        control, treated = map(printable, self.second.class_names)
        return f"{self.second_title}={treated} (treated) less {self.second_title}={control} (control)"

    @property
    def subject(self) -> str:
        return f"Effect of {self.second.column.name!r} on {self.first.column.name!r}"

    @property
    def method(self) -> str:
        adjusted = ", adjusted by the same prediction," if ADJUSTED in self.tree.training.notes else ""
        return (
            f"The tree predicts a treatment's effect: {self.outcome} for {self.contrast}. A random 60% of "
            "those rows chose the splits, on the outcome centred by a cross-fitted prediction from the "
            f"predictors, with at least {LEAST_IN_AN_ARM} of each arm in each part of a leaf. Each leaf's "
            f"effect{adjusted} was estimated on the other 40%."
        )

    @cached_property
    def _spread(self) -> float:
        """Figures have three digits of the largest effect or margin."""
        return float(np.nanmax(np.abs(np.append(figure_of(self.nodes, "interval", 2)[0], self.answers))))

    def _amount(self, number: float) -> str:
        decimals = max(0, 2 - math.floor(math.log10(self._spread))) if 1e-6 < self._spread < 1e15 else None
        return rounded(number) if decimals is None else f"{number:z,.{decimals}f}"

    def level(self, number: float) -> str:
        """An arm's figure."""
        if math.isnan(number):
            return ""
        return percent(number, 1) if self.are_shares else self.difference(number)

    def difference(self, size: float) -> str:
        if self.are_shares:
            return f"{100 * size:z.{1 if self._spread > 0.01 else 2}f}"
        return printable(self.first.column.written(float(size), self._amount))

    def figure(self, number: float) -> str:
        return "" if math.isnan(number) else ("-" if number < 0 else "+") + self.difference(abs(number))

    def prediction(self, node: int) -> str:
        return self.figure(self.value(node)) + " points" * self.are_shares

    def verdict(self, node: int) -> str:
        return f"an effect of {self.prediction(node)}"

    def arms(self, node: int, *, tested: bool = False) -> tuple[Array, Array]:
        """The people and the mean of each arm."""
        people, means = (
            figure_of(self.nodes, name, 2, tested=tested)[node] for name in ("arm_rows", "arm_means")
        )
        return people, means

    def arm_text(self, arm: int, node: int) -> str:
        people, means = self.arms(node)
        return "" if math.isnan(people[arm]) else f"{self.level(means[arm]) or '–'} of {people[arm]:,.0f}"

    def observed(self, node: int, *, tested: bool) -> Observed:
        seen = super().observed(node, tested=tested)
        return Observed() if np.min(self.arms(node, tested=tested)[0]) == 0 else seen

    def observed_phrase(self, node: int, figure: str, *, tested: bool) -> str:
        people, means = self.arms(node, tested=tested)
        said = [
            f"{self.level(means[arm])} in {people[arm]:,.0f} {_ARMS[arm]}"
            if people[arm]
            else f"no {_ARMS[arm]}"
            for arm in (1, 0)
            if not math.isnan(people[arm])
        ]
        return ", ".join([*said, *[f"effect {figure}{' points' * self.are_shares}"] * bool(figure)])

    def summary(self, node: int) -> str:
        effect = self.figure(self.observed(node, tested=False).value)
        rows = counted(int(self.nodes.rows[node]), "row")
        return f"{rows}: {self.observed_phrase(node, effect, tested=False)}"

    def layout(self, width: int, crowding: int) -> TextLayout:
        def arm_level(arm: int, node: int) -> str:
            return self.level(self.arms(node)[1][arm])

        before = [
            TextColumn(_ARMS[arm], partial(arm_level if crowding else self.arm_text, arm)) for arm in (0, 1)
        ]
        after = [TextColumn("95% interval", self.own_interval)]
        note = f"The effect is {self.outcome} for {self.contrast}{', in points' * self.are_shares}."
        if len(self.nodes) > 1:
            note += " Below the root, figures are from the 40% of the rows that did not choose the splits."
        return TextLayout(before, self._lined_up(), after, [note], heading="effect")

    @property
    def adjustment_note(self) -> str:
        notes = ["Means and effects are weighted."] * self.is_weighted
        if ADJUSTED in self.tree.training.notes:
            notes.append("Effects are adjusted for chance imbalance between the arms in other columns.")
        return " ".join(notes)

    @property
    def observed_note(self) -> str:
        return f"Observed values are treated less control{', in percentage points' * self.are_shares}"

    def working(self, node: int) -> list[str]:
        return [
            f"the rows that chose the splits weigh {self.size(node)}",
            f"{self.impurity_name} = {self.impurity_at(node)}",
        ]


class EffectMarks(CompositeMarks):
    words: EffectWording
    wording = EffectWording

    @cached_property
    def _levels(self) -> tuple[float, float]:
        """The ends of the scale of the arms' bars."""
        means = np.append(figure_of(self.nodes, "arm_means", 2)[self.shown], 0)
        low, high = float(np.nanmin(means)), float(np.nanmax(means))
        return low, 1.0 if self.words.are_shares and high > 0.5 else high

    def _colour_of(self, effect: float) -> str:
        """Pale at no effect, and of another hue on each side of it."""
        strength = abs(effect) / (max(map(abs, self._values)) or 1)
        return mixed(LINE, CLASSES[0] if effect > 0 else POSITIVE, strength)

    def colour(self, node: int) -> str:
        if self.palette.in_order:
            return super().colour(node)
        return self._colour_of(float(self.nodes.value[node, 0]))

    def key(self) -> list[KeyEntry]:
        [(colours, meaning)] = super().key()
        own = [*map(self._colour_of, np.linspace(*self._values, len(colours)).tolist())]
        return [(colours if self.palette.in_order else own, meaning)]

    def marks(self, node: int, *, is_end: bool) -> Iterator[Mark]:
        words = self.words
        yield self._span(node, 0.0)
        yield Caption(words.own_interval(node) if is_end else words.prediction(node))
        means = words.arms(node)[1]
        if is_end and not np.isnan(means).any():
            yield Bars(
                [
                    Bar(_ARMS[arm], position(means[arm], self._levels), words.level(means[arm]), colour)
                    for arm, colour in enumerate((MUTED, INK))
                ]
            )

    def interval_marks(self, node: int) -> Iterator[Caption]:
        return iter(())  # Every end has its interval anyway.

    def note(self) -> str:
        words = self.words
        return (
            f"The effect is {words.outcome} for {words.contrast}. It has a 95% interval on a scale from "
            f"{self._scale_text()}, where the grey line is no effect. {words.flattery_note} "
            f"{words.adjustment_note}"
        ).strip()

    def axis(self, values: Sequence[float]) -> Axis:
        if not self.words.are_shares:
            return Axis.around(f"Effect on {self.words.target}", [0, *values])
        axis = Axis.around(f"Effect on {self.words.target}, in points", [0, *values])
        return replace(axis, ticks={tick: f"{round(tick * 100, 6):g}" for tick in axis.ticks})

    def about(self) -> tuple[str, str]:
        return "effect of", self.words.second_title
