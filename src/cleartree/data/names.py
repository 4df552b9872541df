"""Matching the names and labels that a user types with those in a table."""

import unicodedata
from collections.abc import Callable, Iterable
from functools import cached_property

from cleartree._support.errors import DataError, did_you_mean
from cleartree._support.text import listed


def folded(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def cut_at_commas(values: Iterable[str], is_whole: Callable[[str], object]) -> list[str]:
    """Cut each value at its commas, except within a run of pieces that is a known name or label."""
    items = []
    for value in values:
        pieces, start = value.split(","), 0
        while start < len(pieces):
            ends = (len(pieces), *range(min(start + 8, len(pieces)), start + 1, -1))
            end = next((end for end in ends if is_whole(",".join(pieces[start:end]))), start + 1)
            item = ",".join(pieces[start:end])
            if len(pieces) == 1 or item.strip():
                items.append(item if is_whole(item) else item.strip())
            start = end
    return items


class Names:
    """A table's columns. A name matches exactly, or else if only its letter case and spacing differ."""

    def __init__(self, names: Iterable[str], origin: str) -> None:
        self._names, self._origin = dict.fromkeys(names), origin

    @cached_property
    def _by_folded(self) -> dict[str, str | None]:
        by_folded: dict[str, str | None] = {}
        for name in self._names:
            by_folded[folded(name)] = None if folded(name) in by_folded else name
        return by_folded

    def find(self, name: str) -> str | None:
        return name if name in self._names else self._by_folded.get(folded(name))

    def require(self, name: str, role: str) -> str:
        if (found := self.find(name)) is None:
            hint = (
                did_you_mean(name, self._names)
                or f" Its columns are {listed([*map(repr, self._names)], 12)}."
            )
            raise DataError(f"There is no column {name!r} in {self._origin}, but {role}.{hint}")
        return found
