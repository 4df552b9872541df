"""A table in consecutive parts. Every step of a job is a map or a reduction over them."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, Generic, Protocol, TypeVar

T_co = TypeVar("T_co", covariant=True)
U = TypeVar("U")


class Parts(Protocol[T_co]):
    """Parts may lie in memory, on disk or on a cluster, so functions and their results must pickle.

    There is always at least one part, and any part may have no rows. Where `each` is given, a function is
    called with a part and that part's entry of `each`.
    """

    @property
    def in_memory(self) -> bool: ...

    @property
    def fetch_bytes(self) -> int:
        """How many bytes of rows the caller may hold at once."""

    def map(self, function: Callable[..., U], each: Sequence[Any] | None = None) -> "Parts[U]":
        """Results stay where the parts are."""

    def collect(self, function: Callable[..., U], each: Sequence[Any] | None = None) -> list[U]:
        """Results come to the caller, in order, so they should be small."""

    def reduce(self, function: Callable[..., U], merge: Callable[[U, U], U]) -> U:
        """Results are merged in order, with any bracketing. `merge` may reuse its first argument."""


class MemoryParts(Generic[T_co]):
    in_memory = True
    fetch_bytes = 1 << 30

    def __init__(self, parts: Sequence[T_co]) -> None:
        self._parts = parts

    def map(self, function: Callable[..., U], each: Sequence[Any] | None = None) -> Parts[U]:
        return MemoryParts(self.collect(function, each))

    def collect(self, function: Callable[..., U], each: Sequence[Any] | None = None) -> list[U]:
        return list(map(function, self._parts) if each is None else map(function, self._parts, each))

    def reduce(self, function: Callable[..., U], merge: Callable[[U, U], U]) -> U:
        return reduce(merge, map(function, self._parts))
