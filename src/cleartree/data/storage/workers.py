"""Parts that stay on the workers of a Dask cluster.

Every part is the result of a task, never scattered data, so Dask can work it out again if its worker dies.
"""

import copy
import functools
import pickle
import time
import uuid
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import groupby
from typing import Generic, TypeVar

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
_CONNECT_SECONDS, _SECONDS_WITHOUT_WORKERS = 10, 30


@dataclass(frozen=True)
class _Held(Generic[T_co]):
    """A value that tells Dask its true size, so that tasks come to it and it does not go to them."""

    value: T_co
    size: int

    def __sizeof__(self) -> int:
        return self.size


def _hold(function: Callable[..., U], *arguments: object) -> _Held[U]:
    value, buffers = function(*arguments), list[pickle.PickleBuffer]()
    pickled = cloudpickle.dumps(value, protocol=5, buffer_callback=buffers.append)
    return _Held(value, len(pickled) + sum(buffer.raw().nbytes for buffer in buffers))


def _value(sent: bytes | _Held[U]) -> U:
    return sent.value if isinstance(sent, _Held) else pickle.loads(sent)


def _task(function: bytes | _Held[Callable[..., U]], *arguments: bytes | _Held[object]) -> _Held[U]:
    return _hold(_value(function), *map(_value, arguments))


def has_client() -> bool:
    try:
        distributed.get_client()
    except ValueError:
        return False
    return True


@contextmanager
def connect(scheduler: object) -> Iterator["Workers"]:
    """`scheduler` is an address, a Dask client or cluster, or None for the client in use."""
    with ExitStack() as stack:
        if scheduler is None or isinstance(scheduler, distributed.Client):
            client = scheduler or distributed.get_client()
        else:
            try:
                client = distributed.Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
            except (OSError, ValueError, TypeError) as error:
                raise DataError(
                    f"No Dask scheduler answers at {scheduler}. Give the address that it printed on starting."
                ) from error
            stack.enter_context(client)
        workers = Workers(client)
        stack.callback(workers.release)
        try:
            yield workers
        except distributed.KilledWorker as error:
            raise DataError(
                "Workers keep dying on the same part of the table, most likely for lack of memory. "
                "Give them more, or use smaller partitions."
            ) from error
        except (FutureCancelledError, CommClosedError) as error:
            raise DataError(
                "The connection to the Dask scheduler was lost. Restart it and run again."
            ) from error


class Workers:
    """One job's use of a cluster."""

    def __init__(self, client: distributed.Client) -> None:
        self._client = client
        self._futures: weakref.WeakSet[Future] = weakref.WeakSet()

    def release(self) -> None:
        """Free all that the job put there."""
        if self._client.status == "running":
            for future in list(self._futures):
                future.release()

    def threads(self) -> dict[str, int]:
        """Of each worker, by address. Waits for a first worker, or for one that is restarting."""
        deadline = time.monotonic() + _SECONDS_WITHOUT_WORKERS
        while not (threads := self._client.nthreads()):
            if time.monotonic() > deadline:
                raise DataError("The Dask cluster has no workers. Start some with `dask worker ADDRESS`.")
            time.sleep(0.1)
        return dict(sorted(threads.items()))

    def holders(self, futures: Sequence[Future]) -> list[str | None]:
        found = self._client.who_has(futures)
        return [min(found.get(future.key, ()), default=None) for future in futures]

    def submit(self, *inputs: object, on: str | None = None) -> Future:
        """Call the first input with the others. A future stands for its value."""
        # As bytes, because Dask looks for tasks inside lists and tuples.
        sent = [each if isinstance(each, Future) else cloudpickle.dumps(each) for each in inputs]
        key = f"cleartree-{uuid.uuid4().hex}"
        future = self._client.submit(_task, *sent, key=key, workers=on, allow_other_workers=on is not None)
        self._futures.add(future)
        return future

    def share(self, value: object) -> Future:
        """A future of `value`, so that it travels once to each worker and not with each task."""
        return self.submit(lambda: value)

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

    def fetch(self, futures: list[Future]) -> list[U]:
        return [held.value for held in self._client.gather(self.finish(futures))]

    def deal(self, function: Callable[..., U], items: Iterable[object], sizes: list[int]) -> "DaskParts[U]":
        """`function` of each item, such that neighbours share a worker and each thread gets equally much."""
        slots = [address for address, threads in self.threads().items() for _ in range(threads)]
        middles = (np.cumsum(sizes) - np.divide(sizes, 2)) / (sum(sizes) + 1)
        owners = [slots[int(middle * len(slots))] for middle in middles]
        futures = [self.submit(function, item, on=owner) for item, owner in zip(items, owners, strict=True)]
        return DaskParts(self, futures)

    def over(self, partitions: Sequence[Delayed], function: Callable[..., U]) -> "DaskParts[U]":
        """`function` of each delayed partition and its index."""
        task = dask.delayed(functools.partial(_hold, function), pure=False)
        futures = self._client.compute([task(partition, index) for index, partition in enumerate(partitions)])
        self._futures.update(futures)
        return DaskParts(self, futures)


class DaskParts(Generic[T_co]):
    in_memory = False
    fetch_bytes = 16 << 20

    def __init__(self, workers: Workers, futures: list[Future]) -> None:
        self._workers, self._futures = workers, workers.finish(futures)

    def __len__(self) -> int:
        return len(self._futures)

    def map(self, function: Callable[..., U], each: Sequence[object] | None = None) -> Parts[U]:
        return DaskParts(self._workers, self._submit(function, each))

    def collect(self, function: Callable[..., U], each: Sequence[object] | None = None) -> list[U]:
        return self._workers.fetch(self._submit(function, each))

    def reduce(self, function: Callable[..., U], merge: Callable[[U, U], U]) -> U:
        """Each thread merges the results of its own run of parts, so that few results travel."""

        def merged(first: U, *others: U) -> U:
            # Merging may change its first argument, which Dask may still need.
            return functools.reduce(merge, others, copy.deepcopy(first))

        workers, results = self._workers, []
        fold = workers.share(lambda *parts: functools.reduce(merge, map(function, parts)))
        threads = workers.threads()
        for holder, run in groupby(self._held(), lambda pair: pair[1]):
            parts = [future for future, _ in run]
            for group in _groups(parts, -(-len(parts) // threads.get(holder or "", len(parts)))):
                results.append(workers.submit(fold, *group, on=holder))
        while len(results) > _MERGED_AT_ONCE:
            results = [workers.submit(merged, *group) for group in _groups(results, _MERGED_AT_ONCE)]
        return merged(*workers.fetch(results))

    def spread(self, pick: Callable[[T_co, int], U], sizes: Sequence[Sequence[int]]) -> "DaskParts[U]":
        """Cut each part into pieces of the given sizes, and deal the pieces evenly to the workers."""
        pieces = (  # No list names them, so that each is freed once it has moved.
            self._workers.submit(pick, future, index, on=holder)
            for (future, holder), own in zip(self._held(), sizes, strict=True)
            for index in range(len(own))
        )
        return self._workers.deal(lambda piece: piece, pieces, [size for own in sizes for size in own])

    def _held(self) -> Iterator[tuple[Future, str | None]]:
        return zip(self._futures, self._workers.holders(self._futures), strict=True)

    def _submit(self, function: Callable[..., object], each: Sequence[object] | None) -> list[Future]:
        shared = self._workers.share(function)
        arguments = [()] * len(self) if each is None else zip(each)
        return [
            self._workers.submit(shared, future, *own, on=holder)
            for (future, holder), own in zip(self._held(), arguments, strict=True)
        ]


def _groups(items: list[U], size: int) -> list[list[U]]:
    return [items[start : start + size] for start in range(0, len(items), size)]
