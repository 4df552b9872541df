"""The kinds of value that a model file holds, each with a writer and a reader that checks it."""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import chain
from types import NoneType
from typing import Any

import numpy as np

from cleartree._support.arrays import Array

_CELL_TYPES: dict[str, set[type]] = {"b": {bool}, "i": {int}, "f": {int, float, str, NoneType}}
_NOT_FINITE = {None: math.nan, "inf": math.inf, "-inf": -math.inf}  # JSON has no such numbers.
_SURROGATE = re.compile("[\ud800-\udfff]")


class Damage(Exception):
    """What is wrong with a model, as a clause."""


def require(condition: object, otherwise: str) -> None:
    if not condition:
        raise Damage(otherwise)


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
    make: Callable[..., object], required: Mapping[str, Codec], defaulted: Mapping[str, Codec]
) -> Codec:
    """An object with fixed members, whose names belong to the format. One of `defaulted` may be absent."""
    members = {**required, **defaulted}

    def write(value: object) -> dict[str, object]:
        return {name: codec.write(getattr(value, name)) for name, codec in members.items()}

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
