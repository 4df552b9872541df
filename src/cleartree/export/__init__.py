"""A module for each format that a tree can run in, and the warning that several of them share."""

import warnings

from cleartree._support.errors import DataWarning
from cleartree._support.text import listed
from cleartree.tree.column import Column
from cleartree.tree.fitted import FittedTree

_ISO_FORMATS = ("", "%Y-%m-%d")


def warn_of_conversions(tree: FittedTree, export: str, *, has_times: bool = False) -> None:
    """`has_times` is for a format that holds times of day and durations as such, and not as seconds."""
    columns = [tree.schema.features[feature] for feature in tree.used_features]
    steps = [f"{column.name!r} to {form}" for column in columns if (form := _wanted(column, has_times))]
    if steps:
        warnings.warn(
            f"The {export} does not read cells as the training table wrote them, and may give wrong answers "
            f"for such cells. First convert {listed(steps)}.",
            DataWarning,
            stacklevel=3,
        )


def _wanted(column: Column, has_times: bool) -> str:
    if column.clock and has_times:
        return "times (hours:minutes:seconds)" if column.formatted else ""
    if column.clock:
        return "seconds since midnight" if column.clock == "time" else "seconds"
    if column.storage in ("date", "datetime") and column.date_format not in _ISO_FORMATS:
        return f"dates (they were text in the form {column.date_format})"
    if not column.formatted:
        return ""
    examples = []
    if column.unit:
        number = 0.125 if column.suffix == "%" else 1200
        examples.append(f"{number} for {column.written(number)}")
    if column.decimal == ",":
        examples.append("1.5 for 1,5")
    if column.limits:
        examples.append("24.99 for <25")
    return f"plain numbers ({', '.join(examples or ['1200 for 1,200'])})"
