"""The options of `fit` that a recipe holds, so that it builds the same tree when they are not given again."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from cleartree._support.addresses import is_address
from cleartree._support.errors import DataError, OptionError, flag
from cleartree._support.text import listed
from cleartree.data.read.source import is_database
from cleartree.options import GOALS, OPTIONS
from cleartree.recipe import Json
from cleartree.recipe.conditions import as_list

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
