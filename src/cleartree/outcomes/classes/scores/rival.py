"""Another classifier's labels and probabilities, in the terms of a tree's classes."""

from dataclasses import replace

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.errors import DataError
from cleartree._support.text import listed
from cleartree.data.read.frames import read_objects, spell_cell
from cleartree.data.values import distinct_cells, match_levels
from cleartree.outcomes.protocol.predictions import Predictions, Rival
from cleartree.outcomes.protocol.tables import quoted
from cleartree.tree.column import MISSING, UNSEEN
from cleartree.tree.fitted import FittedTree
from cleartree.tree.schema import Target


def rival_classes(tree: FittedTree, rival: Rival) -> tuple[Predictions, Array]:
    """Probabilities that come without labels get their answers from the tree's cutoff or costs."""
    target, said = tree.schema.target, rival.answers
    size = len(target.classes)
    if said.ndim == 2 or _are_risks(said, target):
        value = _probabilities(said, target)
        return Predictions.of_rows(value, replace(tree, nodes=replace(tree.nodes, value=value)).answers)
    answers = _classes_of(said, target)
    if rival.chances is None or rival.classes is None:
        predictions, index = Predictions.of_rows(np.eye(size)[answers], answers)
        return replace(predictions, has_risks=False), index
    # Several of its classes may be one of the tree's.
    value = np.asarray(rival.chances, float) @ np.eye(size)[_classes_of(np.asarray(rival.classes), target)]
    return Predictions.of_rows(_probabilities(value, target), answers)


def _are_risks(said: Array, target: Target) -> bool:
    are_fractions = said.dtype.kind == "f" and bool((said % 1 > 0).any())
    return are_fractions and target.positive is not None and not np.isin(said, target.classes).all()


def _probabilities(said: Array, target: Target) -> Array:
    if said.dtype.kind not in "fiu" or not ((said >= 0) & (said <= 1 + 1e-6)).all():
        raise DataError("The second model's probabilities must all be numbers from 0 to 1.")
    if said.ndim == 1:
        return np.column_stack([1 - said, said] if target.positive else [said, 1 - said])
    if said.shape[1] != len(target.classes) or not np.allclose(said.sum(axis=1), 1, atol=0.02):
        raise DataError(
            "The second model's probabilities must add up to 1, with a column for each of "
            f"{listed([*map(quoted, target.class_names)], 8)} in that order."
        )
    return said


def _classes_of(labels: Array, target: Target) -> Array:
    """A label may be spelled as the table has it, or as the tree's own predictions do."""
    raw = read_objects({"labels": labels})[1].columns["labels"]
    codes, texts = distinct_cells(raw)
    others = UNSEEN if target.class_of_others is None else target.class_of_others
    by_level = np.array([*target.class_of_level, others, MISSING])
    by_level = by_level[match_levels(texts, raw.storage, target.column, loosely=True)].tolist()
    own = {spell_cell(label): at for at, label in enumerate(target.classes)}
    classes = np.array([*map(own.get, texts, by_level), MISSING])[codes]
    if (classes == MISSING).any():
        raise DataError("The second model has no prediction for some rows. Leave them out, or fill them in.")
    if strangers := [quoted(texts[code]) for code in np.unique(codes[classes == UNSEEN])]:
        raise DataError(
            f"The second model predicts {listed(strangers, 6)}, but the classes are "
            f"{listed([*map(quoted, target.class_names)], 8)}. Give its predictions in those terms."
        )
    return np.asarray(classes)
