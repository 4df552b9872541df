"""Growing a two-class tree for a goal or for costs.

Flagging a row pays where its risk is above a threshold t, and a wrong answer loses |risk - t|. So a miss and
a false alarm have the *stakes* 1 - t and t. Costs give them, and for a goal several are tried. The splits
then go where the answer changes. Those that go where risks differ most leave all low risks in one leaf.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.errors import OptionError, flag
from cleartree._support.runtime import announce
from cleartree.learn.answering import smoothed, strengths_to_try, with_own_costs
from cleartree.learn.assembly import (
    RowsByNode,
    forks_of,
    grafted,
    is_below_min_cell,
    nodes_from_splits,
    shape_of,
)
from cleartree.learn.binning import BinnedRows
from cleartree.learn.cost_complexity import Path
from cleartree.learn.grower import Opening, Top, TrainingTable
from cleartree.learn.lists import ListSearch
from cleartree.learn.plan import Plan
from cleartree.learn.pruning import Choice, every_subtree
from cleartree.learn.risks import LEAST_SHARE, Risks, Stakes, in_class_order, people_by_class, stakes_of
from cleartree.learn.teacher import MOST_PEOPLE, MOST_TERMS
from cleartree.metrics.tally import settle
from cleartree.options import Settings
from cleartree.outcomes.classes.learning import ClassLoss
from cleartree.outcomes.classes.operating_point import best_step, ladders
from cleartree.outcomes.losses import LeafRows
from cleartree.tree.fitted import EXPECTED, FittedTree, Training
from cleartree.tree.nodes import Nodes, Router, Stop
from cleartree.tree.question import Fork

_LEAVES, _QUESTIONS, _LEAST_LEAF, _STRENGTH = 16, 6, 5, 10.0  # Unless the user says.
_ENOUGH_CASES = 5_000  # With more of each class, a large table needs no teacher and can bear more leaves.
_TRIALS, _TRIAL_LEAVES = 2, 128
_USELESS = 100  # Puts such a tree behind any that is of use.
_CLEAR_EVIDENCE = 2.33  # Standard errors, which one teacher in a hundred reaches on noise.
_PRICE_OF_A_LEAF = {"tree": 0.001, "list": 0.005}  # In sensitivity or specificity.
# Two risks are worth telling apart if they differ by this much, and their odds by this factor.
_APART, _TIMES_APART, _STANDARD_ERRORS_APART = 0.1, 3, 3


def grows_for_goal(plan: Plan) -> bool:
    """Not where the user has said what growth is to go by, or has set a limit in units of plain impurity."""
    is_told = plan.prune == "none" or set(overruling_options(plan)) - {"prune"}
    may = plan.settings.shape == "list" or (_has_aim(plan) and not is_told)
    return may and not plan.response.is_constant


def overruling_options(plan: Plan) -> tuple[str, ...]:
    """Those that decide the splits or the size, where the goal or the costs otherwise would."""
    settings, rules = plan.settings, plan.rules
    if not _has_aim(plan) or settings.shape == "list":
        return ()
    if settings.algorithm != "cart":  # It sets some of the others itself.
        return ("algorithm",)
    given = {
        "criterion": settings.criterion and not settings.chooses_cutoff,
        "objective": settings.objective,
        "search": settings.search == "optimal",
        "prune": settings.prune != "auto" and not _prunes_for_goal(settings),
        "ccp_alpha": settings.ccp_alpha,
        "min_impurity_decrease": rules.min_decrease,
        "min_weight_fraction_leaf": rules.min_weight_share,
    }
    return tuple(name for name, value in given.items() if value)


def _prunes_for_goal(settings: Settings) -> bool:
    """Whether a rule was named that can judge each greedy subtree by the goal itself."""
    return settings.chooses_cutoff and settings.prune not in ("auto", "none") and not settings.always_searches


def _has_aim(plan: Plan) -> bool:
    return plan.schema.target.positive is not None and plan.settings.goal not in (None, "cutoff")


def grow_for_goal(table: TrainingTable, grow_plainly: Callable[[TrainingTable], Choice]) -> Choice:
    """`grow_plainly` gives a table's tree of the right size, with no thought of the goal."""
    plan, settings = table.plan, table.plan.settings
    people: Array = plan.response.rows.reduce(people_by_class, np.add)
    is_ample = plan.rows > MOST_PEOPLE and people.min() > _ENOUGH_CASES
    is_large = is_ample or len(plan.schema.features) > MOST_TERMS
    is_steered = settings.criterion or settings.splitter != "best"
    is_plain = is_steered or settings.class_weight or settings.min_samples_split != 2
    if settings.shape == "list" and table.given and len(table.given.nodes) > 1:
        raise OptionError(
            f"{flag('shape', 'list')} is searched for as a whole, so it grows only from one leaf."
        )
    is_taught = settings.search == settings.prune == "auto" and not (is_large or is_plain)
    if is_taught or settings.shape == "list":
        choice, stakes = _taught(table, people)
    else:
        choice, stakes = _on_tilted_rows(table, people, grow_plainly)
    if plan.rules.first_column >= 0 and len(choice.nodes) == 1:  # The real rows may still allow that split.
        stump = _on_all_rows(table.grow(rules=plan.rules._replace(max_leaves=2)), table)
        if len(stump) > 1:
            choice = replace(choice, nodes=stump, fold_leaves=(), min_leaf=0, size_by="for goal")
    return _merged(choice, stakes, table)


# With a teacher.


def _taught(table: TrainingTable, people: Array) -> tuple[Choice, Array]:
    """The best of the trees or lists for each threshold, with its stakes."""
    settings, strengths = table.plan.settings, strengths_to_try(table.plan)
    if settings.min_samples_leaf is None:
        table = table.with_min_leaf(max(_LEAST_LEAF, table.plan.rules.min_leaf))
    plan, top = table.plan, table.given and table.given.top(None)
    top = top or Top(_on_all_rows(shape_of([None]), table), 1, {0: Opening(plan.rules.max_depth)})
    strength = _STRENGTH if len(strengths) > 1 else strengths[0]
    least, shape = plan.rules.min_leaf, settings.shape
    bare = Choice(top.nodes, "auto", strength, size_by="no signal", min_leaf=least, for_goal=shape)
    announce("Teaching the tree")
    if people.min() < 2 or not ((risks := Risks.of(plan, people)).lesson.has_signal or settings.first_split):
        return bare, np.ones(2)
    if risks.lesson.evidence < _CLEAR_EVIDENCE:
        then = ", and only flagging nearly everyone would meet the goal" if settings.min_sensitivity else ""
        doubt = "The columns tell so little that any split may be chance. The tree would then have no value"
        bare = replace(bare, notices=(f"{doubt}{then}.",))
    search, tried = ListSearch(risks, plan) if shape == "list" else None, []
    for threshold in risks.thresholds(plan):
        announce("Growing for the goal")
        stakes = np.clip([1 - threshold, threshold], LEAST_SHARE, 1)
        for nodes in _lists(table, top, search, stakes) if search else _trees(table, top, risks, stakes):
            choice, merit = _judged(replace(bare, nodes=nodes, size_by="for goal"), table, risks, stakes)
            if len(nodes) > 1 or plan.rules.first_column < 0:
                tried.append((merit - _PRICE_OF_A_LEAF[shape] * len(nodes.leaves), choice, stakes))
    return max(tried, key=lambda each: each[0], default=(0, bare, np.ones(2)))[1:]


def _judged(choice: Choice, table: TrainingTable, risks: Risks, stakes: Array) -> tuple[Choice, float]:
    """The choice with what its cutoff needs, and its merit in sensitivity or specificity."""
    plan, nodes = table.plan, choice.nodes
    leaves = risks.lesson.apply(nodes)
    sums = np.transpose([np.bincount(leaves, each, len(nodes)) for each in risks.expected])
    expected = settle(nodes.add_up(sums) / sums.sum())
    if plan.settings.chooses_cutoff:
        choice = replace(choice, nodes=nodes.with_figures(**{EXPECTED: in_class_order(expected, plan)}))
        return choice, _merit(choice, table)
    flagged = nodes.is_leaf & (_answered(choice, table).answers == plan.schema.target.positive)
    return choice, float((expected[flagged] * stakes * [1, -1]).sum() / (expected[0] * stakes).min())


def _lists(table: TrainingTable, top: Top, search: ListSearch, stakes: Array) -> Iterator[Nodes]:
    settings = table.plan.settings
    for depth, without in top.openings.values():
        most = settings.max_leaf_nodes - 1 if settings.max_leaf_nodes else settings.max_depth or _QUESTIONS
        for forks in search.lists(stakes, min(most, depth), without):
            yield _on_all_rows(_with_branch(top.nodes, 0, forks, search.risks, table.plan), table)


def _trees(table: TrainingTable, top: Top, risks: Risks, stakes: Array) -> Iterator[Nodes]:
    """Each row is labelled with its better answer, and weighs what the other one would lose."""
    plan, lesson, rules, nodes = table.plan, risks.lesson, table.plan.rules, top.nodes
    place, most = lesson.apply(nodes), rules.max_leaves or top.leaves - 1 + _LEAVES
    benefit = stakes[0] * risks.taught[0] - stakes[1] * risks.taught[1]
    answers = 1.0 * ((benefit > 0) == plan.schema.target.positive)[:, None]
    weight = np.abs(benefit) + 1e-3 * stakes.min() * risks.taught.sum(axis=0)
    limits = rules._replace(max_leaves=most - top.leaves + 1, min_leaf=risks.least_leaf)
    for leaf, opening in sorted(top.openings.items(), reverse=True):  # A graft moves only later nodes.
        own = opening.within(limits)._replace(first_column=-1 if leaf else rules.first_column)
        if own.max_leaves > 1 and leaf in place[: len(lesson.real)]:
            forks = forks_of(lesson.grow(answers, weight, own, place == leaf))
            nodes = _with_branch(nodes, leaf, forks, risks, plan)
    nodes = _on_all_rows(nodes, table)
    if len(nodes.leaves) > most:  # The branches below given splits share the leaves.
        nodes = Path.of(nodes, _risk(nodes, stakes, plan), _kept(nodes, table)).within(most)
    yield nodes
    if rules.min_cell > 1:  # Only a grower of real classes can steer clear of small counts.
        yield _on_all_rows(_with_large_leaves(_tilted(table, stakes), most).grow(), table)


def _with_branch(nodes: Nodes, leaf: int, forks: Sequence[Fork | None], risks: Risks, plan: Plan) -> Nodes:
    """The lesson's real rows settle the thresholds, and the side of values that they lack."""
    if len(forks) == 1:
        return nodes
    real = risks.lesson.real
    weight = np.rint(risks.lesson.weight[: len(real)] * 2**20).astype(np.int64) + 1
    rows = BinnedRows(real.features, real.target, weight, np.ones(len(real), np.int64))
    here = np.flatnonzero(Router(nodes).apply(real.features, len(real), 1) == leaf)
    return grafted(nodes, leaf, nodes_from_splits(forks, rows.take(here), _counting(plan)))


# With no teacher.


def _on_tilted_rows(
    table: TrainingTable, people: Array, grow_plainly: Callable[[TrainingTable], Choice]
) -> tuple[Choice, Array]:
    """The usual tree for rows that each weigh what a wrong answer for them would cost, and the stakes."""
    plan, stakes, is_free = table.plan, np.ones(2), table.plan.prune == "auto"
    is_ample, given = people.min() > _ENOUGH_CASES, len(table.given.nodes) // 2 if table.given else 0
    most = plan.rules.max_leaves or (0 if is_ample else given + _LEAVES)
    for _ in range(_TRIALS if plan.settings.chooses_cutoff else 0):  # Each shows where the goal is just met.
        trial = _with_large_leaves(_tilted(table, stakes), most or given + _TRIAL_LEAVES)
        nodes = _on_all_rows(trial.grow(), table)
        tree = _answered(Choice(nodes, strength=_STRENGTH), table)
        risks = tree.nodes.value[nodes.leaves, plan.schema.target.positive]
        threshold = np.clip(tree.decision.cutoff or 0, risks.min(), risks.max())
        stakes = np.clip([1 - threshold, threshold], 1 / plan.rows, 1)
    tilted, factors = _tilted(table, stakes), in_class_order(stakes, plan)
    by_merit = _prunes_for_goal(plan.settings) and table.folds > 0 and not is_ample
    if is_free or by_merit:
        tilted = _with_large_leaves(tilted, most)

    def untilted(choice: Choice) -> Choice:
        folds = [
            fold._replace(trained=fold.trained / factors, held_out=fold.held_out / factors)
            for fold in choice.fold_leaves
        ]
        return replace(
            choice,
            nodes=_on_all_rows(choice.nodes, table),
            prune=plan.prune if choice.folds else choice.prune,
            fold_leaves=folds,
            sizes=(),
            without_fold=None,
            size_by="by merit" if by_merit else "for goal" if is_free else "pruned for goal",
            min_leaf=tilted.plan.rules.min_leaf,
            for_goal="weights",
        )

    # Pruning by a loss would leave the cutoff too little to choose from, unless the cases are many.
    if by_merit:
        subtrees = [*map(untilted, every_subtree(tilted))]
        merits = settle(np.array([_merit(each, table) for each in subtrees]))
        # The error is the largest that a share of the rarer class can have.
        slack = 0.5 / math.sqrt(people.min()) if plan.prune == "1se" else 0
        return subtrees[np.argmax(merits >= merits.max() - slack)], stakes
    if is_free and plan.settings.chooses_cutoff and not is_ample:
        unpruned = replace(tilted.plan.settings, prune="none")
        tilted = replace(tilted, plan=replace(tilted.plan, settings=unpruned))
    return untilted(grow_plainly(tilted)), stakes


def _with_large_leaves(table: TrainingTable, most: int) -> TrainingTable:
    """With no teacher, only their size keeps leaves from chasing pockets of chance."""
    plan, least = table.plan, table.plan.rules.min_leaf
    if plan.settings.min_samples_leaf is None:
        least = max(least, math.isqrt(plan.rows))
    return replace(table, plan=replace(plan, rules=plan.rules._replace(max_leaves=most, min_leaf=least)))


def _tilted(table: TrainingTable, stakes: Array) -> TrainingTable:
    """Each row weighs what a wrong answer for it costs, and the table is worth Kish's count of such rows."""
    plan, of_rows = table.plan, stakes_of(table.plan, stakes)
    total, squares = settle(table.parts.reduce(partial(_tilted_sums, of_rows), np.add), 20)
    parts = table.parts.map(partial(_tilted_part, of_rows, 2.0**50 / (total or 1)))
    assert isinstance(plan.loss, ClassLoss)
    plan = replace(
        plan,
        settings=replace(plan.settings, search="greedy") if plan.settings.search == "auto" else plan.settings,
        response=replace(plan.response, loss=replace(plan.loss, objective="brier", costs=None)),
        rules=plan.rules._replace(weighted=True, rival_depth=0, copies=max(1, total**2 / (squares or 1))),
    )
    whole = None if table.whole is None else parts.collect(replace)[0]
    return replace(table, plan=plan, parts=parts, whole=whole)


def _each_person(of_rows: Stakes, part: BinnedRows) -> tuple[Array, Array]:
    """The tilted weight of one person in each row, and the number of people."""
    people = np.ones(len(part), np.int64) if part.frequency is None else part.frequency
    weight = 1 if part.weight is None else part.weight // people
    return weight * np.maximum(of_rows(part.target, part.costs), 0), people


def _tilted_sums(of_rows: Stakes, part: BinnedRows) -> Array:
    each, people = _each_person(of_rows, part)
    return np.array([each @ people, each**2 @ people])


def _tilted_part(of_rows: Stakes, scale: float, part: BinnedRows) -> BinnedRows:
    each, people = _each_person(of_rows, part)
    return replace(part, weight=(np.rint(each * scale).astype(np.int64) + 1) * people)


# For both ways.


def _counting(plan: Plan) -> Plan:
    return replace(plan, rules=plan.rules._replace(weighted=True, counted=True))


def _on_all_rows(nodes: Nodes, table: TrainingTable) -> Nodes:
    """The splits with the figures of the real rows, wherever those lie, less any that break a limit."""
    plan = table.plan
    weight, people = table.trained().total(nodes, partial(_totals, len(nodes)))
    leaf, label = cells = np.nonzero(people)
    no_features = [None] * len(plan.schema.features)
    rows = BinnedRows(no_features, label.astype(np.int32), weight[cells], people[cells])
    nodes = RowsByNode(nodes, rows, _counting(plan), leaf).restate().without_figures(EXPECTED)
    nodes = replace(nodes, rival_feature=None, rival_gain=None)
    small = is_below_min_cell(nodes, plan.rules.min_cell) | (nodes.rows < plan.rules.min_leaf)
    return nodes.collapse((small[nodes.left] | small[nodes.right]) & ~table.kept(nodes), Stop.MIN_LEAF)


def _totals(nodes: int, rows: LeafRows) -> Array:
    """The weight and the people, by leaf and class."""
    totals = np.zeros((2, nodes, 2), np.int64)
    for total, each in zip(totals, (rows.weight, rows.frequency), strict=True):
        np.add.at(total, (rows.leaf, rows.target), 1 if each is None else each)
    return totals


def _answered(choice: Choice, table: TrainingTable) -> FittedTree:
    plan, factors = table.plan, table.plan.scale.class_factors
    nodes = replace(choice.nodes, value=smoothed(choice.nodes, [choice.strength], plan)[:, 0])
    weights = () if factors is None else tuple(factors)
    training = Training("gini", smoothing=choice.strength, class_weights=weights)
    tree, _ = plan.response.finish(FittedTree(nodes, plan.schema, training), None)
    return plan.learning.decide(with_own_costs(tree, table.parts), choice.fold_leaves)[0]


def _merit(choice: Choice, table: TrainingTable) -> float:
    """At its best cutoff. If that gives all rows one answer, what counts is how near another could come."""
    tree = _answered(choice, table)
    step, merits = best_step(tree, *ladders(tree, choice.fold_leaves))
    is_of_use = 0 < step < len(merits) - 1
    return float(merits[step] if is_of_use else max(merits[1:-1], default=-math.inf) - _USELESS)


def _kept(nodes: Nodes, table: TrainingTable) -> Array:
    """The splits that the user asked for."""
    is_first = (np.arange(len(nodes)) == 0) & (table.plan.rules.first_column >= 0)
    return np.asarray((is_first | table.kept(nodes)) & ~nodes.is_leaf)


def _risk(nodes: Nodes, stakes: Array, plan: Plan) -> Array:
    """What pruning goes by: half of Gini's impurity, with each class weighted by its stake."""
    sides = nodes.observed * (nodes.weight / nodes.weight[0])[:, None] * in_class_order(stakes, plan)
    return settle(sides.prod(axis=1) / sides.sum(axis=1))


def _merged(choice: Choice, stakes: Array, table: TrainingTable) -> Choice:
    """Without the splits below which every answer is the same, unless two risks are worth telling apart."""
    while True:  # A merged leaf has a new risk, which may move the cutoff.
        tree = _answered(choice, table)
        nodes, answers = tree.nodes, tree.answers
        stays = (answers[nodes.left] != answers) | (answers[nodes.right] != answers) | _kept(nodes, table)
        if table.plan.settings.shape != "list":
            stays |= _are_apart(nodes)
        so_far = np.append(0, np.cumsum(stays & ~nodes.is_leaf))
        merges = ~nodes.is_leaf & (so_far[nodes.subtree_ends] == so_far[:-1])
        # A tree that its goal makes useless keeps its splits, which a milder cutoff can use.
        if not merges.any() or (merges[0] and table.plan.settings.chooses_cutoff):
            break
        choice = replace(choice, nodes=choice.nodes.collapse(merges))
    if (costs := tree.decision.costs) is not None:
        wrong = np.array([costs[0][1] - costs[0][0], costs[1][0] - costs[1][1]])
        stakes = in_class_order(np.maximum(wrong / (wrong.max() or 1), LEAST_SHARE), table.plan)
    return replace(choice, nodes=replace(choice.nodes, risk=_risk(nodes, stakes, table.plan)))


def _are_apart(nodes: Nodes) -> Array:
    """For each split, whether the risks of its two sides are worth telling apart."""
    share, left, right = nodes.counts[:, 0] / nodes.rows, nodes.left, nodes.right
    variance = share * (1 - share) * (1 / nodes.rows[left] + 1 / nodes.rows[right])
    low, high = np.sort([nodes.value[left, 0], nodes.value[right, 0]], axis=0)
    return np.asarray(
        ((share[left] - share[right]) ** 2 > _STANDARD_ERRORS_APART**2 * variance)
        & (high - low >= _APART)
        & (high * (1 - low) >= _TIMES_APART * low * (1 - high))
    )
