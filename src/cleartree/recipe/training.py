"""The training rows of a draft, and all that it asks of the learner about them."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cleartree import _core
from cleartree._support.arrays import Array
from cleartree._support.errors import OptionError, flag
from cleartree.data.rows import Parts, Rows
from cleartree.data.values import is_missing
from cleartree.explain.questions import Wording
from cleartree.learn.answering import strengths_to_try
from cleartree.learn.assembly import (
    RowsByNode,
    assemble,
    shape_of,
    within_min_cell,
    without_empty_branches,
    without_features,
)
from cleartree.learn.binning import BinnedRows
from cleartree.learn.cost_complexity import best_first, savings
from cleartree.learn.grower import SPARE_BYTES, GivenSplits
from cleartree.learn.learner import Learned, finish, grow_and_prune
from cleartree.learn.plan import GrowthRules, make_plan
from cleartree.learn.pruning import Choice, Fold, fold_leaves, risk_path, score_fold, table_in_folds
from cleartree.learn.search import refuse_unsupported
from cleartree.options import Settings
from cleartree.recipe import digest
from cleartree.tree.column import UNSEEN
from cleartree.tree.fitted import FittedTree, Training
from cleartree.tree.nodes import Nodes, Router, Stop, columns_of
from cleartree.tree.question import Fork
from cleartree.tree.schema import Schema

_BY_HAND = "by hand"  # What decided the size.
_ALONG = ("low", "high", "gain", "left_rows")
_FIRST_REACH = 64  # Few trees that are built by hand have more leaves, so the folds are seldom grown twice.


class HeldOut(NamedTuple):
    """How fixed splits do in the folds."""

    folds: list[Fold]
    loss: float  # At the strength of smoothing at which sizes are compared.
    best_strength: float


class Cuts(NamedTuple):
    """The cuts of one column that the limits allow, in order."""

    at: Array
    low: Array  # The greatest value below each.
    gain: Array
    left_rows: Array


class TrainingSet:
    """Wherever a method takes `rows`, they are positions among the training rows."""

    def __init__(self, rows: Parts[Rows], schema: Schema, settings: Settings, *, brief: bool = False) -> None:
        if settings.search == "optimal":
            raise OptionError(
                f"No proof covers a tree built by hand. Use {flag('search', 'auto')} below its splits."
            )
        if not rows.in_memory:
            raise OptionError(
                "A tree built by hand needs its rows in memory. Use a sample of the table, or a "
                f"larger {flag('memory_limit')}."
            )
        self.schema, self.min_cell = schema, int(settings.min_cell or 0)
        self.plan = make_plan(rows, schema, settings, brief=brief)
        if settings.always_searches:
            refuse_unsupported(self.plan)
        self.table, self.notices = table_in_folds(self.plan)
        self.folds = self.table.folds
        assert self.table.whole is not None
        self.whole: BinnedRows = self.table.whole
        # The tool's cuts are made whole as they are found, so that a person's can stay as they were given.
        self._whole_columns = self.table.whole_columns(range(len(schema.features)))
        self.plan = replace(self.plan, settings=replace(self.plan.settings, whole_cuts=False))
        self.table = replace(self.table, plan=self.plan)
        self._automatic_losses, self._reach = np.zeros(0), 0  # From one leaf up to this many.
        # The least leaf that pruning brings by default does not bind a person.
        asked, needed = settings.min_samples_leaf is not None, self.plan.response.least_leaf_unpruned
        self.min_leaf = self.plan.rules.min_leaf if asked else max(needed, self.min_cell)

    # Nodes and their rows.

    @cached_property
    def root(self) -> Nodes:
        return self.restate(replace(shape_of([None]), stop=np.array([Stop.BY_HAND], np.int8)))

    @cached_property
    def fingerprint(self) -> str:
        """Tells these training rows from others, by figures that the model shows anyway."""
        return digest([self.root.rows, self.root.counts, np.round(self.root.observed, 9).tolist()])

    def restate(self, nodes: Nodes) -> Nodes:
        by_node = RowsByNode(nodes, self.whole, self.plan)
        saw_missing = np.zeros(len(nodes), bool)
        for feature in np.unique(nodes.feature[~nodes.is_leaf]).tolist():
            if self.schema.features[feature].had_missing:
                missing = is_missing(self.values(feature, slice(None)))
                below = nodes.add_up(np.bincount(by_node.leaves[missing], minlength=len(nodes)))
                saw_missing |= (nodes.feature == feature) & (below > 0)
        return replace(by_node.restate(), saw_missing=saw_missing)

    def at_whole_numbers(self, nodes: Nodes, found: Array | bool = True) -> Nodes:
        """The tree with `whole_cuts` applied to the splits that the tool `found`."""
        floors = found & np.isin(nodes.feature, self._whole_columns)
        return replace(nodes, threshold=np.where(floors, np.floor(nodes.threshold), nodes.threshold))

    def rows_at(self, nodes: Nodes, node: int) -> Array:
        leaves = Router(nodes).apply(self.whole.features, len(self.whole), self.plan.threads)
        return np.flatnonzero(nodes.in_subtree(node, leaves))

    def values(self, feature: int, rows: Array | slice) -> Array:
        """Codes for levels, and otherwise doubles, so that a cut is compared as a tree compares it."""
        values = np.asarray(columns_of(self.whole.features)[feature][rows])
        if not (column := self.schema.features[feature]).has_levels:
            return values.astype(float)
        return np.where(values == len(column.levels), UNSEEN, values)  # The grower's code for rare levels.

    def people(self, rows: Array) -> Array:
        return np.ones(len(rows), np.int64) if self.whole.frequency is None else self.whole.frequency[rows]

    def weights_by(self, rows: Array, group: Array, groups: int) -> Array:
        return np.bincount(group, None if self.whole.weight is None else self.whole.weight[rows], groups)

    def grouped(self, rows: Array, group: Array, groups: int) -> Nodes:
        """A balanced tree whose leaves, in order, hold the groups. Only its figures mean anything."""
        forks: list[Fork | None] = []
        waiting = [groups]
        while waiting:
            forks.append(Fork(0, np.inf) if (count := waiting.pop()) > 1 else None)
            waiting += [count // 2, count - count // 2] if count > 1 else []
        shape, own = shape_of(forks), without_features(self.whole).take(rows)
        return RowsByNode(shape, own, self.plan, shape.leaves[group]).restate()

    def bare_tree(self, nodes: Nodes) -> FittedTree:
        """Enough of a tree for its nodes to be worded."""
        task, weighted = self.plan.learning, self.plan.scale.weighted
        return FittedTree(nodes, self.schema, Training(task.criterion, task.objective, weighted=weighted))

    def wording(self, nodes: Nodes) -> Wording:
        return Wording(self.bare_tree(nodes))

    # Candidates.

    def stumps(self, rows: Array, feature: int = -1) -> list[Nodes]:
        """The best split of these rows by each column that has one, or by just one column."""
        slot = np.full(len(self.whole), -1, np.int32)
        slot[rows] = 0
        rules = self._exact_rules(rows)._replace(first_column=feature)
        flat = _core.candidates(rules, self.table.edges, self.whole, slot, SPARE_BYTES, self.plan.threads)
        if not len(flat["left"]):
            return []
        nodes = self.at_whole_numbers(assemble(flat, self.plan))
        every = np.arange(len(nodes))
        masks = (np.isin(every, stump) for stump in every.reshape(-1, 3))  # A split and its two leaves.
        return list(map(nodes.take, masks))

    def gains_along(self, rows: Array, feature: int, order: Array | None = None) -> Cuts:
        """Levels are cut in the `order` of their codes that is given, and `low` is then a place in it."""
        column, values = self.schema.features[feature], self.values(feature, rows)
        if order is not None:
            ranks = np.full(len(column.levels) + 2, np.nan)
            ranks[order] = np.arange(len(order))
            ranks[UNSEEN] = len(order)  # Levels too rare to name cannot be listed, so they go with the rest.
            values = ranks.take(values)
        rules = self._exact_rules(rows)
        rules = rules._replace(
            levels=np.array([-1], np.int32), direction=rules.direction[[feature]], max_features=1
        )
        alone = replace(without_features(self.whole).take(rows), features=[values])
        found = _core.gains_along(rules, alone, None, 0)
        low, high, gain, left_rows = (found[name][~np.isnan(found["gain"])] for name in _ALONG)
        weight = len(rows) if alone.weight is None else alone.weight.sum()
        at = _core.thresholds(low, high)
        return Cuts(np.floor(at) if feature in self._whole_columns else at, low, gain / weight, left_rows)

    def _exact_rules(self, rows: Array) -> GrowthRules:
        """Only the limits that would refuse a split by hand, and nothing left to chance."""
        return self.table.rules_for(rows)._replace(
            random_cuts=False,
            max_features=len(self.schema.features),
            min_split=2,
            min_leaf=self.min_leaf,
            min_decrease=0.0,
            first_column=-1,
        )

    # Scores.

    def held_out(self, nodes: Nodes) -> HeldOut | None:
        if not self.folds:
            return None
        by_node, strengths = RowsByNode(nodes, self.whole, self.plan), strengths_to_try(self.plan)
        trees = (without_empty_branches(by_node.restate(fold)) for fold in range(self.folds))
        folds = [score_fold(self.table, tree, fold, strengths) for fold, tree in enumerate(trees)]
        losses = sum(fold.totals[0] for fold in folds)
        losses = np.asarray(losses / sum(fold.held_out.weight for fold in folds))
        return HeldOut(folds, float(losses[0]), strengths[int(np.argmin(losses))])

    @cached_property
    def loss_of_one_leaf(self) -> float:
        held_out = self.held_out(self.root)
        return held_out.loss if held_out else 0.0

    def automatic_loss(self, leaves: int) -> tuple[int, float]:
        """The score to beat: the size and the loss of the tool's own tree, in the same folds.

        The size is smaller than was asked only if no fold's tree grows so large.
        """
        if leaves > self._reach:
            reach = max(_FIRST_REACH, 2 * leaves)
            self._automatic_losses, self._reach = self._losses_up_to(reach), reach
        leaves = min(leaves, len(self._automatic_losses))
        return leaves, float(self._automatic_losses[leaves - 1])

    def _losses_up_to(self, reach: int) -> Array:
        """Each fold's tree grows best first, as under `max_leaf_nodes`, so one growing scores every size."""
        table, strengths = self.table, strengths_to_try(self.table.plan)[:1]
        rules = table.plan.rules._replace(max_leaves=reach)
        folds = [score_fold(table, table.grow(at, rules=rules), at, strengths) for at in range(self.folds)]
        curves = [_losses_by_size(fold) for fold in folds]
        longest = max(map(len, curves))
        total = sum(np.pad(curve, (0, longest - len(curve)), mode="edge") for curve in curves)
        return np.asarray(total / sum(fold.held_out.weight for fold in folds))

    # Growing and finishing.

    def grow_below(
        self, nodes: Nodes, open_leaves: Mapping[int, frozenset[int]], depth: int | None, prune: str | None
    ) -> tuple[Choice, float | None]:
        """The larger tree, and its loss when it is grown afresh in each fold.

        `open_leaves` gives the features that each leaf's branch leaves out.
        """
        settings = replace(self.plan.settings, prune=prune or self.plan.prune)
        settings.check()
        settings = settings.for_algorithm()
        if (settings.prune == "holdout") != (self.plan.prune == "holdout"):
            raise OptionError("Pruning by a hold-out is an option of the whole draft, and not of one step.")
        table = replace(self.table, plan=replace(self.plan, settings=settings))
        # As in `fit`, only pruning and CHAID bring a least size of leaf by default.
        if settings.prune == "none" and settings.algorithm != "chaid":
            table = table.with_min_leaf(self.min_leaf)
        given = GivenSplits(nodes, table, open_leaves, depth)
        choice = grow_and_prune(replace(table, given=given))
        choice = replace(choice, min_leaf=choice.min_leaf or table.plan.rules.min_leaf)
        loss = next((size.loss for size in choice.sizes if size.leaves == len(choice.nodes.leaves)), None)
        grown = self.at_whole_numbers(given.handed_back(choice.nodes), ~given.among(choice.nodes))
        if len(nodes) > 1:
            is_taught = choice.grown_by == "teacher" and settings.prune == "auto" and not settings.cv
            choice = replace(choice, size_by="taught below given" if is_taught else "below given")
        elif choice.without_fold is None:
            return replace(choice, nodes=grown), loss
        grown = within_min_cell(replace(self.restate(grown), risk=grown.risk), self.min_cell)
        return replace(choice, nodes=grown, sizes=(), without_fold=None), loss

    def choice_of(self, nodes: Nodes, held_out: HeldOut | None, growth: Choice | None) -> Choice:
        """What `finish` needs to know of fixed splits. Grown ones keep the smoothing chosen for them."""
        nodes = risk_path(self.table, nodes).nodes
        if held_out is None:
            return Choice(nodes, strength=min(strengths_to_try(self.plan)), size_by=_BY_HAND)
        growth = growth or Choice(nodes, "none", held_out.best_strength)
        strength = growth.strength
        leaves = fold_leaves(held_out.folds, strength, self.plan)
        count = self.folds if self.folds > 1 else 0
        return Choice(
            nodes, growth.prune, strength, (), count, leaves, size_by=_BY_HAND, grown_by=growth.grown_by
        )

    def finished(self, choice: Choice) -> Learned:
        """As `finish` gives it, but claiming no least size of leaf that a split by hand has gone below."""
        least = min(choice.min_leaf or self.plan.rules.min_leaf, int(choice.nodes.rows.min()))
        table = self.table.with_min_leaf(min(least, self.plan.rules.min_leaf))
        return finish(replace(choice, min_leaf=least), table)


def _losses_by_size(fold: Fold) -> Array:
    nodes, loss = fold.path.nodes, fold.held_out.loss[:, 0]
    saved = savings(nodes, loss)[list(best_first(nodes))]
    return np.asarray(loss[0] - np.append(0, np.cumsum(saved)))
