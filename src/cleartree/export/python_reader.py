"""Reading a row. Everything below this docstring is copied into each exported Python module."""

from datetime import date, datetime
from typing import Any

_TRUTHS = dict.fromkeys(["true", "yes", "1", "1.0"], True) | dict.fromkeys(["false", "no", "0", "0.0"], False)


def _read(name: str, cell: Any, storage: str, **column: Any) -> Any:
    """A cell as the type that the tree compares, or None if it is missing."""
    markers = column.get("markers", ())
    if isinstance(cell, str):
        if storage != "text" or column.get("trimmed"):
            cell = cell.strip(" " if storage == "text" else None)
        if cell in markers or (storage != "text" and not cell):
            return None
    elif cell is None or str(cell) == "<NA>" or cell != cell:
        return None
    try:
        value = _convert(column["plain"](cell) if "plain" in column else cell, storage, column)
    except (KeyError, TypeError, ValueError):
        raise ValueError(f"Cannot read {cell!r} as {storage} in the column {name!r}.") from None
    if any(low <= value <= high for low, high in column.get("ranges", ())):
        return None
    return None if value != value or value in markers else value


def _convert(cell: Any, storage: str, column: dict[str, Any]) -> Any:
    if storage == "text":
        return cell if isinstance(cell, str) else column["retyped"].get(cell, cell)
    if storage == "boolean":
        return _TRUTHS[str(cell).lower()]
    if storage == "number":
        if column.get("codes") and str(cell).lstrip("-").isdecimal():
            return int(cell)
        if isinstance(cell, str):
            comma = column.get("decimal") == ","
            if "_" in cell or (comma and "." in cell):
                raise ValueError
            cell = cell.replace(",", ".") if comma else cell
        return float(cell)
    moment = _moment(str(cell), column.get("date_format"))
    if (offset := moment.utcoffset()) is not None:
        moment = moment.replace(tzinfo=None) - offset
    return date(moment.year, moment.month, moment.day) if storage == "date" else moment


def _moment(text: str, date_format: str | None) -> datetime:
    for clock in ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p") if date_format else ():
        try:
            return datetime.strptime(text, f"{date_format}{clock}")
        except ValueError:
            continue
    return datetime.fromisoformat(text)
