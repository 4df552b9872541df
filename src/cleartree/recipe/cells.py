"""Columns, cuts and levels as people write them, and as a tree keeps them."""

import math
from collections.abc import Iterable
from datetime import date, datetime

import numpy as np

from cleartree._support.errors import DataError, did_you_mean, flag
from cleartree._support.text import listed
from cleartree.data.notation import MICROSECONDS_A_DAY, microseconds_of, plain_text, read_number, spell_number
from cleartree.data.raw import Names
from cleartree.explain.phrases import exact_cell
from cleartree.tree.column import Column
from cleartree.tree.schema import Schema


def feature_named(schema: Schema, name: object) -> int:
    names = [column.name for column in schema.features]
    if (found := Names(names, "").find(str(name))) is None:
        hint = did_you_mean(str(name), names) or f" If it was left out, list it in {flag('features')}."
        raise DataError(f"{name!r} is not a column that the tree may use.{hint}")
    return names.index(found)


def read_cut(column: Column, given: object) -> float:
    if column.kind == "date":
        return _read_moment(column, given)
    is_number = isinstance(given, str | int | float | np.number) and not isinstance(given, bool)
    # A cut may be written as the column's cells are, such as "$1,200" or "17:30".
    if not is_number or not math.isfinite(cut := read_number(plain_text(str(given), column))):
        raise DataError(f"{column.name!r} holds numbers, so it cannot be cut at {given!r}.")
    return cut


def _read_moment(column: Column, given: object) -> float:
    try:
        moment = datetime.fromisoformat(
            str(given).strip() if isinstance(given, str | date | np.datetime64) else ""
        )
    except ValueError:
        raise DataError(
            f"{column.name!r} holds dates, so a cut is written like 2024-12-31, and not {given!r}."
        ) from None
    microseconds = microseconds_of(moment)
    return microseconds if column.storage == "datetime" else microseconds // MICROSECONDS_A_DAY


def spell_cut(column: Column, cut: float) -> str | int | float:
    if column.kind == "date":
        return exact_cell(column, cut)
    return int(cut) if cut.is_integer() and abs(cut) < 2**53 else cut


def find_levels(column: Column, given: Iterable[object]) -> list[int | None]:
    """Each level's code, by its own value or else the codebook's word. None if training had no such level."""
    code_of = {label: code for code, label in enumerate(column.labels) if column.labels.count(label) == 1}
    code_of |= {level: code for code, level in enumerate(column.levels)}
    names = Names(code_of, "")
    return [None if (found := names.find(_as_text(level))) is None else code_of[found] for level in given]


def _as_text(level: object) -> str:
    if isinstance(level, bool | np.bool_):
        return str(level).lower()
    return spell_number(float(level)) if isinstance(level, float | np.floating) else str(level)


def no_such_level(column: Column, level: object) -> DataError:
    hint = did_you_mean(str(level), [*column.levels, *column.labels])
    known = f" Its levels are {listed([*map(repr, column.levels)], 12)}."
    return DataError(f"No training row has the level {level!r} in {column.name!r}.{hint or known}")
