"""Writing a file whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cleartree._support.errors import DataError

PathLike = str | os.PathLike[str]


@contextmanager
def whole_file(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` if the block ends well, and vanishes otherwise."""
    given = Path(path).expanduser()
    try:
        if given.exists() and not given.is_file():
            yield given  # A device or a pipe must be written to, never replaced.
            return
        final = given.resolve()
        scratch = final.with_name(f".{os.urandom(6).hex()}{final.suffix}")
        try:
            scratch.touch(exist_ok=False)
            yield scratch
            with scratch.open("rb+") as written:
                os.fsync(written.fileno())
            if final.exists():
                shutil.copymode(final, scratch)
            scratch.replace(final)
        finally:
            scratch.unlink(missing_ok=True)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise DataError(f"Cannot write {os.fspath(path)}: {error.strerror or error}.") from error


def write_whole(path: PathLike, content: str | bytes) -> None:
    with whole_file(path) as scratch:
        scratch.write_bytes(content.encode() if isinstance(content, str) else content)
