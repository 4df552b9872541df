"""What the page shows of the draft, a node and a column. Python words it, and the page only lays it out."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.errors import DataError, flag
from cleartree._support.text import counted, distinct, listed, printable, rounded
from cleartree.data.phrases import exact_cell
from cleartree.data.values import is_missing
from cleartree.display.picture import as_much_as_fits
from cleartree.display.picture.cards import Cards
from cleartree.display.picture.layout import Layout
from cleartree.display.picture.marks import marks_of
from cleartree.display.picture.shapes import framed, svg_text
from cleartree.draft.candidates import Candidate, best_splits
from cleartree.draft.history import History
from cleartree.draft.outline import gain_text, loss_name, loss_text, running_note, scores_of
from cleartree.explain.leaves import leaves_of
from cleartree.explain.questions import Outline, Wording
from cleartree.learn.assembly import is_below_min_cell
from cleartree.recipe.actions import ACTIONS, best_question
from cleartree.recipe.conditions import ALONE, arguments_of, spell_cut
from cleartree.recipe.stage import Stage
from cleartree.recipe.training import TrainingSet
from cleartree.tree import edits
from cleartree.tree.column import Column
from cleartree.tree.nodes import Nodes
from cleartree.tree.question import Question, chain_under

Message = dict[str, object]
_WHOLE_UP_TO = 12  # Leaves.
_MARGIN, _LEAST_ROOM = 12, (760, 520)  # In the picture's pixels.
_LEVELS_IN_A_RULE = 6
_NOT_SAVED = "These steps last as long as the Python session. Draft(autosave=FILE) saves each as it is taken."
_MOST_BINS, _ROWS_FOR_A_BIN = 12, 15  # Few enough for each to show its figure.
_MOST_STOPS = 400  # About one to a pixel.
_MOST_LEVELS = 200
_LEVELS_IN_A_NAME = 3
_four_digits = partial(rounded, digits=4)
_BAR_COLOUR = "#7db9e3"  # These bars have a scale of their own, so the picture's colours would mislead.


def tree_view(history: History, chosen: int, top: int, room: object = None) -> Message:
    """A large tree is drawn as far as it fits the page's `room`, from `top` or from nearer the chosen node.

    Nodes are shown with the numbers that the model and its report give them, and asked for by the draft's.
    """
    stage, tree = history.stage, history.stage.as_shown(history.tree)
    nodes, words, ends = tree.nodes, Wording(tree), tree.nodes.subtree_ends
    if not top <= chosen < ends[top] or nodes.is_leaf[top] or len(nodes.leaves) <= _WHOLE_UP_TO:
        top = 0
    chosen, top = (int(nodes.asked_by[node]) if nodes.joints[node] else node for node in (chosen, top))
    is_large, (width, height) = len(nodes.leaves) > _WHOLE_UP_TO, _LEAST_ROOM
    match room:
        case [int(across), int(down)]:
            width, height = max(width, across), max(height, down)
    cards, inside = Cards(words, marks_of(words.outcome)), (width - 2 * _MARGIN, height - 2 * _MARGIN)
    fitting = partial(as_much_as_fits, cards, room=inside, left_out=np.zeros(len(nodes), bool), joined=False)
    shown = fitting(top).shown if is_large else Outline(words, joined=False)
    while chosen not in (shown.nodes if nodes.is_leaf[chosen] else shown.branches):
        shown = fitting(top := max(each for each in shown.branches[top] if each <= chosen)).shown
    marks = marks_of(words.outcome, shown.nodes)
    body = Layout(Cards(words, marks), shown, is_tight=is_large).drawing()
    leaves, rows = counted(len(nodes.leaves), "leaf", "leaves"), counted(int(nodes.rows[0]), "training row")
    about_test, before_finishing = history.about_test
    return {
        "revision": history.revision,
        "title": f"Tree for {words.target}",
        "about": f"{leaves} · {rows} · {about_test}",
        "picture": svg_text(framed(body, _MARGIN)),
        "key": marks.key(),
        "nodes": {
            node: {
                "number": stage.numbers[node],
                "depth": shown.depth[node],
                "locked": stage.numbers[node] in stage.locked,
                "spoken": f"Node {node}, {words.rule(node, _LEVELS_IN_A_RULE)}. "
                f"{words.outcome.summary(node)}",
            }
            for node in shown.nodes
        },
        "chosen": stage.numbers[chosen],
        "top": stage.numbers[top],
        "above": stage.numbers[nodes.asked_by[top]] if top else None,
        "scores": [score._asdict() for score in scores_of(stage)],
        "measure": loss_name(stage.training),
        "notes": " ".join([running_note(stage), *edits.caveats(tree)]),
        "kept": f"Every step is saved in {history.file}." if history.file else _NOT_SAVED,
        "has_skipped": bool(stage.notices),
        "notices": history.notices,
        "python": history.as_python(),
        "can_undo": history.can_move(-1),
        "can_redo": history.can_move(1),
        "before_finishing": before_finishing,
    }


def _with_signs(answer: str, column: Column) -> str:
    """Levels keep their own spelling."""
    return answer if column.has_levels else answer.replace("<=", "≤")


def node_view(stage: Stage, node: int) -> Message:
    tree, number = stage.as_shown(stage.learned.tree), stage.numbers[node]
    words, nodes, columns = Wording(tree), tree.nodes, tree.schema.features
    candidates, is_leaf = best_splits(stage, node), bool(nodes.is_leaf[node])
    current = None if is_leaf else columns[nodes.feature[node]].name
    impurity = float(stage.nodes.impurity[node])

    def as_it_stands(each: Candidate) -> Candidate:
        """The column in use keeps its place among the best splits, but shows the split that it has."""
        if each.column != current:
            return each
        answers = [words.step(branch, _LEVELS_IN_A_NAME, node).answer for branch in stage.branches(node)]
        gain = impurity - float(stage.nodes.impurity_after[node])
        return replace(each, condition=" · ".join(answers[:-1]), gain=gain, by_chance=False)

    best = max((each.gain for each in candidates if not each.by_chance), default=0.0)
    by_name = {column.name: column for column in columns}
    if is_leaf:
        heading = f"Leaf {node} predicts {words.outcome.prediction(node)}"
    else:
        heading = f"Node {node} splits on {words.titles[nodes.feature[node]]}"
    return {
        "number": number,
        "heading": heading,
        "conditions": words.conditions(node, _LEVELS_IN_A_RULE),
        "summary": words.outcome.summary(node),
        "is_leaf": is_leaf,
        "in_python": "" if number == node else f"The draft's methods know this node as {number}.",
        "loses": _lost(stage, stage.numbers[node + 1 : nodes.subtree_ends[node]]),
        "locked": number in stage.locked,
        "label": stage.labels.get(number, ""),
        "inherited_label": stage.label_of(node),
        "dropped": [columns[feature].name for feature in stage.dropped_at(node)],
        "can_grow": bool(stage.open_leaves(node)),
        "candidates": [
            {
                "column": each.column,
                "title": words.title_of[each.column],
                "question": _with_signs(each.condition, by_name[each.column]),
                "gain": gain_text(stage.training, impurity, each.gain),
                "length": np.clip(each.gain / best, 0, 1) if best > 0 else 0,
                "by_chance": each.by_chance,
                "is_current": each.column == current,
            }
            for each in sorted(map(as_it_stands, candidates), key=lambda each: each.by_chance)
        ],
    }


def _lost(stage: Stage, numbers: Sequence[int]) -> str:
    """What a person has put on these nodes, to be said before a step takes them away."""
    labels = dict.fromkeys(f"“{stage.labels[number]}”" for number in numbers if number in stage.labels)
    locks = len(stage.locked.intersection(numbers))
    lost = [f"the label{'s' if len(labels) > 1 else ''} {listed([*labels], 6)}"] if labels else []
    lost += [counted(locks, "lock")] if locks else []
    return f"This takes away {', and '.join(lost)}." if lost else ""


def why_nothing_grew(stage: Stage, node: int, prune: object) -> str:
    nodes, training, rules = stage.nodes, stage.training, stage.training.plan.rules
    if not (leaves := stage.open_leaves(node)):
        return "every leaf here is locked, or lies under a lock"
    if 0 < rules.max_leaves <= len(nodes.leaves):
        return f"the tree has as many leaves as {flag('max_leaf_nodes', rules.max_leaves)} allows"
    if nodes.question_depth[leaves].min() >= rules.max_depth:
        return f"the open leaves are as deep as {flag('max_depth', rules.max_depth)} allows"
    if all(len(stage.dropped_at(leaf)) == len(training.schema.features) for leaf in leaves):
        return "no column is ticked"
    can_split = any(training.stumps(training.rows_at(nodes, leaf)) for leaf in leaves)
    if can_split and training.folds and (prune or training.plan.prune) != "none":
        return "no split below the open leaves did well enough in the folds"
    return "no ticked column divides the open leaves within the limits"


# One column at one node: the outcome along it, and what a split on it would give.


def column_view(stage: Stage, node: int, feature: int) -> Message:
    """It opens on the split that the node has, if that is on this column, and otherwise on the best."""
    training, nodes = stage.training, stage.nodes
    column, rows = training.schema.features[feature], training.rows_at(nodes, node)
    is_current = bool(nodes.feature[node] == feature)
    splits, branches = chain_under(nodes, node) if is_current else ([], [])
    question = Question.of(nodes, splits, column) if is_current else best_question(training, feature, rows)
    values = training.values(feature, rows)
    absent = is_missing(values)
    missing = int(training.people(rows[absent]).sum())
    missing_rows = "a few" if missing < training.min_cell else counted(missing, "row")
    side = ALONE if question.alone else question.missing if missing else None
    arguments = arguments_of(question, column) | {"column": column.name, "missing": side}
    along = _levels if column.has_levels else _bins
    return {
        "node": stage.numbers[node],
        "name": column.name,
        "kind": column.kind,
        "is_current": is_current,
        "has_splits_below": not nodes.is_leaf[branches].all(),
        "missing": side,
        "missing_rows": missing_rows if missing else "",
        "preview": preview(stage, node, arguments | {"keep_below": is_current}),
        **along(training, question, rows, values, ~absent),
    }


def preview(stage: Stage, node: int, arguments: Mapping[str, object]) -> Message:
    """A split's branches, or the reason for refusing it. Nothing is changed."""
    try:
        after = ACTIONS["split"](stage, node, **arguments)
    except DataError as refusal:
        return {"refusal": str(refusal)}
    training, nodes = stage.training, after.nodes
    words, branches = training.wording(nodes), after.branches(node)
    shown, column = _outcomes(training, nodes, branches), training.schema.features[nodes.feature[node]]
    for branch, each in zip(branches, shown, strict=True):
        each["name"] = _with_signs(words.step(branch, _LEVELS_IN_A_NAME, node).answer, column)
        each["tooltip"] = f"{words.step(branch, _MOST_LEVELS, node).statement}\n{each['tooltip']}"
    gain = gain_text(training, nodes.impurity[node], nodes.impurity[node] - nodes.impurity_after[node])
    effect = f"Here, {gain}"
    if stage.loss is not None and after.loss is not None:
        losses = f"{loss_text(stage, stage.loss)} → {loss_text(stage, after.loss)}"
        effect += f" · Tree's {loss_name(training)} {losses}"
    loses = _lost(stage, sorted(set(stage.numbers) - set(after.numbers)))
    return {"branches": shown, "effect": effect, "loses": loses}


def _outcomes(training: TrainingSet, nodes: Nodes, shown: Sequence[int]) -> list[Message]:
    """Each node's figures, and the stripes of a bar: its shares, or else one as long as its value."""
    tree = training.bare_tree(nodes)
    outcome, hidden = leaves_of(tree), is_below_min_cell(nodes, training.min_cell)
    marks = marks_of(outcome, shown)
    values = {node: outcome.value(node) for node in shown}
    stripes = {node: marks.stripes(node) for node in shown}
    if len(marks.stripes(0)) == 1:
        low, high = min(0.0, *values.values()), max(0.0, *values.values())
        lengths = {node: (values[node] - low) / ((high - low) or 1) for node in shown}
        stripes = {node: [(max(0.02, lengths[node]), _BAR_COLOUR)] for node in shown}
    # With many classes each figure is about the node's own commonest, and so must name it.
    names_differ = len({outcome.value_name(node) for node in (0, *shown)}) > 1
    return [
        {"rows": "", "figure": "hidden", "stripes": [], "tooltip": "Hidden by min_cell"}
        if hidden[node]
        else {
            "rows": counted(int(nodes.rows[node]), "row"),
            "figure": outcome.figure(values[node]) + (f" {outcome.value_name(node)}" if names_differ else ""),
            "heading": "" if names_differ else outcome.value_name(0),
            "stripes": stripes[node],
            "tooltip": outcome.summary(node),
        }
        for node in shown
    ]


def _bins(training: TrainingSet, question: Question, rows: Array, values: Array, known: Array) -> Message:
    """Bins of about equal rows, and the places at which a dragged cut can stop."""
    column, cuts = training.schema.features[question.feature], training.gains_along(rows, question.feature)
    distinct_values, place = np.unique(values[known], return_inverse=True)
    people = np.cumsum(np.bincount(place, training.people(rows[known])))
    shares = people / people[-1]
    count = int(np.clip(people[-1] // max(_ROWS_FOR_A_BIN, 4 * training.min_cell), 2, _MOST_BINS))
    ends = _evenly(shares, count) if len(shares) > count else np.arange(len(shares))
    groups = training.grouped(rows[known], np.searchsorted(ends, place), len(ends))
    bins = _outcomes(training, groups, groups.leaves.tolist())
    for each, first, last in zip(bins, np.append(0, ends[:-1] + 1), ends, strict=True):
        low, high = (exact_cell(column, float(distinct_values[at])) for at in (first, last))
        each["tooltip"] = f"{low if first == last else f'{low} to {high}'}\n{each['tooltip']}"
        tick = high if column.kind == "date" else column.written(float(distinct_values[last]), _four_digits)
        each |= {"from": shares[first - 1] if first else 0, "to": shares[last], "end": tick}

    stops = []
    if len(cuts.gain):
        reach, best = shares[np.searchsorted(distinct_values, cuts.low)], int(np.argmax(cuts.gain))
        spread = _evenly(reach, _MOST_STOPS) if len(reach) > _MOST_STOPS else np.arange(len(reach))
        stops = [
            {
                "at": spell_cut(column, float(cuts.at[at])),
                "low": spell_cut(column, float(cuts.low[at])),
                "share": reach[at],
                "gain": max(0.0, cuts.gain[at]) / cuts.gain[best] if cuts.gain[best] > 0 else 0,
            }
            for at in np.union1d(spread, [best])
        ]
    return {"at": [spell_cut(column, cut) for cut in question.cuts], "bins": bins, "stops": stops}


def _evenly(shares: Array, count: int) -> Array:
    """Up to `count` places among rising shares, as evenly spread as they allow, ending with the last."""
    return np.unique(np.minimum(np.searchsorted(shares, np.arange(1, count + 1) / count), len(shares) - 1))


def _levels(training: TrainingSet, question: Question, rows: Array, values: Array, known: Array) -> Message:
    """The node's commonest levels: in their own order if they have one, and otherwise by their outcome."""
    column = training.schema.features[question.feature]
    known = known & (values >= 0)  # Not those too rare to name.
    sizes = np.bincount(values[known], training.people(rows[known]), len(column.levels))
    codes = np.sort(np.argsort(-sizes, kind="stable")[: min(_MOST_LEVELS, np.count_nonzero(sizes))])
    shown = np.isin(values, codes)
    groups = training.grouped(rows[shown], np.searchsorted(codes, values[shown]), len(codes))
    levels = _outcomes(training, groups, groups.leaves.tolist())
    names = distinct(column.level_names, column.levels)
    for each, code in zip(levels, codes.tolist(), strict=True):
        each |= {"level": column.levels[code], "name": printable(names[code])}
        each["tooltip"] = f"{each['name']}\n{each['tooltip']}"
    if column.kind != "ordinal":
        outcome = leaves_of(training.bare_tree(groups)).values(0)[groups.leaves]
        levels = [levels[at] for at in np.argsort(-outcome, kind="stable")]
    rarer = int(np.count_nonzero(sizes)) - len(codes)
    return {
        "at": [[column.levels[code] for code in group] for group in question.groups],
        "others": question.others or 0,
        "levels": levels,
        "unlisted": f"This leaves {counted(rarer, 'rarer level')} unmoved." if rarer else "",
    }
