"""Two models on the same rows."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cleartree._support.errors import OptionError
from cleartree._support.files import PathLike
from cleartree.model import Model, load
from cleartree.model.base import warn

if TYPE_CHECKING:
    from cleartree.validation import Comparison


def compare(a: Model | PathLike, b: Any, data: Any, **reading: Any) -> Comparison:
    """Set a tree beside another model on the same rows, and say which differences are more than noise.

    Parameters
    ----------
    a : Model, FitResult or path
        The tree. Its positive class, weights and groups hold for both.
    b : Model, FitResult, path, fitted object, column name or array
        Another tree; or any fitted object with `predict`, and `predict_proba` and `classes_` if it has
        them, which gets the table without the target; or a column of its labels, risks or amounts.
    data : path or table
        Rows that have the target, and that neither model has seen.
    **reading
        The options for reading a file, and `memory_limit` and `scheduler`.

    Returns
    -------
    Comparison
        Each of `metrics` has `first`, `second` and their `difference`, with its interval. Print it to read
        them.

    Examples
    --------
    >>> model = cleartree.fit("examples/breast_cancer.csv", "diagnosis").model
    >>> always = ["benign"] * 569
    >>> cleartree.compare(model, always, "examples/breast_cancer.csv").metrics["accuracy"].standing
    'worse'
    """
    return compare_named(a, b, data, ("A", "B"), reading)


def compare_named(a: Any, b: Any, data: Any, names: tuple[str, str], reading: dict[str, Any]) -> Comparison:
    from cleartree.validation.on_table import compare_on_table
    from cleartree.validation.other_models import compare_with_other

    first = load(a) if isinstance(a, str | os.PathLike) else _model_in(a)
    if first is None:
        raise OptionError(
            f"The first model must be a cleartree model or its file, but it is a {type(a).__name__}. "
            "Any other kind goes second."
        )
    is_file = isinstance(b, os.PathLike) or (
        isinstance(b, str) and (b.endswith(".json") or Path(b).is_file())
    )
    second = load(b) if is_file else _model_in(b)
    # An estimator that was given a bare y does not know the target's name, so it is asked like any other.
    if second is None or (hasattr(b, "model_") and _target_of(second) != _target_of(first)):
        comparison, notices = compare_with_other(first._tree, b, data, names, **reading)
    else:
        comparison, notices = compare_on_table(first._tree, second._tree, data, names, **reading)
    warn(notices, stacklevel=4)
    return comparison


def _model_in(given: object) -> Model | None:
    """A FitResult or a fitted estimator stands for its model."""
    found = (given, getattr(given, "model", None), getattr(given, "model_", None))
    return next((each for each in found if isinstance(each, Model)), None)


def _target_of(model: Model) -> str:
    return model._tree.schema.target.column.name
