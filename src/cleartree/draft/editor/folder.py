"""The folder in which the page keeps its work: copies of tables, recipes, results and a list of them."""

import filecmp
import json
import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import NamedTuple

from cleartree._support.errors import DataError
from cleartree._support.files import whole_file
from cleartree._support.runtime import spell_bytes
from cleartree.recipe import read_recipe

LARGEST_UPLOAD = 500 * 10**6
TOO_LARGE = (
    f"The page takes files of up to {spell_bytes(LARGEST_UPLOAD)}. "
    "To open a larger one where it lies, run: cleartree edit FILE"
)
_SUFFIXES = re.compile(r"(\.\w+)?(\.(gz|bz2|xz|zip))?$", re.IGNORECASE)
_LONGEST_NAME = 60  # Characters may take four bytes each, and a file system allows 255.


class Entry(NamedTuple):
    """A piece of work."""

    data: str
    options: dict[str, object]
    recipe: str
    model: str
    report: str

    @property
    def changed(self) -> str:
        return f"{datetime.fromtimestamp(Path(self.recipe).stat().st_mtime):%d %b %Y, %H:%M}"


class Folder:
    """It is made when there is first something to keep, and nothing in it is replaced by other work."""

    def __init__(self, path: Path) -> None:
        self.path = path.expanduser().absolute()
        self._list = self.path / "recent.txt"

    def keep(self, file: Path, name: str) -> Path:
        """A copy of a table. Its name comes from the page, so it can lead to no other folder."""
        name = (
            re.sub(r"[^\w .()-]", "_", re.split(r"[/\\]", name)[-1])[-_LONGEST_NAME:].strip(" .") or "table"
        )
        stem = _SUFFIXES.sub("", name, count=1)
        copies = _numbered(self.path / "tables", stem, name.removeprefix(stem))
        copy = next(each for each in copies if not each.exists() or filecmp.cmp(each, file, shallow=False))
        if not copy.exists():
            with whole_file(copy, "table") as scratch:
                shutil.copyfile(file, scratch)
        return copy

    def unused(self, recipe: str) -> Path:
        stem = recipe.removesuffix(".recipe.json")
        return next(each for each in _numbered(self.path, stem, ".recipe.json") if not each.exists())

    @property
    def recent(self) -> list[Entry]:
        """The latest first, without those whose files have gone."""
        entries = {}  # Work that had no step left no recipe, and its name may have been used again.
        for line in self._list.read_bytes().splitlines() if self._list.exists() else ():
            with suppress(ValueError, TypeError):
                entry = Entry(**json.loads(line))
                entries[entry.recipe] = entry
        kept = [each for each in entries.values() if Path(each.recipe).exists() and Path(each.data).exists()]
        return sorted(kept, key=lambda each: -Path(each.recipe).stat().st_mtime)

    def remember(self, entry: Entry) -> None:
        self.path.mkdir(parents=True, exist_ok=True)
        with self._list.open("a", encoding="utf-8") as lines:
            print(json.dumps(entry._asdict(), default=str), file=lines)

    @property
    def tested(self) -> list[str]:
        """The marks of all test scores that were seen here, since starting again does not unsee them."""
        marks: set[str] = set()
        for entry in self.recent:
            with suppress(DataError):
                marks.update(read_recipe(entry.recipe).tested)
        return sorted(marks)


def _numbered(folder: Path, stem: str, suffix: str) -> Iterator[Path]:
    folder.mkdir(parents=True, exist_ok=True)
    return (folder / (f"{stem}-{number}{suffix}" if number > 1 else stem + suffix) for number in count(1))
