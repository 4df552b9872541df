"""Beginning a draft with a saved model."""

from collections.abc import Iterator, Mapping

import numpy as np

from cleartree.explain.conditions import Paths
from cleartree.recipe.division import division_of
from cleartree.recipe.places import where_is
from cleartree.recipe.recipe import Step
from cleartree.tree import edits
from cleartree.tree.fitted import FittedTree

_ABOUT_KINDS = ("categorical", "ordinal", "numeric", "codebook")


def options_after(tree: FittedTree, given: Mapping[str, object]) -> dict[str, object]:
    """The given options, and else those without which the model's splits would mean something else."""
    used = [tree.schema.features[feature] for feature in tree.used_features]
    inherited: dict[str, object] = {
        "na": {column.name: list(column.missing_markers) for column in used if column.missing_markers},
        "min_cell": tree.training.min_cell,
    }
    if all(given.get(name) is None for name in _ABOUT_KINDS):
        for kind in ("categorical", "ordinal"):
            inherited[kind] = [each.name for each in used if each.kind == kind and each.storage == "number"]
    return {
        **given,
        **{name: value for name, value in inherited.items() if value and given.get(name) is None},
    }


def steps_of(tree: FittedTree) -> Iterator[Step]:
    """The steps that make a saved model's splits and labels again."""
    nodes, schema, paths = tree.nodes, tree.schema, Paths(tree.nodes)
    by_hand, labels = edits.by_hand(tree), edits.labels(tree)
    for node in np.flatnonzero(~nodes.is_leaf).tolist():
        column = schema.features[nodes.feature[node]]
        arguments = {"column": column.name, **division_of(nodes, [node], column).arguments(column)}
        yield Step(
            "split", where_is(paths, schema, node), arguments | ({} if by_hand[node] else {"by_hand": False})
        )
    for node, text in enumerate(labels):
        if text and (not node or text != labels[nodes.parent[node]]):
            yield Step("label", where_is(paths, schema, node), {"text": text})
