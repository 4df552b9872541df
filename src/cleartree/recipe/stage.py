"""A draft at one moment. Every edit gives a new stage, so undoing is going back to an old one."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Integral

import numpy as np

from cleartree._support.errors import DataError
from cleartree.learn.learner import Learned
from cleartree.learn.pruning import Choice
from cleartree.outcomes.leaf import figure_of
from cleartree.recipe import Json, Step
from cleartree.recipe.conditions import node_where, where_is
from cleartree.recipe.training import HeldOut, TrainingSet
from cleartree.tree import edits
from cleartree.tree.fitted import FittedTree
from cleartree.tree.nodes import JOINT, Nodes
from cleartree.tree.question import Paths, chain_under

# Figures that only a draft keeps, so that they follow their nodes through grafts and collapses.
NUMBER = "number"  # What people call the node. Its place in the arrays changes with every edit.
OPTIMISM = "split_optimism"  # What a grown split's score gained from its having seen every fold.


@dataclass(frozen=True, eq=False)
class Stage:
    """Here and in its neighbours a `node` is a place in the arrays, and a `number` is its lasting name."""

    training: TrainingSet
    nodes: Nodes
    steps: tuple[Step, ...] = ()
    next_number: int = 1
    locked: frozenset[int] = frozenset()
    labels: Mapping[int, str] = field(default_factory=dict)
    dropped: Mapping[int, frozenset[int]] = field(default_factory=dict)  # Features that a branch leaves out.
    growth: Choice | None = None  # How the latest growing chose its size and smoothing.
    is_as_grown: bool = False  # Whether no split has changed since then.
    notices: tuple[str, ...] = ()  # About steps that did not apply as they were written.
    skipped: frozenset[int] = frozenset()  # The places of the steps that did not apply at all.

    @staticmethod
    def first(training: TrainingSet) -> "Stage":
        return Stage(training, training.root.with_figures(**{NUMBER: np.zeros(1)}))

    @cached_property
    def numbers(self) -> list[int]:
        return [int(number) for number in self.nodes.figures[NUMBER]]

    def find(self, given: object) -> int:
        """The node that has this number, or these conditions."""
        if isinstance(given, Mapping):
            return node_where(self.nodes, self.training.schema, given)
        if not isinstance(given, Integral) or isinstance(given, bool):
            raise DataError(
                f"A node is a number, or conditions such as {{'age': '<= 25'}}, and not {given!r}."
            )
        if int(given) not in self.numbers:
            raise DataError(f"The draft has no node {given}. Printing the draft shows its nodes' numbers.")
        return self.numbers.index(int(given))

    def branches(self, node: int) -> list[int]:
        """The nodes that a node's question leads to, however many they are."""
        return chain_under(self.nodes, node).branches

    def lineage(self, node: int) -> list[int]:
        """The numbers of a node and of its ancestors, nearest first."""
        numbers = []
        while node >= 0:
            numbers.append(self.numbers[node])
            node = int(self.nodes.parent[node])
        return numbers

    def is_held(self, node: int) -> bool:
        return not self.locked.isdisjoint(self.lineage(node))

    def open_leaves(self, node: int) -> list[int]:
        """Those under the node that growing may fill in."""
        leaves = self.nodes.leaves[self.nodes.in_subtree(node, self.nodes.leaves)]
        return [leaf for leaf in leaves.tolist() if not self.is_held(leaf)]

    def label_of(self, node: int) -> str:
        return next((self.labels[number] for number in self.lineage(node) if number in self.labels), "")

    def dropped_at(self, node: int) -> frozenset[int]:
        return next((self.dropped[n] for n in self.lineage(node) if n in self.dropped), frozenset())

    def after(self, action: str, node: int, **arguments: Json) -> "Stage":
        """With the step that led here. A step changes nothing above its node, whose conditions so name it."""
        step = Step(action, where_is(Paths(self.nodes), self.training.schema, node), arguments)
        return replace(self, steps=(*self.steps, step))

    def with_nodes(self, nodes: Nodes) -> "Stage":
        """The stage with other splits. Nodes that have no number yet get the next ones."""
        numbers = nodes.figures[NUMBER].copy()
        fresh = np.flatnonzero(np.isnan(numbers))
        first = max(self.next_number, int(np.nanmax(numbers)) + 1)
        numbers[fresh] = first + np.arange(len(fresh))
        numbered = nodes.with_figures(**{NUMBER: numbers})
        return replace(self, nodes=numbered, next_number=first + len(fresh), is_as_grown=False)

    @cached_property
    def held_out(self) -> HeldOut | None:
        """How these very splits do in the folds, with only their leaves' values fitted in each."""
        return self.training.held_out(self.nodes)

    @property
    def loss(self) -> float | None:
        """The running score. Just after growing, it is the score of growing afresh in each fold."""
        optimism = float(np.nansum(figure_of(self.nodes, OPTIMISM)))
        return self.held_out.loss + optimism if self.held_out else None

    @cached_property
    def learned(self) -> Learned:
        """The tree as a model has it."""
        training, own = self.training, (NUMBER, OPTIMISM)
        nodes = replace(self.nodes, figures={k: v for k, v in self.nodes.figures.items() if k not in own})
        if self.growth and self.is_as_grown:
            tree, notices = training.finished(replace(self.growth, nodes=nodes))
        else:
            tree, notices = training.finished(training.choice_of(nodes, self.held_out, self.growth))
        if self.labels:
            tree = edits.with_labels(tree, [self.label_of(node) for node in range(len(nodes))])
        shaping = (step for step in self.steps if step.action in ("split", "collapse", "lock"))
        are_copied = {step.arguments.get("by_hand") is False for step in shaping}
        for is_copied in sorted(are_copied):
            tree = edits.noted(tree, edits.FROM_MODEL if is_copied else edits.DRAFTED)
        return Learned(tree, [*self.notices, *training.notices, *notices])

    @property
    def withheld_rows(self) -> int:
        """Those that an outcome keeps from choosing splits, so that they can estimate its leaves fairly."""
        return int(self.learned.tree.nodes.rows[0] - self.nodes.rows[0])

    def as_shown(self, tree: FittedTree) -> FittedTree:
        """The learned tree without the figures of withheld rows, which must not guide a person either."""
        if not self.withheld_rows:
            return tree
        figures = tree.nodes.figures
        marks = {name: figures[name] for name in (edits.SPLIT_BY_HAND, edits.LABEL, JOINT) if name in figures}
        return replace(tree, nodes=replace(self.nodes, figures=marks))
