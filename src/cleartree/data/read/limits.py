"""Limits on a file. Each is far above real use, and stops a damaged one before it fills the machine."""

from cleartree._support.errors import DataError

MAX_COLUMNS = 20_000
MAX_CELL_CHARACTERS = 100_000
MAX_LINE_BYTES = 4 << 20
MAX_SHEET_CELLS = 50_000_000
# A packed file may unpack to this size, or to this many times its own, whichever is more.
FREE_UNPACKED_BYTES = 256 << 20
MAX_UNPACKING_RATIO = 200


def check_columns(count: int, origin: str) -> None:
    if count > MAX_COLUMNS:
        raise DataError(
            f"{origin} has {count:,} columns or more, and the limit is {MAX_COLUMNS:,}. Save fewer columns."
        )


def line_too_long(origin: str) -> DataError:
    return DataError(
        f"{origin} has a line longer than the limit of {MAX_LINE_BYTES >> 20} MB. "
        "Check that it is a table with one row a line."
    )


def cell_too_long(place: str) -> DataError:
    return DataError(
        f"{place} has a cell longer than the limit of {MAX_CELL_CHARACTERS:,} characters. "
        "Shorten it, or look for a quotation mark that is never closed."
    )


def check_unpacked(unpacked: int, packed: int, origin: str) -> None:
    if unpacked > max(FREE_UNPACKED_BYTES, MAX_UNPACKING_RATIO * packed):
        raise DataError(
            f"{origin} unpacks to more than the limit of {FREE_UNPACKED_BYTES >> 20} MB or "
            f"{MAX_UNPACKING_RATIO} times its packed size. If you trust it, unpack it or save it as CSV."
        )
