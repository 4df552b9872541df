"""What cleartree raises and warns, and how a message names an option."""

import difflib
from collections.abc import Collection, Iterable
from contextvars import ContextVar
from importlib import import_module
from types import ModuleType

on_command_line: ContextVar[bool] = ContextVar("on_command_line", default=False)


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


def flag(keyword: str, value: object = None) -> str:
    """'--test-size 0' on the command line, and 'test_size=0' in Python."""
    if on_command_line.get():
        if isinstance(value, dict):
            value = " ".join(f"{name}={','.join(items)}" for name, items in value.items())
        return f"--{keyword.replace('_', '-')}" + ("" if value is None else f" {value}")
    return f"`{keyword}`" if value is None else f"{keyword}={value!r}"


def refuse_unknown_options(given: Iterable[str], known: Collection[str]) -> None:
    for name in given:
        if name not in known:
            raise OptionError(f"There is no option {name!r}.{did_you_mean(name, known)}")
