"""How one column's raw cells become the values that a tree splits."""

from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from typing import Literal

from cleartree._support.text import exact

Kind = Literal["numeric", "categorical", "ordinal", "date"]
Storage = Literal["number", "text", "boolean", "date", "datetime"]
Clock = Literal["", "time", "duration"]

MISSING = -1
UNSEEN = -2


@dataclass(frozen=True)
class Column:
    """One column, and how its raw cells become the values that a tree splits.

    A numeric column is floats, with NaN for missing. So is a date column: days since 1970 where `storage`
    is "date", and microseconds since 1970 (UTC) where it is "datetime". A categorical or ordinal column is
    signed integers that index `levels`, or MISSING, or UNSEEN.
    """

    name: str
    kind: Kind = "numeric"
    storage: Storage = "number"  # What the raw cells are, which is what an export is handed.
    levels: tuple[str, ...] = ()  # Raw values as text: "1" for 1.0, "true" and "false" for booleans.
    labels: tuple[str, ...] = ()  # The codebook's word for each level, or empty.
    missing_markers: tuple[str, ...] = ()  # Raw values that count as missing, besides null and NaN.
    had_missing: bool = False  # Whether any training row was missing here.
    description: str = ""  # The codebook's name for the column.
    date_format: str = ""  # The strptime format of dates that came as text.
    decimal: str = "."  # The decimal mark of numbers that came as text.
    trimmed: bool = False  # Whether spaces around text are dropped, as they are for a text file.
    prefix: str = ""  # What stood before each number, such as "$",
    suffix: str = ""  # and after it, such as " kg". Under "%", 12% is held as 0.12.
    clock: Clock = ""  # The numbers are seconds: since midnight, or of a duration.
    limits: bool = False  # Whether cells such as "<25" are read, as lying just beyond their number.
    formatted: bool = False  # Whether training cells needed more than a cast to become these numbers.
    missing_ranges: tuple[tuple[float, float], ...] = ()  # Raw numbers that are missing, ends included.
    order: tuple[int, ...] = ()  # Of a target with a natural order: its classes, from the lowest.
    zero_one: bool = False  # Whether it is numeric and held only 0 and 1, so that "> 0" can read as "= 1".

    @property
    def has_levels(self) -> bool:
        return self.kind in ("categorical", "ordinal")

    @property
    def title(self) -> str:
        return self.description or self.name

    @property
    def level_names(self) -> tuple[str, ...]:
        return self.labels or self.levels

    @property
    def unit(self) -> str:
        return (self.prefix + self.suffix).strip()

    def written(self, number: float, digits: Callable[[float], str] = exact) -> str:
        """A value of a numeric column as its cells are written: '$1200', '13.5%', '17:30' or '2 days 4 h'."""
        if not abs(number) < 1e15:
            return digits(number)
        sign, size = "-" if number < 0 else "", abs(number)
        if self.clock:
            return sign + _on_a_clock(Decimal(digits(size).replace(",", "")), self.clock)
        if self.suffix == "%":
            size = float(Decimal(repr(float(size))).scaleb(2))
        return f"{sign}{self.prefix}{digits(size)}{self.suffix}"


def _on_a_clock(total: Decimal, clock: Clock) -> str:
    minutes, seconds = divmod(total, 60)
    hours, minutes = divmod(minutes, 60)
    if clock == "time":
        whole, point, fraction = f"{seconds:f}".partition(".")
        return f"{hours:02f}:{minutes:02f}" + (f":{whole:0>2}{point}{fraction}" if seconds else "")
    days, hours = divmod(hours, 24)
    parts = {"day" if days == 1 else "days": days, "h": hours, "min": minutes, "s": seconds}
    return " ".join(f"{size:f} {unit}" for unit, size in parts.items() if size) or "0 s"
