"""The description of a leaf of several targets, each of which also has its own."""

from dataclasses import replace

from cleartree._support.text import counted, listed
from cleartree.outcomes.amounts.leaf import amount_leaf
from cleartree.outcomes.classes.leaf import class_leaf
from cleartree.outcomes.leaf import Leaf
from cleartree.tree.fitted import FittedTree


def several_leaf(tree: FittedTree) -> Leaf:
    """Where there is room for only one figure, it is about the first target."""
    target = tree.schema.target
    first = (class_leaf if target.parts[0].classes else amount_leaf)(tree.parts[0])
    names = listed([repr(part.column.name) for part in target.parts], 6)
    skill, scale = first.skill
    return Leaf(
        subject=f"{target.task.capitalize()} of {names}",
        estimate=replace(first.estimate, meaning="given for each target"),
        impurity=replace(
            first.impurity, name=f"{first.impurity.name}, averaged over the targets", working=None
        ),
        evidence=first.evidence,
        about=(counted(len(target.parts), "target"), ""),
        skill=(f"mean {skill}", scale),
    )
