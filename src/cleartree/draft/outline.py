"""How a draft stands: its running score beside the automatic tree's, and its outline."""

import math
from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from cleartree._support.text import aligned, clipped, counted, percent, printable, rounded, steady_format
from cleartree.document.blocks import Notes
from cleartree.document.terminal import text_of
from cleartree.explain.questions import Wording
from cleartree.recipe import Step
from cleartree.recipe.stage import Stage
from cleartree.recipe.training import TrainingSet
from cleartree.tree import edits
from cleartree.tree.fitted import FittedTree
from cleartree.validation.sizes import loss_title

_MOST_LEVELS, _WIDEST_CONDITION = 4, 48


class RunningScore(NamedTuple):
    name: str
    figure: str
    below: str


def loss_name(training: TrainingSet) -> str:
    return "RMSE" if _is_squared(training, "objective") else loss_title(training.bare_tree(training.root))


def _is_squared(training: TrainingSet, measure: Literal["objective", "criterion"]) -> bool:
    """A square of the target's units is hard to read, so its root is shown, as in the report."""
    target = training.schema.target
    is_one_amount = target.task == "regression" and len(target.predicted) == 1
    return is_one_amount and getattr(training.plan.learning, measure) == "squared_error"


def _shown(training: TrainingSet, loss: float) -> float:
    return math.sqrt(max(0, loss)) if _is_squared(training, "objective") else loss


def gain_text(training: TrainingSet, impurity: float, gain: float) -> str:
    """What a split gains at a node of this impurity."""
    if _is_squared(training, "criterion"):
        return f"RMSE −{rounded(math.sqrt(impurity) - math.sqrt(np.clip(impurity - gain, 0, impurity)))}"
    return f"gain {rounded(gain)}"


def loss_text(stage: Stage, loss: float) -> str:
    """With the same decimals all through a draft, so that a change is easy to see."""
    training = stage.training
    loss, scale = _shown(training, loss), _shown(training, abs(training.loss_of_one_leaf or 1))
    return format(loss, steady_format(scale))


def scores_of(stage: Stage) -> list[RunningScore]:
    """The draft's, then that of the automatic tree of its size. Too few rows for folds give neither."""
    if stage.loss is None:
        return []
    leaves, baseline = len(stage.nodes.leaves), stage.training.loss_of_one_leaf

    def score(name: str, leaves: int, loss: float) -> RunningScore:
        saved = 1 - _shown(stage.training, loss) / _shown(stage.training, baseline) if baseline else 0.0
        below = f"{percent(abs(saved), 1)} {'better' if saved > 0 else 'worse'}" if leaves > 1 else ""
        return RunningScore(f"{name}, {counted(leaves, 'leaf', 'leaves')}", loss_text(stage, loss), below)

    own = score("This tree", leaves, stage.loss)
    is_automatic = leaves == 1 or [step for step in stage.steps if step.action != "label"] == [Step("grow")]
    rival = (leaves, stage.loss) if is_automatic else stage.training.automatic_loss(leaves)
    return [own, score("Automatic", *rival)]


def running_note(stage: Stage) -> str:
    folds = stage.training.folds
    if not folds:
        return "There are too few training rows for a running score."
    where = "on a quarter of the training rows" if folds == 1 else f"in {folds} folds of the training rows"
    note = f"{loss_name(stage.training)} {where}: lower is better, and percentages are against one leaf."
    if withheld := stage.withheld_rows:
        note += f" Another {counted(withheld, 'training row')} will give the finished tree its figures."
    return note


def outline(stage: Stage, tree: FittedTree) -> str:
    """The draft as text, with the numbers by which its nodes are edited."""
    words = Wording(tree)
    lines = aligned([["node", "", "rows", "prediction", ""], *_rows(stage, words)], left=(1, 3, 4))
    scores = [f"{each.name}: {each.figure}{each.below and f' ({each.below})'}." for each in scores_of(stage)]
    notes = [" ".join(scores), running_note(stage), *edits.caveats(tree), *map(printable, stage.notices)]
    below = text_of([Notes(notes)], wide=True)
    return "\n".join([f"Draft of a tree for {words.target}", "", *lines, "", below])


def _rows(stage: Stage, words: Wording) -> Iterator[list[str]]:
    nodes, by_hand, waiting = stage.nodes, words.by_hand, [(0, 0, "all rows")]
    while waiting:
        node, depth, condition = waiting.pop()
        number, is_leaf = stage.numbers[node], nodes.is_leaf[node]
        label = stage.label_of(node) if is_leaf else ""
        marks = {"split by hand": by_hand[node], "locked": number in stage.locked, f'"{label}"': label}
        yield [
            str(number),
            "  " * depth + clipped(condition, _WIDEST_CONDITION),
            f"{nodes.rows[node]:,}",
            words.outcome.verdict(node),
            ", ".join(mark for mark, applies in marks.items() if applies),
        ]
        for branch in [] if is_leaf else reversed(stage.branches(node)):
            waiting.append((branch, depth + 1, words.step(branch, _MOST_LEVELS, node).statement))
