"""Parts that stay on the workers of a Dask cluster.

Every part is the result of a task, never scattered data, so Dask can work it out again if its worker dies.
"""

import copy
import functools
import pickle
import time
import uuid
import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, Generic, Self, TypeVar

import cloudpickle
import dask
import distributed
import numpy as np
from dask.delayed import Delayed
from distributed.client import Future, FutureCancelledError
from distributed.comm import CommClosedError

from cleartree._support.errors import DataError
from cleartree.data.rows import Parts

T_co = TypeVar("T_co", covariant=True)
U = TypeVar("U")

_MERGED_AT_ONCE = 4
_SECONDS_WITHOUT_WORKERS = 30


@dataclass(frozen=True)
class _Held(Generic[T_co]):
    """A value that tells Dask its true size, so that tasks come to it and it does not go to them."""

    value: T_co
    size: int

    @staticmethod
    def of(value: U) -> "_Held[U]":
        buffers: list[pickle.PickleBuffer] = []
        pickled = cloudpickle.dumps(value, protocol=5, buffer_callback=buffers.append)
        return _Held(value, len(pickled) + sum(buffer.raw().nbytes for buffer in buffers))

    def __sizeof__(self) -> int:
        return self.size


def _call(
    function: Callable[..., U], part: _Held[object] | None = None, argument: bytes | None = None
) -> _Held[U]:
    arguments = [] if part is None else [part.value]
    if argument is not None:
        arguments.append(pickle.loads(argument))
    return _Held.of(function(*arguments))


def _call_on_value(function: Callable[..., U], value: object, index: int) -> _Held[U]:
    return _Held.of(function(value, index))


def _fold(functions: tuple[Callable[..., U], Callable[[U, U], U]], *parts: _Held[object]) -> _Held[U]:
    function, merge = functions
    return _Held.of(functools.reduce(merge, (function(part.value) for part in parts)))


def _merge(functions: tuple[object, Callable[[U, U], U]], first: _Held[U], *others: _Held[U]) -> _Held[U]:
    # Merging may change its first argument, which Dask may still need.
    return _Held.of(
        functools.reduce(functions[1], (other.value for other in others), copy.deepcopy(first.value))
    )


def _same(part: _Held[U]) -> _Held[U]:
    return part


class Workers:
    """One job's use of a cluster. Leaving it frees all that the job put there."""

    def __init__(self, client: distributed.Client) -> None:
        self._client = client
        self._futures: weakref.WeakSet[Future] = weakref.WeakSet()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if self._client.status == "running":
            for future in list(self._futures):
                future.release()
        if isinstance(error, distributed.KilledWorker):
            raise DataError(
                "Workers keep dying on the same part of the table, most likely for lack of memory. "
                "Give them more, or use smaller partitions."
            ) from error
        if isinstance(error, FutureCancelledError | CommClosedError):
            raise DataError(
                "The connection to the Dask scheduler was lost. Restart it and run again."
            ) from error

    def threads(self) -> dict[str, int]:
        """Of each worker, by address. Waits for a first worker, or for one that is restarting."""
        deadline = time.monotonic() + _SECONDS_WITHOUT_WORKERS
        while not (threads := self._client.nthreads()):
            if time.monotonic() > deadline:
                raise DataError("The Dask cluster has no workers. Start some with `dask worker ADDRESS`.")
            time.sleep(0.1)
        return dict(sorted(threads.items()))

    def owners(self, sizes: Sequence[int]) -> list[str]:
        """A worker for each part, such that neighbours share one and each thread gets equally much."""
        slots = [address for address, threads in self.threads().items() for _ in range(threads)]
        middles = (np.cumsum(sizes) - np.divide(sizes, 2)) / (sum(sizes) + 1)
        return [slots[int(middle * len(slots))] for middle in middles]

    def holders(self, futures: Sequence[Future]) -> list[str | None]:
        found = self._client.who_has(futures)
        return [min(found.get(future.key, ()), default=None) for future in futures]

    def submit(self, task: Callable[..., object], *arguments: object, on: str | None = None) -> Future:
        key = f"cleartree{task.__name__}-{uuid.uuid4().hex}"
        future = self._client.submit(
            task, *arguments, key=key, workers=on, allow_other_workers=on is not None
        )
        self._futures.add(future)
        return future

    def share(self, value: object) -> Future:
        """A future of `value`, so that it travels once to each worker and not with each task."""
        return self.submit(pickle.loads, cloudpickle.dumps(value))

    def finish(self, futures: list[Future]) -> list[Future]:
        """Wait for the tasks, and raise the error of the first that failed."""
        while True:
            try:
                with self._client.as_current():
                    distributed.wait(futures, timeout=2)
                break
            except TimeoutError:
                self.threads()
        for future in futures:
            if future.status == "error":
                future.result()
        return futures

    def fetch(self, futures: list[Future]) -> list[Any]:
        return [held.value for held in self._client.gather(self.finish(futures))]

    def start(self, loaders: Sequence[Callable[[], U]]) -> "DaskParts[U]":
        owners = self.owners([1] * len(loaders))
        futures = [
            self.submit(_call, loader, on=owner) for loader, owner in zip(loaders, owners, strict=True)
        ]
        return DaskParts(self, self.finish(futures))

    def over(self, partitions: Sequence[Delayed], function: Callable[..., U]) -> "DaskParts[U]":
        """`function` of each delayed partition and its index."""
        task = dask.delayed(functools.partial(_call_on_value, function), pure=False)
        futures = self._client.compute([task(partition, index) for index, partition in enumerate(partitions)])
        self._futures.update(futures)
        return DaskParts(self, self.finish(futures))


class DaskParts(Generic[T_co]):
    in_memory = False
    fetch_bytes = 16 << 20

    def __init__(self, workers: Workers, futures: list[Future]) -> None:
        self._workers, self._futures = workers, futures

    def __len__(self) -> int:
        return len(self._futures)

    def map(self, function: Callable[..., U], each: Sequence[object] | None = None) -> Parts[U]:
        return DaskParts(self._workers, self._workers.finish(self._submit(function, each)))

    def collect(self, function: Callable[..., U], each: Sequence[object] | None = None) -> list[U]:
        return self._workers.fetch(self._submit(function, each))

    def reduce(self, function: Callable[..., U], merge: Callable[[U, U], U]) -> U:
        """Each thread merges the results of its own run of parts, so that few results travel."""
        workers = self._workers
        functions, threads = workers.share((function, merge)), workers.threads()
        results = []
        for holder, run in groupby(
            zip(workers.holders(self._futures), self._futures, strict=True), lambda pair: pair[0]
        ):
            parts = [future for _, future in run]
            for group in _groups(parts, -(-len(parts) // threads.get(holder or "", len(parts)))):
                results.append(workers.submit(_fold, functions, *group, on=holder))
        while len(results) > _MERGED_AT_ONCE:
            results = [
                workers.submit(_merge, functions, *group) for group in _groups(results, _MERGED_AT_ONCE)
            ]
        first, *others = workers.fetch(results)
        merged: U = functools.reduce(merge, others, copy.deepcopy(first))
        return merged

    def spread(self, pick: Callable[[T_co, int], U], sizes: Sequence[Sequence[int]]) -> "DaskParts[U]":
        """Cut each part into pieces of the given sizes, and deal the pieces evenly to the workers."""
        workers = self._workers
        shared, holders = workers.share(pick), workers.holders(self._futures)
        pieces = [
            workers.submit(_call, shared, future, pickle.dumps(index), on=holder)
            for future, holder, own in zip(self._futures, holders, sizes, strict=True)
            for index in range(len(own))
        ]
        owners = workers.owners([size for own in sizes for size in own])
        moved = [workers.submit(_same, piece, on=owner) for piece, owner in zip(pieces, owners, strict=True)]
        del pieces
        return DaskParts(workers, workers.finish(moved))

    def _submit(self, function: Callable[..., object], each: Sequence[object] | None) -> list[Future]:
        workers = self._workers
        shared, holders = workers.share(function), workers.holders(self._futures)
        # As bytes, because Dask looks for tasks inside lists and tuples.
        arguments = [None] * len(self) if each is None else map(cloudpickle.dumps, each)
        return [
            workers.submit(_call, shared, future, argument, on=holder)
            for future, argument, holder in zip(self._futures, arguments, holders, strict=True)
        ]


def _groups(items: list[U], size: int) -> list[list[U]]:
    return [items[start : start + size] for start in range(0, len(items), size)]
