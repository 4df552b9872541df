"""What the page shows of the draft and of one node. Python words it, and the page only lays it out."""

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.formats import rounded
from cleartree._support.text import counted
from cleartree.display.picture import Look, tree_svg
from cleartree.display.picture.marks import marks_of
from cleartree.draft.history import History
from cleartree.explain.questions import Wording
from cleartree.recipe.candidates import best_splits
from cleartree.recipe.progress import loss_name, running_note, scores_of
from cleartree.recipe.stage import Stage
from cleartree.tree import edits
from cleartree.tree.column import Column

Message = dict[str, object]

_WHOLE_UP_TO, _LEAVES_OF_A_PART = 24, 12
_MOST_LEVELS = 6
_NOT_SAVED = "These steps last as long as the Python session. Draft(autosave=FILE) saves each as it is taken."


def tree_view(history: History, chosen: int, top: int) -> Message:
    """A large tree is drawn in part: from `top` if that shows the chosen node, or else from nearer it."""
    stage, tree = history.stage, history.stage.as_shown(history.tree)
    nodes, words, ends = tree.nodes, Wording(tree), tree.nodes.subtree_ends
    if not top <= chosen < ends[top] or nodes.is_leaf[top] or len(nodes.leaves) <= _WHOLE_UP_TO:
        top = 0
    while nodes.depth[chosen] - nodes.depth[top] > (depth := _depth_drawn(words, top)):
        top = int(nodes.left[top] if chosen < nodes.right[top] else nodes.right[top])
    while stage.joints[chosen] and chosen != top:
        chosen = int(nodes.parent[chosen])
    look = Look(root=top, max_depth=depth, numbers=stage.numbers, joined=stage.joints, bare=True)
    drawn = [node for node in range(top, ends[top]) if nodes.depth[node] <= nodes.depth[top] + depth]
    tiers = _tiers(stage)
    leaves, rows = counted(len(nodes.leaves), "leaf", "leaves"), counted(int(nodes.rows[0]), "training row")
    marks = marks_of(words.outcome, drawn)
    return {
        "revision": history.revision,
        "title": f"Tree for {words.target}",
        "about": f"{leaves} · {rows} · {history.about_test}",
        "picture": tree_svg(tree, look),
        "key": marks.key(),
        "nodes": {
            node: {
                "number": stage.numbers[node],
                "depth": int(tiers[node] - tiers[top]),
                "locked": stage.numbers[node] in stage.locked,
                "spoken": f"Node {stage.numbers[node]}, {words.rule(node, _MOST_LEVELS)}. "
                f"{words.outcome.summary(node)}",
            }
            for node in drawn
        },
        "chosen": stage.numbers[chosen],
        "top": stage.numbers[top],
        "above": stage.numbers[nodes.parent[top]] if top else None,
        "scores": [score._asdict() for score in scores_of(stage)],
        "measure": loss_name(stage.bench),
        "notes": " ".join([running_note(stage), *edits.caveats(tree)]),
        "kept": f"Every step is saved in {history.file}." if history.file else _NOT_SAVED,
        "has_skipped": bool(stage.notices),
        "notices": history.notices,
        "python": history.as_python(),
        "can_undo": history.can_undo,
        "can_redo": history.can_redo,
        "before_finishing": history.before_finishing,
    }


def _depth_drawn(words: Wording, top: int) -> int:
    nodes = words.nodes
    branch = slice(top, int(nodes.subtree_ends[top]))
    splits_by_depth = np.bincount(nodes.depth[branch] - nodes.depth[top], ~nodes.is_leaf[branch])
    most = _WHOLE_UP_TO if words.leaves_under[top] <= _WHOLE_UP_TO else _LEAVES_OF_A_PART
    return int((1 + np.cumsum(splits_by_depth) <= most).sum())


def _tiers(stage: Stage) -> Array:
    """Each node's depth in the picture, where a chain of splits is one question."""
    tiers, nodes = np.zeros(len(stage.nodes), int), stage.nodes
    for tier in nodes.tiers[1:]:
        tiers[tier] = tiers[nodes.parent[tier]] + ~stage.joints[tier]
    return tiers


def with_signs(answer: str, column: Column) -> str:
    """Levels keep their own spelling."""
    return answer if column.has_levels else answer.replace("<=", "≤")


def node_view(stage: Stage, node: int) -> Message:
    tree, number = stage.as_shown(stage.learned.tree), stage.numbers[node]
    words, nodes, columns = Wording(tree), tree.nodes, tree.schema.features
    candidates, is_leaf = best_splits(stage, node), bool(nodes.is_leaf[node])
    current = None if is_leaf else columns[nodes.feature[node]].name
    best = max((each.gain for each in candidates if not each.by_chance), default=0.0)
    end = nodes.subtree_ends[node]
    by_name = {column.name: column for column in columns}
    if is_leaf:
        heading = f"Leaf {number} predicts {words.outcome.prediction(node)}"
    else:
        heading = f"Node {number} splits on {words.titles[nodes.feature[node]]}"
    return {
        "number": number,
        "heading": heading,
        "conditions": words.conditions(node, _MOST_LEVELS),
        "summary": words.outcome.summary(node),
        "is_leaf": is_leaf,
        "locked": number in stage.locked,
        "label": stage.labels.get(number, ""),
        "inherited_label": stage.label_of(node),
        "dropped": [columns[feature].name for feature in stage.dropped_at(node)],
        "can_grow": any(not stage.is_held(leaf) for leaf in nodes.leaves.tolist() if node <= leaf < end),
        "candidates": [
            {
                "column": each.column,
                "title": words.title_of[each.column],
                "question": with_signs(each.condition, by_name[each.column]),
                "gain": f"gain {rounded(each.gain)}",
                "length": np.clip(each.gain / best, 0, 1) if best > 0 else 0,
                "by_chance": each.by_chance,
                "is_current": each.column == current,
            }
            for each in sorted(candidates, key=lambda each: each.by_chance)
        ],
    }
