"""Finding the rows that sum others. A row is left out only if its numbers do add up."""

import math
from array import array
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice, pairwise
from typing import NamedTuple

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.errors import TableNotice
from cleartree._support.text import counted, listed
from cleartree.data.notation import is_blank, is_figure, names_total, read_numbers
from cleartree.data.raw import Batch, TableInfo, python_column
from cleartree.data.rows import Parts
from cleartree.data.values import as_floats

Row = Sequence[str]

SAMPLE_ROWS = 1000  # A longer table is added up only if it seems to end in a total.
COLUMNS_OF_SUMS = 30
_ROWS_AT_EACH_END = 300
_MOST_TOTALS_IN_A_RUN = 5  # Of nested sections, and then of the whole.
_TERMS_BY_CHANCE = 10  # So few numbers may add up to another by chance.
_ROWS_ADDED_AT_ONCE = 20_000
_LARGEST_ADDEND = 1e200  # So that no sum overflows.


class _Sums(NamedTuple):
    """Each entry is a row, or a run of plain rows that is held as its sum."""

    positions: Array
    lengths: Array
    numbers: Array  # By entry and column, with 0 for any other cell.
    is_labelled: Array  # Whether it has a word for a total.
    is_odd: Array  # Whether it has a blank, or a word of its own.

    @staticmethod
    def of(batch: Batch, positions: Array) -> "_Sums":
        numbers = np.zeros((len(batch.columns), batch.rows))
        is_labelled, is_odd = np.zeros((2, batch.rows), bool)
        for at, raw in enumerate(batch.columns.values()):
            is_odd |= raw.is_null()
            if raw.texts is not None:
                codes, which, counts = np.unique(raw.values, return_inverse=True, return_counts=True)
                texts = [raw.texts[code].strip() if code >= 0 else "" for code in codes.tolist()]
                numbers[at] = read_numbers(texts)[which]
                odd = [
                    is_blank(text) or (count == 1 and not is_figure(text))
                    for text, count in zip(texts, counts, strict=True)
                ]
                is_odd |= np.array(odd, bool)[which]
                labels = [not text[:1].isdecimal() and names_total(text) for text in texts]
                is_labelled |= np.array(labels, bool)[which]
            elif raw.storage == "number":
                numbers[at] = as_floats(raw)
        numbers = np.where(np.abs(numbers) < _LARGEST_ADDEND, numbers, 0).T
        return _Sums(positions, np.ones(batch.rows, np.int64), numbers, is_labelled, is_odd)

    @staticmethod
    def of_text(rows: Sequence[Row], width: int, start: int = 0) -> "_Sums":
        columns = {
            str(at): python_column([row[at] if at < len(row) else "" for row in rows])
            for at in range(min(width, COLUMNS_OF_SUMS))
        }
        return _Sums.of(Batch(columns, len(rows)), start + np.arange(len(rows)))

    @staticmethod
    def join(pieces: Iterable["_Sums"]) -> "_Sums":
        return _Sums(*map(np.concatenate, zip(*pieces, strict=True)))

    def in_runs(self) -> "_Sums":
        """So that a long table takes little memory."""
        starts = self.is_labelled | np.roll(self.is_labelled, 1)
        starts[:SAMPLE_ROWS] = starts[-3:] = True
        at = np.flatnonzero(starts)
        lengths, numbers = np.add.reduceat(self.lengths, at), np.add.reduceat(self.numbers, at)
        return _Sums(self.positions[at], lengths, numbers, self.is_labelled[at], self.is_odd[at])


# In a text file or a sheet, whose rows are lists of trimmed cells.


def may_end_in_total(head: Sequence[Row], tail: Sequence[Row], width: int) -> bool:
    rows = filter(any, [*head[:_ROWS_AT_EACH_END], *tail])
    return _ends_large(_Sums.of_text([*rows], width))


def total_rows(rows: Iterable[tuple[int, Row]], width: int) -> dict[int, int]:
    """By each total's number in the file, which comes with its row: its position among the rows of data."""
    filled, blocks, numbers = ((number, row) for number, row in rows if any(row)), [], array("q")
    while block := list(islice(filled, _ROWS_ADDED_AT_ONCE)):
        blocks.append(_Sums.of_text([row for _, row in block], width, len(numbers)).in_runs())
        numbers.extend(number for number, _ in block)
    return {numbers[at]: at for at in _totals(_Sums.join(blocks))} if blocks else {}


def totals_notice(totals: Collection[int], origin: str) -> tuple[TableNotice, ...]:
    places = listed([f"{position + 1:,}" for position in totals], 6)
    left_out = f"Left out {counted(len(totals), 'row')} of totals in "
    return (TableNotice(left_out, origin, rows=f", at {places} from the top"),) if totals else ()


# In any other table, once it has been read.


def without_totals(info: TableInfo, parts: Parts[Batch]) -> tuple[TableInfo, Parts[Batch]]:
    if info.has_layout:
        return info, parts
    *starts, rows = np.cumsum([0, *parts.collect(lambda batch: batch.rows)]).tolist()
    if rows > SAMPLE_ROWS:
        ends = np.r_[:_ROWS_AT_EACH_END, rows - _ROWS_AT_EACH_END : rows]
        if not _ends_large(_Sums.join(parts.collect(partial(_sums_at, info.names, ends), starts))):
            return info, parts
    blocks = [block for own in parts.collect(partial(_runs_of, info.names), starts) for block in own]
    if not (totals := _totals(_Sums.join(blocks)) if blocks else []):
        return info, parts

    def others(batch: Batch, start: int) -> Batch:
        return batch.take(~np.isin(start + np.arange(batch.rows), totals))

    info = replace(info, totals=tuple(totals), notices=info.notices + totals_notice(totals, info.origin))
    return info, parts.map(others, starts)


def _sums_at(names: Sequence[str], positions: Array, batch: Batch, start: int) -> _Sums:
    """Of those rows that lie in a part."""
    positions = positions[(positions >= start) & (positions < start + batch.rows)]
    firsts = islice((name for name in names if name in batch.columns), COLUMNS_OF_SUMS)
    columns = {name: batch.columns[name].take(positions - start) for name in firsts}
    return _Sums.of(Batch(columns, len(positions)), positions)


def _runs_of(names: Sequence[str], batch: Batch, start: int) -> list[_Sums]:
    return [
        _sums_at(names, np.arange(first, first + _ROWS_ADDED_AT_ONCE), batch, start).in_runs()
        for first in range(start, start + batch.rows, _ROWS_ADDED_AT_ONCE)
    ]


# The arithmetic.


def _holds_for_a_third(numbers: Array, holds: Array) -> bool:
    """The other numbers in a row of totals may be means."""
    return bool(holds.any() and 3 * holds.sum() >= (numbers != 0).sum())


def _ends_large(ends: _Sums) -> bool:
    """Whether a long table's last numbers are so large that adding up all the others is worth the time."""
    if not (has_numbers := ends.numbers.any(axis=1)).any():
        return False
    sizes, is_labelled = np.abs(ends.numbers[has_numbers]), ends.is_labelled[has_numbers]
    # In a longer run of rows, the word is a level by which the table is sorted.
    if is_labelled[-1] and not is_labelled[-_MOST_TOTALS_IN_A_RUN - 1 :].all():
        last = sizes[-2:].max(axis=0)  # It may be a row of means under one of totals.
        usual = 2 * sizes[~is_labelled].max(axis=0, initial=0)
        return _holds_for_a_third(last, (last > usual) & (usual > 0))
    last, usual = sizes[-1], sizes[:-1].sum(axis=0)
    is_large = (last > usual) & (usual > 0)
    if ends.is_odd[has_numbers][-1]:
        return _holds_for_a_third(last, is_large)
    return bool(is_large[last > 0].all())  # It looks like data, so all its numbers must be such as sums are.


def _totals(sums: _Sums) -> list[int]:
    """The positions of the rows that seem to be totals, if each sums its section or all the rows above it."""
    labelled = np.flatnonzero(sums.is_labelled).tolist()
    found = _if_sums(labelled, sums) or _if_sums(_unlabelled_sums(sums.numbers), sums)
    return [int(sums.positions[at]) for at in found]


def _unlabelled_sums(numbers: Array) -> list[int]:
    """Rows that add up those before them, in an unbroken chain to the last row, too neatly for chance."""
    chains = []
    for values in numbers.T.tolist():
        chain, addends, section, above = list[int](), 0, 0.0, 0.0
        for index, value in enumerate(values):
            if value < 0:
                break
            is_subtotal = addends > 2 and math.isclose(value, section)
            if is_subtotal or (chain and not addends and math.isclose(value, above)):
                chain.append(index)
                addends, section, above = 0, 0.0, above + section
            elif value:
                addends, section = addends + 1, section + value
        if chain and chain[-1] == len(values) - 1:
            chains.append((chain, above))
    # Small counts add up by chance, so the sums must be large or hold in a second column.
    found = [chain for chain, _ in chains]
    return next((chain for chain, above in chains if above >= 1000 or found.count(chain) > 1), [])


def _if_sums(totals: list[int], sums: _Sums) -> list[int]:
    """The entries, if each holds sums, give or take rounding. One of the last two may hold means instead."""
    numbers, addends, lengths = sums.numbers, sums.numbers.copy(), sums.lengths.copy()
    if not totals:
        return []
    addends[totals] = lengths[totals] = 0
    # A last row with no blank or word of its own looks like data, and so does a label near the top.
    is_plain = not (sums.is_odd[totals[-1]] or sums.is_labelled[totals[-1]])
    looks_like_data = len(totals) <= 2 and (is_plain or 2 * lengths[: totals[-1]].sum() < lengths.sum())

    def add_up_to(claimed: Array, rows: Array) -> bool:
        terms = (rows != 0).sum(axis=0)
        agrees = np.isclose(rows.sum(axis=0), claimed, rtol=2e-3, atol=0) & (terms > 1)
        if looks_like_data and not agrees[claimed != 0].all():
            agrees &= terms > _TERMS_BY_CHANCE
        return _holds_for_a_third(claimed, agrees)

    has_sums = False
    for start, at in pairwise([0, *totals]):
        # A sum down a whole column takes in the subtotals too.
        if any(add_up_to(numbers[at], rows) for rows in (addends[start:at], addends[:at], numbers[:at])):
            has_sums = True
        elif at < len(numbers) - 2 or not add_up_to(numbers[at] * lengths[:at].sum(), addends[:at]):
            return []
    return totals if has_sums else []
