"""JSON Lines, and JSON that is one list of records."""

import json
from collections.abc import Iterator
from itertools import islice
from math import inf
from pathlib import Path

from cleartree._support.errors import DataError
from cleartree.data.raw import Batch, TableInfo, join_batches, null_column, python_column
from cleartree.data.read.reader import (
    File,
    LoadedSource,
    Source,
    as_utf8,
    bounded_lines,
    check_columns,
    open_text,
)

_RECORDS_AT_ONCE = 20_000
_CONSTANTS = {"NaN": None, "Infinity": inf, "-Infinity": -inf}


def read_records(file: File) -> Source:
    """A key that a record lacks is a missing value."""
    names: dict[str, None] = {}
    batches: list[Batch] = []
    path, notices = as_utf8(file)
    records = _records(path, file.origin)
    while chunk := list(islice(records, _RECORDS_AT_ONCE)):
        if (
            len(chunk) == 1
            and not batches
            and all(isinstance(cell, dict | list) for cell in chunk[0].values())
        ):
            raise DataError(f"{file.origin} holds one nested object. Save a list of records, or one a line.")
        names |= {key: None for record in chunk for key in record}
        check_columns(len(names), file.origin)
        columns = {name: python_column([record.get(name) for record in chunk]) for name in names}
        batches.append(Batch(columns, len(chunk)))
    if not names:
        raise DataError(f"{file.origin} holds no records.")
    whole = join_batches(
        Batch({name: batch.columns.get(name) or null_column(batch.rows) for name in names}, batch.rows)
        for batch in batches
    )
    # JSON has no dates, so text may spell them.
    return LoadedSource(TableInfo(file.origin, tuple(names), notices, typed_by_hand=True), whole)


def _records(path: Path, origin: str) -> Iterator[dict[str, object]]:
    with open_text(path) as text:
        is_list = text.read(100).lstrip().startswith("[")
    for number, line in enumerate([path.read_text("utf-8-sig")] if is_list else bounded_lines(path, origin)):
        if not line.strip():
            continue
        try:
            value = json.loads(line.rstrip(), parse_constant=_CONSTANTS.get)
        except json.JSONDecodeError as error:
            raise DataError(
                f"Line {number + error.lineno} of {origin} is not JSON ({error.msg}). Write a record a line."
            ) from error
        for record in value if is_list else [value]:
            if not isinstance(record, dict):
                raise DataError(f"Line {number + 1} of {origin} holds something other than JSON objects.")
            yield record
