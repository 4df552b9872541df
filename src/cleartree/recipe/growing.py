"""Letting the tool fill in below a draft's open leaves. Pruning touches only what is grown."""

from collections.abc import Mapping
from dataclasses import replace

from cleartree._support.errors import OptionError
from cleartree.learn.grower import GivenSplits
from cleartree.learn.learner import grow_and_prune
from cleartree.recipe.bench import Bench, Growth
from cleartree.tree.nodes import Nodes


def grow_below(
    bench: Bench,
    nodes: Nodes,
    open_leaves: Mapping[int, frozenset[int]],
    max_depth: int | None,
    prune: str | None,
) -> Growth:
    """The larger tree. `open_leaves` gives the features that each leaf's branch leaves out."""
    settings = replace(bench.plan.settings, prune=prune or bench.plan.prune)
    settings.check()
    if (settings.prune == "holdout") != (bench.plan.prune == "holdout"):
        raise OptionError("Pruning by a hold-out is an option of the whole draft, and not of one step.")
    table = replace(bench.table, plan=replace(bench.plan, settings=settings))
    if settings.prune == "none":  # As in `fit`, only pruning brings a least size of leaf by default.
        table = table.with_min_leaf(bench.min_leaf)
    given = GivenSplits(nodes, table, open_leaves, max_depth)
    choice, used = grow_and_prune(table, bench.folds, below=given)
    min_leaf = used.plan.rules.min_leaf
    loss = next((size.loss for size in choice.sizes if size.leaves == len(choice.nodes.leaves)), None)
    grown = bench.at_whole_numbers(given.handed_back(choice.nodes), ~given.among(choice.nodes))
    if len(nodes) == 1 and choice.without_fold is None:
        return Growth(replace(choice, nodes=grown), loss, min_leaf)
    size_by = choice.size_by if len(nodes) == 1 else "below given"
    grown = replace(bench.restate(grown), risk=grown.risk)
    return Growth(replace(choice, nodes=grown, sizes=(), without_fold=None, size_by=size_by), loss, min_leaf)
