"""The sizes that were open to a tree, and how each scored."""

from collections.abc import Sequence

import numpy as np

from cleartree._support.errors import flag
from cleartree._support.text import counted, listed, printable, steady_format
from cleartree.document.blocks import Section, Table, in_words
from cleartree.document.terminal import text_of
from cleartree.tree.fitted import FittedTree, SizeScore

_MOST_SIZES = 25
_WAYS = {
    "teacher": "splits taught by a forest and a regression",
    "goal tree": "splits taught by a forest and a regression",
    "goal list": "a list taught by a forest and a regression",
    "goal weights": "rows weighted by what a wrong answer costs",
}
_LOSSES = {
    "brier": "Brier score",
    "accuracy": "Error rate",
    "balanced_accuracy": "Balanced error rate",
    "cost": "Cost per row",
    "poisson": "Poisson deviance",
    "ranked_probability": "Ranked probability score",
}

_UNPRUNED = {
    "cart": "not pruned by validation",
    "chaid": "split while an adjusted p-value was at most {}",
    "id3": "split until pure or indivisible, and not pruned",
}


def loss_title(tree: FittedTree) -> str:
    objective = tree.training.objective
    return _LOSSES.get(objective, printable(objective).replace("_", " ").capitalize() or "Loss")


def held_out_words(tree: FittedTree) -> str:
    training = tree.training
    if training.prune == "holdout" or training.folds < 2:
        return "on training rows that were held out"
    return f"by {training.folds}-fold cross-validation"


def size_reason(tree: FittedTree) -> str:
    """Why the tree has the leaves that it has."""
    training, folds = tree.training, f"{tree.training.folds}-fold cross-validation"
    given = [name for name in ("max_leaf_nodes", "max_depth") if name in training.notes]
    limits = listed([flag(name, training.notes[name]) for name in given]) if given else ""
    under = f", under {limits}" if limits else ""
    aim = {None: "balanced accuracy", "costs": "the costs"}.get(tree.decision.goal, "the goal")
    further = "further " if len(tree.nodes) > 1 else ""
    by_rule = {
        "auto": f"the fewest that keep nearly all of the best size's gain in {folds}",
        "1se": f"the fewest that score within one standard error of the best in {folds}",
        "best": f"the size that scores best in {folds}",
        "holdout": "pruned against a part of the training rows",
    }.get(training.prune, _UNPRUNED[training.algorithm].format(training.notes.get("alpha")))
    best = "within one standard error of the best" if training.prune == "1se" else "best"
    judged = f"as judged {held_out_words(tree)}"
    merged = "and then merged where branches give the same answer"
    how = {
        "limit": f"growth stopped at {limits}, and {folds} kept every split",
        "first_split": f"the first split was forced, and {folds} kept no other",
        "goal": f"the size that scores best in {folds}{under}, so that the cutoff has enough to choose from",
        "for goal": f"grown for {aim}{under}, and merged where branches give the same answer",
        "pruned for goal": f"{by_rule}{under}, {merged}",
        "by merit": f"the fewest that serve the goal {best}, {judged}{under}, {merged}",
        "by hand": "the size was chosen by hand",
        "below given": f"below the splits that were given, {by_rule}{under}",
        "teacher": f"no {further}split gains enough on the teacher's answers{under}",
        "taught below given": f"below the splits that were given, those that the teacher bears out{under}",
        "taught limit": f"growth stopped at {limits}",
        "forced": "the first split was forced, and the teacher found nothing that clearly beats chance",
        "no signal": "on rows that it had not seen, the teacher's answers did not clearly beat chance",
        "no gain": f"no larger tree scored clearly better in {folds}{under}",
    }.get(str(training.notes.get("size_by")), by_rule + under)
    return f"{counted(len(tree.nodes.leaves), 'leaf', 'leaves')}: {how}."


def search_words(tree: FittedTree) -> str:
    """How the splits were found, in a few words."""
    return _WAYS.get(tree.training.way, f"{tree.training.way} search")


def larger_tree(tree: FittedTree) -> str:
    """For a tree that was pruned to one leaf: what the best of the others scored."""
    sizes = tree.training.sizes
    if len(tree.nodes) > 1 or len(sizes) < 2:
        return ""
    best, form = min(sizes[1:], key=lambda size: size.loss), _loss_format(sizes)
    chance = ", a gain that may well be chance" if best.loss < sizes[0].loss else ""
    return (
        f"The best larger tree that was tried had {best.leaves:,} leaves and scored {best.loss:{form}} "
        f"{held_out_words(tree)}, against {sizes[0].loss:{form}} for one leaf ({loss_title(tree)}, lower is "
        f"better){chance}."
    )


def _loss_format(sizes: Sequence[SizeScore]) -> str:
    return steady_format(abs(min(size.loss for size in sizes)) or abs(sizes[0].loss) or 1.0)


def size_table(tree: FittedTree) -> str:
    sizes = tree.training.sizes
    if not sizes:
        return f"This tree has no table of sizes. It has {size_reason(tree)}"
    leaves = np.array([size.leaves for size in sizes])
    best = min(range(len(sizes)), key=lambda place: sizes[place].loss)
    marks = {best: ["best"]}
    for place in np.flatnonzero(leaves == len(tree.nodes.leaves))[:1].tolist():
        marks.setdefault(place, []).insert(0, "this tree")
    shown = range(len(sizes)) if len(sizes) <= _MOST_SIZES else np.geomspace(1, len(sizes), _MOST_SIZES) - 0.5
    form = _loss_format(sizes)
    rows = []
    for place in sorted({*map(int, shown), *marks}):
        size = sizes[place]
        mark = f"← {', '.join(marks[place])}" if place in marks else ""
        loss, error = (format(figure, form) for figure in (size.loss, size.standard_error))
        rows.append([f"{size.leaves:,}", loss, error, _at_least(size.alpha), mark])
    notes = [f"{len(rows)} of {len(sizes):,} sizes are listed."] if len(rows) < len(sizes) else []
    table = Table(
        ["Leaves", loss_title(tree), "Standard error", "ccp_alpha", in_words("")], rows, notes=notes
    )
    return text_of([Section(f"Size against loss {held_out_words(tree)}; lower is better", [table])])


def _at_least(alpha: float) -> str:
    """Rounded up, so that the printed penalty gives the size beside it."""
    text = f"{alpha:.4g}"
    return text if float(text) >= alpha else f"{float(text) + 10 ** (np.floor(np.log10(alpha)) - 3):.4g}"
