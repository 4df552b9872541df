"""Weka's ARFF files."""

import math
import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from cleartree._support.errors import DataError, quoted
from cleartree.data.notation import ISO_DATE, read_moment
from cleartree.data.raw import Batch, RawColumn, TableInfo, python_column, time_column
from cleartree.data.read.reader import (
    File,
    LoadedSource,
    Source,
    as_utf8,
    bounded_lines,
    check_columns,
    distinct_names,
)

_TOKEN = re.compile(r"""%.*|'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|[{},]|[^\s{},%]+""")
_NUMBERS = ("numeric", "real", "integer")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_JAVA_FIELD = re.compile(r"'([^']*)'|([A-Za-z])\2*")
_JAVA_FIELDS = {
    "yy": "%y", "y": "%Y", "MMMM": "%B", "MMM": "%b", "M": "%m", "d": "%d", "D": "%j",
    "H": "%H", "h": "%I", "m": "%M", "s": "%S", "S": "%f", "a": "%p",
    "EEEE": "%A", "E": "%a", "Z": "%z", "X": "%z", "z": "%Z",
}  # fmt: skip


class _Attribute:
    def __init__(self, tokens: list[str]) -> None:
        """From what follows @attribute."""
        if len(tokens) < 2:
            raise ValueError("an attribute needs a name and a type")
        self.name, self.kind = _unquoted(tokens[0]), "nominal" if tokens[1] == "{" else tokens[1].lower()
        self._cells: list[str | float | None] = []
        self._levels = dict.fromkeys(map(_unquoted, tokens[2:-1:2] if tokens[1] == "{" else ()))
        if tokens[1] == "{":
            if tokens[-1] != "}" or set(tokens[3:-1:2]) - {","}:
                raise ValueError(
                    "values go between braces, with commas between them and quotes around spaces"
                )
        elif self.kind == "date":
            self._format = _JAVA_FIELD.sub(_strptime_field, " ".join(map(_unquoted, tokens[2:]))) or ISO_DATE
        elif self.kind not in (*_NUMBERS, "string"):
            raise ValueError(f"attributes of the type {quoted(self.kind)} cannot be read")

    def add(self, token: str | None) -> None:
        """None is a cell that a sparse row leaves out."""
        if token is None:
            self._cells.append(next(iter(self._levels), "0" if self.kind == "string" else 0.0))
        else:
            self._cells.append(None if token == "?" else self._read(_unquoted(token)))

    def _read(self, text: str) -> str | float:
        if self.kind == "nominal" and text not in self._levels:
            raise ValueError(f"{quoted(text)} is not among the values declared for {self.name!r}")
        if self.kind == "date":
            if math.isnan(moment := read_moment(text, self._format)):
                raise ValueError(f"{quoted(text)} does not have the date format declared for {self.name!r}")
            return moment
        return float(text) if self.kind in _NUMBERS else text

    def column(self) -> RawColumn:
        if self.kind == "date":
            ticks = np.array(self._cells, np.float64)
            if re.search("%[yYmbBdj]", self._format):
                return time_column(ticks)
            return python_column([moment and moment.time() for moment in ticks.astype("M8[us]").tolist()])
        return replace(python_column(self._cells), declared="categorical" if self.kind == "nominal" else "")


def read_arff(file: File) -> Source:
    path, notices = as_utf8(file)
    attributes: list[_Attribute] = []
    in_data = False
    for number, line in enumerate(bounded_lines(path, file.origin), 1):
        if not (tokens := [token for token in _TOKEN.findall(line) if token[0] != "%"]):
            continue
        check_columns(len(attributes), file.origin)
        try:
            if in_data:
                for attribute, token in zip(attributes, _row(tokens, len(attributes)), strict=True):
                    attribute.add(token)
            elif tokens[0].lower() == "@attribute":
                attributes.append(_Attribute(tokens[1:]))
            elif not (in_data := tokens[0].lower() == "@data") and tokens[0].lower() != "@relation":
                raise ValueError("it should start with @relation, @attribute or @data")
        except ValueError as error:
            raise DataError(f"Line {number} of {file.origin} is not ARFF ({error}). Mend it.") from error
    if not (in_data and attributes):
        raise DataError(
            f"{file.origin} is not ARFF, or is cut short: it needs @attribute lines and then @data."
        )
    names = distinct_names((attribute.name for attribute in attributes), file.origin)
    has_strings = any(attribute.kind == "string" for attribute in attributes)
    columns = {attribute.name: attribute.column() for attribute in attributes}
    info = TableInfo(file.origin, names, notices, typed_by_hand=has_strings)
    return LoadedSource(info, Batch(columns, len(columns[names[0]].values)))


def _unquoted(token: str) -> str:
    if token[0] not in "'\"":
        return token
    if len(token) < 2 or token[-1] != token[0]:
        raise ValueError("a quotation mark is never closed")
    return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), token[1:-1])


def _strptime_field(match: re.Match[str]) -> str:
    if match[2] is None:
        return match[1] or "'"
    if not (directive := _JAVA_FIELDS.get(match[0]) or _JAVA_FIELDS.get(match[2])):
        raise ValueError(f"{match[0]!r} in a date format cannot be read")
    return directive


def _row(tokens: list[str], width: int) -> Iterator[str | None]:
    cells = [token for token in tokens if token != ","]
    if "{" in cells[1:]:
        raise ValueError("it has a weight in braces, which must be a column of its own")
    if cells[:1] != ["{"]:
        if len(cells) != width:
            raise ValueError(f"it has {len(cells):,} values for {width:,} attributes")
        return iter(cells)
    given = dict(zip(map(int, cells[1:-1:2]), cells[2:-1:2], strict=False))
    if cells[-1] != "}" or len(cells) % 2 or not all(0 <= position < width for position in given):
        raise ValueError("a sparse row holds pairs of an attribute's position and its value")
    return map(given.get, range(width))
