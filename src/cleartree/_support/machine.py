"""How many threads a job may use."""

import os
import sys
from functools import cache
from pathlib import Path

from cleartree._support.errors import OptionError

_CPU_QUOTA = Path("/sys/fs/cgroup/cpu.max")


def thread_count(n_jobs: int | None = None) -> int:
    """Read `n_jobs` as joblib does, except that None means every core that this process is allotted."""
    if n_jobs == 0:
        raise OptionError("n_jobs cannot be 0: give a number of threads, or -1 for all cores.")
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
