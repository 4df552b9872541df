"""A column's levels: their labels in a codebook, their order, and finding those that a user names."""

import math
import re
import string
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import takewhile

from cleartree._support.errors import AmbiguityError, Choice, DataError, Notices, flag, quoted
from cleartree._support.text import distinct, listed
from cleartree.data.notation import cut_at_commas, folded, read_number, read_numbers, respell_number
from cleartree.data.raw import Names, TableInfo
from cleartree.data.read.frames import FRAME_ORIGIN, spell_cell
from cleartree.data.read.source import open_table
from cleartree.data.scales import natural_order
from cleartree.data.values import distinct_cells
from cleartree.tree.column import Column

_HEADINGS = (
    ("column", "variable", "field", "name"),
    ("code", "value"),
    ("label", "value label", "meaning"),
    ("description", "column description", "variable label", "title"),
)

_MISSING_CODE = re.compile(r"-9+|99+")
_MISSING_LABEL = re.compile(
    r"missing|unknown|not (collected|applicable|sure)|refused|(don.?t|do not) know"
    r"|no (answer|opinion)|prefer not",
    re.IGNORECASE,
)
_MAY_HOLD_NUMBER = re.compile(r"\d|[iI][nN][fF]").search


def code_key(code: str) -> str:
    """1, 01 and 1.0 are one code, and so are words that look alike but were typed on different systems."""
    return respell_number(code.strip()) or unicodedata.normalize("NFC", code.strip()).replace("\u00a0", " ")


@dataclass
class Entry:
    """What is known of one column."""

    labels: dict[str, str] = field(default_factory=dict)  # By code, in the codebook's order.
    description: str = ""
    given: bool = False  # By the user, and not by the data file.

    def label_of(self, levels: Sequence[str]) -> list[str | None]:
        by_key = {code_key(code): label for code, label in self.labels.items()}
        if not by_key:
            return [None] * len(levels)
        return [self.labels.get(level) or by_key.get(code_key(level)) for level in levels]

    def names_for(self, levels: Sequence[str]) -> tuple[str, ...]:
        """A distinct name for each level, or nothing where no level has a label."""
        labels = self.label_of(levels)
        names = [label or level for label, level in zip(labels, levels, strict=True)]
        return tuple(distinct(names, levels)) if any(labels) else ()


def read_codebook(codebook: object, info: TableInfo) -> dict[str, Entry]:
    """Entries for the table's columns. A codebook's labels replace the file's own, column by column."""
    entries = {
        name: Entry(dict(info.value_labels.get(name, {})), info.descriptions.get(name, ""))
        for name in {*info.value_labels, *info.descriptions}
    }
    if codebook is None:
        return entries
    origin, lines = _lines(codebook)
    names, given = Names(info.names, info.origin), dict[str, Entry]()
    first_seen: dict[tuple[str, str], tuple[str, int]] = {}
    for row, (column, code, label, description) in enumerate(lines, 1):
        if (name := names.find(column)) is None:
            continue
        entry = given.setdefault(name, Entry(given=True))
        entry.description = entry.description or description
        if code and label:
            before, where = first_seen.setdefault((name, code), (label, row))
            if before != label:
                raise DataError(
                    f"{origin} gives code {code} of {name!r} two labels: "
                    f"{quoted(before)} in row {where:,} and "
                    f"{quoted(label)} in row {row:,}. Keep one, and check that it is for one year or survey."
                )
            entry.labels[code] = label
    if not given:
        described = listed([*map(repr, dict.fromkeys(line[0] for line in lines))], 4) or "none"
        raise DataError(
            f"{origin} matches no column of {info.origin}: it describes {described}, and the table has "
            f"{listed([*map(repr, info.names)], 4)}. Use the codebook that came with this table."
        )
    for name, entry in given.items():
        own = entries.get(name, Entry())
        entries[name] = Entry(
            entry.labels or own.labels, entry.description or own.description, bool(entry.labels)
        )
    return entries


def _lines(codebook: object) -> tuple[str, list[tuple[str, ...]]]:
    """Column, code, label and description, for each row."""
    if isinstance(codebook, Mapping):
        if not all(isinstance(labels, Mapping) for labels in codebook.values()):
            raise DataError("A codebook given as a dict must look like {column: {code: label}}.")
        pairs = ((str(name), code, label) for name in codebook for code, label in codebook[name].items())
        return "The codebook", [(name, spell_cell(code), str(label), "") for name, code, label in pairs]
    with open_table(codebook) as source:
        table, info = source.whole(), source.info
    origin = "The codebook" if info.origin == FRAME_ORIGIN else f"The codebook {info.origin}"
    by_folded = {folded(name.replace("_", " ")): name for name in info.names}
    found = [next((by_folded[word] for word in words if word in by_folded), None) for words in _HEADINGS]
    if found[2] is None:
        found[2:] = found[3], None  # With no label beside it, a description is that of the code.
    if None in found[:3]:
        if len(info.names) != 3:
            raise DataError(
                f"{origin} needs columns named column, code and label, but has "
                f"{listed([*map(repr, info.names)], 8)}."
            )
        found = [*info.names, None]

    def cells(name: str | None) -> list[str]:
        if name is None:
            return [""] * table.rows
        codes, texts = distinct_cells(table.columns[name])
        return [texts[code].strip() if code >= 0 else "" for code in codes.tolist()]

    columns, *rest = map(cells, found)
    return origin, list(zip(_filled_down(columns), *rest, strict=True))


def _filled_down(names: Sequence[str]) -> Iterator[str]:
    """People often write a column's name only beside its first code."""
    last = ""
    for name in names:
        yield (last := name or last)


def sorted_levels(levels: Iterable[str]) -> tuple[str, ...]:
    """Numbers by value, then the rest by code point, so that the order of rows decides nothing."""
    ordered = sorted(levels)
    if not _MAY_HOLD_NUMBER("".join(ordered)):
        return tuple(ordered)
    by_value = read_numbers(ordered).argsort(kind="stable")  # NaN is last.
    return tuple([ordered[at] for at in by_value.tolist()])


class LevelFinder:
    """Finds levels by code, then by label, and then by either in any letter case."""

    def __init__(self, levels: Sequence[str], labels: Sequence[str | None]) -> None:
        self._by_level: dict[str, list[str]] = {}
        self._by_code: dict[str, list[str]] = {}
        self._by_label: dict[str, list[str]] = {}
        self._by_folded: dict[str, list[str]] = {}
        for level, label in zip(levels, labels or levels, strict=True):
            self._by_level.setdefault(level, []).append(level)
            self._by_code.setdefault(code_key(level), []).append(level)
            self._by_label.setdefault(label or level, []).append(level)
            self._by_folded.setdefault(folded(label or level), []).append(level)
            self._by_folded.setdefault(folded(level), [level])

    def find(self, text: str) -> list[str]:
        return (
            self._by_level.get(text)
            or self._by_code.get(code_key(text))
            or self._by_label.get(text)
            or self._by_folded.get(folded(text), [])
        )

    def cut(self, values: Iterable[str]) -> list[str]:
        # "0,1" lists two codes, although it also spells a number.
        return cut_at_commas(values, lambda text: text in self._by_level or folded(text) in self._by_folded)


def ordered_levels(
    column: Column,
    levels: Sequence[str],
    given: Sequence[str],
    declared: Sequence[str],
    entry: Entry,
    notices: Notices,
) -> tuple[str, ...]:
    """An ordinal column's levels. Those that the table lacks stay, so that later rows find their place."""
    finder = LevelFinder(levels, entry.label_of(levels))
    if given:
        typed = finder.cut(given) if len(given) == 1 else given
        order = tuple(dict.fromkeys(level for text in typed for level in finder.find(text) or [text]))
        if unplaced := sorted_levels(set(levels) - set(order)):
            raise DataError(
                f"The order given for {column.name!r} lacks {listed([*map(quoted, unplaced)], 6)}."
                f" List every level in {flag('ordinal')}, or put those that mean missing in {flag('na')}."
            )
        return order
    if declared:
        return tuple(
            dict.fromkeys([*(level for level in declared if level not in column.missing_markers), *levels])
        )
    if column.storage == "number":
        codes = filter(None, map(respell_number, entry.labels))
        return sorted_levels({*levels, *(code for code in codes if code not in column.missing_markers)})
    if column.storage != "text" or not any(math.isnan(read_number(level)) for level in levels):
        return tuple(levels)
    if entry.labels:
        return tuple(
            dict.fromkeys([*(level for code in entry.labels for level in finder.find(code)), *levels])
        )
    order = natural_order(levels) or _numbered_order(levels)
    if not order and len(levels) > 2:
        raise _unknown_order(column.name, levels)
    order = order or tuple(levels)
    advice = f"To choose another, list the levels: {flag('ordinal', {'size': ['S', 'M', 'L']})}."
    shown = " < ".join(order if len(order) <= 8 else [*order[:6], "…", order[-1]])
    notices.about(column.name, "This order of levels was assumed", advice, cell=shown)
    return order


def means_missing(level: str, name: str) -> bool:
    """Whether a level's code or name is one that often stands for no answer."""
    return bool(_MISSING_CODE.fullmatch(level) or _MISSING_LABEL.search(name))


def _numbered_order(levels: Sequence[str]) -> tuple[str, ...]:
    """Of levels that are counted off, as in 'A, B, C', 'T1, T2a, T2b' or '1 low, 2 fair'."""
    keys = {level: re.findall(r"\d+|[^\W\d]+", folded(level)) for level in levels}
    shared = len([*takewhile(lambda parts: len(set(parts)) == 1, zip(*keys.values(), strict=False))])
    ranked = sorted((tuple(key.zfill(20) for key in keys[level][shared:]), level) for level in levels)
    marks = [key[0].lstrip("0") or "0" if key else "" for key, _ in ranked]
    distinct = list(dict.fromkeys(marks))
    counted_off = any(
        "".join(distinct) == "".join(map(str, run[: len(distinct)]))
        for run in (range(100), range(1, 100), string.ascii_lowercase, "abcdf")
    )
    # Under one mark, only a further letter or digit tells the order. The year in 'Q1 2020' does not.
    are_short = all(len(part.lstrip("0")) < 2 for key, _ in ranked for part in key[1:])
    is_clear = len(distinct) == len(levels) or (are_short and len({key for key, _ in ranked}) == len(levels))
    return tuple(level for _, level in ranked) if counted_off and is_clear else ()


def _unknown_order(name: str, levels: Sequence[str]) -> AmbiguityError:
    listing = (
        f"To give the order, list every level from the lowest, as in {flag('ordinal', {name: ['…', '…']})}."
    )
    strays = [level for level in levels if means_missing(level, level)]
    if strays and natural_order([level for level in levels if level not in strays]):
        return AmbiguityError(
            f"The scale of {name!r} has no place for {listed([*map(quoted, strays)], 4, 'or')}.",
            Choice("read such cells as missing", {"na": {name: strays}}),
            otherwise=listing,
        )
    question = f"The order of the levels of {name!r} is not known: {listed([*map(quoted, levels)], 12)}."
    return AmbiguityError(question, otherwise=listing)
