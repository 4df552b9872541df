"""The grower's source of histograms when rows lie on disk or on a cluster."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from cleartree import _core
from cleartree._support.arrays import Array
from cleartree._support.runtime import announce
from cleartree._support.text import counted
from cleartree.data.rows import Parts
from cleartree.learn.grow.binned import BinnedRows
from cleartree.learn.grow.from_splits import router_of
from cleartree.learn.grow.rules import GrowthRules
from cleartree.tree.routing import Router

_RANGE, _TALLY, _HISTOGRAMS, _GATHER = range(4)  # Question in native/grow/engine.hpp.
_MOST_FETCHES = 24


class _Slots(NamedTuple):
    """Finds which of some nodes each row is in, or -1."""

    router: Router
    of_node: Array
    without_fold: int | None

    def __call__(self, part: BinnedRows) -> Array:
        slot = self.of_node[self.router.apply(part.features, len(part), 1)]
        if self.without_fold is not None:
            slot[~part.training_for(self.without_fold)] = -1
        return np.asarray(slot)


@dataclass(frozen=True)
class RemoteRows:
    """Answers native/grow/source.hpp. Each question is one pass, which every part makes over its rows."""

    parts: Parts[BinnedRows]
    rules: GrowthRules
    edges: Array
    without_fold: int | None
    rows: int
    threads: int

    @property
    def fetch_rows(self) -> int:
        # A fetched cell is held twice as a float while parts are joined, and once as a code.
        return max(1, self.parts.fetch_bytes // (17 * len(self.rules.levels) + 80))

    @property
    def small_rows(self) -> int:
        """Each fetch costs a pass. If many would be needed, fetch only nodes no larger than a histogram."""
        return self.fetch_rows if self.rows <= _MOST_FETCHES * self.fetch_rows else min(self.fetch_rows, 1024)

    def ask(self, tree: dict[str, Array], nodes: Array, question: int, detail: Array) -> Array:
        announce(f"Growing: {counted(len(tree['left']) // 2 + 1, 'leaf', 'leaves')} so far")
        slots = self._slots(tree, nodes)
        answer = partial(_answer, self.rules, self.edges, slots, question, len(nodes), detail)
        if question == _GATHER:
            return np.concatenate(self.parts.collect(answer))
        wide = question == _TALLY or (self.rules.weighted and not self.rules.classes)
        return self.parts.reduce(answer, _widest if question == _RANGE else _add_128 if wide else _add_64)

    def fetch(self, tree: dict[str, Array], nodes: Array) -> tuple[BinnedRows, Array]:
        pieces, slots = zip(*self.parts.collect(partial(_rows_in, self._slots(tree, nodes))), strict=True)
        return BinnedRows.join(pieces).with_codes(self.rules, self.edges, self.threads), np.concatenate(slots)

    def _slots(self, tree: dict[str, Array], nodes: Array) -> _Slots:
        of_node = np.full(len(tree["left"]), -1, np.int32)
        of_node[nodes] = np.arange(len(nodes))
        return _Slots(router_of(tree), of_node, self.without_fold)


def _answer(
    rules: GrowthRules,
    edges: Array,
    slots: _Slots,
    question: int,
    nodes: int,
    detail: Array,
    part: BinnedRows,
) -> Array:
    return _core.answer(rules, edges, part, slots(part), question, nodes, detail)


def _rows_in(slots: _Slots, part: BinnedRows) -> tuple[BinnedRows, Array]:
    slot = slots(part)
    which = np.flatnonzero(slot >= 0)
    return part.take(which), slot[which]


def _widest(first: Array, second: Array) -> Array:
    return np.asarray(np.maximum(first.view(float), second.view(float)).view(np.uint8))


def _add_64(first: Array, second: Array) -> Array:
    sums = first.view(np.int64)
    return np.asarray(
        np.add(sums, second.view(np.int64), out=sums if sums.flags.writeable else None).view(np.uint8)
    )


def _add_128(first: Array, second: Array) -> Array:
    sums = _add_64(first, second).view(np.uint64)
    sums[1::2] += sums[::2] < second.view(np.uint64)[::2]
    return sums.view(np.uint8)
