"""A recipe: a draft's steps as JSON that people can read, write and keep under version control.

`actions` carries the steps out. Each leads from one `stage` to the next, on one `training` set.
"""

import hashlib
import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeAlias

import numpy as np

from cleartree._support.addresses import is_address
from cleartree._support.errors import DataError, OptionError, did_you_mean, flag
from cleartree._support.text import listed
from cleartree.data.read.source import is_database
from cleartree.options import GOALS, OPTIONS

Json: TypeAlias = "str | int | float | bool | Sequence[Json] | Mapping[str, Json] | None"
Where: TypeAlias = Mapping[str, Json]  # A condition for each column on the way to a node.
_VERSION_KEY, _VERSION = "cleartree_recipe", 2
# What each action takes. These are the keywords of the method of `Draft` that has its name.
ARGUMENTS = {
    "split": ("column", "at", "missing", "others", "keep_below", "by_hand"),
    "grow": ("max_depth", "drop", "prune"),
    "collapse": (),
    "lock": ("locked",),
    "label": ("text",),
}
_NEEDED = {"split": "column", "label": "text"}
_ABOUT = ("table", "start", "options", "tested")


@dataclass(frozen=True)
class Step:
    action: str
    where: Where = field(default_factory=dict)
    arguments: Mapping[str, Json] = field(default_factory=dict)

    def to_dict(self) -> dict[str, Json]:
        return {"do": self.action, **({"where": self.where} if self.where else {}), **self.arguments}

    def as_python(self) -> str:
        arguments = dict(self.arguments)
        given = [repr(self.where or 0)] if self.where or self.action != "grow" else []
        if self.action in _NEEDED:
            given.append(repr(arguments.pop(_NEEDED[self.action])))
        given += [f"{name}={value!r}" for name, value in arguments.items()]
        return f"draft.{self.action}({', '.join(given)})"

    def __str__(self) -> str:
        return json.dumps(self.to_dict(), ensure_ascii=False)


@dataclass(frozen=True)
class Recipe:
    steps: tuple[Step, ...] = ()
    # A mark of the table and of the predictions, for each time that test scores were seen.
    tested: tuple[str, ...] = ()
    version: int = _VERSION
    options: Mapping[str, Json] = field(default_factory=dict)
    # These tell one piece of work from another: its table's file, and a mark of the model that it began as.
    table: str = ""
    start: str = ""

    @property
    def by_position(self) -> bool:
        """Version 1 was made on rows that were divided by position. Others would grow other nodes to edit."""
        return self.version == 1

    def to_dict(self) -> dict[str, Json]:
        """A copy, so that nothing done to it reaches the draft."""
        copy: dict[str, Json] = json.loads(self.text())
        return copy

    def text(self) -> str:
        """One step to a line, so that a change of one step is a change of one line."""
        steps = ",".join(f"\n    {step}" for step in self.steps)
        head = {_VERSION_KEY: self.version, **{name: getattr(self, name) for name in _ABOUT}}
        lines = (
            f'  "{name}": {json.dumps(each, ensure_ascii=False)},\n' for name, each in head.items() if each
        )
        return f'{{\n{"".join(lines)}  "steps": [{steps}\n  ]\n}}\n'


def digest(texts: Iterable[object]) -> str:
    return hashlib.sha256(ascii([*map(str, texts)]).encode()).hexdigest()[:8]


def read_recipe(given: object) -> Recipe:
    """From a file's path, from `Draft.recipe`, or from just its list of steps."""
    origin = "The recipe"
    if isinstance(given, str | os.PathLike):
        origin, given = f"The recipe {os.fspath(given)}", _read_file(Path(given).expanduser())
    if isinstance(given, list | tuple):
        given = {"steps": given}
    if not isinstance(given, Mapping) or not isinstance(given.get("steps"), list | tuple):
        raise DataError(
            f'{origin} has no list of "steps". A saved model is not a recipe, but can start a draft.'
        )
    _refuse_unknown(given, (_VERSION_KEY, "steps", *_ABOUT), origin)
    if (version := given.get(_VERSION_KEY, _VERSION)) not in (1, _VERSION):
        raise DataError(f"{origin} is of version {given[_VERSION_KEY]!r}. Upgrade cleartree to read it.")
    if not isinstance(tested := given.get("tested", ()), list | tuple):
        raise DataError(f'{origin} has a "tested" that is not a list.')
    if not isinstance(options := given.get("options", {}), Mapping):
        raise DataError(f'{origin} needs "options" such as {{"max_depth": 3}}.')
    _refuse_unknown(options, list(OPTIONS), origin)
    table, start = (str(given.get(name, "")) for name in ("table", "start"))
    steps = (_read_step(step, f"{origin}, in step {at},") for at, step in enumerate(given["steps"], 1))
    return Recipe(tuple(steps), tuple(map(str, tested)), int(version), options, table, start)


def _read_file(path: Path) -> object:
    try:
        content = path.read_bytes()
    except OSError as error:
        raise DataError(f"Cannot read the recipe {path}: {error.strerror}.") from error
    try:
        return json.loads(content, object_pairs_hook=_without_repeats)
    except UnicodeDecodeError:
        raise DataError(f"The recipe {path} is not in UTF-8. Save it in that encoding.") from None
    except (ValueError, RecursionError) as error:
        raise DataError(f"The recipe {path} is not JSON: {error}.") from None


def _without_repeats(pairs: list[tuple[str, Json]]) -> dict[str, Json]:
    """Python would keep the last of two conditions on one column, and so name another node."""
    if len(found := dict(pairs)) < len(pairs):
        names = [name for name, _ in pairs]
        raise ValueError(f"{max(names, key=names.count)!r} is given twice in one object")
    return found


def _read_step(given: object, origin: str) -> Step:
    try:
        step = json.loads(json.dumps(given, allow_nan=False))
    except (TypeError, ValueError) as error:
        raise DataError(f"{origin} holds something that is not JSON: {error}.") from None
    action = step.pop("do", None) if isinstance(step, dict) else None
    if not isinstance(action, str) or action not in ARGUMENTS:
        actions = listed([f'"{name}"' for name in ARGUMENTS], joiner="or")
        raise DataError(f'{origin} needs a "do" that is {actions}.')
    if not isinstance(where := step.pop("where", {}), dict):
        raise DataError(f'{origin} needs a "where" such as {{"age": "<= 25"}}.')
    _refuse_unknown(step, ARGUMENTS[action], origin)
    if action in _NEEDED and not isinstance(step.get(_NEEDED[action]), str):
        raise DataError(f'{origin} needs a "{_NEEDED[action]}" in quotation marks.')
    return Step(action, where, step)


def _refuse_unknown(names: Iterable[object], known: Sequence[str], origin: str) -> None:
    for name in names:
        if name not in known:
            raise DataError(f"{origin} has the unknown key {name!r}.{did_you_mean(str(name), known)}")


# The options of `fit` that a recipe holds, so that it builds the same tree when they are not given again.

_PAIRS = "cleartree_pairs"  # Holds a mapping whose keys are not all text, as JSON's must be.
_NOT_KEPT = ("recipe", "n_jobs", "memory_limit", "scheduler")  # They belong to one run on one machine.
_TESTS = ("validation", "test_size", "test_data", "test_latest")
_ABOUT_THE_TARGET = (
    "task",
    "positive",
    "negative",
    "criterion",
    "objective",
    "class_weight",
    "monotonic_cst",
)


def kept_options(given: Mapping[str, object]) -> dict[str, Json]:
    """As JSON. Null stands for what must be given again: a table in memory, or an address."""
    given = {**given, "seed": given.get("random_state") or given.get("seed")}
    return {
        name: None if name in ("test_data", "codebook") and not is_path(value) else _as_json(value)
        for name in OPTIONS
        if name not in _NOT_KEPT and (value := given.get(name)) is not None
    }


def is_path(given: object) -> bool:
    return isinstance(given, str | os.PathLike) and not is_address(os.fspath(given))


def as_list(given: object) -> list[object] | None:
    if isinstance(given, set | frozenset):
        return sorted(given, key=str)
    if isinstance(given, np.ndarray):
        return list(given) if given.ndim else None
    return list(given) if isinstance(given, Sequence) and not isinstance(given, str | bytes) else None


def _as_json(value: object) -> Json:
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, Mapping):
        if all(isinstance(key, str) for key in value):
            return {key: _as_json(each) for key, each in value.items()}
        return {_PAIRS: _as_json(list(value.items()))}
    if (items := as_list(value)) is not None:
        return [_as_json(item) for item in items]
    return value if isinstance(value, str | int | float | None) else str(value)


def _from_json(value: object) -> object:
    if isinstance(value, dict) and list(value) == [_PAIRS]:
        return {tuple(key) if isinstance(key, list) else key: each for key, each in value[_PAIRS]}
    return value


@contextmanager
def with_options(
    kept: Mapping[str, Json], data: object, given: Mapping[str, object]
) -> Iterator[dict[str, object]]:
    """Those given, and the recipe's for the rest. An error about one of the recipe's says whose it is."""
    given = {name: value for name, value in given.items() if name != "target" or value is not None}
    replaced = {*given, *_NOT_KEPT, *(["seed"] if "random_state" in given else [])}
    for rivals in (_TESTS, GOALS):
        if any(given.get(name) is not None for name in rivals):
            replaced.update(rivals)
    if "target" in given and "target" in kept and targets(given) != targets(kept):
        replaced.update(_ABOUT_THE_TARGET, _in_group("Outcomes"), _in_group("Operating point"))
    if not isinstance(data, str | os.PathLike | list | tuple):
        replaced.update(_in_group("Reading files"))
    if "query" in kept and not any(map(is_database, (data, {**kept, **given}.get("test_data")))):
        replaced.add("query")
    taken = {name: _from_json(value) for name, value in kept.items() if name not in replaced}
    if lacking := [flag(name) for name, value in taken.items() if value is None]:
        raise OptionError(
            f"The recipe was made with {listed(lacking)}, which it cannot hold. Give that again."
        )
    try:
        yield {**taken, **given}
    except DataError as error:
        if blamed := [flag(name, value) for name, value in taken.items() if flag(name) in str(error)]:
            error.args = (f"{error} The recipe gives {listed(blamed)}.",)
        raise


def targets(options: Mapping[str, object]) -> list[object]:
    """The command line gives even one as a list."""
    return as_list(target := options.get("target")) or [target]


def _in_group(group: str) -> list[str]:
    return [name for name, option in OPTIONS.items() if option.group == group]
