"""`search="auto"`: a tree that is searched for on a teacher's lesson.

The lesson decides the splits and the size. Every count, value and limit on a leaf is of real rows.
"""

from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from cleartree.data.partition import Partitioned
from cleartree.data.rows import Rows, mean_copies
from cleartree.learn.answering import strengths_to_try
from cleartree.learn.binning import BinnedRows
from cleartree.learn.cost_complexity import Path, collapse_penalties, impurity_risk, savings
from cleartree.learn.grower import Opening, TrainingTable
from cleartree.learn.plan import Plan
from cleartree.learn.pruning import (
    TAUGHT_FOLDS,
    Choice,
    SizeLosses,
    choose,
    choose_greedily,
    grow_folds,
    met_a_limit,
    risk_path,
    with_stability,
)
from cleartree.learn.ranking import Problem, problem_of, rank_rows
from cleartree.learn.search import Clock, OutOfTime, Searcher, by_trees_of_each_size, unsupported_option
from cleartree.learn.teacher import MOST_PEOPLE, MOST_TERMS, WORTH, Lesson, teach
from cleartree.outcomes.losses import AdditiveLoss
from cleartree.tree.nodes import LEAF, Nodes, Router, Stop

_MOST_LEAVES = 256  # A search gives a larger tree little.
_MOST_CELLS, _MOST_CLASSES = 1_000_000, 30
_TREES_IN_A_FOLD = 16
_SHARE_OF_CHANCE = 0.3  # Of what a split at random gains. Any that stays must gain this on the real rows.
_ROWS_TO_HOLD_OUT, _ROWS_WORTH_ALL_EFFORT = 500, 10_000
_MOST_FOR_CANDIDATES = 600  # Columns times leaves, on a table too small to hold rows out.


def can_be_taught(plan: Plan) -> bool:
    """Whether the table is small enough, and the settings ask nothing that a student would have to ignore."""
    columns, classes = len(plan.schema.features), sum(plan.response.class_counts)
    return (
        plan.settings.search == "auto"
        and plan.rows <= MOST_PEOPLE
        and columns <= MOST_TERMS
        and plan.rows * (columns + classes) <= _MOST_CELLS
        and max(plan.response.class_counts) <= _MOST_CLASSES
        and plan.learning.criterion in (next(iter(plan.learning.criteria)), "squared_error")
        and plan.settings.goal in (None, "cutoff")
        and not unsupported_option(plan)
    )


def choose_automatically(table: TrainingTable, clock: Clock) -> Choice:
    """A taught tree, unless it would be very large, or a greedy tree does as well as the teacher itself."""
    plan, settings = table.plan, table.plan.settings
    if table.folds < 2 or not can_be_taught(plan):
        return choose_greedily(table)
    greedy = choose(table, table.grow)
    if len(greedy.nodes.leaves) > _MOST_LEAVES:
        return greedy
    if settings.cv is None and table.folds > TAUGHT_FOLDS:  # Each fold needs a teacher, so they go in pairs.
        assert table.dealt is not None
        pairs = table.dealt.map(lambda dealt: (dealt[0], dealt[1] // 2))
        paired = TrainingTable.of(plan, pairs, (table.folds + 1) // 2, table.forward)
        table = replace(paired, given=table.given)
    least = round(plan.response.teaching.least_leaf * mean_copies(plan.response.rows))
    if least and plan.prune == "auto" and settings.min_samples_leaf is None:
        table = table.with_min_leaf(max(least, settings.min_cell or 0))
    # What the greedy tree's best size loses in the folds, as a share of what one leaf does.
    share_lost = min(size.loss for size in greedy.sizes) / (greedy.sizes[0].loss or 1)
    student = Student(table, clock)
    if plan.prune != "none" and (plan.prune != "auto" or settings.cv):
        # A forest is slow to see columns that matter only together, which the plain lookahead finds.
        # To charge it for signal as well as noise would shut out good columns of many levels.
        choice = by_trees_of_each_size([student, Searcher(table, clock, share_lost / 2)], greedy)
    else:
        lesson = student.lesson
        # Where the truth is itself a small tree, a teacher would only blur its sharp edges.
        if not lesson.variance or (lesson.has_signal and share_lost * lesson.variance <= lesson.noise):
            return greedy
        leaves = len(greedy.nodes.leaves) if plan.prune == "none" else student.size()
        choice = student.choice(min(leaves, student.most_leaves, _MOST_LEAVES))
    nodes = choice.nodes if plan.brief else _with_rivals(choice.nodes, table)
    return replace(choice, nodes=nodes, min_leaf=table.plan.rules.min_leaf, notices=clock.notices)


class Student(Searcher):
    """Searches lessons in place of the rows. Each fold has a teacher of its own, who never saw its rows."""

    way = "teacher"
    every_size_to = 6
    least_candidates = 8

    @cached_property
    def lesson(self) -> Lesson:
        return teach(self.plan)

    def _posed(self, without_fold: int | None) -> Problem:
        if without_fold is None:
            return _posed(self.lesson)
        assert self.table.dealt is not None
        rows = Rows.join(self.table.dealt.collect(partial(_training_for, without_fold, self.table.forward)))
        return _posed(teach(self.plan, rows, _TREES_IN_A_FOLD))

    def _effort(self, problem: Problem, leaves: int, work: float) -> tuple[int, int, int]:
        """A small table's fit is repeated to validate it, and a long search would only fit its noise."""
        if self.plan.rows < _ROWS_TO_HOLD_OUT and len(problem.ranks) * leaves > _MOST_FOR_CANDIDATES:
            return 0, 2, 1
        return super()._effort(problem, leaves, work * min(1, self.plan.rows / _ROWS_WORTH_ALL_EFFORT) ** 2)

    def _yields_to(self, greedy: Nodes, found: Nodes, without_fold: int | None) -> bool:
        return False  # A taught tree is not meant to fit the training rows better.

    def _borne_out(self, nodes: Nodes) -> Nodes:
        """Values come from real rows, so a split whose sides hardly differ there says nothing."""
        nodes, lesson = super()._borne_out(nodes), self.lesson
        risk = impurity_risk(nodes)
        least = _SHARE_OF_CHANCE * risk[0] * lesson.noise / lesson.variance / lesson.rows
        is_slight = Path.of(nodes, risk, self.table.kept(nodes)).cut(least)
        return nodes.collapse(is_slight & (nodes.depth > 0), Stop.SEARCH)

    def size(self) -> int:
        """The leaves of a greedy tree on the lesson, without the splits that do not pay their way.

        A split must gain more than chance would, which is more as real rows take over from made-up ones. It
        must also gain a share of all that the lesson shows, or it is too slight to be worth reading.
        """
        lesson, top, rules = self.lesson, self._top(None), self.plan.rules
        by_chance = (0.3 + 2 * lesson.rows / (lesson.rows + WORTH)) / lesson.rows
        too_slight = self.plan.response.teaching.least_gain * lesson.spread / lesson.variance
        place = np.zeros(len(lesson.weight), int) if top is None else lesson.apply(top.nodes)
        leaves, rules = self.fewest_leaves, rules._replace(max_leaves=2 * _MOST_LEAVES, first_column=-1)
        for leaf, opening in ({0: Opening(rules.max_depth)} if top is None else top.openings).items():
            nodes = lesson.grow(lesson.answers, lesson.weight, opening.within(rules), place == leaf)
            share = lesson.weight[place == leaf].sum() / lesson.weight.sum()
            saved = np.maximum(savings(nodes, share * impurity_risk(nodes) * lesson.answers.shape[1]), 0)
            leaves += int((collapse_penalties(nodes, saved) > lesson.noise * (by_chance + too_slight)).sum())
        return leaves

    def choice(self, leaves: int) -> Choice:
        """The tree of that size or, where the teacher found nothing, just the splits that were given.

        The folds decide nothing here. They tell a reader how each size scores, and how stable the splits are.
        """
        plan, table = self.plan, self.table
        strengths = strengths_to_try(plan)
        # Where the columns foresee nearly all, a few rows that agree need little help from the node above.
        noisy = min(1, 1.25 * self.lesson.noise / self.lesson.variance)
        strength = round(plan.response.teaching.strength * noisy, 1) if len(strengths) > 1 else strengths[0]
        is_shut = plan.prune == "auto" and not self.lesson.has_signal
        kept = self.fewest_leaves if is_shut else leaves
        tried = min(max(leaves, self.fewest_leaves + 1), self.most_leaves)
        path = risk_path(table, self.final_tree(kept))
        size_by = "taught limit" if met_a_limit(path.nodes, plan) else "teacher"
        if is_shut:
            size_by = "no signal" if kept == 1 else "forced"
        choice = Choice(path.nodes, plan.prune, strength, size_by=size_by if plan.prune == "auto" else "")
        if self.searched or not self.clock.late:
            choice = replace(choice, grown_by=self.way)
        if plan.brief:
            return choice

        def grow(fold: int | None, threads: int) -> Nodes:
            if fold is None:
                return path.nodes if tried == kept else self.final_tree(tried)
            return self.fold_trees(fold, [tried], 0.9, "Cross-validating")[0]

        try:
            grown, folds = grow_folds(table, grow, [strength])
        except OutOfTime:
            return choice
        sizes = SizeLosses.along(risk_path(table, grown), folds, plan, whole=True).table()
        return replace(choice, nodes=with_stability(path.nodes, folds), sizes=sizes, folds=len(folds))


def _training_for(fold: int, forward: bool, dealt: Partitioned) -> Rows:
    rows, folds = dealt
    return rows.take(np.flatnonzero(folds < fold if forward else folds != fold))


def _posed(lesson: Lesson) -> Problem:
    plan, real = lesson.plan, len(lesson.real)
    target = lesson.real.target[np.append(np.arange(real), lesson.parent)]
    ranking = rank_rows(BinnedRows(lesson.features, target, None), plan.schema.features, merge=False)
    assert isinstance(plan.loss, AdditiveLoss)
    loss = plan.loss.lesson_terms(lesson.answers, lesson.weight)
    # The level guard must charge for the real rows' noise, which the lesson hides. A loss of classes takes
    # each answer as a mix of outcomes, and so sees all of their variance.
    shown = lesson.spread if loss.name == "squared_error" else lesson.variance
    noise = loss.of_one_leaf / (shown or 1) * lesson.noise / lesson.rows
    # Only a count of rows keeps a leaf from holding none but made-up ones.
    is_real = np.arange(len(target)) < real
    return problem_of(ranking, is_real, lesson.weight, loss, plan, noise, least=2)


def _with_rivals(nodes: Nodes, table: TrainingTable) -> Nodes:
    """The tree with the other columns that gain most on the real rows at each split, for `explain_split`."""
    assert table.whole is not None
    leaf, rules = Router(nodes).apply(table.whole.features, len(table.whole), 1), table.plan.rules
    features, gains = np.full((len(nodes), 3), LEAF, np.int32), np.zeros((len(nodes), 3))
    for node in np.flatnonzero(~nodes.is_leaf & (nodes.depth < rules.rival_depth)).tolist():
        own = rules._replace(max_depth=1, first_column=-1)
        stump = table.grow_branch(own, 1, used=nodes.in_subtree(node, leaf))
        if len(stump) > 1 and stump.rival_feature is not None and stump.rival_gain is not None:
            feature = np.append(stump.feature[0], stump.rival_feature[0])
            gain = np.append(savings(stump, impurity_risk(stump))[0], stump.rival_gain[0])
            others = np.flatnonzero(feature != nodes.feature[node])[:3]
            features[node, : len(others)], gains[node, : len(others)] = feature[others], gain[others]
    return replace(nodes, rival_feature=features, rival_gain=gains)
