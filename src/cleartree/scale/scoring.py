"""Scoring fitted trees on a table of any size."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from cleartree.evaluate import Comparison, Evaluation, compare_trees, evaluate_tree
from cleartree.scale.cluster import Held, is_dask_frame
from cleartree.scale.hold import hold_table
from cleartree.table.later import (
    as_in_training,
    is_stored,
    names_of,
    read_options,
)
from cleartree.table.notices import Notices
from cleartree.table.objects import has_names, read_objects
from cleartree.table.parts import MemoryParts, Parts
from cleartree.table.raw import Batch, TableInfo
from cleartree.table.reader import ReadOptions, Wanted
from cleartree.table.rows import Rows
from cleartree.table.scored import Scored, columns_to_score, rows_to_score
from cleartree.tree.fitted import FittedTree

T = TypeVar("T")


@dataclass(frozen=True)
class Scores(Generic[T]):
    result: T
    origin: str
    rows: int
    skipped: int
    notices: list[str]


def hold_given(
    data: Any, options: ReadOptions, names: Wanted, holding: Mapping[str, Any], in_order: Sequence[str] = ()
) -> AbstractContextManager[Held]:
    """`hold_table`, but also for dicts and, if the order of their columns is known, bare arrays."""
    if is_stored(data) or is_dask_frame(data) or not (in_order or has_names(data)):
        return hold_table(data, options, names=names, **holding)
    info, batch = read_objects(data, in_order, in_order)
    parts: Parts[Batch] = MemoryParts([batch])
    return nullcontext((info, parts, ()))


@contextmanager
def held_for_scoring(
    trees: Sequence[FittedTree],
    data: Any,
    *,
    memory_limit: int | str | None = None,
    scheduler: Any = None,
    n_jobs: int | None = None,
    **reading: Any,
) -> Iterator[Scores[Parts[Scored]]]:
    def needed(info: TableInfo) -> list[str]:
        return list(dict.fromkeys(name for tree in trees for name in names_of(columns_to_score(tree, info))))

    options, notices = as_in_training(read_options(reading), trees[0].schema), Notices()
    holding = {"memory_limit": memory_limit, "scheduler": scheduler, "n_jobs": n_jobs}
    in_order = names_of([*trees[0].schema.features, trees[0].schema.target.column])
    with hold_given(data, options, needed, holding, in_order) as (info, parts, said):
        notices.extend(said)
        scored, rows, skipped = rows_to_score(trees, info, parts, options, notices)
        yield Scores(scored, info.origin, rows, skipped, list(notices))


def only_rows(scored: Scored) -> Rows:
    return scored.rows[0]


def _both_rows(scored: Scored) -> tuple[Rows, Rows]:
    return scored.rows[0], scored.rows[1]


def evaluate_table(tree: FittedTree, data: Any, **options: Any) -> Scores[Evaluation]:
    """`options` are those of ReadOptions, and `memory_limit`, `scheduler` and `n_jobs`."""
    with held_for_scoring([tree], data, **options) as held:
        evaluation = evaluate_tree(tree, held.result.map(only_rows))
        return Scores(evaluation, held.origin, held.rows, held.skipped, held.notices)


def compare_on_table(
    a: FittedTree, b: FittedTree, data: Any, names: tuple[str, str] = ("A", "B"), **options: Any
) -> Scores[Comparison]:
    with held_for_scoring([a, b], data, **options) as held:
        comparison = compare_trees(a, b, held.result.map(_both_rows), names=names)
        return Scores(comparison, held.origin, held.rows, held.skipped, held.notices)
