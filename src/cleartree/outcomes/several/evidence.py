"""The evidence for several targets, from that for each."""

from dataclasses import replace
from functools import partial

import numpy as np

from cleartree._support.arrays import Array
from cleartree.data.rows import Rows
from cleartree.outcomes.protocol.evidence import Evidence, Service, Unseen
from cleartree.outcomes.protocol.scores import Scores
from cleartree.outcomes.protocol.tables import quoted
from cleartree.outcomes.several.parts import one_target, outcome_of_each
from cleartree.tree.fitted import FittedTree
from cleartree.tree.nodes import Nodes


class SeveralEvidence(Evidence):
    def __init__(self, tree: FittedTree) -> None:
        super().__init__(tree)
        kind = outcome_of_each(tree.schema.target).evidence
        # The folds' loss is that of all targets together, so it says nothing of one target's errors.
        self._parts = [kind(replace(part, training=replace(part.training, sizes=()))) for part in tree.parts]
        self.agreement_means = f"{kind.agreement_means}, averaged over the targets"

    def agreement(self, other: FittedTree, mine: Array, theirs: Array, weight: Array) -> Array:
        pairs = zip(self._parts, other.parts, strict=True)
        return np.asarray(np.mean([own.agreement(twin, mine, theirs, weight) for own, twin in pairs], axis=0))

    def counterpart(self, other: FittedTree, mine: Array, theirs: Array) -> Array:
        return np.full(len(mine), np.nan)

    def with_unseen_errors(self, unseen: Unseen, repeats: int = 1) -> Nodes:
        measured = []
        for at, part in enumerate(self._parts):
            own = [(tree.parts[at], rows.map(partial(one_target, at))) for tree, rows in unseen]
            measured.append(part.with_unseen_errors(own, repeats))
        return replace(self.tree.nodes, figures=self.tree.with_parts(measured).nodes.figures)

    def service(self, scores: Scores) -> Service:
        return {
            replace(measure, words=f"{measure.words} for {quoted(target)}"): metric
            for part, (target, own) in zip(self._parts, scores.parts.items(), strict=True)
            for measure, metric in part.service(own).items()
        }

    def countable(self, scores: Scores) -> Scores:
        pairs = zip(self._parts, scores.parts.items(), strict=True)
        return replace(scores, parts={target: part.countable(own) for part, (target, own) in pairs})

    def intervals(self, coverage: float) -> tuple[Array, Array]:
        """By node, then target, then end."""
        ends, is_rough = zip(*(part.intervals(coverage) for part in self._parts), strict=True)
        return np.stack(ends, axis=1), np.any(is_rough, axis=0)

    def boosted(self, training: Rows, test: Rows) -> Array:
        return np.hstack(
            [part.boosted(one_target(at, training), test) for at, part in enumerate(self._parts)]
        )
