"""What `fit` checks of its options before it reads a table, and once it knows the target."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from cleartree._support.runtime import parse_bytes
from cleartree.data.infer.roles import Roles
from cleartree.data.raw import Names
from cleartree.data.read.source import open_table, table_files
from cleartree.options.fit import FitOptions, Settings
from cleartree.outcomes.registry import check_names, outcome_of
from cleartree.tree.schema import Target

_USUAL_TEST_SHARE = 0.2


def checked_options(given: Mapping[str, object]) -> FitOptions:
    options = FitOptions.of(given)
    check_names(options.settings)
    if options.settings.memory_limit is not None:
        parse_bytes(options.settings.memory_limit)
    if isinstance(test_data := options.validation.test_data, str | os.PathLike):
        table_files(os.fspath(test_data))  # A misspelt name should not cost a whole fit.
    return options


def storage_options(options: FitOptions) -> dict[str, Any]:
    """The options that say where a table is kept."""
    return {name: getattr(options.settings, name) for name in ("memory_limit", "n_jobs", "scheduler")}


def size_of_test(options: FitOptions) -> float:
    """A share below 1, or a number of rows."""
    validation = options.validation
    if validation.test_size is None:
        return _USUAL_TEST_SHARE if validation.test_data is None and validation.validation != "cv" else 0
    return float(validation.test_size)


def check_test_data(options: FitOptions, target: Target) -> None:
    """A test file with no target should not cost a whole fit. A pipe cannot be read twice."""
    test_data = options.validation.test_data
    if isinstance(test_data, str | os.PathLike) and Path(test_data).is_file():
        with open_table(test_data, options.reading) as source:
            info = source.info
        for part in target.read if info.had_header else ():
            Names(info.names, info.origin).require(part.column.name, "test rows need the target")


def settings_for(options: FitOptions, roles: Roles, target: Target) -> Settings:
    """With columns under their own names, however the user spelled them, and fit to travel to workers."""
    settings = replace(
        options.settings, first_split=roles.first_split, monotonic_cst=roles.monotonic, scheduler=None
    )
    outcome_of(target).learning(target, settings)  # Refuses what does not suit the outcome.
    return settings
