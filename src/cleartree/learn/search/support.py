"""What the searches can and cannot be asked to do."""

from dataclasses import replace

from cleartree._support.errors import OptionError, flag
from cleartree._support.runtime import parse_bytes
from cleartree.learn.plan import Plan

_DEFAULT_OPTIMAL_DEPTH = 3
_DEFAULT_CACHE_BYTES = 512 << 20


def plan_search(plan: Plan, in_memory: bool) -> tuple[Plan, list[str]]:
    """Refuse what a search would have to ignore, and settle the defaults that are its own."""
    refuse_unsupported(plan, in_memory)
    settings, notices = plan.settings, list[str]()
    if settings.search != "optimal":
        return plan, notices
    if not settings.max_depth and not settings.max_leaf_nodes:
        depth = _DEFAULT_OPTIMAL_DEPTH
        settings = replace(settings, max_depth=depth)
        plan = replace(plan, rules=plan.rules._replace(max_depth=depth))
        notices.append(
            f"The optimal search is limited to depth {depth}, as each further level takes far longer. "
            f"{flag('max_depth')} or {flag('max_leaf_nodes')} changes that."
        )
    if settings.smoothing is True:
        settings = replace(settings, smoothing=False)
        notices.append(
            f"An optimal tree's leaves are not smoothed, unless {flag('smoothing')} gives a strength."
        )
    return replace(plan, settings=settings), notices


def cache_bytes(plan: Plan) -> int:
    """What `memory_limit` leaves for solved subproblems."""
    limit = plan.settings.memory_limit
    if limit is None:
        return _DEFAULT_CACHE_BYTES
    return min(parse_bytes(limit) - _working_bytes(plan), parse_bytes(limit) // 2)


def _working_bytes(plan: Plan) -> int:
    """About six copies of the table as 32-bit ranks, and three more for each thread of the optimal search."""
    copies = 6 + 3 * plan.threads * (plan.settings.search == "optimal")
    return 4 * copies * plan.rows * (len(plan.schema.features) + 4)


def refuse_unsupported(plan: Plan, in_memory: bool) -> None:
    settings, rules = plan.settings, plan.rules
    search, greedy = flag("search", settings.search), flag("search", "greedy")
    if not in_memory or cache_bytes(plan) < 0:
        raise OptionError(
            f"{search} needs all rows in memory on one machine, and {_working_bytes(plan) / 1e6:,.1f} MB to "
            f"work in. Give it a sample of the rows or a larger {flag('memory_limit')}, or use {greedy}."
        )
    unsupported = {
        plan.task.unsearchable(): bool(plan.task.unsearchable()),
        flag("splitter", "random"): rules.random_cuts,
        flag("max_features"): rules.max_features < len(plan.schema.features),
        flag("min_samples_split"): rules.min_split > 2 * rules.min_leaf,
        flag("min_weight_fraction_leaf"): rules.min_weight_share > 0,
        flag("min_impurity_decrease"): rules.min_decrease > 0,
        flag("ccp_alpha"): settings.ccp_alpha > 0,
    }
    if settings.search == "optimal":  # Its bounds hold only where any subtree may stand under any split.
        unsupported |= {
            flag("monotonic_cst"): bool(rules.direction.any()),
            flag("first_split"): rules.first_column >= 0,
            flag("min_cell"): rules.min_cell > 1,
        }
    for option, given in unsupported.items():
        if given:
            raise OptionError(f"{search} does not work with {option}. Leave that out, or use {greedy}.")
