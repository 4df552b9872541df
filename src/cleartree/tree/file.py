"""The model file: versioned JSON under a checksum. docs/model-format.md describes it."""

import hashlib
import json
import math
import os
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import is_dataclass, replace
from functools import cache
from itertools import chain
from pathlib import Path
from types import NoneType
from typing import Literal, NewType, TypeVar, get_args, get_origin, get_type_hints

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.errors import DataError
from cleartree._support.files import PathLike, write_whole
from cleartree._support.text import printable
from cleartree.tree.checks import Damage, check_tree, require
from cleartree.tree.column import Column
from cleartree.tree.fitted import FittedTree, Note, Training
from cleartree.tree.nodes import Nodes
from cleartree.tree.schema import Label, Schema, Target

Document = dict[str, object]
T = TypeVar("T")

FORMAT = "cleartree"
VERSION = 2
MOST_BYTES = 256 * 2**20

_CELL_TYPES: dict[str, set[type]] = {"b": {bool}, "i": {int}, "f": {int, float, str, NoneType}}
_NOT_FINITE = {None: math.nan, "inf": math.inf, "-inf": -math.inf}  # JSON has no such numbers.
_SURROGATE = re.compile("[\ud800-\udfff]")
_TOO_LARGE = f"is larger than the {MOST_BYTES >> 20} MiB that a model file may be"
_WAY_OUT = "Use an intact copy, or make the model again with `cleartree fit DATA --target COLUMN -o MODEL`."


def save(tree: FittedTree, path: PathLike) -> None:
    try:
        check_tree(tree)  # A file that would not load is better refused while the model is still at hand.
        document = {"format": FORMAT, "version": VERSION, **_members_of(FittedTree, _zero_one_in_notes(tree))}
        content = (_laid_out(document | {"checksum": checksum(document)}) + "\n").encode()
    except (Damage, UnicodeEncodeError) as error:
        raise DataError(f"Cannot save {os.fspath(path)}: {printable(str(error))}.") from error
    if len(content) > MOST_BYTES:
        raise DataError(f"Cannot save {os.fspath(path)}: it {_TOO_LARGE}. Prune the tree first.")
    write_whole(path, content, "model")


def load(path: PathLike, check_outcome: Callable[[Target], None] | None = None) -> FittedTree:
    name = printable(os.fspath(path))
    try:
        with Path(path).expanduser().open("rb") as file:
            too_large = os.fstat(file.fileno()).st_size > MOST_BYTES
            content = b"" if too_large else file.read(MOST_BYTES + 1)  # A pipe does not tell its size.
    except OSError as error:
        raise DataError(f"Cannot read the model {name}: {error.strerror or error}.") from error
    if too_large or len(content) > MOST_BYTES:
        raise DataError(f"{name} {_TOO_LARGE}. Check that it is the model and not the data.")
    try:
        check_tree(tree := _tree_in(content, name), check_outcome)
    except Damage as error:
        raise DataError(f"The model {name} is damaged: {printable(str(error))}. {_WAY_OUT}") from error
    return tree


def checksum(document: Document) -> str:
    """Of the content and not the bytes, so that new line endings or indentation do no harm."""
    content = {key: value for key, value in document.items() if key != "checksum"}
    text = json.dumps(content, sort_keys=True, separators=(",", ":"), allow_nan=False)
    return hashlib.sha256(text.encode()).hexdigest()


def _tree_in(content: bytes, name: str) -> FittedTree:
    try:
        document = json.loads(content, object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError):
        require(f'"{FORMAT}"'.encode() not in content[:100], "it is cut short, or is no longer JSON")
        document = None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise DataError(
            f"{name} is not a cleartree model. Give a file that `cleartree fit -o` or `save` wrote."
        )
    version = document.get("version")
    if type(version) is int and version > VERSION:
        raise DataError(
            f"{name} is in a newer version of the model format than this cleartree reads, which is "
            f"version {VERSION}. Upgrade cleartree."
        )
    if type(version) is not int or version < 1:
        raise Damage(f"its version is not a number from 1 to {VERSION}")
    try:
        intact = document.get("checksum") == checksum(document)
    except (ValueError, RecursionError):  # NaN, infinity or deep nesting, none of which `save` writes.
        intact = False
    require(intact, "it was edited after it was saved, for its checksum does not match")
    members = {key: value for key, value in document.items() if key not in ("format", "version", "checksum")}
    tree = _read(FittedTree, members, "model")
    assert isinstance(tree, FittedTree)
    return _zero_one_in_columns(tree)


def _zero_one_in_notes(tree: FittedTree) -> FittedTree:
    """It changes only words, so it is a note, which a release that does not know it passes over."""
    names = tuple(column.name for column in tree.schema.features if column.zero_one)
    return replace(tree, training=tree.training.with_notes(zero_one=names)) if names else tree


def _zero_one_in_columns(tree: FittedTree) -> FittedTree:
    notes = dict(tree.training.notes)
    if not isinstance(names := notes.pop("zero_one", None), tuple):
        return tree
    features = tuple(replace(column, zero_one=column.name in names) for column in tree.schema.features)
    schema, training = replace(tree.schema, features=features), replace(tree.training, notes=notes)
    return replace(tree, schema=schema, training=training)


def _without_repeats(pairs: list[tuple[str, object]]) -> Document:
    require(len(members := dict(pairs)) == len(pairs), "an object names one member twice")
    return members


def _laid_out(value: object, depth: int = 0) -> str:
    """A line for each array of nodes, column and setting, which reads well and makes short diffs."""
    if isinstance(value, dict) and value and depth < 3:
        lines, brackets = [f'"{key}": {_laid_out(item, depth + 1)}' for key, item in value.items()], "{}"
    elif isinstance(value, list) and value and isinstance(value[0], dict):
        lines, brackets = [_laid_out(item, 3) for item in value], "[]"
    else:
        return json.dumps(value, ensure_ascii=False, allow_nan=False)
    margin = "\n" + "  " * depth
    return f"{brackets[0]}{margin}  " + f",{margin}  ".join(lines) + margin + brackets[1]


# The members of the file are the fields of the tree's classes, so renaming a field changes the format.
# Reading follows their declared types and not the values, so a file cannot make it go deep.

_Part = NewType("_Part", Target)
# Where the file departs from the declarations. None is no member, and a NumPy type is an array of it.
_KINDS: dict[object, dict[str, object]] = {
    Column: {"zero_one": None},
    Target: {"parts": tuple[_Part, ...]},
    _Part: {"outcome": None, "parts": None},
    Nodes: {
        **dict.fromkeys(("left", "right", "feature", "level_codes"), np.int32),
        **dict.fromkeys(("level_start", "rows", "counts"), np.int64),
        **dict.fromkeys(("missing_left", "saw_missing", "others_left"), np.bool_),
        **dict.fromkeys(("test_rows", "test_counts"), np.int64 | None),
        "rival_feature": np.int32 | None,
        "stop": np.int8,
    },
}

# Version 1 lacks these, and gets their defaults. Every other member must be there.
_ADDED: dict[type, tuple[str, ...]] = {
    Column: ("prefix", "suffix", "clock", "limits", "formatted", "missing_ranges", "order"),
    Target: ("outcome", "parts"),
    Schema: ("frequency", "costs"),
    Training: ("notes",),
    Nodes: ("figures",),
}


@cache
def _record(kind: object) -> tuple[type, dict[str, object]]:
    """The class behind an object of the file, and the kind of each member."""
    make = kind if isinstance(kind, type) else Target
    kinds = get_type_hints(make) | _KINDS.get(kind, {})
    # The long arrays go last, so that the top of the file is what a person wants to read.
    names = sorted(kinds, key=lambda name: name == "nodes")
    return make, {name: kinds[name] for name in names if kinds[name]}


def _narrowed(kind: object, value: object) -> object:
    """Of several kinds that a member may have, the one that this value claims."""
    if kind == Note:
        return tuple[Label, ...] if isinstance(value, list | tuple) else Label
    if NoneType in get_args(kind):
        kind = NoneType if value is None else get_args(kind)[0]
    return np.float64 if kind == Array else kind


def _members_of(kind: object, record: object) -> Document:
    members = {name: _written(each, getattr(record, name)) for name, each in _record(kind)[1].items()}
    if kind is Schema and not members["costs"]:  # So that readers which do not know them open the file.
        del members["costs"]
    return members


def _written(kind: object, value: object) -> object:
    kind = _narrowed(kind, value)
    if isinstance(kind, type) and issubclass(kind, np.generic):
        array = np.asarray(value)
        require(array.dtype.kind == np.dtype(kind).kind, "an array of its nodes is of the wrong type")
        cells = array.astype(object)
        if array.dtype.kind == "f":
            cells[np.isnan(array)], cells[array == np.inf], cells[array == -np.inf] = _NOT_FINITE
        return cells.tolist()
    if is_dataclass(value):
        return _members_of(kind, value)
    if get_origin(kind) is Mapping and isinstance(value, Mapping):
        return {key: _written(get_args(kind)[1], value[key]) for key in sorted(value)}
    if get_origin(kind) is tuple and isinstance(value, Iterable):
        return [_written(get_args(kind)[0], each) for each in value]
    value = value.item() if isinstance(value, np.generic) else value
    if kind is float and isinstance(value, int | float):
        return float(value) if math.isfinite(value) else None if math.isnan(value) else str(value)
    require(
        kind is NoneType or isinstance(value, str | int | float), f"{value!r} is neither text nor a number"
    )
    return value


def _read(kind: object, value: object, where: str) -> object:
    """`where` is the value's place in the file, for messages."""
    kind = _narrowed(kind, value)
    if kind is _Part or (isinstance(kind, type) and is_dataclass(kind)):
        (make, kinds), members = _record(kind), _typed(value, dict, where)
        for name in members:
            require(name in kinds, f"{where} has an unknown member {name[:40]!r}")
        for name in kinds:
            require(name in members or name in _ADDED.get(make, ()), f"{where} has no {name}")
        return make(**{name: _read(kinds[name], each, f"{where}.{name}") for name, each in members.items()})
    if isinstance(kind, type) and issubclass(kind, np.generic):
        return _array(_typed(value, list, where), kind, where)
    if kind is float:
        return float(_flat_array([value], np.float64, where)[0])
    origin, arguments = get_origin(kind), get_args(kind)
    if origin is tuple:
        return tuple(_read(arguments[0], each, where) for each in _typed(value, list, where))
    if origin is Mapping:
        return {
            _read(str, key, where): _read(arguments[1], each, f"{where}.{key[:40]}")
            for key, each in _typed(value, dict, where).items()
        }
    if origin is Literal:
        require(value in arguments, f"{where} is none of {', '.join(arguments)}")
    else:
        require(
            type(value) in (arguments or [kind]), f"{where} is not of type {getattr(kind, '__name__', 'str')}"
        )
        require(not (isinstance(value, str) and _SURROGATE.search(value)), f"{where} is not valid Unicode")
    return value


def _typed(value: object, container: type[T], where: str) -> T:
    if not isinstance(value, container):
        raise Damage(f"{where} is not {'a list' if container is list else 'an object'}")
    return value


def _array(entries: list[object], dtype: type, where: str) -> Array:
    """Of one number, or one list of numbers, for each entry. `check_tree` sees to its shape."""
    rows = [entry for entry in entries if isinstance(entry, list)]
    if not rows:
        return _flat_array(entries, dtype, where)
    is_even = len(rows) == len(entries) and len(set(map(len, rows))) == 1
    require(is_even, f"{where} is not a list of lists of one length")
    return _flat_array([*chain.from_iterable(rows)], dtype, where).reshape(len(rows), len(rows[0]))


def _flat_array(cells: list[object], dtype: type, where: str) -> Array:
    # NumPy would quietly read "1", 1.5 and true as whole numbers.
    allowed = _CELL_TYPES[np.dtype(dtype).kind]
    found = set(map(type, cells))
    require(found <= allowed, f"{where} holds a value of the wrong type")
    if str in found:
        require(all(v in _NOT_FINITE for v in cells if type(v) is str), f"{where} holds text for a number")
    try:
        wide: Array = np.array(cells, np.int64 if allowed == {int} else dtype)
    except OverflowError as error:
        raise Damage(f"{where} holds a number out of range") from error
    narrowed: Array = wide.astype(dtype, copy=False)
    require(narrowed is wide or (narrowed == wide).all(), f"{where} holds a number out of range")
    return narrowed
