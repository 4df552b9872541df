"""The verdict's sentences about the levels of a column that a tree serves clearly worse than others."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from cleartree._support.formats import quoted
from cleartree._support.text import listed, printable
from cleartree.metrics.intervals import Z
from cleartree.metrics.metric import Measure, Metric, counts_text
from cleartree.outcomes.scoring import Service

_SHARE_THAT_MATTERS = 0.05
_RATIO_THAT_MATTERS = 1.25
_SHARE_OF_A_REFERENCE = 0.1  # Of the rows. Some small level is always ahead of the rest.
_MOST_SENTENCES = 2


class _Gap(NamedTuple):
    least: float  # That it can be, as a share.
    reach: float  # The same times the rows that it bears on.
    measure: Measure
    reference: str


def served_worse(column: str, served: Mapping[str, Service], rows: Mapping[str, int]) -> list[str]:
    """For the levels furthest behind a large one, by more than chance allows among so many pairs."""
    from scipy.special import ndtri

    largest = sorted(rows, key=lambda level: -rows[level])
    enough = _SHARE_OF_A_REFERENCE * sum(rows.values())
    references = largest[:2] + [level for level in largest[2:] if rows[level] >= enough]
    pairs = len(references) * sum(map(len, served.values()))
    stretch = float(ndtri(1 - 0.05 / max(2, pairs))) / Z
    gaps = {level: list(_gaps(level, references, served, stretch)) for level in served}
    behind = sorted(filter(gaps.get, gaps), key=lambda level: -max(gap.least for gap in gaps[level]))
    sentences = []
    for level in behind[:_MOST_SENTENCES]:
        _, _, measure, reference = max(gaps[level], key=lambda gap: gap.reach)
        worse, better = served[level][measure], served[reference][measure]
        counts = f" ({counts_text(worse)})" if counts_text(worse) else ""
        sentences.append(
            f"It serves {printable(column)} {quoted(level)} clearly worse: {measure.words} is "
            f"{measure.text(worse, 1)}{counts}, against {measure.text(better, 1)} for {quoted(reference)}."
        )
    if others := [quoted(level) for level in behind[_MOST_SENTENCES:]]:
        sentences.append(f"It also falls clearly behind on some score for {listed(others, 4)}.")
    return sentences


def _gaps(
    level: str, references: Sequence[str], served: Mapping[str, Service], stretch: float
) -> Iterator[_Gap]:
    """For each score, the gap to the first reference that is clearly ahead, with intervals stretched."""
    for measure, metric in served[level].items():
        _, behind, ceiling = _ends(measure, metric)
        for reference in (name for name in references if measure in served[name]):
            floor, ahead, _ = _ends(measure, served[reference][measure])
            # Newcombe's bound for a difference, from the two intervals. It is NaN if either has none.
            least = ahead - behind - stretch * math.hypot(ahead - floor, ceiling - behind)
            is_relative = measure.unit in ("amount", "loss")
            scale = max(abs(ahead), abs(behind)) if is_relative else 1.0
            matters = 1 - 1 / _RATIO_THAT_MATTERS if is_relative else _SHARE_THAT_MATTERS
            if least > 0 and ahead - behind >= matters * scale:
                yield _Gap(least / scale, least / scale * (metric.denominator or 1), measure, reference)
                break


def _ends(measure: Measure, metric: Metric) -> tuple[float, float, float]:
    """The worst, likeliest and best figure, on a scale where more is better."""
    if measure.lower_is_better:
        return -metric.high, -metric.value, -metric.low
    return metric.low, metric.value, metric.high
