"""Results go to standard output; notices, errors and progress go to standard error."""

import io
import json
import os
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import zip_longest
from pathlib import Path
from typing import Protocol

from cleartree._support.errors import DataError, OptionError
from cleartree._support.files import Kind, check_kind
from cleartree._support.runtime import listening
from cleartree._support.text import printable


def open_streams() -> bool:
    """Make the three standard streams fit for use, and say whether anyone can read the output."""
    has_output = sys.stdout is not None
    sys.stdin = sys.stdin or Path(os.devnull).open()  # noqa: SIM115
    sys.stdout = sys.stdout or tempfile.TemporaryFile("w")  # noqa: SIM115
    sys.stderr = sys.stderr or Path(os.devnull).open("w")  # noqa: SIM115
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="replace")
    return has_output


def notify(notices: Iterable[str]) -> None:
    for notice in notices:
        print(f"Note: {printable(notice)}", file=sys.stderr)


def say_error(message: str) -> None:
    print(f"Error: {printable(message)}", file=sys.stderr)


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2, allow_nan=False))


class _Result(Protocol):
    def to_dict(self) -> object: ...


def print_result(result: _Result, *, as_json: bool) -> None:
    if as_json:
        print_json(result.to_dict())
    else:
        print(result, flush=True)


@contextmanager
def progress() -> Iterator[None]:
    """Show the current step on one line of a terminal, and nothing in a pipe."""
    if not sys.stderr.isatty():
        yield
        return
    from rich.console import Console
    from rich.control import Control
    from rich.segment import ControlType

    console = Console(stderr=True, markup=False, emoji=False, highlight=False)

    def show(step: str) -> None:
        if not console.is_dumb_terminal:
            console.control(Control((ControlType.ERASE_IN_LINE, 0)))
            console.print(printable(step), end="", width=console.width - 1, no_wrap=True)
            console.control(Control(ControlType.CARRIAGE_RETURN))  # So that a notice writes over the step.

    try:
        with listening(lambda step: show(f"{step}…")):
            yield
    finally:
        show("")


def check_outputs(
    outputs: Iterable[str | Path | None], inputs: Iterable[str | Path | None] = (), kinds: Sequence[Kind] = ()
) -> None:
    """Refuse, before any long work, a file that cannot be written or that would replace another in use."""
    taken = {Path(path).expanduser().resolve(): "an input" for path in inputs if path}
    for output, kind in zip_longest(outputs, kinds):
        if not output:
            continue
        given = Path(output).expanduser()
        if given.is_dir():
            raise DataError(f"Cannot write {output}: it is a folder. Give a file name.")
        if given.exists() and not given.is_file():
            continue  # A device or a pipe.
        path = given.resolve()
        for other, role in taken.items():
            if path == other or (path.exists() and _is_among(path, other)):
                raise OptionError(f"{output} is {role} too, and would be overwritten. Choose another name.")
        if not path.parent.is_dir():
            raise DataError(f"Cannot write {output}: there is no folder {given.parent}.")
        if not os.access(path.parent, os.W_OK) or (path.exists() and not os.access(path, os.W_OK)):
            raise DataError(f"Cannot write {output}: permission denied.")
        if kind:
            check_kind(output, kind)
        taken[path] = "another output"


def _is_among(path: Path, given: Path) -> bool:
    """Whether a file is one that a name, a folder or a glob stands for."""
    from cleartree.data.read.source import table_files

    try:
        return any(file.exists() and path.samefile(file) for file in table_files(str(given)))
    except DataError:
        return False
