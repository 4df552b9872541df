"""A paragraph for a paper, which states only what one fit did."""

from collections.abc import Iterator, Mapping
from pathlib import PurePath

from cleartree import __version__
from cleartree._support.text import counted, exact, listed, printable, rounded
from cleartree.options import Settings
from cleartree.options.declaration import is_whole
from cleartree.outcomes.registry import outcome_of
from cleartree.tree import edits
from cleartree.tree.fitted import FittedTree
from cleartree.validation.sizes import size_reason
from cleartree.workflow.result import FitResult, Protocol

_MOST_NAMED = 8
_SEARCHES = {
    "greedy": "by greedy recursive binary splitting",
    "lookahead": "by a lookahead search",
    "optimal": "by a search for the optimal tree",
    "teacher": "by a lookahead search",
    "id3": "by ID3, with a branch for each level and one cut of a number,",
}
_TAUGHT = (
    "to lessen the cost of wrong answers, at the risks that a random forest blended with a ridge regression "
    "gave to the training rows and to synthetic rows made from them"
)
_TAUGHT_LOSSES = {"poisson": "squared error of events less those expected"}
_FOR_A_GOAL = {
    "goal tree": f"greedily {_TAUGHT}",
    "goal list": f"as a list, by a search {_TAUGHT}",
    "goal weights": "by the {}, on rows that were weighted by the cost of a wrong answer",
}
_LIMITS = {
    "max_depth": "a depth of at most {}",
    "max_leaf_nodes": "at most {} leaves",
    "min_weight_fraction_leaf": "at least {} of the weight in a leaf",
    "min_impurity_decrease": "a fall in impurity of at least {} at each split",
    "ccp_alpha": "a cost-complexity penalty of at least {}",
    "max_features": "a random choice of predictors at each node (max_features {})",
}
_GOALS = {
    "min_sensitivity": "a sensitivity of at least {}",
    "min_specificity": "a specificity of at least {}",
    "min_precision": "a precision of at least {}",
    "max_flagged": "a share of flagged rows of at most {}",
}


def methods_text(result: FitResult, protocol: Protocol) -> str:
    tree = result._tree
    sentences = [
        *_data(tree, result.rows, PurePath(result._origin).name),
        outcome_of(tree.schema.target).leaf(tree).method,
        *_predictors(tree, result.columns, protocol.left_out),
        *_growing(tree, protocol.settings),
        *_answering(tree),
        *_validation(result, protocol),
        f"The analysis used cleartree {__version__} with the random seed {protocol.settings.seed}.",
    ]
    return printable(" ".join(filter(None, sentences)))


def _rows(tree: FittedTree, count: int | None) -> str:
    noun = ("person", "people") if tree.schema.frequency else ("row", "rows")
    return f"fewer than {tree.training.min_cell:,} {noun[1]}" if count is None else counted(count, *noun)


def _names(names: list[str]) -> str:
    return listed([*map(repr, names)], _MOST_NAMED)


def _data(tree: FittedTree, rows: Mapping[str, int | None], source: str) -> Iterator[str]:
    schema, target = tree.schema, tree.schema.target
    positive = ""
    if target.positive is not None:
        positive = f", with {target.class_names[target.positive]!r} as the positive class"
    yield (
        f"One {target.task} tree was fitted to {_rows(tree, rows['train'])} of {source} to "
        f"predict {_names([part.column.name for part in target.predicted])}{positive}."
    )
    if target.positive is not None and tree.nodes.rows[0] == rows["train"]:
        yield f"Of those, {tree.nodes.counts[0, target.positive]:,} were in that class."
    if rows["skipped"] != 0:
        count = _rows(tree, rows["skipped"]) if rows["skipped"] else "some rows"
        needs = "outcome or weight" if schema.weight else "outcome"
        yield f"For want of a usable {needs}, {count} had been excluded."
    if schema.frequency:
        yield f"Each row stood for the number of people in {schema.frequency.name!r}."
    if schema.weight:
        yield f"Rows had the sampling weights in {schema.weight.name!r}."


def _predictors(tree: FittedTree, kinds: Mapping[str, str], left_out: Mapping[str, str]) -> Iterator[str]:
    features, used = tree.schema.features, [tree.schema.features[at].name for at in tree.used_features]
    uses = f"{len(used):,}: {_names(used)}" if used else "none"
    yield f"Of {counted(len(features), 'candidate predictor')}, the final tree uses {uses}."
    by_reason: dict[str, list[str]] = {}
    for name in (name for name, kind in kinds.items() if kind == "ignored"):
        why = left_out.get(name)
        by_reason.setdefault(f"as {why}" if why else "by choice", []).append(name)
    for reason, names in by_reason.items():
        yield f"{_names(names)} {'was' if len(names) == 1 else 'were'} left out {reason}."
    if incomplete := [column.name for column in features if column.had_missing]:
        chosen = "was chosen by hand or " if edits.by_hand(tree).any() else ""
        how = f"each split sent them to the side that {chosen}fitted the training rows best"
        if tree.training.algorithm != "cart":
            how = "they were treated as one more level"
        yield f"Missing values, which occurred in {_names(incomplete)}, were not imputed: {how}."
    else:
        yield "No predictor had missing values in the training rows."


def _growing(tree: FittedTree, settings: Settings) -> Iterator[str]:
    training = tree.training
    limits = [text.format(value) for name, text in _LIMITS.items() if (value := getattr(settings, name))]
    least = settings.min_samples_split
    to_split = _rows(tree, int(least)) if is_whole(least) else f"a share of {least}"
    applies = {
        f"at least {_rows(tree, training.min_samples_leaf)} in a leaf": training.min_samples_leaf > 1,
        f"at least {to_split} in a node that is split": least != 2,
        f"no count in a leaf between 1 and {training.min_cell - 1:,}": training.min_cell > 1,
        f"its first split on {settings.first_split!r}": settings.first_split is not None,
        "monotonic constraints": settings.monotonic_cst is not None,
        "thresholds drawn at random": settings.splitter == "random",
        "weights on the classes": training.class_weights,
    }
    limits += [text for text, is_set in applies.items() if is_set]
    by_hand = edits.by_hand(tree)
    measure = f"{training.criterion} criterion"
    if training.way == "teacher":
        measure = _TAUGHT_LOSSES.get(training.objective, f"{training.objective} objective")
    search = _SEARCHES.get(training.way, f"by {training.way} search")
    how = _FOR_A_GOAL.get(training.way, search + " on the {}").format(measure.replace("_", " "))
    if training.algorithm == "chaid":
        test = "Pearson's chi-square" if tree.schema.target.classes else "the F test"
        design = [name for name in ("weight", "group") if getattr(tree.schema, name)]
        corrected = f" corrected for the {listed([f'{name}s' for name in design])}," if design else ""
        how = (
            f"by CHAID, using {test},{corrected} ten bands of each number, a level of {settings.alpha} for "
            "merging and splitting, and Bonferroni's adjustment"
        )
    if not by_hand.any() or not by_hand[tree.nodes.questions].all():
        yield (
            f"{'Apart from splits chosen by hand, the' if by_hand.any() else 'The'} tree was grown "
            f"{how}{f', with {listed(limits)}' if limits else ''}."
        )
    if training.way == "teacher":
        yield (
            "The search fitted the training rows together with synthetic rows, which mixed the cells of "
            "neighbouring rows and were labelled by a teacher: a random forest blended with a ridge "
            "regression, both fitted to the training rows. All counts and leaf values are of real rows."
        )
    if training.proved_optimal:
        yield "It was proved optimal within those limits."
    yield f"It has {size_reason(tree)}"
    if training.notes.get("folds") == "forward" and training.prune == "holdout":
        yield "It was pruned on the latest of the training rows."
    elif training.notes.get("folds") == "forward" and training.folds:
        yield "Its folds ran forward in time, each scoring a tree that was grown on earlier rows."
    yield from edits.caveats(tree)


def _answering(tree: FittedTree) -> Iterator[str]:
    decision, strength = tree.decision, tree.training.smoothing
    if strength:
        rows = "1 row" if rounded(strength) == "1" else f"{rounded(strength)} rows"
        yield f"Leaf values were shrunk toward their ancestors, by a strength of {rows}."
    if decision.goal == "costs":
        names = tree.schema.target.class_names
        costs = [
            f"{exact(cost)} for taking {names[actual]!r} for {names[said]!r}"
            if actual != said
            else f"{exact(cost)} for a right answer of {names[said]!r}"
            for actual, line in enumerate(decision.costs or ())
            for said, cost in enumerate(line)
            if cost or actual != said
        ]
        given = f"with costs of {listed(costs)}"
        if tree.schema.costs:
            given = f"by its own rows' mean costs, from {_names([each.name for each in tree.schema.costs])}"
        yield f"Each leaf answers with the class of least expected cost, {given}."
    elif decision.cutoff is not None:
        goal = _GOALS.get(decision.goal or "", "").format(decision.goal_value)
        chosen = f", a cutoff that was chosen on the training rows for {goal}" if goal else ""
        yield f"Rows are flagged at a risk of {exact(decision.cutoff)} or more{chosen}."
    if tree.guards_unknowns and len(tree.nodes) > 1:
        yield "A missing value or level that a split never met goes the way that is less costly to get wrong."


def _validation(result: FitResult, protocol: Protocol) -> Iterator[str]:
    tree, evaluation, latest = result._tree, result.evaluation, protocol.latest
    if evaluation is None:
        yield "Its performance was not estimated on unseen rows."
        return
    test, group = _rows(tree, result.rows["test"]), tree.schema.group
    if result.validation == "cv":
        by_hand = edits.by_hand(tree).any()
        fixed = ", except the splits chosen by hand, which were held fixed" if by_hand else ""
        yield (
            f"Performance was estimated by {result._how}, in which the check for leaks and every step of "
            f"the fit were done afresh on each set of training rows{fixed}. The final tree was then "
            "fitted to all rows."
        )
    elif protocol.has_test_table:
        part = "played no part in the fit"
        if evaluation._scores.on_training_rows:
            part = "seem to include the training rows, so that the scores are optimistic"
        yield f"Performance was measured on a separate table of {test}, which {part}."
    else:
        which = "chosen at random" if latest is None else f"the latest by {latest!r}"
        yield f"Performance was measured on {test} that were held out, {which}, and took no part in the fit."
    if group and latest is None and not protocol.has_test_table:
        yield f"Rows with the same {group.name!r} were never divided between training and testing."
    if not group and evaluation._scores.groups is not None:
        yield "Rows that were copies of each other were kept together, as a group."
    intervals = " that allow for groups" if evaluation._scores.groups is not None else ""
    by = f", overall and for each level of {_names([*evaluation.by])}" if evaluation.by else ""
    yield f"Scores are given with 95% intervals{intervals}{by}."
