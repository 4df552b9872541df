"""A recipe: a draft's steps as JSON that people can read, write and keep under version control.

`actions` carries the steps out. Each leads from one `stage` to the next, on one `training` set.
"""

import hashlib
import json
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeAlias

from cleartree._support.errors import DataError, did_you_mean
from cleartree._support.text import listed
from cleartree.options import OPTIONS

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
