"""Stata, SPSS and SAS files, with their value labels and missing codes."""

import datetime as dt
import sys
from collections.abc import Iterable
from typing import TypeVar

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.errors import import_extra
from cleartree.data.raw import Batch, RawColumn, TableInfo, python_column, spell
from cleartree.data.read.reader import File, LoadedSource, Source, check_columns

Code = TypeVar("Code", float, str)


def read_statistical(file: File) -> Source:
    readstat = import_extra("pyreadstat", "stats", f"Reading {file.origin}")
    kind = {".zsav": "sav", ".xpt": "xport"}.get(file.suffix, file.suffix[1:])
    read = getattr(readstat, f"read_{kind}")
    settings: dict[str, str] = {"output_format": "dict"}
    if file.options.encoding and kind != "por":
        settings["encoding"] = file.options.encoding
    check_columns(read(file.path, metadataonly=True, **settings)[1].number_columns, file.origin)
    # Stata's and SAS's missing codes are letters and arrive as nulls. SPSS's are values like any other.
    cells, about = read(file.path, **settings, **({"user_missing": True} if kind == "sav" else {}))
    # The library wraps a duration at 24 hours, so those columns are read again, as numbers.
    if timed := [name for name in cells if any(isinstance(cell, dt.time) for cell in cells[name])]:
        ticks, _ = read(file.path, **settings, usecols=timed, disable_datetime_conversion=True)
        cells |= {name: _times(ticks[name], 1000 if kind == "dta" else 1) for name in timed}
    columns = {name: _column(cells[name]) for name in about.column_names}
    labels = about.variable_value_labels
    if kind == "sas7bdat" and (catalog := file.path.with_suffix(".sas7bcat")).exists():
        formats = readstat.read_sas7bcat(catalog, **settings)[1].value_labels
        labels = {name: formats[key] for name, key in about.variable_to_label.items() if key in formats}
    ranges_of = {name: ranges for name, ranges in about.missing_ranges.items() if name not in timed}
    missing = {name: _codes_in(ranges, columns[name]) for name, ranges in ranges_of.items()}
    info = TableInfo(
        file.origin,
        tuple(columns),
        value_labels={
            name: spelled
            for name, by_code in labels.items()
            if (spelled := _labels(by_code, columns[name], missing.get(name, ())))
        },
        missing_codes=missing,
        missing_ranges={
            name: tuple(
                (max(span["lo"], -sys.float_info.max), min(span["hi"], sys.float_info.max))
                for span in ranges
                if span["lo"] != span["hi"] and columns[name].storage == "number"
            )
            for name, ranges in ranges_of.items()
        },
        descriptions={name: label for name, label in about.column_names_to_labels.items() if label},
    )
    return LoadedSource(info, Batch(columns, max(map(len, cells.values()), default=0)))


def _column(cells: Array | list[object]) -> RawColumn:
    # These programs have no null for text, and write it as nothing. Only NaN differs from itself.
    values = cells.tolist() if isinstance(cells, np.ndarray) else cells
    return python_column([None if cell == "" or cell != cell else cell for cell in values])


def _times(ticks: Iterable[float | None], per_second: int) -> list[dt.time | dt.timedelta | None]:
    spans = [
        None if tick is None or tick != tick else dt.timedelta(seconds=tick / per_second) for tick in ticks
    ]
    # Stata's times may lie on any day, which their format does not show.
    is_duration = per_second == 1 and any(span and span.days for span in spans)
    midnight = dt.datetime(1960, 1, 1)
    return [span if span is None or is_duration else (midnight + span).time() for span in spans]


def _present(column: RawColumn) -> Array:
    return np.unique(column.values[~column.is_null()]) if column.texts is None else column.texts


def _codes_in(ranges: list[dict[str, Code]], column: RawColumn) -> tuple[str, ...]:
    single = [span["lo"] for span in ranges if span["lo"] == span["hi"]]
    inside = [
        value
        for value in _present(column).tolist()
        if any(span["lo"] <= value <= span["hi"] for span in ranges)
    ]
    return tuple(dict.fromkeys(map(spell, single + inside)))


def _labels(by_code: dict[object, str], column: RawColumn, missing: tuple[str, ...]) -> dict[str, str]:
    """Nothing for a measurement that has a label or two, such as "90 or older" on an age."""
    labels = {spell(code): label for code, label in by_code.items()}
    present = set(map(spell, _present(column).tolist())).difference(missing)
    return labels if 2 * len(present & labels.keys()) >= len(present) else {}
