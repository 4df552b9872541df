"""Running seeded cases, and damaging their input.

`CLEARTREE_FUZZ_ROUNDS=100 pytest tests/fuzz` tries a hundred times as many. A fault is reported with its
seed, and `case(random.Random(seed))` repeats it.
"""

import os
import random
import time
import traceback
import warnings
from collections import Counter

from cleartree import DataError, DataWarning

ROUNDS = int(os.environ.get("CLEARTREE_FUZZ_ROUNDS", "1"))
_MOST_SECONDS = 20  # Of processor time. Each input is small, so only a runaway comes near it.
_SLIPS = (KeyError, IndexError, TypeError, AttributeError, AssertionError, ArithmeticError, NameError)

CELLS = [
    *(
        "",
        " ",
        "NA",
        "-",
        "None",
        "nan",
        "-inf",
        "Infinity",
        "1e999",
        "1e308",
        "-1e308",
        "5e-324",
        "-0",
        "007",
    ),
    *(
        "1,5",
        "1.234",
        "1,234",
        "1.234,5",
        "1 234",
        "(5)",
        "5-",
        "12%",
        "$-3",
        "1_000",
        "0x1F",
        "1e",
        "+",
        ".",
    ),
    *("٣", "²", "１２．５", "①", "-9", "9" * 19, "9" * 400, "9" * 5000, "1" + ",000" * 150, "true", "Total"),
    *(
        "2020-02-30",
        "0001-01-01",
        "9999-12-31",
        "0000-00-00",
        "31/12/99",
        "3 May 2020",
        "2020-13",
        "20200403",
    ),
    *("0001-01-01T00:00+23:59", "9999-12-31 23:59:59.9999999", "9999-12-31T23:59-23:59", "1/2/2020 0:00 pm"),
    *("a,b", 'a"b', "a\nb", "é", "e\u0301", "日本", "ß", "İ", "\u00a0", "\ufeff", "\u2028", "\x1a", "=", "#"),
]
_PIECES = [
    *(cell.encode() for cell in CELLS),
    *(bytes([byte]) for byte in b",;\t| \"'\n\r\0\\{}[]:@%?#\xff\xc3"),
    *(b"\r\n", b'""', b"null", b"NaN", b"\\ud800", b"[" * 2000, b"\xff\xfe", b"\xff\xff\xff\x7f", b"sep=;\n"),
]


def damaged(content, chance):
    """With a few bytes or lines changed, added, repeated or lost."""
    content = bytearray(content)
    for _ in range(chance.choice([1, 1, 2, 3, 8])):
        at, action = chance.randrange(len(content) + 1), chance.randrange(8)
        span = slice(at, at + chance.choice([1, 1, 2, 5, 30]))
        if action < 3:
            content[span if action else slice(at, at)] = chance.choice(_PIECES)
        elif action == 3:
            content[at : at + 1] = bytes([chance.randrange(256)])
        elif action == 4:
            content[span] *= chance.choice([0, 0, 2, 40])
        elif action == 5 and chance.random() < 0.3:
            del content[at:]
        elif lines := content.splitlines(keepends=True):
            line = lines.pop(chance.randrange(len(lines)))
            lines.insert(chance.randint(0, len(lines)), line * chance.randrange(3))
            content = bytearray().join(lines)
    return bytes(content)


def _is_disguised(error):
    """Readers word any exception as damage, which must not hide a slip of their own or a runaway."""
    if (cause := error.__cause__) is None or cause.__traceback__ is None:
        return False
    is_own = f"{os.sep}cleartree{os.sep}" in traceback.extract_tb(cause.__traceback__)[-1].filename
    return isinstance(cause, MemoryError) or (is_own and isinstance(cause, _SLIPS))


def fuzz(case, count):
    """Call `case` with many seeds. Each call must return or raise `DataError`, and some must return."""
    outcomes, faults = Counter(), {}
    for seed in range(count * ROUNDS):
        started, fault = time.process_time(), None
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("error", RuntimeWarning)
                warnings.simplefilter("ignore", DataWarning)
                case(random.Random(seed))
            outcomes["result"] += 1
        except DataError as error:
            outcomes["refused"] += 1
            fault = error.__cause__ if _is_disguised(error) else None
        except Exception as error:
            fault = error
        if fault:
            frames = traceback.extract_tb(fault.__traceback__)
            own = [frame for frame in frames if f"{os.sep}cleartree{os.sep}" in frame.filename] or frames
            faults.setdefault(f"{own[-1].filename}:{own[-1].lineno}", f"seed {seed}: {fault!r:.200}")
        elif time.process_time() - started > _MOST_SECONDS:
            faults.setdefault("slow", f"seed {seed}")
    assert not faults, "\n".join(f"{place} {fault}" for place, fault in faults.items())
    assert outcomes["result"] > count * ROUNDS / 20
