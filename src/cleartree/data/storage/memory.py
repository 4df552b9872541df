"""How much memory a job may use."""

import math
import os
import re
import sys
from pathlib import Path

from cleartree._support.errors import OptionError

_SIZE = re.compile(r"(\d+\.?\d*|\.\d+) *([kmgt]?)(i?)b?", re.IGNORECASE)
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
_ASSUMED_MEMORY = 8 * 10**9  # Where the system does not say.


def parse_bytes(size: str | float) -> int:
    """Bytes from a number of them, or from text such as "2GB" or "512 MiB"."""
    match = _SIZE.fullmatch(str(size).strip())
    if match:
        count = float(match[1]) * (1024 if match[3] else 1000) ** " kmgt".index(match[2].lower() or " ")
        if 1 <= count < math.inf:
            return int(count)
    raise OptionError(f"memory_limit must be a size such as 2GB or 500MB, not {size!r}.")


def spell_bytes(count: int) -> str:
    power = min((len(str(count)) - 1) // 3, 4)
    return f"{count / 1000**power:.3g} {('bytes', 'kB', 'MB', 'GB', 'TB')[power]}"


def default_limit() -> int:
    """Three quarters of the machine's memory, or of what this process may use."""
    if hasattr(os, "sysconf"):
        sizes = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    else:
        sizes = [_ASSUMED_MEMORY]
    for path in map(Path, _CONTAINER_LIMITS):
        if os.access(path, os.R_OK) and (text := path.read_text().strip()).isdecimal():
            sizes.append(int(text))
    if sys.platform != "win32":
        import resource

        if (cap := resource.getrlimit(resource.RLIMIT_AS)[0]) != resource.RLIM_INFINITY:
            sizes.append(cap // 2)  # Libraries and threads reserve far more addresses than they use.
    return min(sizes) * 3 // 4
