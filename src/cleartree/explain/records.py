"""A sequence of small records that prints as a table and converts to a data frame."""

import json
import math
from abc import abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, is_dataclass, replace
from typing import TYPE_CHECKING, TypeVar, overload

from cleartree.document import Document
from cleartree.document.blocks import Block, Heading, Notes, Table
from cleartree.explain.questions import Wording

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl
    import pyarrow as pa

Cells = dict[str | Heading, str]
_MOST_ON_A_PAGE = 200
_MOST_ABRIDGED = 12


@dataclass(frozen=True)
class Record:
    @abstractmethod
    def _cells(self, words: Wording) -> Cells:
        """Its row of the printed table, by heading and rounded for reading. With none, it is left out."""


R = TypeVar("R", bound=Record)


class Records(Document, Sequence[R]):
    """Records that print as a table. `notes` holds the sentences that are printed under it."""

    _is_wide = True

    def __init__(
        self, kind: type[R], words: Wording, records: Iterable[R], notes: Iterable[str] = ()
    ) -> None:
        self._kind, self._words = kind, words
        self._records = list(records)
        self.notes = tuple(filter(None, notes))

    @overload
    def __getitem__(self, index: int) -> R: ...
    @overload
    def __getitem__(self, index: slice) -> list[R]: ...
    def __getitem__(self, index: int | slice) -> R | list[R]:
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
            field.name: [defined(getattr(record, field.name)) for record in self._records]
            for field in fields(self._kind)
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
        """The records as a Polars frame, with every digit. A field of mixed types is JSON text.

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

        return pl.DataFrame(self._typed())

    def to_arrow(self) -> "pa.Table":
        """The records as an Arrow table, with every digit. A field of mixed types is JSON text.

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

        return pa.table(self._typed())

    def _typed(self) -> dict[str, list[object]]:
        """A typed column cannot hold a cut beside a list of levels, so such a field is given as JSON text."""
        columns = self.to_dict()
        for name, cells in columns.items():
            if len({float if type(cell) is int else type(cell) for cell in cells if cell is not None}) > 1:
                columns[name] = [
                    None if cell is None else json.dumps(cell, ensure_ascii=False) for cell in cells
                ]
        return columns

    def _table(self) -> Table:
        rows = [row for record in self if (row := record._cells(self._words))]
        table = Table([*rows[0]] if rows else [], [[*row.values()] for row in rows])
        return replace(table.without_empty_columns(), most_on_a_page=_MOST_ON_A_PAGE)

    def _blocks(self) -> list[Block]:
        if (table := self._table()).rows:
            return [table, Notes(self.notes)]
        return [Notes(self.notes or ["There is nothing to list."])]

    def _abridged(self, title: str, most_printed: int = _MOST_ABRIDGED) -> list[Table]:
        """The table as one of several in a result, unless it has no rows."""
        table = replace(self._table(), title=title, notes=self.notes, most_printed=most_printed)
        return [table] if table.rows else []


class Explanation:
    """Its public attributes are its figures, and two with the same figures are equal."""

    def to_dict(self) -> dict[str, object]:
        """The attributes as JSON data, with None for what is undefined."""
        return _attributes(self)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Explanation) and self.to_dict() == other.to_dict()

    def __hash__(self) -> int:
        return hash(type(self))


def _attributes(holder: object) -> dict[str, object]:
    return {name: _as_data(value) for name, value in vars(holder).items() if not name.startswith("_")}


def _as_data(value: object) -> object:
    if isinstance(value, Records):
        return value.to_dict()
    if isinstance(value, tuple):
        return [*map(_as_data, value)]
    return _attributes(value) if is_dataclass(value) else defined(value)


def defined(value: object) -> object:
    return None if isinstance(value, float) and math.isnan(value) else value
