"""A draft through time: its stages, undoing and redoing, its file, and its sealed test rows."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from itertools import accumulate
from pathlib import Path

from cleartree._support.errors import DataError, OptionError
from cleartree._support.files import PathLike, write_whole
from cleartree.model import Model, load
from cleartree.recipe.bench import Bench
from cleartree.recipe.recipe import Recipe, read_recipe
from cleartree.recipe.replay import ACTIONS, learned_at, learner_of, mark_of, replay_step
from cleartree.recipe.stage import Stage
from cleartree.recipe.starting import options_after, steps_of
from cleartree.tree.fitted import FittedTree
from cleartree.workflow.fit import prepare, validate
from cleartree.workflow.result import FitResult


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
        given = file if self._written else options.get("recipe")
        recipe = Recipe()
        if start is not None:
            if options.get("recipe") is not None:
                raise OptionError("`start` and `recipe` each say where the draft begins. Give only one.")
            tree = (start if isinstance(start, Model) else load(start))._tree
            options, recipe = options_after(tree, options), Recipe(tuple(steps_of(tree)))
        if given is not None:
            recipe = read_recipe(given)
        others = {name: value for name, value in options.items() if name not in ("target", "recipe")}
        target = options["target"]  # The command line gives even one as a list.
        target = target[0] if isinstance(target, list) and len(target) == 1 else target
        with prepare(data, target, others) as table:
            self._table = table
            self._first = Stage.first(Bench(table.training, table.schema, table.settings))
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
        return learned_at(self.stage, self._tested).tree

    @property
    def recipe(self) -> Recipe:
        return Recipe(self.stage.steps, self._tested)

    @property
    def notices(self) -> list[str]:
        return [*self.stage.notices, *self._table.notices, *self.stage.bench.notices]

    # Changes.

    def edit(self, action: str, node: object, **arguments: object) -> None:
        self._require_own_file()
        stage = ACTIONS[action](self.stage, self.stage.find(node), **arguments)
        self._move_to([*self._stages[: self._at + 1], stage], self._at + 1, self._tested)

    @property
    def can_undo(self) -> bool:
        return self._at > 0

    @property
    def can_redo(self) -> bool:
        return self._at + 1 < len(self._stages)

    def undo(self) -> bool:
        if possible := self.can_undo:
            self._move_to(self._stages, self._at - 1, self._tested)
        return possible

    def redo(self) -> bool:
        if possible := self.can_redo:
            self._move_to(self._stages, self._at + 1, self._tested)
        return possible

    def finish(self) -> FitResult:
        self._require_own_file()
        learned = learned_at(self.stage, self._tested)
        result = validate(self._table, learned, learner_of(self.recipe))
        seen = (mark_of(self.stage),) if result.evaluation is not None else ()
        self._move_to(self._stages, self._at, tuple(dict.fromkeys((*self._tested, *seen))))
        result._command = f"{self.as_python()}\nresult = draft.finish()"
        return result

    def _move_to(self, stages: list[Stage], at: int, tested: tuple[str, ...]) -> None:
        self._require_own_file()
        if self.file:
            content = Recipe(stages[at].steps, tested).text().encode()
            write_whole(self.file, content)
            self._written = content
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
    def were_tests_seen(self) -> bool:
        return any(mark.startswith(self.stage.bench.fingerprint) for mark in self._tested)

    @property
    def _has_test_rows(self) -> bool:
        return self._table.test is not None or self._table.options.validation.test_data is not None

    @property
    def about_test(self) -> str:
        if self.were_tests_seen:
            return "test scores seen"
        return "test rows sealed" if self._has_test_rows else "no test rows"

    @property
    def before_finishing(self) -> str:
        if self.were_tests_seen:
            return "Test scores have been seen already. If the tree has changed since, its report says so."
        later = "You can go on editing, but every later result will say that you had seen the scores."
        if self._has_test_rows:
            return f"Finishing opens the test rows, and scores the tree on them. {later}"
        if self._table.cross_validates:
            return f"No rows were set aside, so finishing scores the recipe by cross-validation. {later}"
        return "No rows were set aside, so the tree will have no test scores."

    def as_python(self) -> str:
        stage = self.stage
        steps = ("# " * (at in stage.skipped) + step.as_python() for at, step in enumerate(stage.steps))
        return "\n".join(
            ["import cleartree", "", f"draft = cleartree.Draft({self._table.arguments})", *steps]
        )
