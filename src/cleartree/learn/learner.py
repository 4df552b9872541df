"""Learning a tree from encoded rows: grow it, choose its size, and finish it."""

from cleartree._support.arrays import Array
from cleartree.data.rows import Parts, Rows
from cleartree.learn.finishing import Learned, finish
from cleartree.learn.plan import make_plan
from cleartree.learn.prune.choosing import choose, prepare
from cleartree.learn.prune.weak_signal import retry_with_large_leaves
from cleartree.learn.search.learner import learn_by_search
from cleartree.options.fit import Settings
from cleartree.tree.schema import Schema


def learn(
    rows: Parts[Rows], schema: Schema, settings: Settings, *, folds: Array | None = None, brief: bool = False
) -> Learned:
    plan, rows = make_plan(rows, schema, settings, folds=folds, brief=brief)
    if settings.search != "greedy":
        return learn_by_search(rows, plan)
    table, count, notices = prepare(rows, plan)
    tree, later = finish(*retry_with_large_leaves(choose(table, table.grow, count), table))
    return Learned(tree, notices + later)
