"""Notices about columns, gathered so that each kind is said once however many columns it concerns."""

import re
from collections.abc import Iterable, Iterator
from pathlib import PurePath

from cleartree._support.text import counted, listed

_MOST_NAMED = 6
_LONGEST_QUOTE = 40


def quoted(text: str) -> str:
    return repr(text if len(text) <= _LONGEST_QUOTE else text[: _LONGEST_QUOTE - 1] + "…")


def counted_rows(count: int, min_cell: int) -> str:
    return f"fewer than {min_cell:,} rows" if count < min_cell else counted(count, "row")


class Notices:
    """Under disclosure control, notices quote no cell, and give no row's number, folder or small count."""

    def __init__(self, min_cell: int | None = None) -> None:
        self.min_cell = min_cell or 0
        self._subjects: dict[tuple[str, str], dict[str, None]] = {}

    def add(self, sentence: str) -> None:
        self._subjects.setdefault((sentence, ""), {})

    def extend(self, sentences: Iterable[str]) -> None:
        for sentence in sentences:
            self.add(sentence)

    def of_reading(self, origin: str, sentences: Iterable[str]) -> None:
        """What a reader said of a file. A closing ", starting …" or ", at …" points to its rows."""
        for sentence in sentences:
            if self.min_cell:
                sentence = re.sub(", (starting|at) .*", ".", sentence.replace(origin, PurePath(origin).name))
            self.add(sentence)

    def rows(self, count: int) -> str:
        return counted_rows(count, self.min_cell)

    def about(self, name: str, what: str, advice: str = "", detail: str = "", *, cell: str = "") -> None:
        """Reads as "what: 'name' (detail) and 'other name'. advice". `cell` is a detail that quotes one."""
        detail = cell if cell and not self.min_cell else detail
        self._subjects.setdefault((what, advice), {})[f"{name!r} ({detail})" if detail else repr(name)] = None

    def forget(self, name: str) -> None:
        """Take back what was said about a column, once it has been given another part."""
        for key, subjects in list(self._subjects.items()):
            if said := [subject for subject in subjects if subject.startswith(repr(name))]:
                del subjects[said[0]]
                if not subjects:
                    del self._subjects[key]

    def __iter__(self) -> Iterator[str]:
        for (what, advice), subjects in self._subjects.items():
            yield f"{what}: {listed([*subjects], _MOST_NAMED)}. {advice}".rstrip() if subjects else what
