"""What a running job has around it: threads, memory, and a listener for its progress."""

import math
import os
import re
import sys
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, cached_property, partial
from pathlib import Path
from threading import Thread
from typing import TypeVar

from cleartree._support.errors import NoMemoryError, OptionError, flag, setting

_CPU_QUOTA = Path("/sys/fs/cgroup/cpu.max")

T = TypeVar("T")
U = TypeVar("U")
_ROWS_WORTH_THREADS = 100_000
# A pool's threads start without it, so work that is spread over parts is not spread again over columns.
_column_threads: ContextVar[int] = ContextVar("column_threads", default=1)
columns_on_threads = partial(setting, _column_threads)
_SIZE = re.compile(r"(\d+\.?\d*|\.\d+) *([kmgt]?)(i?)b?", re.IGNORECASE)
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
_ASSUMED_MEMORY = 8 * 10**9  # Where the system does not say.
_listener: ContextVar[Callable[[str], None] | None] = ContextVar("listener", default=None)
listening = partial(setting, _listener)


def thread_count(n_jobs: int | None = None) -> int:
    """Read `n_jobs` as joblib does, except that None means every core that this process is allotted."""
    if n_jobs == 0:
        raise OptionError(f"{flag('n_jobs')} cannot be 0: give a number of threads, or -1 for all cores.")
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if n_jobs is not None and n_jobs > 0:
        return min(n_jobs, 8 * cores)
    cores = min(cores, _container_cores(_CPU_QUOTA) or cores, _workers_share() or cores)
    return cores if n_jobs is None else max(1, cores + 1 + n_jobs)


@cache
def _container_cores(quota: Path) -> int | None:
    """A container with a quota of processor time still sees every core of its host."""
    try:
        allowed, period = map(int, quota.read_text().split())
    except (OSError, ValueError):  # It says "max" where there is no quota.
        return None
    return -(-allowed // period)


def _workers_share() -> int | None:
    # Dask and joblib's default backend set this in their workers. joblib's other backends allot nothing.
    allotted = os.environ.get("OMP_NUM_THREADS", "")
    if allotted.isdecimal() and int(allotted) > 0:
        return int(allotted)
    active_backend = getattr(sys.modules.get("joblib.parallel"), "get_active_backend", None)
    return 1 if active_backend and active_backend()[0].nesting_level else None


@contextmanager
def explaining_lack_of_threads() -> Iterator[None]:
    """Under a cap on memory, the first thing to fail is often a new thread's stack."""
    try:
        yield
    except RuntimeError as error:
        if "start new thread" not in str(error):
            raise
        raise NoMemoryError(
            "The system would not start another thread, most likely for want of memory. "
            f"Allow more memory, or use {flag('n_jobs', 1)}."
        ) from error


def ordered_map(function: Callable[[T], U], items: Sequence[T], threads: int) -> Generator[U, None, None]:
    """Results in order, with at most one waiting beyond those that are being worked out."""
    if threads == 1 or len(items) == 1:
        yield from map(function, items)
        return
    pool = ThreadPoolExecutor(threads)
    running: deque[Future[U]] = deque()
    try:
        for item in items:
            with explaining_lack_of_threads():
                running.append(pool.submit(function, item))
            if len(running) > threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def map_columns(function: Callable[[T], U], columns: Sequence[T], rows: int) -> list[U]:
    """Several at once, if they are long and this is within `columns_on_threads`."""
    return list(ordered_map(function, columns, _column_threads.get() if rows >= _ROWS_WORTH_THREADS else 1))


def parse_bytes(size: str | float) -> int:
    """Bytes from a number of them, or from text such as "2GB" or "512 MiB"."""
    match = _SIZE.fullmatch(str(size).strip())
    if match:
        count = float(match[1]) * (1024 if match[3] else 1000) ** " kmgt".index(match[2].lower() or " ")
        if 1 <= count < math.inf:
            return int(count)
    raise OptionError(f"{flag('memory_limit')} must be a size such as 2GB or 500MB, not {size!r}.")


def spell_bytes(count: int) -> str:
    power = min((len(str(count)) - 1) // 3, 4)
    return f"{count / 1000**power:.3g} {('bytes', 'kB', 'MB', 'GB', 'TB')[power]}"


def default_limit() -> int:
    """Three quarters of the machine's memory, or of what this process may use."""
    machine = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if hasattr(os, "sysconf") else None
    sizes = [machine or _ASSUMED_MEMORY]
    for path in map(Path, _CONTAINER_LIMITS):
        if os.access(path, os.R_OK) and (text := path.read_text().strip()).isdecimal():
            sizes.append(int(text))
    if sys.platform != "win32":
        import resource

        if (cap := resource.getrlimit(resource.RLIMIT_AS)[0]) != resource.RLIM_INFINITY:
            sizes.append(cap // 2)  # Libraries and threads reserve far more addresses than they use.
    return min(sizes) * 3 // 4


def announce(step: str) -> None:
    if listener := _listener.get():
        listener(step)


def interruptibly(call: Callable[[], U], cancel: Callable[[], object] | None) -> U:
    """A library that blocks is deaf to Ctrl-C, so if it can be cancelled it runs on another thread."""
    if cancel is None:
        return call()
    future: Future[U] = Future()  # A pool's would be lost to a Ctrl-C that came while its thread started.

    def run() -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(call())
            except BaseException as error:
                future.set_exception(error)

    try:
        Thread(target=run).start()
        while not future.done():
            wait([future], timeout=0.1)  # A signal does not always wake a thread that waits without end.
    finally:
        future.cancel()
        while not future.done():
            cancel()  # Again and again, since nothing heeds one that comes before the work starts.
            wait([future], timeout=0.1)
    return future.result()


def stored_fields(instance: object) -> dict[str, object]:
    """A `__getstate__` that leaves out cached values, whose classes and meanings may change."""
    return {
        name: value
        for name, value in vars(instance).items()
        if not isinstance(getattr(type(instance), name, None), cached_property)
    }
