"""What a user says about columns and their levels, matched to a table's own."""

import math
import re
import string
import unicodedata
from collections.abc import Collection, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import takewhile

from cleartree._support.errors import AmbiguityError, Choice, DataError, Notices, OptionError, flag, quoted
from cleartree._support.text import distinct, filled_in, listed
from cleartree.data.notation import MARKERS, cut_at_commas, folded, read_number, read_numbers, respell_number
from cleartree.data.raw import TableInfo
from cleartree.data.read.frames import FRAME_ORIGIN, spell_cell
from cleartree.data.read.source import open_table
from cleartree.data.scales import natural_order
from cleartree.data.values import distinct_cells
from cleartree.options import FitOptions, cost_columns
from cleartree.tree.column import Column

ENTRY_NAME = re.compile(r"\b(t?start|begin|t?entry|enter|entered)\b|^(t|from|time)$|^entry|^start")


def name_words(name: str) -> list[str]:
    return [word.casefold() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+", name)]


def plain_words(name: str) -> str:
    """In small letters, with one space between words and without digits: 'OS_Months2' is 'os months'."""
    return " ".join(name_words(name))


def as_texts(given: object) -> list[str]:
    """One value or several, each as text."""
    if isinstance(given, Iterable) and not isinstance(given, str | bytes):
        return [spell_cell(value) for value in given]
    return [] if given is None else [spell_cell(given)]


def named_by(given: object, info: TableInfo) -> list[str]:
    """The columns that `by` names, in its order."""
    names = cut_at_commas(as_texts(given), info.known.find)
    return list(dict.fromkeys(info.known.require(name, f"{flag('by')} names it") for name in names))


def _refuse_both(option: str, names: Collection[str], **others: Collection[str | None]) -> None:
    for other, its_names in others.items():
        if both := [name for name in names if name in its_names]:
            raise OptionError(
                f"{min(both)!r} is named in both {flag(option)} and {flag(other)}. Remove it from one."
            )


class Roles:
    def __init__(self, options: FitOptions, info: TableInfo) -> None:
        chosen, first = options.columns, options.settings.first_split
        self._names, self._info = info.known, info
        self.targets = [*map(self._find_target, cut_at_commas(as_texts(chosen.target), self._names.find))]
        # By option: the column that has its role.
        self.special = {option: self._column(name, option) for option, name in options.named_columns.items()}
        self.costs = {
            key: self._column(cost, "costs") if isinstance(cost, str) else cost
            for key, cost in (options.settings.costs or {}).items()
        }
        self.special |= {f"costs {key}": cost for key, cost in self.costs.items() if isinstance(cost, str)}
        self.weight, self.frequency, self.group = map(self.special.get, ("weight", "frequency", "group"))
        self.first_split = None if first is None else self._column(first, "first_split")
        testing, latest = options.validation, options.validation.test_latest
        self.latest = None if latest is None else self._column(latest, "test_latest")
        # A separate test table is the one that must have them.
        self.by = named_by(testing.by, info) if testing.test_data is None else []
        named, dropped = self._columns(chosen.features, "features"), self._columns(chosen.drop, "drop")
        self.categorical = self._columns(chosen.categorical, "categorical")
        self.numeric = self._columns(chosen.numeric, "numeric") | {*cost_columns(self.costs)}
        self.ordinal = self._orders(chosen.ordinal)
        self.keep_na = set(cut_at_commas(as_texts(chosen.keep_na), MARKERS.__contains__))
        self._na = self._markers(chosen.na)

        self.pinned = named | ({self.first_split} if self.first_split else set())  # Never left out unasked.
        _refuse_both("target", self.targets, features=named, drop=dropped, first_split=[self.first_split])
        _refuse_both("drop", dropped, features=named, first_split=[self.first_split])
        _refuse_both("numeric", self.numeric, categorical=self.categorical, ordinal=self.ordinal)
        for option, name in self.special.items():
            _refuse_both("target", self.targets, **{option.split()[0]: [name]})
        if len(set(self.targets)) < len(self.targets):
            raise OptionError(f"{flag('target')} names a column twice.")
        unused = {*self.targets, *self.special.values(), *dropped}
        offered = self.pinned | (set(info.names) - unused if chosen.features is None else set())
        self.candidates = [name for name in info.names if name in offered]
        self.monotonic = self._directions(options.settings.monotonic_cst)
        self.pinned |= {name for name, direction in (self.monotonic or {}).items() if direction}

    @property
    def needed(self) -> list[str]:
        """The columns to read."""
        names = [*self.candidates, *self.targets, *self.special.values(), *self.by, self.latest]
        if "event" in self.special:  # Rows that start late give wrong curves even if the start is left out.
            names += [name for name in self._info.names if ENTRY_NAME.search(plain_words(name))]
        return list(dict.fromkeys(name for name in names if name is not None))

    @property
    def markers_with_commas(self) -> set[str]:
        return {marker for markers in self._na.values() for marker in markers if "," in marker}

    def cut_markers(self, cells: Container[str]) -> None:
        """Cut each marker at its commas, unless one of the table's cells spells it whole."""
        self._na = {name: cut_at_commas(markers, cells.__contains__) for name, markers in self._na.items()}

    def add_markers(self, name: str, markers: Iterable[str]) -> None:
        self._na.setdefault(name, []).extend(markers)

    def given_markers(self, name: str) -> list[str]:
        """The missing codes that the user or the file itself gives for a column, or that its numbers show."""
        if name == self.weight:
            return []
        return [*self._na.get(None, ()), *self._na.get(name, ()), *self._info.missing_codes.get(name, ())]

    def markers(self, name: str) -> frozenset[str]:
        return (MARKERS - self.keep_na).union(self.given_markers(name))

    def _column(self, name: object, option: str) -> str:
        return self._names.require(str(name), f"{flag(option)} names it")

    def _columns(self, given: object, option: str) -> set[str]:
        return {self._column(name, option) for name in cut_at_commas(as_texts(given), self._names.find)}

    def _find_target(self, name: str) -> str:
        names = self._info.names
        places = {"last": -1, "-1": -1, "first": 0}
        if not self._info.had_header:
            places |= {str(place + 1): place for place in range(len(names))}
        if self._names.find(name) is None and name.casefold() in places:
            return names[places[name.casefold()]]
        if self._info.had_header:
            return self._column(name, "target")
        role = f"{flag('target')} names it. The file seems to have no header, so try {flag('target', 'last')}"
        return self._names.require(name, f"{role}, or {flag('header')} if it has one")

    def _by_column(self, value: str) -> tuple[str | None, str]:
        """Split 'COLUMN=rest', where the column's name may hold an equals sign too."""
        for at, character in enumerate(value):
            if character == "=" and (name := self._names.find(value[:at])) is not None:
                return name, value[at + 1 :]
        return None, value

    def _orders(self, given: object) -> dict[str, list[str]]:
        """Each ordinal column's levels as typed; none where the order is to be worked out."""
        if isinstance(given, Mapping):
            return {self._column(name, "ordinal"): as_texts(levels) for name, levels in given.items()}
        orders: dict[str, list[str]] = {}
        for value in as_texts(given):
            name, levels = (None, value) if self._names.find(value) else self._by_column(value)
            if name is not None:
                orders.setdefault(name, []).append(levels)
            else:
                names = value if self._names.find(value) else value.partition("=")[0]
                orders = {name: [] for name in self._columns(names, "ordinal")} | orders
        return orders

    def _markers(self, given: object) -> dict[str | None, list[str]]:
        """By column, with None for all columns."""
        pairs: list[tuple[str | None, str]]
        if isinstance(given, Mapping):
            pairs = [(self._column(name, "na"), text) for name in given for text in as_texts(given[name])]
        else:
            pairs = [self._by_column(value) for value in as_texts(given)]
        markers: dict[str | None, list[str]] = {}
        for name, value in pairs:
            markers.setdefault(name, []).append(value.strip())
        return markers

    def _directions(self, given: Sequence[int] | Mapping[str, int] | None) -> dict[str, int] | None:
        if given is None:
            return None
        if isinstance(given, Mapping):
            return {self._column(name, "monotonic_cst"): direction for name, direction in given.items()}
        if not hasattr(given, "__len__") or len(given) != len(self.candidates):
            raise OptionError(
                f"{flag('monotonic_cst')} needs one entry for each of the {len(self.candidates)} columns, "
                "or a dict from column to 1 or -1."
            )
        return dict(zip(self.candidates, given, strict=True))


# A column's levels: their labels in a codebook, their order, and finding those that a user names.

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
        if not self.labels:
            return [None] * len(levels)
        by_key = {code_key(code): label for code, label in self.labels.items()}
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
    names, given = info.known, dict[str, Entry]()
    first_seen: dict[tuple[str, str], tuple[str, int]] = {}
    for row, (column, code, label, description) in enumerate(lines, 1):
        if (name := names.find(column)) is None:
            continue
        entry = given.setdefault(name, Entry())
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
        description = entry.description or own.description
        entries[name] = Entry(entry.labels or own.labels, description, given=bool(entry.labels))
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
    # People often write a column's name only beside its first code.
    return origin, list(zip(filled_in(columns), *rest, strict=True))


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
    column: Column, given: Sequence[str], declared: Sequence[str], entry: Entry, notices: Notices
) -> tuple[str, ...]:
    """An ordinal column's levels. Those that the table lacks stay, so that later rows find their place."""
    levels = column.levels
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
        unmarked = (level for level in declared if level not in column.missing_markers)
        return tuple(dict.fromkeys([*unmarked, *levels]))
    if column.storage == "number":
        codes = filter(None, map(respell_number, entry.labels))
        return sorted_levels({*levels, *(code for code in codes if code not in column.missing_markers)})
    if column.storage != "text" or not any(math.isnan(read_number(level)) for level in levels):
        return levels
    if entry.labels:
        labelled = (level for code in entry.labels for level in finder.find(code))
        return tuple(dict.fromkeys([*labelled, *levels]))
    order = natural_order(levels) or _numbered_order(levels)
    if not order and len(levels) > 2:
        raise _unknown_order(column.name, levels)
    order = order or levels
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
    firsts = list(dict.fromkeys(marks))
    counted_off = any(
        "".join(firsts) == "".join(map(str, run[: len(firsts)]))
        for run in (range(100), range(1, 100), string.ascii_lowercase, "abcdf")
    )
    # Under one mark, only a further letter or digit tells the order. The year in 'Q1 2020' does not.
    are_short = all(len(part.lstrip("0")) < 2 for key, _ in ranked for part in key[1:])
    is_clear = len(firsts) == len(levels) or (are_short and len({key for key, _ in ranked}) == len(levels))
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
