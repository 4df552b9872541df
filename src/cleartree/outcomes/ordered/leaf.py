"""The description of a leaf's ordered classes."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate

from cleartree._support.formats import rounded
from cleartree.outcomes.classes.leaf import class_leaf
from cleartree.outcomes.leaf import Impurity, Leaf, node_size, weighted
from cleartree.outcomes.ordered.learning import RANKED
from cleartree.tree.fitted import FittedTree

_MOST_TERMS = 5


def ordered_leaf(tree: FittedTree) -> Leaf:
    plain = class_leaf(tree)
    classes, impurity = plain.classes, plain.impurity
    assert classes is not None
    if tree.training.criterion == RANKED:
        working = partial(_ranked_working, tree, classes.order)
        impurity = Impurity("ranked probability score", figure=impurity.figure, working=working)
    return replace(
        plain,
        subject=f"Ordered classification of {tree.schema.target.column.name!r}",
        impurity=impurity,
        classes=replace(classes, is_ordered=True),
        method=f"Its classes were ordered {' < '.join(classes.names[at] for at in classes.order)}.",
        skill=("ranked probability skill", plain.skill[1]),
    )


def _ranked_working(tree: FittedTree, order: Sequence[int], node: int) -> tuple[list[str], str]:
    """The mean of F(1 − F), where F is the share up to each class but the last."""
    weights = tree.nodes.observed[node, order[:-1]] * tree.nodes.weight[node]
    shares = [f"{rounded(up_to, 5)}/{node_size(tree, node)}" for up_to in accumulate(weights.tolist())]
    terms = [f"{share} × (1 − {share})" for share in shares]
    if len(terms) > _MOST_TERMS:
        terms[2:-1] = ["…"]
    opening = f"{weighted(tree, 'shares')} up to each class: {', '.join(shares[:_MOST_TERMS])}"
    return [opening], f"({' + '.join(terms)}) / {len(shares)}"
