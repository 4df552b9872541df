"""What cleartree raises, warns of and notes, and how a message names an option."""

import difflib
import shlex
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from importlib import import_module
from pathlib import PurePath
from types import ModuleType
from typing import NamedTuple, TypeVar

from cleartree._support.text import bracketed, counted, listed

T = TypeVar("T")

on_command_line: ContextVar[bool] = ContextVar("on_command_line", default=False)
_controls: ContextVar[Mapping[str, str] | None] = ContextVar("controls", default=None)
_MOST_NAMED = 6
_LONGEST_QUOTE = 40


class DataError(ValueError):
    """A table, file or model cannot be used as it is. The command line exits with 1.

    Examples
    --------
    >>> try:
    ...     cleartree.fit("examples/golf.csv", "paly")
    ... except cleartree.DataError as error:
    ...     print("Did you mean 'play'?" in str(error))
    True
    """


class OptionError(DataError):
    """An option is out of range or conflicts with another. The command line exits with 2.

    Examples
    --------
    >>> try:
    ...     cleartree.fit("examples/golf.csv", "play", max_depth=0)
    ... except cleartree.OptionError as error:
    ...     print(error)
    `max_depth` must be a whole number of at least 1, but it is 0.
    """


class DataWarning(UserWarning):
    """A notice from a call that returns only arrays, such as unseen levels in `predict`.

    Examples
    --------
    >>> import warnings
    >>> with warnings.catch_warnings(action="ignore", category=cleartree.DataWarning):
    ...     model = cleartree.fit({"sky": ["sun", "rain"] * 20, "play": [1, 0] * 20}, "play").model
    ...     answers = model.predict({"sky": ["snow"]})
    """


class Choice(NamedTuple):
    """One way on from an `AmbiguityError`."""

    label: str  # What it does, to follow "To": "skip those rows".
    options: Mapping[str, object]  # Keywords of `fit`.

    def added_to(self, given: Mapping[str, object]) -> dict[str, object]:
        """The options of the next try. A list or a mapping joins what was given; all else replaces it."""
        joined = {
            name: [*_entries(given[name]), *_entries(value)]
            for name, value in self.options.items()
            if isinstance(value, list | dict) and given.get(name) is not None
        }
        return {**given, **self.options, **joined}


class AmbiguityError(DataError):
    """Two readings give different answers, and nothing in the table decides between them.

    `question` says what was found, and names no option. The message goes on to give each of the `choices`,
    and then `otherwise`, a sentence on any way on that no ready options can take. Where one sentence of
    `advice` covers all the choices, the message gives that in their place.
    """

    def __init__(self, question: str, *choices: Choice, otherwise: str = "", advice: str = "") -> None:
        ways = [
            f"To {label}, give {' and '.join(flag(*option) for option in options.items())}."
            for label, options in choices
        ]
        super().__init__(" ".join([question, *([advice] if advice else ways), otherwise]).rstrip())
        self.question, self.choices, self.otherwise = question, choices, otherwise


class MissingExtraError(DataError, ImportError):
    """The job needs an optional dependency that is not installed."""


class NoMemoryError(DataError, MemoryError):
    """Memory ran out at a step that can say what to do about it."""


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A sentence that offers near names, with a leading space, or nothing."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    near = difflib.get_close_matches(name.casefold(), by_folded, n=3)
    return f" Did you mean {' or '.join(repr(by_folded[match]) for match in near)}?" if near else ""


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    try:
        return import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"{purpose} needs the extra cleartree[{extra}]: "
            f"run pip install '.[{extra}]' in the source folder."
        ) from error


@contextmanager
def setting(variable: ContextVar[T], value: T) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


# Within this, a message names an option by its control on the editor's page, if it has one.
naming_controls = partial(setting, _controls)


def flag(keyword: str, value: object = None) -> str:
    """'--test-size 0' on the command line, and 'test_size=0' in Python."""
    if control := (_controls.get() or {}).get(keyword):
        return control if value is None else f"{control} ({', '.join(_entries(value))})"
    if not on_command_line.get():
        return f"`{keyword}`" if value is None else f"{keyword}={value!r}"
    return shlex.join(flags({keyword: value})) or f"--{keyword.replace('_', '-')}"


def flags(options: Mapping[str, object]) -> list[str]:
    """The arguments of a command that give these options."""
    arguments = []
    for keyword, value in options.items():
        name = keyword.replace("_", "-")
        if isinstance(value, bool):
            arguments.append(f"--{name}" if value else f"--no-{name}")
        else:
            arguments += [part for entry in _entries(value) for part in (f"--{name}", entry)]
    return arguments


def _entries(value: object) -> list[str]:
    """An option's value as the texts of a repeated flag, such as 'size=S,M,L'."""
    if isinstance(value, Mapping):
        pairs = ((":".join(_entries(name)), ",".join(_entries(each))) for name, each in value.items())
        return [f"{name}={each}".removesuffix("=") for name, each in pairs]
    if isinstance(value, Iterable) and not isinstance(value, str):
        return list(map(str, value))
    return [] if value is None else [str(value)]


def refuse_unknown_options(given: Iterable[str], known: Collection[str]) -> None:
    for name in given:
        if name not in known:
            raise OptionError(f"There is no option {name!r}.{did_you_mean(name, known)}")


def quoted(text: str) -> str:
    return repr(text if len(text) <= _LONGEST_QUOTE else text[: _LONGEST_QUOTE - 1] + "…")


def counted_rows(count: int, min_cell: int) -> str:
    return f"fewer than {min_cell:,} rows" if count < min_cell else counted(count, "row")


class TableNotice(NamedTuple):
    """A reader's sentence, in pieces, so that disclosure control can leave out the folder and the rows."""

    start: str
    origin: str = ""
    end: str = "."
    rows: str = ""  # A last clause that quotes rows or gives their numbers.

    def __str__(self) -> str:
        return f"{self.start}{self.origin}{self.rows}{self.end}"


class Notices:
    """Each kind is said once, however many columns it concerns.

    Under disclosure control, notices quote no cell, and give no row's number, folder or small count.
    """

    def __init__(self, min_cell: int | None = None) -> None:
        self.min_cell = min_cell or 0
        # By sentence, advice and subject: the column that it is about, if any.
        self._said: dict[tuple[str, str, str], str | None] = {}

    def add(self, sentence: str) -> None:
        self._said[sentence, "", ""] = None

    def extend(self, sentences: Iterable[str]) -> None:
        for sentence in sentences:
            self.add(sentence)

    def of_reading(self, notices: Iterable[TableNotice]) -> None:
        for notice in notices:
            if self.min_cell:
                notice = notice._replace(origin=PurePath(notice.origin).name, rows="")
            self.add(str(notice))

    def rows(self, count: int) -> str:
        return counted_rows(count, self.min_cell)

    def about(self, name: str, what: str, advice: str = "", detail: str = "", *, cell: str = "") -> None:
        """Reads as "what: 'name' (detail) and 'other name'. advice". `cell` is a detail that quotes one."""
        detail = cell if cell and not self.min_cell else detail
        self._said[what, advice, bracketed(repr(name), detail)] = name

    def forget(self, name: str) -> None:
        """Take back what was said about a column, once it has been given another part."""
        self._said = {said: about for said, about in self._said.items() if about != name}

    def __iter__(self) -> Iterator[str]:
        kinds: dict[tuple[str, str], list[str]] = {}
        for what, advice, subject in self._said:
            kinds.setdefault((what, advice), []).append(subject)
        for (what, advice), subjects in kinds.items():
            yield f"{what}: {listed(subjects, _MOST_NAMED)}. {advice}".rstrip() if any(subjects) else what
