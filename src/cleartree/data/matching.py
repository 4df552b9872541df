"""Matching the cells of a later table to a model's levels."""

from collections.abc import Callable, Iterator, Sequence
from unicodedata import normalize

from cleartree.data.names import folded
from cleartree.data.notation import is_blank, read_number, respell_number
from cleartree.tree.column import MISSING, UNSEEN, Column, Storage

_TRUTHS = {"true": "true", "1": "true", "yes": "true", "false": "false", "0": "false", "no": "false"}
# Initials, and what spreadsheets in other languages save.
_OTHER_TRUTHS = {
    **dict.fromkeys(("t", "y", "wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar"), "true"),
    **dict.fromkeys(("f", "n", "falsch", "faux", "falso", "onwaar"), "false"),
}
_TYPED = str.maketrans("‘’“”–—−", "''\"\"---")

# What must agree for a text to be a level that is spelled another way. None agrees with nothing.
_Key = Callable[[str, str], str | None]


def match_levels(texts: Sequence[str], storage: Storage, column: Column, *, loosely: bool) -> list[int]:
    """The level of each text, or MISSING or UNSEEN. A text that could be either of two levels is neither.

    An export matches only as this does without `loosely`, which undoes what saving or retyping a file does.
    """
    known = {level: index for index, level in enumerate(column.levels)}
    known |= dict.fromkeys(column.missing_markers, MISSING)
    found = [known.get(text, UNSEEN) for text in texts]
    decimal = column.decimal if storage == "text" else "."
    for key, names in _ways_to_match(storage, column, known, loosely):
        if UNSEEN not in found:
            return found
        by_key: dict[str | None, int] = {}
        for name, index in names.items():
            spelling = key(name, ".")
            by_key[spelling] = index if by_key.get(spelling, index) == index else UNSEEN
        by_key[None] = UNSEEN
        found = [
            by_key.get(key(text, decimal), UNSEEN) if index == UNSEEN else index
            for text, index in zip(texts, found, strict=True)
        ]

    def is_missing(text: str) -> bool:
        ranges = column.missing_ranges
        is_in_range = any(low <= read_number(text, decimal) <= high for low, high in ranges)
        return is_in_range or (column.storage in ("number", "boolean") and is_blank(text))

    return [
        MISSING if index == UNSEEN and is_missing(text) else index
        for text, index in zip(texts, found, strict=True)
    ]


def _ways_to_match(
    storage: Storage, column: Column, known: dict[str, int], loosely: bool
) -> Iterator[tuple[_Key, dict[str, int]]]:
    """From the strictest to the loosest, each with the spellings that it compares a text to."""
    if "boolean" in (storage, column.storage):
        yield _truth, known
    elif "number" in (storage, column.storage):
        yield _number, known
    elif column.trimmed:
        yield (lambda text, _: text.strip(" ")), known
    if not loosely:
        return
    if column.storage == "text":
        yield (lambda text, _: normalize("NFC", text.strip())), known
        yield _number, known
        yield _words, known
    if all(_any_truth(level, ".") for level in column.levels):
        yield _any_truth, known
    yield _words, {label: index for index, label in enumerate(column.labels)}


def _truth(text: str, _: str) -> str | None:
    return _TRUTHS.get(text.strip().casefold())


def _any_truth(text: str, _: str) -> str | None:
    return _truth(text, ".") or _OTHER_TRUTHS.get(text.strip().casefold())


def _number(text: str, decimal: str) -> str:
    return respell_number(text.strip(), decimal) or text.strip()


def _words(text: str, _: str) -> str | None:
    return folded(text).translate(_TYPED).rstrip(".,;") or None
