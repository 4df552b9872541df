"""A table that is ready to learn from, which is what the two halves of `fit` share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from cleartree._support.arrays import Array
from cleartree.data.encoding import Subgrouping
from cleartree.data.infer.levels import Entry
from cleartree.data.rows import Parts, Rows
from cleartree.options.fit import FitOptions, Settings
from cleartree.tree.schema import Schema
from cleartree.workflow.screening import Screen


@dataclass(frozen=True, eq=False, kw_only=True)
class Job:
    options: FitOptions
    settings: Settings  # With columns under the table's own names.
    schema: Schema
    training: Parts[Rows]
    test: Parts[Rows] | None  # Only `finish` may look at these. None with a separate test table, too.
    cross_validates: bool
    screen: Screen
    by: Sequence[Subgrouping]
    codebook: Mapping[str, Entry]
    latest: str | None  # The column that `test_latest` names.
    test_positions: Array
    rows: Mapping[str, int | None]  # train, test and skipped. None where min_cell hides it.
    columns: Mapping[str, str]  # Each column's kind, or "ignored".
    left_out: Mapping[str, str]  # Why a column was left out unasked.
    origin: str
    notices: Sequence[str]
    command: str
