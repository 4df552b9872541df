"""The model file: versioned JSON under a checksum. docs/model-format.md describes it."""

import hashlib
import json
import math
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from types import NoneType
from typing import Any, cast

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.errors import DataError
from cleartree._support.files import PathLike, write_whole
from cleartree._support.text import printable
from cleartree.options import GOALS
from cleartree.tree.checks import Damage, check_tree, require
from cleartree.tree.column import Column
from cleartree.tree.fitted import Decision, FittedTree, SizeScore, Training
from cleartree.tree.nodes import Nodes
from cleartree.tree.schema import Schema, Target

Document = dict[str, object]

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
        document = {
            "format": FORMAT,
            "version": VERSION,
            **cast(Document, TREE.write(_zero_one_in_notes(tree))),
        }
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
        check_tree(tree := _tree_in(_parsed(content, name), name), check_outcome)
    except Damage as error:
        raise DataError(f"The model {name} is damaged: {printable(str(error))}. {_WAY_OUT}") from error
    return tree


def checksum(document: Document) -> str:
    """Of the content and not the bytes, so that new line endings or indentation do no harm."""
    content = {key: value for key, value in document.items() if key != "checksum"}
    text = json.dumps(content, sort_keys=True, separators=(",", ":"), allow_nan=False)
    return hashlib.sha256(text.encode()).hexdigest()


def _parsed(content: bytes, name: str) -> Document:
    try:
        document = json.loads(content, object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError) as error:
        require(f'"{FORMAT}"'.encode() not in content[:100], "it is cut short, or is no longer JSON")
        raise _not_a_model(name) from error
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise _not_a_model(name)
    return document


def _tree_in(document: Document, name: str) -> FittedTree:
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
    fields = {key: value for key, value in document.items() if key not in ("format", "version", "checksum")}
    if version == 1:
        fields = _from_version_1(fields)
    return _zero_one_in_columns(TREE.read(fields, "model"))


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


def _not_a_model(name: str) -> DataError:
    return DataError(f"{name} is not a cleartree model. Give a file that `cleartree fit -o` or `save` wrote.")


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


# The kinds of value that the file holds, each with a writer and a reader that checks it.


@dataclass(frozen=True)
class Codec:
    """Reading follows the codec and not the value, so a file cannot make it go deep."""

    write: Callable[[Any], object]
    read: Callable[[Any, str], Any]  # Takes the JSON value, and its place in the file for messages.


def scalar(*types: type) -> Codec:
    def write(value: object) -> object:
        value = value.item() if isinstance(value, np.generic) else value
        require(isinstance(value, str | int | float), f"{value!r} is neither text nor a number")
        return value

    def read(value: object, where: str) -> object:
        require(type(value) in types, f"{where} is not of type {types[0].__name__}")
        require(not (isinstance(value, str) and _SURROGATE.search(value)), f"{where} is not valid Unicode")
        return value

    return Codec(write, read)


def one_of(*names: str) -> Codec:
    def read(value: object, where: str) -> object:
        require(value in names, f"{where} is none of {', '.join(names)}")
        return value

    return Codec(str, read)


def optional(codec: Codec) -> Codec:
    return Codec(
        lambda value: None if value is None else codec.write(value),
        lambda value, where: None if value is None else codec.read(value, where),
    )


def list_of(item: Codec) -> Codec:
    def read(value: list[object], where: str) -> tuple[object, ...]:
        require(type(value) is list, f"{where} is not a list")
        return tuple(item.read(each, where) for each in value)

    return Codec(lambda values: [*map(item.write, values)], read)


def mapping_to(item: Codec) -> Codec:
    def read(value: dict[str, object], where: str) -> dict[str, object]:
        require(type(value) is dict, f"{where} is not an object")
        return {TEXT.read(key, where): item.read(each, f"{where}.{key[:40]}") for key, each in value.items()}

    return Codec(lambda values: {key: item.write(values[key]) for key in sorted(values)}, read)


def record(
    make: Callable[..., object],
    required: Mapping[str, Codec],
    defaulted: Mapping[str, Codec],
    rare: Mapping[str, Codec] | None = None,
) -> Codec:
    """An object with fixed members, whose names belong to the format. One of `defaulted` may be absent.

    One of `rare` is written only if it holds something, so that older readers open all other files.
    """
    members = {**required, **defaulted, **(rare or {})}

    def write(value: object) -> dict[str, object]:
        written = {name: codec.write(getattr(value, name)) for name, codec in members.items()}
        return {name: each for name, each in written.items() if each or name not in (rare or ())}

    def read(value: dict[str, object], where: str) -> object:
        require(type(value) is dict, f"{where} is not an object")
        for name in value:
            require(name in members, f"{where} has an unknown member {name[:40]!r}")
        for name in required:
            require(name in value, f"{where} has no {name}")
        return make(**{name: members[name].read(value[name], f"{where}.{name}") for name in value})

    return Codec(write, read)


def array(dtype: type, axes: int | None = 1) -> Codec:
    """With `axes=None`, either one number or one list of numbers for each entry."""

    def write(values: Array) -> object:
        require(values.dtype.kind == np.dtype(dtype).kind, "an array of its nodes is of the wrong type")
        cells = values.astype(object)
        if values.dtype.kind == "f":
            cells[np.isnan(values)], cells[values == np.inf], cells[values == -np.inf] = _NOT_FINITE
        return cells.tolist()

    def read(value: list[Any], where: str) -> Array:
        require(type(value) is list, f"{where} is not a list")
        if axes == 1 or (axes is None and not (value and type(value[0]) is list)):
            return _flat_array(value, dtype, where)
        even = set(map(type, value)) == {list} and len(set(map(len, value))) == 1
        require(even, f"{where} is not a list of lists of one length")
        return _flat_array([*chain.from_iterable(value)], dtype, where).reshape(len(value), len(value[0]))

    return Codec(write, read)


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


TEXT, WHOLE, SWITCH = scalar(str), scalar(int), scalar(bool)
LABEL = scalar(str, int, float, bool)
NUMBER = Codec(
    lambda value: float(value) if math.isfinite(value) else None if math.isnan(value) else str(value),
    lambda value, where: float(_flat_array([value], np.float64, where)[0]),
)


# Every member of the file, by its name there.

COLUMN = record(
    Column,
    {"name": TEXT},
    {
        "kind": one_of("numeric", "categorical", "ordinal", "date"),
        "storage": one_of("number", "text", "boolean", "date", "datetime"),
        "levels": list_of(TEXT),
        "labels": list_of(TEXT),
        "missing_markers": list_of(TEXT),
        "had_missing": SWITCH,
        "description": TEXT,
        "date_format": TEXT,
        "decimal": TEXT,
        "trimmed": SWITCH,
        "prefix": TEXT,
        "suffix": TEXT,
        "clock": one_of("", "time", "duration"),
        "limits": SWITCH,
        "formatted": SWITCH,
        "missing_ranges": list_of(list_of(NUMBER)),
        "order": list_of(WHOLE),
    },
)


_CLASSES = {
    "classes": list_of(LABEL),
    "class_names": list_of(TEXT),
    "class_of_level": list_of(WHOLE),
    "class_of_others": optional(WHOLE),
    "positive": optional(WHOLE),
}
_TARGET = record(
    Target,
    {"column": COLUMN, "outcome": TEXT, "parts": list_of(record(Target, {"column": COLUMN}, _CLASSES))},
    _CLASSES,
)
_SCHEMA = record(
    Schema,
    {"features": list_of(COLUMN), "target": _TARGET, "frequency": optional(COLUMN)},
    {"weight": optional(COLUMN), "group": optional(COLUMN), "named": SWITCH, "had_header": SWITCH},
    {"costs": list_of(COLUMN)},
)
_NOTE = Codec(
    lambda note: (list_of(LABEL) if isinstance(note, tuple) else LABEL).write(note),
    lambda note, where: (list_of(LABEL) if isinstance(note, list) else LABEL).read(note, where),
)
_SIZE = record(SizeScore, {"leaves": WHOLE, "alpha": NUMBER, "loss": NUMBER, "standard_error": NUMBER}, {})
_TRAINING = record(
    Training,
    {"criterion": TEXT, "notes": mapping_to(_NOTE)},
    {
        "objective": TEXT,
        "prune": TEXT,
        "search": TEXT,
        "proved_optimal": SWITCH,
        "weighted": SWITCH,
        "class_weights": list_of(NUMBER),
        "folds": WHOLE,
        "smoothing": NUMBER,
        "min_samples_leaf": WHOLE,
        "min_cell": WHOLE,
        "capped": SWITCH,
        "seed": WHOLE,
        "sizes": list_of(_SIZE),
        "absolute_error": optional(NUMBER),
        "permutation_importance": list_of(NUMBER),
    },
)
_DECISION = record(
    Decision,
    {},
    {
        "goal": optional(one_of(*GOALS)),
        "goal_value": optional(NUMBER),
        "cutoff": optional(NUMBER),
        "costs": optional(list_of(list_of(NUMBER))),
    },
)
_NODES = record(
    Nodes,
    {
        "left": array(np.int32),
        "right": array(np.int32),
        "feature": array(np.int32),
        "threshold": array(np.float64),
        "missing_left": array(np.bool_),
        "saw_missing": array(np.bool_),
        "others_left": array(np.bool_),
        "level_start": array(np.int64),
        "level_codes": array(np.int32),
        "rows": array(np.int64),
        "weight": array(np.float64),
        "counts": array(np.int64, 2),
        "observed": array(np.float64, 2),
        "value": array(np.float64, 2),
        "deviation": array(np.float64, None),
        "impurity": array(np.float64),
        "stop": array(np.int8),
        "figures": mapping_to(array(np.float64, None)),
    },
    {
        "rival_feature": optional(array(np.int32, 2)),
        "rival_gain": optional(array(np.float64, 2)),
        "risk": optional(array(np.float64)),
        "stability": optional(array(np.float64)),
        "test_rows": optional(array(np.int64)),
        "test_counts": optional(array(np.int64, 2)),
        "test_observed": optional(array(np.float64, 2)),
        "test_deviation": optional(array(np.float64, None)),
    },
)
# The long arrays go last, so that the top of the file is what a person wants to read.
TREE = record(
    FittedTree, {"schema": _SCHEMA, "training": _TRAINING, "decision": _DECISION, "nodes": _NODES}, {}
)


def _from_version_1(document: Document) -> Document:
    """Version 1 knew one target of classes or amounts, and had no frequency, notes or figures."""

    def added(record: object, **members: object) -> object:
        return record | members if isinstance(record, dict) else record  # Reading says what is wrong.

    schema = added(document.get("schema"), frequency=None)
    if isinstance(schema, dict):
        schema["target"] = added(schema.get("target"), outcome="", parts=[])
    training, nodes = added(document.get("training"), notes={}), added(document.get("nodes"), figures={})
    return document | {"schema": schema, "training": training, "nodes": nodes}
