"""A tidy layout: a parent is centred on its children, and subtrees sit as close as their contours allow."""

from collections.abc import Mapping

import numpy as np

from cleartree._support.arrays import Array
from cleartree.display.picture.shown import Shown

Extent = tuple[float, float]  # How far a node reaches before its centre, and after it.
_Contour = tuple[Array, Array]  # A subtree's first and last edge at each depth, measured from its top node.


def centres(shown: Shown, extents: Mapping[int, Extent], gap: float) -> dict[int, float]:
    """Where each node has its centre, across the tree. The first edge of all is at 0."""
    contours: dict[int, _Contour] = {}
    offsets: dict[int, float] = {}
    for node in reversed(shown.nodes):
        firsts = lasts = np.zeros(0)
        if children := shown.branches.get(node):
            places, (firsts, lasts) = _side_by_side([contours.pop(child) for child in children], gap)
            middle = places[-1] / 2
            offsets |= {child: place - middle for child, place in zip(children, places, strict=True)}
            firsts, lasts = firsts - middle, lasts - middle
        before, after = extents[node]
        contours[node] = np.append(-before, firsts), np.append(after, lasts)
    found = {shown.root: -float(contours[shown.root][0].min())}
    for node in shown.nodes[1:]:
        found[node] = found[shown.parent[node]] + offsets[node]
    return found


def _side_by_side(contours: list[_Contour], gap: float) -> tuple[list[float], _Contour]:
    """The place of each subtree, and the contour of them all, measured from the first."""
    places, (firsts, lasts) = [0.0], contours[0]
    for next_firsts, next_lasts in contours[1:]:
        shared = min(len(lasts), len(next_firsts))
        place = float(np.max(lasts[:shared] - next_firsts[:shared])) + gap
        places.append(place)
        firsts = np.append(firsts, next_firsts[shared:] + place)
        lasts = np.append(next_lasts + place, lasts[shared:])
    return places, (firsts, lasts)
