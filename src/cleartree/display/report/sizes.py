"""The chart of score against size, and the smaller trees that a reader may choose on it."""

from dataclasses import dataclass

import numpy as np

from cleartree._support.formats import percent, rounded
from cleartree._support.text import counted
from cleartree.document.blocks import Axis, Chart
from cleartree.document.html import across, up
from cleartree.tree.fitted import FittedTree
from cleartree.validation.sizes import held_out_words, loss_title

_MOST_DOTS = 60


@dataclass(frozen=True)
class SizeChoice:
    leaves: int
    words: str
    x: float  # Its place on the chart.
    y: float


def size_choices(tree: FittedTree, chart: Chart) -> list[SizeChoice]:
    """The sizes that pruning can give, from one leaf to this tree."""
    sizes = [size for size in tree.training.sizes if size.leaves <= len(tree.nodes.leaves)]
    if len(sizes) < 3 or sizes[-1].leaves != len(tree.nodes.leaves):
        return []
    gain, choices = sizes[0].loss - sizes[-1].loss, []
    for size in sizes:
        words = f"{loss_title(tree)} {rounded(size.loss, 4)} with {counted(size.leaves, 'leaf', 'leaves')}."
        if size is sizes[-1]:
            words += " That is this tree."
        elif gain > 0:
            kept = (sizes[0].loss - size.loss) / gain
            words += f" That keeps {'all' if kept >= 1 else percent(max(0, kept))} of this tree's gain."
        [x], [y] = across(chart, size.leaves), up(chart, size.loss)
        choices.append(SizeChoice(size.leaves, words, x, y))
    return choices


def size_chart(tree: FittedTree) -> Chart:
    sizes = tree.training.sizes
    leaves, loss, error = (
        np.array([getattr(size, name) for size in sizes]) for name in ("leaves", "loss", "standard_error")
    )
    error, most = np.nan_to_num(error), int(max(2, leaves.max()))
    marks = [factor * 10**power for power in range(8) for factor in ((1, 2, 5) if most <= 200 else (1,))]
    marks = list(range(1, most + 1)) if most < 10 else marks
    x = Axis("Leaves", 0.9, most * 1.1, {at: f"{at:,}" for at in marks if at <= most}, is_log=True)
    caption = f"Loss {held_out_words(tree)}, with one standard error each way. Lower is better."
    chart = Chart(
        "Score against size", caption, x, Axis.around(loss_title(tree), [*(loss - error), *(loss + error)])
    )
    chart.line([*leaves, *leaves[::-1]], [*(loss + error), *(loss - error)[::-1]], "band")
    chart.line(leaves, loss, "curve")
    for size in sizes:
        tooltip = f"{counted(size.leaves, 'leaf', 'leaves')}: {rounded(size.loss, 4)}"
        if size.leaves == len(tree.nodes.leaves):
            chart.dot(size.leaves, size.loss, "saved", tooltip, 5.5)
            chart.caption += " The large dot is this tree."
        elif len(sizes) <= _MOST_DOTS:
            chart.dot(size.leaves, size.loss, "dot", tooltip, 2.5)
    chart.traces.sort(key=lambda trace: trace.role == "saved")
    return chart
