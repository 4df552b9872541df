"""Notices about what makes a test too kind: copied rows, shared groups, and a hidden trend."""

import re

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.errors import flag
from cleartree._support.formats import percent
from cleartree.data.notices import Notices
from cleartree.data.rows import Parts, Rows
from cleartree.tree.fitted import FittedTree
from cleartree.validation.copies import share_of_copies

_NAMED_LIKE_A_TIME = re.compile(
    r"(.*[ _.-])?(date|timestamp)|year|yr|period|(calendar|fiscal|survey).?year", re.I
)
_SHARE_THAT_LEANS = 0.05


def note_copies(
    training: Parts[Rows], test: Parts[Rows], notices: Notices, *, separate: bool = False
) -> None:
    if not (share := share_of_copies(training, test)):
        return
    many = "Many" if notices.min_cell else "All" if share == 1 else f"About {percent(share)}"
    cure = (
        "Remove the overlap between the two tables."
        if separate
        else f"Remove the duplicates or, if they are one person's rows, name that column as {flag('group')}."
    )
    notices.add(
        f"{many} of the test rows duplicate a training row exactly, so the scores flatter the tree. {cure}"
    )


def note_shared_groups(tree: FittedTree, training: Parts[Rows], test: Parts[Rows], notices: Notices) -> None:
    """For test rows that were not dealt by group: the latest, or those of a separate table."""
    if (group := tree.schema.group) is None:
        return
    trained, tested = (np.concatenate(side.collect(_named_groups)) for side in (training, test))
    if np.isin(tested, trained).any():
        notices.add(
            f"Some groups of {group.name!r} are on both sides of the test. The scores hold for further rows "
            "of these groups, and may flatter the tree on new groups."
        )


def _named_groups(rows: Rows) -> Array:
    return np.zeros(0, np.int64) if rows.group is None else np.unique(rows.group[rows.group >= 0])


def note_dates(tree: FittedTree, notices: Notices) -> None:
    nodes = tree.nodes
    splits, impurity = np.flatnonzero(~nodes.is_leaf), nodes.weight / nodes.weight[0] * nodes.impurity
    gains = np.abs(impurity[splits] - impurity[nodes.left[splits]] - impurity[nodes.right[splits]])
    by_feature = np.bincount(nodes.feature[splits], gains, len(tree.schema.features))
    for at in sorted(tree.used_features, key=lambda at: -by_feature[at]):
        column = tree.schema.features[at]
        is_time = column.kind == "date" or (
            column.kind == "numeric" and _NAMED_LIKE_A_TIME.fullmatch(column.name)
        )
        if is_time and by_feature[at] >= _SHARE_THAT_LEANS * gains.sum():
            notices.add(
                f"The tree leans on the date {column.name!r}. A random split flatters such a tree, and says "
                f"little about later dates. To test on the latest rows, give "
                f"{flag('test_latest', column.name)}."
            )
            return
