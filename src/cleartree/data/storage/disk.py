"""Parts that lie in scratch files, and are mapped into memory only while a function runs on them."""

import mmap
import os
import pickle
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.runtime import ordered_map
from cleartree.data.read.source import no_room
from cleartree.data.rows import Parts

T_co = TypeVar("T_co", covariant=True)
U = TypeVar("U")
V = TypeVar("V")

_ALIGNMENT = 64


class _ScratchFile:
    """It has no name, so the system frees it however the process ends."""

    def __init__(self) -> None:
        try:
            self.file = tempfile.TemporaryFile(prefix="cleartree-", buffering=0)  # noqa: SIM115
        except OSError as error:
            raise no_room() from error
        weakref.finalize(self, self.file.close)
        self._lock = threading.Lock()

    def append(self, buffers: Sequence[memoryview]) -> list["_Span"]:
        offsets, size = [], 0
        try:
            with self._lock:
                start = _round_up(self.file.seek(0, os.SEEK_END), mmap.ALLOCATIONGRANULARITY)
                for buffer in buffers:
                    offsets.append(_round_up(size, _ALIGNMENT))
                    size = offsets[-1] + len(buffer)
                    self.file.seek(start + offsets[-1])
                    while buffer:
                        buffer = buffer[self.file.write(buffer) :]
        except OSError as error:
            raise no_room() from error
        region = _Region(self, start, size)
        return [(region, offset, len(buffer)) for offset, buffer in zip(offsets, buffers, strict=True)]


class _Region(NamedTuple):
    scratch: _ScratchFile
    start: int
    size: int

    def view(self) -> Array:
        """Unmapped when the last array that looks into it is gone."""
        mapped = mmap.mmap(self.scratch.file.fileno(), self.size, access=mmap.ACCESS_READ, offset=self.start)
        return np.frombuffer(mapped, np.uint8)


_Span = tuple[_Region, int, int]  # With an offset in it, and a size.
_Stored = list[_Span]  # A part, as the spans of its pickle and of each of its arrays.
_Views = dict[_Region, Array]


def _round_up(size: int, unit: int) -> int:
    return -(-size // unit) * unit


def _store(part: object, file: _ScratchFile, views: _Views) -> _Stored:
    """An array that lies in `views` is on disk already, so only its place is kept."""
    arrays: list[memoryview] = []

    def stays_in_pickle(buffer: pickle.PickleBuffer) -> bool:
        if is_large := buffer.raw().nbytes >= mmap.PAGESIZE:
            arrays.append(buffer.raw())
        return not is_large

    def find(buffer: memoryview) -> _Span | None:
        address = np.frombuffer(buffer, np.uint8).ctypes.data
        for region, view in views.items():
            if 0 <= (offset := address - view.ctypes.data) < region.size:
                return region, offset, len(buffer)
        return None

    buffers = [memoryview(pickle.dumps(part, protocol=5, buffer_callback=stays_in_pickle)), *arrays]
    found = list(map(find, buffers))
    written = iter(file.append([buffer for buffer, span in zip(buffers, found, strict=True) if span is None]))
    return [span or next(written) for span in found]


def _load(stored: _Stored) -> tuple[object, _Views]:
    views = {region: region.view() for region in {region for region, _, _ in stored}}
    pickled, *arrays = (views[region].data[offset : offset + size] for region, offset, size in stored)
    return pickle.loads(pickled, buffers=arrays), views


class DiskParts(Generic[T_co]):
    """Functions see read-only arrays, and run on several parts at once."""

    in_memory = False

    def __init__(self, stored: Sequence[_Stored], threads: int, fetch_bytes: int) -> None:
        self._stored, self._threads, self.fetch_bytes = stored, threads, fetch_bytes

    @staticmethod
    def write(parts: Iterable[U], threads: int, fetch_bytes: int) -> "DiskParts[U]":
        file = _ScratchFile()
        return DiskParts([_store(part, file, {}) for part in parts], threads, fetch_bytes)

    def map(self, function: Callable[..., U], each: Sequence[object] | None = None) -> Parts[U]:
        file = _ScratchFile()
        stored = self._run(function, each, lambda result, views: _store(result, file, views))
        return DiskParts(list(stored), self._threads, self.fetch_bytes)

    def collect(self, function: Callable[..., U], each: Sequence[object] | None = None) -> list[U]:
        return list(self._run(function, each, lambda result, _: result))

    def reduce(self, function: Callable[..., U], merge: Callable[[U, U], U]) -> U:
        return reduce(merge, self._run(function, None, lambda result, _: result))

    def _run(
        self, function: Callable[..., U], each: Sequence[object] | None, keep: Callable[[U, _Views], V]
    ) -> Iterator[V]:
        def run(index: int) -> V:
            part, views = _load(self._stored[index])
            return keep(function(part) if each is None else function(part, each[index]), views)

        return ordered_map(run, range(len(self._stored)), self._threads)
