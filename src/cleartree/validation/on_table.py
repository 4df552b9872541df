"""Reading a table of any size, so that fitted trees can be scored on it."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from operator import itemgetter
from typing import Any

import numpy as np

from cleartree._support.errors import DataError, Notices, flag
from cleartree.data.encoding import Readers, Subgrouping
from cleartree.data.infer.plan import plan_table
from cleartree.data.infer.roles import Entry, named_by
from cleartree.data.later_tables import (
    LaterTable,
    as_in_training,
    columns_to_score,
    names_of,
    read_options,
    spare_columns,
)
from cleartree.data.raw import TableInfo, join_batches
from cleartree.data.rows import EXPOSURE, POSITION, MemoryParts, Parts, Rows
from cleartree.data.storage.loading import load_table
from cleartree.data.values import read_column
from cleartree.options import FitOptions
from cleartree.outcomes.registry import read_target
from cleartree.tree.column import Column
from cleartree.tree.fitted import FittedTree
from cleartree.tree.schema import Schema
from cleartree.validation.scoring import scoring_of


@dataclass(frozen=True)
class TableToScore:
    """A table's rows as each tree reads them, and what reading them showed."""

    by_tree: Parts[tuple[Rows, ...]]
    table: LaterTable
    rows: int
    skipped: int
    notices: list[str]
    by: Sequence[Subgrouping]
    labelled: bool
    others: Sequence[Column]  # With `every_column`, those that the model does not know. The rows carry them.

    @property
    def parts(self) -> Parts[Rows]:
        """As the first tree reads them."""
        return self.by_tree.map(itemgetter(0))


@contextmanager
def loaded_for_scoring(
    trees: Sequence[FittedTree],
    data: Any,
    *,
    by: object = None,
    codebook: Mapping[str, Entry] | None = None,
    labelled: bool = True,
    every_feature: bool = False,
    to_learn: bool = False,
    every_column: bool = False,
    in_one_part: bool = False,
    **reading: Any,
) -> Iterator[TableToScore]:
    """`reading` also says where to hold the table. Rows that are streamed last only as long as the block.

    With `every_column`, the target is read only if it is there. With `in_one_part`, the table is there whole
    for another kind of model to read, and the rows carry their `POSITION` in it.
    """
    schema, notices = trees[0].schema, Notices(trees[0].training.min_cell)
    every_feature |= labelled and scoring_of(trees[0]).adjusts
    exposure = [part.column for part in schema.target.parts[1:] if schema.target.outcome == "rate"]

    def needed(info: TableInfo) -> list[str]:
        if every_column or in_one_part:
            return list(info.names)
        columns = [column for tree in trees for column in columns_to_score(tree, info, labelled=labelled)]
        columns += spare_columns(trees[0], info) if every_feature else []
        columns += map(info.known.own, exposure)
        return list(dict.fromkeys([*names_of(columns), *named_by(by, info)])) or list(info.names[:1])

    holding = {name: reading.pop(name) for name in ("memory_limit", "scheduler", "n_jobs") if name in reading}
    options = as_in_training(read_options(reading), schema)
    # What the columns of a bare array stand for.
    in_order = names_of([*schema.features, *(part.column for part in schema.target.read if labelled)])
    with load_table(data, options, names=needed, in_order=in_order, **holding) as (info, parts):
        notices.of_reading(info.notices)
        if in_one_part and not parts.in_memory:
            raise DataError(
                "Comparing with another kind of model needs all rows in memory at once, and this table is "
                f"streamed. Give a sample of it, or a larger {flag('memory_limit')} on one machine."
            )
        parts = MemoryParts([join_batches(parts.collect(lambda part: part))]) if in_one_part else parts
        table = LaterTable(info, parts, options, notices)
        columns = table.subgroupings(by, schema, codebook or {})
        others = _other_columns(schema, table) if every_column else []
        if every_column and schema.named:
            labelled = all(info.known.find(part.column.name) for part in schema.target.read)
        read: dict[str, Column | None] = {each.name: each for each in others}
        if exposure and not labelled:
            [read[EXPOSURE]] = table.adapted_quietly([*map(info.known.own, exposure)])
        carried: Readers = {
            **{each.key: each for each in columns},
            **{key: partial(read_column, column) for key, column in read.items() if column},
            **({POSITION: lambda batch: np.arange(batch.rows)} if in_one_part else {}),
        }
        scored, rows, skipped = table.rows_to_score(
            trees, carried, labelled=labelled, to_learn=to_learn, every_feature=every_feature or every_column
        )
        yield TableToScore(scored, table, rows, skipped, list(notices), columns, labelled, others)


def _other_columns(schema: Schema, table: LaterTable) -> list[Column]:
    """The columns that have no part in a model, typed as `fit` would type them. It leaves identifiers out."""
    roles = [schema.weight, schema.group, schema.frequency, *(part.column for part in schema.target.read)]
    known = [*filter(None, map(table.info.known.find, names_of([*schema.features, *roles])))]
    if not schema.named or set(known) == set(table.info.names):
        return []
    options = replace(FitOptions.of({"drop": known}), reading=table.options)
    return plan_table(table.info, table.parts, options, read_target, Notices()).features
