"""Printed rules, in which a long list of levels is spelled out once and then goes by a number."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from cleartree._support.formats import terminal_width, wrapped
from cleartree.explain.phrases import Phrase

_LONG = 70  # Characters.


class NamedLists:
    def __init__(self, rules: Iterable[Sequence[Phrase]]) -> None:
        uses = Counter(phrase.levels for rule in rules for phrase in rule if len(phrase.levels) > _LONG)
        repeated = [levels for levels, count in uses.items() if count > 1]
        self._names = {levels: f"list {number}" for number, levels in enumerate(repeated, 1)}

    def statements(self, rule: Sequence[Phrase]) -> list[str]:
        return [
            phrase.statement.replace(phrase.levels, self._names[phrase.levels])
            if phrase.levels in self._names
            else phrase.statement
            for phrase in rule
        ]

    @property
    def named(self) -> dict[str, str]:
        """The levels of each list, by its name."""
        return {name: levels[1:-1] for levels, name in self._names.items()}

    def lines(self) -> Iterator[str]:
        for place, (name, levels) in enumerate(self.named.items()):
            first, *rest = wrapped(f"{name.capitalize()}: {levels}", terminal_width() - 2)
            yield from [*([] if place else [""]), first, *(f"  {line}" for line in rest)]


def labelled_lines(parts: Iterable[tuple[str, str]]) -> Iterator[str]:
    """Each text wrapped beside its label, such as "if" or "then"."""
    for label, text in parts:
        for at, line in enumerate(wrapped(text, terminal_width() - 8)):
            yield f"  {'' if at else label:<5} {line}"
