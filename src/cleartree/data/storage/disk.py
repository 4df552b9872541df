"""Parts that lie in scratch files, and are mapped into memory only while a function runs on them."""

import mmap
import pickle
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Generic, TypeVar

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.runtime import ordered_map
from cleartree.data.read.source import no_room
from cleartree.data.rows import Parts

T_co = TypeVar("T_co", covariant=True)
U = TypeVar("U")

_ALIGNMENT = 64


class _ScratchFile:
    """It has no name, so the system frees it however the process ends."""

    def __init__(self) -> None:
        try:
            self._file = tempfile.TemporaryFile(prefix="cleartree-", buffering=0)  # noqa: SIM115
        except OSError as error:
            raise no_room() from error
        weakref.finalize(self, self._file.close)
        self._lock, self._end = threading.Lock(), 0

    def append(self, buffers: Sequence[memoryview]) -> list["_Span"]:
        with self._lock:
            start = _round_up(self._end, mmap.ALLOCATIONGRANULARITY)
            offsets, size = [], 0
            try:
                for buffer in buffers:
                    offsets.append(_round_up(size, _ALIGNMENT))
                    size = offsets[-1] + len(buffer)
                    self._file.seek(start + offsets[-1])
                    while buffer:
                        buffer = buffer[self._file.write(buffer) :]
            except OSError as error:
                raise no_room() from error
            self._end = start + size
        region = _Region(self, start, size)
        return [_Span(region, offset, len(buffer)) for offset, buffer in zip(offsets, buffers, strict=True)]

    def view(self, start: int, size: int) -> Array:
        """Unmapped when the last array that looks into it is gone."""
        return np.frombuffer(
            mmap.mmap(self._file.fileno(), size, access=mmap.ACCESS_READ, offset=start), np.uint8
        )


@dataclass(frozen=True)
class _Region:
    file: _ScratchFile
    start: int
    size: int


@dataclass(frozen=True)
class _Span:
    region: _Region
    offset: int
    size: int


# A stored part is the spans of its pickle and of each of its arrays.
_Stored = list[_Span]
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
                return _Span(region, offset, len(buffer))
        return None

    buffers = [memoryview(pickle.dumps(part, protocol=5, buffer_callback=stays_in_pickle)), *arrays]
    found = list(map(find, buffers))
    written = iter(file.append([buffer for buffer, span in zip(buffers, found, strict=True) if span is None]))
    return [span or next(written) for span in found]


def _load(stored: _Stored) -> tuple[object, _Views]:
    views = {
        region: region.file.view(region.start, region.size) for region in {span.region for span in stored}
    }
    pickled, *arrays = (views[span.region].data[span.offset : span.offset + span.size] for span in stored)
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

        def store(index: int) -> _Stored:
            result, views = self._call(function, each, index)
            return _store(result, file, views)

        return DiskParts(list(self._for_each(store)), self._threads, self.fetch_bytes)

    def collect(self, function: Callable[..., U], each: Sequence[object] | None = None) -> list[U]:
        return list(self._for_each(lambda index: self._call(function, each, index)[0]))

    def reduce(self, function: Callable[..., U], merge: Callable[[U, U], U]) -> U:
        return reduce(merge, self._for_each(lambda index: self._call(function, None, index)[0]))

    def _call(
        self, function: Callable[..., U], each: Sequence[object] | None, index: int
    ) -> tuple[U, _Views]:
        part, views = _load(self._stored[index])
        return function(part) if each is None else function(part, each[index]), views

    def _for_each(self, run: Callable[[int], U]) -> Iterator[U]:
        return ordered_map(run, range(len(self._stored)), self._threads)
