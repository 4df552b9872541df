"""The folder in which the page keeps its work: copies of tables, recipes, models and reports."""

import filecmp
import re
import shutil
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from cleartree._support.errors import DataError
from cleartree._support.files import numbered, whole_file
from cleartree._support.runtime import spell_bytes
from cleartree._support.text import counted, listed
from cleartree.data.infer.roles import as_texts
from cleartree.draft.editor.session import Destinations
from cleartree.draft.history import TABLE_SUFFIXES
from cleartree.recipe import Recipe, digest, read_recipe

LARGEST_UPLOAD = 500 * 10**6
TOO_LARGE = (
    f"The page takes files of up to {spell_bytes(LARGEST_UPLOAD)}. "
    "To open a larger one where it lies, run: cleartree edit FILE"
)
_LONGEST_NAME = 60  # Characters may take four bytes each, and a file system allows 255.


class Recent(NamedTuple):
    file: Path
    recipe: Recipe
    data: str

    @staticmethod
    def of(file: Path) -> "Recent":
        recipe = read_recipe(file)
        table = recipe.table.removesuffix(f", sheet {recipe.options.get('sheet')}")
        return Recent(file, recipe, str((file.parent / table).resolve()) if table else "")

    @property
    def view(self) -> list[str]:
        """Its key, its title, and what tells it from other work on the same table."""
        title = f"{listed(as_texts(self.recipe.options.get('target')))} in {Path(self.data).name}"
        if self.recipe.options.get("algorithm") == "chaid":
            title += ", as segments"
        elif "min_sensitivity" in self.recipe.options:
            title += ", to find cases"
        done = "Finished" if Destinations.beside(self.file).model.exists() else "Not finished"
        changed = f"{datetime.fromtimestamp(self.file.stat().st_mtime):%d %b %Y, %H:%M}"
        return [digest([self.file]), title, f"{done} · {counted(len(self.recipe.steps), 'step')} · {changed}"]


class Folder:
    """It is made when there is first something to keep, and nothing in it is replaced by other work."""

    def __init__(self, path: Path) -> None:
        self.path = path.expanduser().resolve()
        self.tables = self.path / "tables"

    def keep(self, file: Path, name: str) -> Path:
        """A copy of a table. Its name comes from the page, so it can lead to no other folder."""
        name = re.sub(r"[^\w .()-]", "_", re.split(r"[/\\]", name)[-1])
        name = name[-_LONGEST_NAME:].strip(" .") or "table"
        stem = TABLE_SUFFIXES.sub("", name, count=1)
        copies = numbered(self.tables, stem, name.removeprefix(stem))
        copy = next(each for each in copies if not each.exists() or filecmp.cmp(each, file, shallow=False))
        if not copy.exists():
            self.tables.mkdir(parents=True, exist_ok=True)
            with whole_file(copy, "table") as scratch:
                shutil.copyfile(file, scratch)
        return copy

    def unused(self, recipe: str) -> Path:
        self.path.mkdir(parents=True, exist_ok=True)
        stem = recipe.removesuffix(".recipe.json")
        return next(each for each in numbered(self.path, stem, ".recipe.json") if not each.exists())

    @property
    def recent(self) -> list[Recent]:
        """The latest first, with what commands have left in the current folder."""
        found = []
        for file in {*self.path.glob("*.recipe.json"), *Path.cwd().glob("*.recipe.json")}:
            with suppress(DataError):
                found.append(Recent.of(file))
        return sorted((each for each in found if each.data), key=lambda each: -each.file.stat().st_mtime)

    @property
    def tested(self) -> tuple[str, ...]:
        """The marks of all test scores that were seen here, since starting again does not unsee them."""
        return tuple(sorted({mark for each in self.recent for mark in each.recipe.tested}))
