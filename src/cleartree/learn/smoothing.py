"""Shrinking each node's value toward its ancestors."""

from collections.abc import Sequence

import numpy as np

from cleartree._support.arrays import Array
from cleartree.learn.plan import Plan
from cleartree.tree.nodes import Nodes

# Sizes are compared at the first strength. Under a heavy one, extra leaves cost almost nothing, and the
# best score goes to a tree that nobody could read.
_STRENGTHS = (3.0, 0.0, 1.0, 10.0, 30.0)


def strengths_to_try(plan: Plan) -> tuple[float, ...]:
    smoothing = plan.settings.smoothing
    if smoothing is None or plan.rules.direction.any():  # Shrinking could carry a leaf past its neighbour.
        return (0.0,)
    if isinstance(smoothing, bool | np.bool_):
        return _STRENGTHS if smoothing else (0.0,)
    return (float(smoothing),)


def smoothed(nodes: Nodes, strengths: Sequence[float], plan: Plan) -> Array:
    """Values by node, strength and class. Each node counts its parent's value as `strength` more rows.

    That is (n · observed + strength · parent) / (n + strength), from the root down.
    Under the default pruning, a value moves only as far as the node's own rows would bear out.
    """
    if not any(strengths):
        return np.repeat(nodes.value[:, None], len(strengths), axis=1)
    values = np.repeat(nodes.observed[:, None], len(strengths), axis=1)
    shares = (np.array(strengths) / (plan.loss.information(nodes)[:, None] + np.array(strengths)))[..., None]
    for tier in nodes.tiers[1:]:
        toward, share = values[nodes.asked_by[tier]], shares[tier]
        if plan.prune == "auto":
            share = np.minimum(share, plan.loss.most_shrinkage(nodes, tier, toward))
        values[tier] += share * (toward - values[tier])
    return values
