"""What a user says about columns, matched to a table's own names."""

import re
from collections.abc import Collection, Container, Iterable, Mapping, Sequence

from cleartree._support.errors import OptionError, flag
from cleartree.data.notation import MARKERS, cut_at_commas
from cleartree.data.raw import Names, TableInfo
from cleartree.data.read.frames import spell_cell
from cleartree.options.fit import FitOptions, cost_columns

_CONFLICTS = {
    "target": ("features", "drop", "first_split"),
    "drop": ("features", "first_split"),
    "numeric": ("categorical", "ordinal"),
}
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
    known = Names(info.names, info.origin)
    names = [
        known.require(name, f"{flag('by')} names it") for name in cut_at_commas(as_texts(given), known.find)
    ]
    return list(dict.fromkeys(names))


def _in_both(name: str, option: str, other: str) -> OptionError:
    return OptionError(f"{name!r} is named in both {flag(option)} and {flag(other)}. Remove it from one.")


def _refuse_conflicts(**named: Collection[str | None]) -> None:
    for one, others in _CONFLICTS.items():
        for other in others:
            if both := [name for name in named[one] if name is not None and name in named[other]]:
                raise _in_both(min(both), one, other)


class Roles:
    def __init__(self, options: FitOptions, info: TableInfo) -> None:
        chosen, first = options.columns, options.settings.first_split
        self._names, self._info = Names(info.names, info.origin), info
        self.targets = [*map(self._find_target, cut_at_commas(as_texts(chosen.target), self._names.find))]
        # By option: the column that has its role.
        self.special = {
            option: self._column(str(name), option) for option, name in options.named_columns.items()
        }
        self.costs = {
            key: self._column(cost, "costs") if isinstance(cost, str) else cost
            for key, cost in (options.settings.costs or {}).items()
        }
        self.special |= {f"costs {key}": cost for key, cost in self.costs.items() if isinstance(cost, str)}
        self.weight, self.frequency, self.group = map(self.special.get, ("weight", "frequency", "group"))
        self.first_split = None if first is None else self._column(first, "first_split")
        testing = options.validation
        self.latest = (
            None if testing.test_latest is None else self._column(str(testing.test_latest), "test_latest")
        )
        # A separate test table is the one that must have them.
        self.by = named_by(testing.by, info) if testing.test_data is None else []
        named, dropped = self._columns(chosen.features, "features"), self._columns(chosen.drop, "drop")
        self.categorical = self._columns(chosen.categorical, "categorical")
        self.numeric = self._columns(chosen.numeric, "numeric") | {*cost_columns(self.costs)}
        self.ordinal = self._orders(chosen.ordinal)
        self._keep_na = set(cut_at_commas(as_texts(chosen.keep_na), MARKERS.__contains__))
        self._na = self._markers(chosen.na)

        self.pinned = named | ({self.first_split} if self.first_split else set())  # Never left out unasked.
        _refuse_conflicts(
            target=self.targets,
            features=named,
            drop=dropped,
            first_split={self.first_split},
            numeric=self.numeric,
            categorical=self.categorical,
            ordinal=self.ordinal,
        )
        self._refuse_two_roles()
        unused = (
            {*self.targets, *self.special.values(), *dropped} if chosen.features is None else {*info.names}
        )
        self.candidates = [name for name in info.names if name in self.pinned or name not in unused]
        self.monotonic = self._directions(options.settings.monotonic_cst)
        self.pinned |= {name for name, direction in (self.monotonic or {}).items() if direction}

    @property
    def needed(self) -> list[str]:
        """The columns to read."""
        names = [*self.candidates, *self.targets, *self.special.values(), *self.by, self.latest]
        if "event" in self.special:  # Rows that start late give wrong curves even if the start is left out.
            names += [name for name in self._info.names if ENTRY_NAME.search(plain_words(name))]
        return list(dict.fromkeys(name for name in names if name is not None))

    def _refuse_two_roles(self) -> None:
        for option, name in self.special.items():
            if name in self.targets:
                raise _in_both(name, "target", option.split()[0])
        if len(set(self.targets)) < len(self.targets):
            raise OptionError(f"{flag('target')} names a column twice.")

    @property
    def markers_with_commas(self) -> set[str]:
        return {marker for markers in self._na.values() for marker in markers if "," in marker}

    def cut_markers(self, cells: Container[str]) -> None:
        """Cut each marker at its commas, unless one of the table's cells spells it whole."""
        self._na = {name: cut_at_commas(markers, cells.__contains__) for name, markers in self._na.items()}

    def given_markers(self, name: str) -> list[str]:
        """The missing codes that the user or the file itself gives for a column."""
        if name == self.weight:
            return []
        return [*self._na.get(None, ()), *self._na.get(name, ()), *self._info.missing_codes.get(name, ())]

    def markers(self, name: str) -> frozenset[str]:
        return (MARKERS - self._keep_na).union(self.given_markers(name))

    def _column(self, name: str, option: str) -> str:
        return self._names.require(name, f"{flag(option)} names it")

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
            return {self._column(str(name), "ordinal"): as_texts(levels) for name, levels in given.items()}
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
            pairs = [
                (self._column(str(name), "na"), text) for name in given for text in as_texts(given[name])
            ]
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
            return {self._column(str(name), "monotonic_cst"): direction for name, direction in given.items()}
        if not hasattr(given, "__len__") or len(given) != len(self.candidates):
            raise OptionError(
                f"{flag('monotonic_cst')} needs one entry for each of the {len(self.candidates)} columns, "
                "or a dict from column to 1 or -1."
            )
        return dict(zip(self.candidates, given, strict=True))
