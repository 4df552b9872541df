"""Which levels' scores `min_cell` must hide, so that no subtraction brings back a small count.

The scores of a level publish its people in each cell, such as each cell of a confusion matrix. So do the
scores of all rows, of the tree's leaves, and of another column's levels. A level is hidden if a count of its
own is small, or if one of those other counts differs from it by a small number of people that can be named.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from cleartree._support.arrays import Array
from cleartree.data.encoding import Subgrouping
from cleartree.data.rows import Parts
from cleartree.metrics.predictions import Predictions, Routed
from cleartree.tree.fitted import FittedTree
from cleartree.tree.nodes import HIDDEN, Nodes


def levels_to_hide(
    tree: FittedTree,
    predictions: Predictions,
    routed: Parts[Routed],
    columns: Sequence[Subgrouping],
    cells_of: Callable[[Routed], Array],
    tested: Callable[[Parts[Routed]], Nodes],
) -> list[set[int]]:
    """For each column, the codes of those levels.

    `cells_of` gives each row's cell in the table of counts that a level's scores publish, and `tested` gives
    the tree's nodes with what they publish of some rows.
    """
    hidden: list[set[int]] = [set() for _ in columns]
    if not tree.training.min_cell:
        return hidden
    found = routed.collect(partial(_combinations, cells_of, [each.key for each in columns]))
    table = np.concatenate(found)
    least = tree.training.min_cell * predictions.repeats
    closed = _closed_leaves(tested(routed)) if len(predictions.trees) == 1 else None
    cells = [_Cell(table[table[:, 0] == cell], least, closed) for cell in np.unique(table[:, 0])]
    for cell in cells:
        for codes, levels in zip(hidden, cell.levels, strict=True):
            codes.update(np.flatnonzero(cell.is_small(np.bincount(levels, cell.people))).tolist())
    while exposed := next((level for cell in cells for level in cell.exposed(hidden)), None):
        hidden[exposed[0]].add(exposed[1])
    return hidden


def _closed_leaves(nodes: Nodes) -> Array:
    """For each leaf, whether any of its counts of these rows is hidden."""
    counts = [each for each in (nodes.test_rows, nodes.test_counts) if each is not None]
    return np.asarray((np.column_stack(counts) == HIDDEN).any(axis=1)[nodes.leaves])


def _combinations(cells_of: Callable[[Routed], Array], keys: Sequence[str], part: Routed) -> Array:
    """A line for each combination of cell, prediction and levels: those, and then its people."""
    codes = [cells_of(part), part.index, *(part.rows.carried[key] for key in keys)]
    distinct, which = np.unique(np.column_stack(codes), axis=0, return_inverse=True)
    return np.column_stack([distinct, part.rows.count(which.ravel())])


class _Cell:
    """The people of one cell, by leaf and by the level of each column."""

    def __init__(self, table: Array, least: int, closed: Array | None) -> None:
        self.leaf, self.levels, self.people = table[:, 1], list(table[:, 2:-1].T), table[:, -1]
        self._least, self._closed = least, closed  # By leaf, where the leaves are published.

    def is_small(self, people: Array) -> Array:
        return np.asarray((people > 0) & (people < self._least))

    def exposed(self, hidden: Sequence[set[int]]) -> Iterator[tuple[int, int]]:
        """Columns and levels that are shown but should not be. The first is the cheapest to hide."""
        # What can be worked out for a column is each level that is shown, and the rest together.
        known = [
            np.where(np.isin(levels, list(codes)), -1, levels)
            for levels, codes in zip(self.levels, hidden, strict=True)
        ]
        for column, units in enumerate(known):
            others = known[:column] + known[column + 1 :]
            shown = sorted(set(units.tolist()) - {-1}, key=lambda level: self.people[units == level].sum())
            if shown and self._gives_away(units == -1, others):
                yield column, shown[0]
            yield from ((column, level) for level in shown if self._gives_away(units == level, others))

    def _gives_away(self, members: Array, others: Sequence[Array]) -> bool:
        """Whether publishing the people of a mask would let a small count be worked out."""
        if not members.any() or members.all():
            return False
        gaps = [self.people[members].sum(), *(gap for units in others for gap in self._gaps(members, units))]
        if self._closed is not None:
            from_leaves = self._gaps(members, self.leaf)
            is_closed = self._closed[self.leaf]
            # Less the open leaves, a set of whole leaves must not divide those that were hidden together.
            if not any(from_leaves) and is_closed[members].any() and is_closed[~members].any():
                return True
            gaps += from_leaves
        return bool(self.is_small(np.array(gaps)).any())

    def _gaps(self, members: Array, units: Array) -> list[int]:
        """By how many a set falls short of the units that it touches, and exceeds those that it holds."""
        touched, straddling = np.isin(units, units[members]), np.isin(units, units[~members])
        return [self.people[touched & ~members].sum(), self.people[straddling & members].sum()]
