"""A draft through time: its stages, undoing and redoing, its file, and its sealed test rows."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import accumulate
from pathlib import Path

from cleartree._support.addresses import without_password
from cleartree._support.errors import DataError, OptionError, flag
from cleartree._support.files import PathLike, numbered, write_whole
from cleartree.model import Model, load
from cleartree.recipe import Recipe, is_path, kept_options, read_recipe, targets, with_options
from cleartree.recipe.actions import (
    ACTIONS,
    learn_by,
    learned_at,
    marks_seen,
    predictions_mark,
    replay_step,
    steps_of,
    table_mark,
)
from cleartree.recipe.stage import Stage
from cleartree.recipe.training import TrainingSet
from cleartree.tree.fitted import FittedTree
from cleartree.workflow.fit import prepare, validate
from cleartree.workflow.result import FitResult

TABLE_SUFFIXES = re.compile(r"(\.[a-z]\w*)?(\.(gz|bz2|xz|zip|zst))?$", re.IGNORECASE)
_ABOUT_KINDS = ("categorical", "ordinal", "numeric", "codebook")


class History:
    """With a `file`, the recipe is resumed from it, and each change is written there before it counts."""

    def __init__(
        self,
        data: object,
        options: Mapping[str, object],
        *,
        start: Model | PathLike | None = None,
        file: Path | None = None,
    ) -> None:
        self.file, self.revision = file, 0
        self.on_change: Callable[[], None] = lambda: None
        self._written = self._on_disk()
        if start is not None and options.get("recipe") is not None:
            raise OptionError("`start` and `recipe` each say where the draft begins. Give only one.")
        given = file if self._written else options.get("recipe")
        recipe = Recipe() if given is None else read_recipe(given)
        if start is not None:
            tree = _tree_of(start)
            if given is None:
                options = _options_after(tree, options)
                recipe = Recipe(tuple(steps_of(tree)), start=predictions_mark(tree))
            elif recipe.start != predictions_mark(tree):
                raise OptionError(
                    f"{file} holds work that did not begin with that model. Leave out {flag('start')} to "
                    "resume it, or keep the new work in another file."
                )
        self._options_on_disk = recipe.options
        with with_options(recipe.options, data, options) as chosen:
            chosen.pop("recipe", None)
            target, *others = targets(chosen)
            chosen["target"] = [target, *others] if others else target
            with prepare(data, chosen["target"], chosen, by_position=recipe.by_position) as table:
                self._table, self._mark = table, table_mark(table.plan)
                self._first = Stage.first(TrainingSet(table.training, table.schema, table.settings))
        name = _table_name(data, chosen, file.parent) if file else ""
        own = recipe.table if self._written and recipe.table else name
        self._about = replace(recipe, options=kept_options(chosen), table=own)
        # Results on another table than the recipe's own get names of their own, so as to replace none.
        self.stem = file.name.removesuffix(".json").removesuffix(".recipe") if file else "tree"
        if own != name and name:
            self.stem += f".{_words(name)}"
        self._begin(recipe)
        if given is None:  # A model is where the draft begins, and no step to undo.
            self._stages, self._at = [self.stage], 0

    def _begin(self, recipe: Recipe) -> None:
        self._stages = list(accumulate(recipe.steps, replay_step, initial=self._first))
        self._at, self._tested = len(recipe.steps), recipe.tested

    @property
    def stage(self) -> Stage:
        return self._stages[self._at]

    @property
    def tree(self) -> FittedTree:
        return learned_at(self.stage, self._mark, self._tested).tree

    @property
    def recipe(self) -> Recipe:
        return replace(self._about, steps=self.stage.steps, tested=self._tested)

    @property
    def notices(self) -> list[str]:
        return [*self.stage.notices, *self._table.notices, *self.stage.training.notices]

    # Changes.

    def edit(self, action: str, node: object, **arguments: object) -> None:
        self._require_own_file()
        stage = ACTIONS[action](self.stage, self.stage.find(node), **arguments)
        self._move_to([*self._stages[: self._at + 1], stage], self._at + 1, self._tested)

    def can_move(self, steps: int) -> bool:
        return 0 <= self._at + steps < len(self._stages)

    def move(self, steps: int) -> bool:
        """Back to undo and on to redo, if there are so many steps."""
        if possible := self.can_move(steps):
            self._move_to(self._stages, self._at + steps, self._tested)
        return possible

    @contextmanager
    def finishing(self) -> Iterator[FitResult]:
        """The scores count as seen only if the block, which hands the result over, does not fail."""
        self._require_own_file()
        learned = learned_at(self.stage, self._mark, self._tested)
        result = validate(self._table, learned, partial(learn_by, self.recipe))
        result._command = f"{self.as_python()}\nresult = draft.finish()"
        yield result
        seen = (f"{self._mark}-{predictions_mark(learned.tree)}",) if result.evaluation is not None else ()
        self._move_to(self._stages, self._at, tuple(dict.fromkeys((*self._tested, *seen))))

    def _move_to(self, stages: list[Stage], at: int, tested: tuple[str, ...]) -> None:
        self._require_own_file()
        if self.file:
            content = replace(self._about, steps=stages[at].steps, tested=tested).text().encode()
            write_whole(self.file, content, "recipe")
            self._written, self._options_on_disk = content, self._about.options
        self._stages, self._at, self._tested = stages, at, tested
        self._changed()

    def _changed(self) -> None:
        self.revision += 1
        self.on_change()

    # The file.

    def _on_disk(self) -> bytes:
        try:
            return self.file.read_bytes() if self.file and self.file.exists() else b""
        except OSError as error:
            raise DataError(f"Cannot read the recipe {self.file}: {error.strerror}.") from error

    def catch_up(self) -> bool:
        """Take up the file's steps if a person or another editor has changed it, and say whether they had."""
        if (content := self._on_disk()) in (self._written, b""):
            return False
        recipe = read_recipe(self.file)
        if recipe.options not in ({}, self._options_on_disk, self._about.options):
            raise DataError(f"The options in {self.file} were changed elsewhere. Open it again to go on.")
        self._begin(replace(recipe, tested=tuple(dict.fromkeys((*self._tested, *recipe.tested)))))
        self._written = content
        self._changed()
        return True

    def _require_own_file(self) -> None:
        if self.catch_up():
            raise DataError(
                f"{self.file} was changed elsewhere, so that was not done. The draft now follows the file."
            )

    # In words.

    @property
    def about_test(self) -> tuple[str, str]:
        """How the test rows stand in a few words, and what finishing would do."""
        table = self._table
        if marks_seen(self.stage, self._mark, self._tested):
            seen = "Test scores have been seen already. If the predictions have changed, the report says so."
            return "test scores seen", seen
        later = "You can go on editing. If the predictions change, the report will say that you saw these."
        if table.test is not None or table.options.validation.test_data is not None:
            return "test rows sealed", f"Finishing opens the test rows, and scores the tree on them. {later}"
        scores = f"finishing scores the recipe by cross-validation. {later}"
        so = scores if table.cross_validates else "the tree will have no test scores."
        return "no test rows", f"No rows were set aside, so {so}"

    def as_python(self) -> str:
        lines = ["import cleartree", "", f"draft = cleartree.Draft({self._table.arguments})"]
        for at, step in enumerate(self.stage.steps):
            lines.append(f"# {step.as_python()}" if at in self.stage.skipped else step.as_python())
        return "\n".join(lines)


# The files of a piece of work.


def recipe_file(
    folder: Path, data: str, options: Mapping[str, object], start: Model | PathLike | None = None
) -> Path:
    """DATA-TARGET.recipe.json, with a number if that holds work on another table or from another model."""
    table = _table_name(data, options, folder)
    mark = "" if start is None else predictions_mark(_tree_of(start))

    def is_for_this(file: Path) -> bool:
        if not file.is_file() or not file.stat().st_size:
            return True
        recipe = read_recipe(file)
        same_target = targets({**options, **recipe.options}) == targets(options)
        same_query = options.get("query") in (None, recipe.options.get("query"))
        return same_target and same_query and recipe.table in ("", table) and mark in ("", recipe.start)

    source = (
        TABLE_SUFFIXES.sub("", Path(data).name) if is_path(data) else without_password(data).split("://")[-1]
    )
    stem = _words(source, options.get("sheet"), *targets(options))
    return next(filter(is_for_this, numbered(folder, stem, ".recipe.json")))


def _words(*names: object) -> str:
    return "-".join(re.findall(r"\w+", " ".join(str(name) for name in names if name is not None)))[:60]


def _table_name(data: object, options: Mapping[str, object], folder: Path) -> str:
    """As seen from the recipe's folder, so that the two can be moved together."""
    if not is_path(data):
        return ""
    path, folder = Path(str(data)).expanduser().resolve(), folder.resolve()
    name = Path(os.path.relpath(path, folder) if path.anchor == folder.anchor else path).as_posix()
    return name if options.get("sheet") is None else f"{name}, sheet {options['sheet']}"


# Beginning with a saved model.


def _tree_of(start: Model | PathLike) -> FittedTree:
    return (start if isinstance(start, Model) else load(start))._tree


def _options_after(tree: FittedTree, given: Mapping[str, object]) -> dict[str, object]:
    """The given options, and else those without which the model's splits would mean something else."""
    used = [tree.schema.features[feature] for feature in tree.used_features]
    inherited: dict[str, object] = {
        "na": {column.name: list(column.missing_markers) for column in used if column.missing_markers},
        "min_cell": tree.training.min_cell,
    }
    if all(given.get(name) is None for name in _ABOUT_KINDS):
        for kind in ("categorical", "ordinal"):
            inherited[kind] = [each.name for each in used if each.kind == kind and each.storage == "number"]
    return dict(given) | {name: each for name, each in inherited.items() if each and given.get(name) is None}
