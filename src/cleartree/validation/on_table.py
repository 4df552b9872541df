"""Reading a table of any size, so that fitted trees can be scored on it."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from operator import itemgetter
from typing import Any

from cleartree._support.errors import Notices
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
from cleartree.data.raw import Batch, TableInfo
from cleartree.data.rows import EXPOSURE, Parts, Rows
from cleartree.data.storage.loading import load_table
from cleartree.data.values import read_column
from cleartree.options import FitOptions, ReadOptions
from cleartree.outcomes.registry import read_target
from cleartree.tree.column import Column
from cleartree.tree.fitted import FittedTree
from cleartree.tree.schema import Schema
from cleartree.validation.scoring import scoring_of


@dataclass(frozen=True)
class TableToScore:
    """A table's rows as each tree reads them, and what reading them showed."""

    by_tree: Parts[tuple[Rows, ...]]
    origin: str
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


def loading_options(given: Mapping[str, Any], schema: Schema) -> tuple[ReadOptions, dict[str, Any]]:
    """Those that say how to read a later table, and those that say where to hold it."""
    holding = {name: given[name] for name in ("memory_limit", "scheduler", "n_jobs") if name in given}
    reading = read_options({name: value for name, value in given.items() if name not in holding})
    return as_in_training(reading, schema), holding


def names_in_order(schema: Schema, *, labelled: bool = True) -> list[str]:
    """What the columns of a bare array stand for: the features, and then the target's columns."""
    targets = [part.column for part in schema.target.read] if labelled else []
    return names_of([*schema.features, *targets])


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
    **reading: Any,
) -> Iterator[TableToScore]:
    """`reading` is for `loading_options`. Rows that are streamed last only as long as the block.

    With `every_column`, the target is read only if it is there.
    """

    every_feature |= labelled and scoring_of(trees[0]).adjusts

    def needed(info: TableInfo) -> list[str]:
        if every_column:
            return list(info.names)
        columns = [column for tree in trees for column in columns_to_score(tree, info, labelled=labelled)]
        columns += spare_columns(trees[0], info) if every_feature else []
        columns += _exposure(schema, info)
        return list(dict.fromkeys([*names_of(columns), *named_by(by, info)])) or list(info.names[:1])

    schema, notices = trees[0].schema, Notices(trees[0].training.min_cell)
    options, holding = loading_options(reading, schema)
    in_order = names_in_order(schema, labelled=labelled)
    with load_table(data, options, names=needed, in_order=in_order, **holding) as (info, parts, said):
        notices.of_reading(info.origin, said)
        table = LaterTable(info, parts, options, notices)
        columns = table.subgroupings(by, schema, codebook or {})
        others = _other_columns(schema, info, parts, options) if every_column else []
        if every_column and schema.named:
            labelled = all(info.known.find(part.column.name) for part in schema.target.read)
        exposure = [] if labelled else table.adapted_quietly(_exposure(schema, info))
        read = {each.name: each for each in others} | ({EXPOSURE: exposure[0]} if any(exposure) else {})
        carried: Readers = {
            **{each.key: each for each in columns},
            **{key: partial(read_column, column) for key, column in read.items() if column},
        }
        scored, rows, skipped = table.rows_to_score(
            trees, carried, labelled=labelled, to_learn=to_learn, every_feature=every_feature or every_column
        )
        yield TableToScore(scored, info.origin, rows, skipped, list(notices), columns, labelled, others)


def _exposure(schema: Schema, info: TableInfo) -> list[Column | None]:
    """A rate's, or None if the table lacks it."""
    return [
        info.known.own(part.column) for part in schema.target.parts[1:] if schema.target.outcome == "rate"
    ]


def _other_columns(
    schema: Schema, info: TableInfo, parts: Parts[Batch], reading: ReadOptions
) -> list[Column]:
    """The columns that have no part in a model, typed as `fit` would type them. It leaves identifiers out."""
    roles = [schema.weight, schema.group, schema.frequency, *(part.column for part in schema.target.read)]
    known = [*filter(None, map(info.known.find, names_of([*schema.features, *roles])))]
    if not schema.named or set(known) == set(info.names):
        return []
    options = replace(FitOptions.of({"drop": known}), reading=reading)
    return plan_table(info, parts, options, read_target, Notices()).features
