"""Stata, SPSS and SAS files, with their value labels and missing codes."""

import datetime as dt
import re
import sys
from typing import TypeVar

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.errors import import_extra
from cleartree.data.notation import EPOCH, microseconds_of
from cleartree.data.raw import Batch, RawColumn, TableInfo, python_column, spell, time_column
from cleartree.data.read.reader import File, LoadedSource, Source, check_columns

Code = TypeVar("Code", float, str)

# What the numbers under each display format count. The library knows only the commonest formats.
_STATA = {
    r"%-?t[cC](HH|Hh|hH|hh|MM|mm|SS|ss|[AaPp]\.?[Mm]|[s:._])+": "time",
    r"%-?t[cC].*": "millisecond",
    r"%-?t?d.*": "day",
    r"%-?tw.*": "week",
    r"%-?tm.*": "month",
    r"%-?tq.*": "quarter",
    r"%-?th.*": "half",
}
_SPSS = {r"[DM]?TIME[\d.]*": "time", r"([AEJS]?DATE|DATETIME|YMDHMS|QYR|MOYR|WKYR)[\d.]*": "second"}
_SAS = {
    r"(TIME(AMPM)?|TOD|HHMM|HOUR|MMSS|(E|B|IS)8601(T.|LZ)|NLTIM\w+)[\d.]*": "time",
    r"(DATETIME|DATEAMPM|MDYAMPM|DT(DATE|MONYY|WKDATX|YEAR|YYQC)|(E|B|IS)8601(D[NTXZ]|LX)|NLDATM\w*|...DFDT)"
    r"[\d.]*": "second",
    r"(DATE|DAY|(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|MONYY|YYMON|(WEEK|WORD)DAT[EX]|JUL(IAN|DAY)"
    r"|(DOW|MON)NAME|MONTH|QTRR?|YEAR|WEEK(DAY|[UVW])|(E|B|IS)8601DA|NLDATE\w*|EURDF\w+|MINGUO|NENGO)"
    r"[\d.]*": "day",
}
_FORMATS = {"dta": _STATA, "sav": _SPSS, "por": _SPSS, "sas7bdat": _SAS, "xport": _SAS}
_MICROSECONDS = {"millisecond": 1e3, "second": 1e6, "day": 86_400e6}
_MONTHS = {"month": 1, "quarter": 3, "half": 6}


def read_statistical(file: File) -> Source:
    readstat = import_extra("pyreadstat", "stats", f"Reading {file.origin}")
    kind = {".zsav": "sav", ".xpt": "xport"}.get(file.suffix, file.suffix[1:])
    read = getattr(readstat, f"read_{kind}")
    settings: dict[str, str] = {"output_format": "dict"}
    if file.options.encoding and kind != "por":
        settings["encoding"] = file.options.encoding
    check_columns(read(file.path, metadataonly=True, **settings)[1].number_columns, file.origin)
    # Stata's and SAS's missing codes are letters and arrive as nulls. SPSS's are values like any other.
    own_missing = {"user_missing": True} if kind == "sav" else {}
    cells, about = read(file.path, **settings, **own_missing, disable_datetime_conversion=True)
    columns = {name: _column(cells[name]) for name in about.column_names}
    labels, ranges = about.variable_value_labels, about.missing_ranges
    if kind == "sas7bdat" and (catalog := file.path.with_suffix(".sas7bcat")).exists():
        formats = readstat.read_sas7bcat(catalog, **settings)[1].value_labels
        labels = {name: formats[key] for name, key in about.variable_to_label.items() if key in formats}
    for name, shown in about.original_variable_types.items():
        shown = (shown or "") if kind == "dta" else (shown or "").upper()
        unit = next((unit for form, unit in _FORMATS[kind].items() if re.fullmatch(form, shown)), "")
        if unit and columns[name].storage == "number":
            ticks = np.array(cells[name], float)
            for span in ranges.pop(name, ()):
                ticks[(ticks >= span["lo"]) & (ticks <= span["hi"])] = np.nan
            columns[name] = _moments(ticks, unit, kind)
            labels.pop(name, None)
    numeric = {name for name, column in columns.items() if column.storage == "number"}
    missing = {name: _codes_in(ranges[name], columns[name]) for name in ranges}
    spelled = {name: _labels(labels[name], columns[name], missing.get(name, ())) for name in labels}
    info = TableInfo(
        file.origin,
        tuple(columns),
        value_labels={name: by_code for name, by_code in spelled.items() if by_code},
        missing_codes=missing,
        missing_ranges={name: _finite(ranges[name]) for name in numeric.intersection(ranges)},
        descriptions={name: label for name, label in about.column_names_to_labels.items() if label},
        ordered=frozenset(name for name in numeric if about.variable_measure.get(name) == "ordinal"),
    )
    return LoadedSource(info, Batch(columns, max(map(len, cells.values()), default=0)))


def _column(cells: Array | list[object]) -> RawColumn:
    # These programs have no null for text, and write it as nothing. Only NaN differs from itself.
    values = cells.tolist() if isinstance(cells, np.ndarray) else cells
    return python_column([None if cell == "" or cell != cell else cell for cell in values])


def _moments(ticks: Array, unit: str, kind: str) -> RawColumn:
    """Dates or times from counts of a unit since the program's first day."""
    if unit == "time":
        seconds = (ticks / 1000 if kind == "dta" else ticks).tolist()
        spans = [None if tick != tick else dt.timedelta(seconds=tick) for tick in seconds]
        # Stata's times may lie on any day, which their format does not show.
        if kind != "dta" and any(span and span.days for span in spans):
            return python_column(spans)
        return python_column([None if span is None else (EPOCH + span).time() for span in spans])
    if unit in _MICROSECONDS:
        first_day = dt.date(1582, 10, 14) if _FORMATS[kind] is _SPSS else dt.date(1960, 1, 1)
        size = _MICROSECONDS[unit]
        return time_column(np.round((ticks + microseconds_of(first_day) / size) * size))
    counts = np.nan_to_num(ticks).astype(np.int64)
    years, weeks = np.divmod(counts, 52)  # Stata's years have just 52 weeks.
    months, days = (12 * years, 7 * weeks) if unit == "week" else (counts * _MONTHS[unit], 0)
    starts = (np.datetime64("1960-01") + months.astype("m8[M]")).astype("M8[D]") + np.asarray(days, "m8[D]")
    return RawColumn("date", np.where(np.isnan(ticks), np.nan, starts.astype(np.int64)))


def _present(column: RawColumn) -> Array:
    return np.unique(column.values[~column.is_null()]) if column.texts is None else column.texts


def _codes_in(ranges: list[dict[str, Code]], column: RawColumn) -> tuple[str, ...]:
    single = [span["lo"] for span in ranges if span["lo"] == span["hi"]]
    inside = [
        value for value in _present(column).tolist() if any(s["lo"] <= value <= s["hi"] for s in ranges)
    ]
    return tuple(dict.fromkeys(map(spell, single + inside)))


def _finite(ranges: list[dict[str, float]]) -> tuple[tuple[float, float], ...]:
    """Those of more than one value. A model file has no infinity."""
    most = sys.float_info.max
    return tuple((max(s["lo"], -most), min(s["hi"], most)) for s in ranges if s["lo"] != s["hi"])


def _labels(by_code: dict[object, str], column: RawColumn, missing: tuple[str, ...]) -> dict[str, str]:
    """Nothing for a measurement that has a label or two, such as "90 or older" on an age."""
    labels = {spell(code): label for code, label in by_code.items()}
    present = set(map(spell, _present(column).tolist())).difference(missing)
    return labels if 2 * len(present & labels.keys()) >= len(present) else {}
