"""A draft through time: its stages, undoing and redoing, its file, and its sealed test rows."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from itertools import accumulate
from pathlib import Path

from cleartree._support.errors import DataError, OptionError
from cleartree._support.files import PathLike, write_whole
from cleartree.model import Model, load
from cleartree.recipe import Recipe, Step, read_recipe
from cleartree.recipe.actions import ACTIONS, learned_at, learner_of, mark_of, replay_step
from cleartree.recipe.conditions import where_is
from cleartree.recipe.questions import arguments_of
from cleartree.recipe.stage import Stage
from cleartree.recipe.training import TrainingSet
from cleartree.tree import edits
from cleartree.tree.fitted import FittedTree
from cleartree.tree.question import Paths, Question, chain_under
from cleartree.workflow.fit import prepare, validate
from cleartree.workflow.result import FitResult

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
        given = file if self._written else options.get("recipe")
        recipe = Recipe()
        if start is not None:
            if options.get("recipe") is not None:
                raise OptionError("`start` and `recipe` each say where the draft begins. Give only one.")
            tree = (start if isinstance(start, Model) else load(start))._tree
            options, recipe = _options_after(tree, options), Recipe(tuple(_steps_of(tree)))
        if given is not None:
            recipe = read_recipe(given)
        others = {name: value for name, value in options.items() if name not in ("target", "recipe")}
        target = options["target"]  # The command line gives even one as a list.
        target = target[0] if isinstance(target, list) and len(target) == 1 else target
        with prepare(data, target, others, by_position=recipe.by_position) as table:
            self._table, self._version = table, recipe.version
            self._first = Stage.first(TrainingSet(table.training, table.schema, table.settings))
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
        return Recipe(self.stage.steps, self._tested, self._version)

    @property
    def notices(self) -> list[str]:
        return [*self.stage.notices, *self._table.notices, *self.stage.training.notices]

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
            content = Recipe(stages[at].steps, tested, self._version).text().encode()
            write_whole(self.file, content, "recipe")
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
        return any(mark.startswith(self.stage.training.fingerprint) for mark in self._tested)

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
        lines = enumerate(step.as_python() for step in stage.steps)
        steps = (f"# {line}" if at in stage.skipped else line for at, line in lines)
        return "\n".join(
            ["import cleartree", "", f"draft = cleartree.Draft({self._table.arguments})", *steps]
        )


# Beginning with a saved model.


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
    return {
        **given,
        **{name: value for name, value in inherited.items() if value and given.get(name) is None},
    }


def _steps_of(tree: FittedTree) -> Iterator[Step]:
    """The steps that make a saved model's splits and labels again."""
    nodes, schema, paths = tree.nodes, tree.schema, Paths(tree.nodes)
    by_hand, labels = edits.by_hand(tree), edits.labels(tree)
    for node in nodes.questions.tolist():
        column = schema.features[nodes.feature[node]]
        question = Question.of(nodes, chain_under(nodes, node).splits, column)
        arguments = {"column": column.name, **arguments_of(question, column)}
        yield Step(
            "split", where_is(paths, schema, node), arguments | ({} if by_hand[node] else {"by_hand": False})
        )
    for node, text in enumerate(labels):
        if text and not nodes.joints[node] and (not node or text != labels[nodes.asked_by[node]]):
            yield Step("label", where_is(paths, schema, node), {"text": text})
