"""A sequence of small records that prints as a table and converts to a data frame."""

import math
from abc import abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import fields
from typing import TYPE_CHECKING, TypeVar, overload

from cleartree._support.formats import aligned, terminal_width, wrapped
from cleartree._support.html import table_html
from cleartree.explain.questions import Wording
from cleartree.outcomes.protocol.tables import paragraph

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl
    import pyarrow as pa
    from _typeshed import DataclassInstance

Record = TypeVar("Record", bound="DataclassInstance")
Display = tuple[list[str], list[list[str]]]
_MOST_IN_A_NOTEBOOK = 100
_MOST_ABRIDGED = 12


class Records(Sequence[Record]):
    """`notes` holds the sentences that are printed under the table."""

    _record: type[Record]
    _text_columns: tuple[int, ...] = (0,)  # Those of `_display` that are aligned on the left.

    def __init__(self, words: Wording, records: Iterable[Record], notes: Iterable[str] = ()) -> None:
        self._words = words
        self._records = list(records)
        self.notes = tuple(filter(None, notes))

    @overload
    def __getitem__(self, index: int) -> Record: ...
    @overload
    def __getitem__(self, index: slice) -> list[Record]: ...
    def __getitem__(self, index: int | slice) -> Record | list[Record]:
        return self._records[index]

    def __len__(self) -> int:
        return len(self._records)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Records) and self.to_dict() == other.to_dict()

    def to_dict(self) -> dict[str, list[object]]:
        """A list for each field, with None for what is undefined or hidden.

        Returns
        -------
        dict of str to list

        Examples
        --------
        >>> model = cleartree.fit("examples/breast_cancer.csv", "diagnosis", max_depth=1).model
        >>> model.nodes().to_dict()["parent"]
        [None, 0, 0]
        """
        return {
            field.name: [_defined(getattr(record, field.name)) for record in self._records]
            for field in fields(self._record)
        }

    def to_pandas(self) -> "pd.DataFrame":
        """The records as a pandas frame, with every digit.

        Returns
        -------
        pandas.DataFrame

        Examples
        --------
        >>> model = cleartree.fit("examples/breast_cancer.csv", "diagnosis", max_depth=1).model
        >>> len(model.rules().to_pandas())
        2
        """
        import pandas as pd

        return pd.DataFrame(self.to_dict())

    def to_polars(self) -> "pl.DataFrame":
        """The records as a Polars frame, with every digit.

        Returns
        -------
        polars.DataFrame

        Examples
        --------
        >>> model = cleartree.fit("examples/breast_cancer.csv", "diagnosis", max_depth=1).model
        >>> model.rules().to_polars().height
        2
        """
        import polars as pl

        return pl.DataFrame(self.to_dict())

    def to_arrow(self) -> "pa.Table":
        """The records as an Arrow table, with every digit.

        Returns
        -------
        pyarrow.Table

        Examples
        --------
        >>> model = cleartree.fit("examples/breast_cancer.csv", "diagnosis", max_depth=1).model
        >>> model.rules().to_arrow().num_rows
        2
        """
        import pyarrow as pa

        return pa.table(self.to_dict())

    @abstractmethod
    def _display(self) -> Display:
        """A header and rows of cells, rounded for reading."""

    def _lines(self) -> list[str]:
        header, rows = self._display()
        return aligned([header, *rows], self._text_columns)

    def __str__(self) -> str:
        notes = [line for note in self.notes for line in wrapped(note, terminal_width())]
        return "\n".join([*self._lines(), "", *notes]).strip("\n")

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        header, rows = self._display()
        left_out = (
            f"These are the first {_MOST_IN_A_NOTEBOOK} of {len(rows):,} rows; to_pandas() has them all."
        )
        notes = [left_out, *self.notes] if len(rows) > _MOST_IN_A_NOTEBOOK else self.notes
        return table_html(header, rows[:_MOST_IN_A_NOTEBOOK], self._text_columns, notes)


def abridged(records: Records[Record]) -> str:
    """The start of the table, for a result that prints several. Empty if there are no rows to show."""
    header, *lines = records._lines()
    if len(lines) > _MOST_ABRIDGED + 1:
        lines[_MOST_ABRIDGED:] = [f"… and {len(lines) - _MOST_ABRIDGED:,} more"]
    notes = [line for note in records.notes for line in paragraph(note)]
    return "\n".join([header, *lines, *notes]) if lines else ""


def without_empty_columns(header: list[str], rows: list[list[str]]) -> Display:
    kept = [at for at in range(len(header)) if not rows or any(row[at] for row in rows)]
    return [header[at] for at in kept], [[row[at] for at in kept] for row in rows]


def _defined(value: object) -> object:
    return None if isinstance(value, float) and math.isnan(value) else value
