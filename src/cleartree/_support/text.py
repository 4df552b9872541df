"""Wording that messages and printed results share."""

import re
from collections import Counter
from collections.abc import Sequence

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    """Spell out control characters, so that a name cannot move the cursor or forge a line."""
    return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def listed(items: Sequence[str], most: int | None = None, joiner: str = "and") -> str:
    """'a, b and c', or 'a, b and 7 more' past `most` items."""
    if most is not None and len(items) > most:
        items = [*items[:most], f"{len(items) - most:,} more"]
    return f" {joiner} ".join([", ".join(items[:-1]), items[-1]]) if len(items) > 1 else "".join(items)


def distinct(words: Sequence[str], codes: Sequence[str]) -> list[str]:
    """A codebook may give several codes one word; each then shows its code."""
    uses = Counter(words)
    return [word if uses[word] == 1 else f"{word} ({code})" for word, code in zip(words, codes, strict=True)]


def bracketed(text: str, aside: str) -> str:
    """The text, followed by the aside in brackets if there is one."""
    return f"{text} ({aside})" if aside else text
