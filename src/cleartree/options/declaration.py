"""How an option is declared: the values that it allows, its check, and how a flag spells it."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from numbers import Integral, Real
from typing import Any, Literal

from cleartree._support.errors import OptionError, did_you_mean, flag
from cleartree._support.text import listed

Group = Literal[
    "Common",
    "Columns",
    "Outcomes",
    "Testing",
    "Pruning",
    "Operating point",
    "Growing",
    "Reading files",
    "Running",
]


@dataclass(frozen=True)
class Kind:
    """The values that an option allows, and the flag that gives one."""

    words: str  # Completes "it must be".
    allows: Callable[[Any], object]
    metavar: str = ""
    flag_type: type = str  # What the command line makes of the flag's text.
    parse: Callable[[Any, str], object] | None = None  # From that, and the option's name, to its value.
    choices: Collection[str] = ()

    def __or__(self, other: "Kind") -> "Kind":
        """Either kind of value, with the flag of the first."""
        words = f"{self.words}, or {other.words}"
        return replace(self, words=words, allows=lambda value: self.allows(value) or other.allows(value))


@dataclass(frozen=True)
class Option:
    kind: Kind
    group: Group
    help: str
    default: object
    spellings: Sequence[str]  # Of its flag, unless that is just its name with dashes.


def option(kind: Kind, group: Group, help: str, default: object = None, spellings: Sequence[str] = ()) -> Any:
    """A field of a dataclass of options."""
    return field(default=default, metadata={Option: Option(kind, group, help, default, spellings)})


def declared(options: type) -> Mapping[str, Option]:
    return {each.name: each.metadata[Option] for each in fields(options) if each.metadata}


def check_each(options: object) -> None:
    for name, declaration in declared(options.__class__).items():
        value = getattr(options, name)
        if value is not declaration.default and not declaration.kind.allows(value):
            hint = did_you_mean(str(value), declaration.kind.choices)
            raise OptionError(f"{flag(name)} must be {declaration.kind.words}, but it is {value!r}.{hint}")


# The kinds of value, and how a flag spells them.


def is_whole(value: object) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)


def is_number(value: object, least: float = 0, most: float = math.inf) -> bool:
    if not isinstance(value, Real) or isinstance(value, bool):
        return False
    return not value < least and value <= most and value < math.inf


def whole(least: int) -> Kind:
    return Kind(f"a whole number of at least {least}", lambda v: is_whole(v) and v >= least, "N", int)


def between(least: float, most: float, metavar: str = "SHARE") -> Kind:
    return Kind(f"a number from {least} to {most}", lambda v: is_number(v, least, most), metavar, float)


def one_of(names: Collection[str], metavar: str = "HOW") -> Kind:
    words = listed([*map(repr, names)], joiner="or")
    return Kind(words, lambda value: isinstance(value, str) and value in names, metavar, choices=names)


def text(metavar: str, words: str = "plain text") -> Kind:
    """Bytes that are no text can reach a flag, as lone surrogates."""
    return Kind(words, lambda value: str(value) == str(value).encode(errors="ignore").decode(), metavar)


def checked_later(metavar: str, words: str, flag_type: type = str) -> Kind:
    """For what only the table can judge, such as a column's name."""
    return Kind(words, lambda _: True, metavar, flag_type)


def parse_number(given: str, name: str) -> int | float:
    """A whole number counts rows and a decimal is a share, as in scikit-learn."""
    try:
        return int(given) if given.strip().lstrip("+-").isdecimal() else float(given)
    except ValueError:
        raise OptionError(f"{flag(name)} needs a number, not {given!r}.") from None


def parse_pairs(
    example: str, values: list[str], name: str, parse: Callable[[str, str], object] = parse_number
) -> dict[str, object]:
    """KEY=NUMBER pairs. A comma ends a pair only after its number, so a key may hold one."""
    pairs, pending = {}, ""
    for piece in (piece for value in values for piece in value.split(",")):
        key, equals, number = (pending + piece).rpartition("=")
        if equals:
            pairs[key.strip()] = parse(number, name)
        pending = "" if equals or not piece else f"{pending}{piece},"
    if pending or not pairs:
        raise OptionError(f"{flag(name)} takes pairs like {example}, not {' '.join(values)!r}.")
    return pairs
