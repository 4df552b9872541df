"""Opening a result or scores that an earlier release pickled, which name modules that are gone.

A result keeps its model, notices, methods and scores, the evidence on classes and amounts, and any drift,
stability and ceiling.
"""

import math
import re
from collections.abc import Mapping
from dataclasses import fields
from importlib import import_module
from importlib.abc import Loader
from importlib.machinery import ModuleSpec
from types import ModuleType, SimpleNamespace
from typing import Any

from cleartree.explain.drift import ColumnDrift, LeafDrift
from cleartree.explain.questions import Wording
from cleartree.explain.records import Records
from cleartree.metrics.metric import Measure, undefined
from cleartree.outcomes import amounts
from cleartree.outcomes.classes.matrix import MatrixScores, measures_for
from cleartree.outcomes.classes.summary import ClassScores
from cleartree.outcomes.scoring import Scores
from cleartree.outcomes.several import SeveralScores
from cleartree.validation.evaluation import ConfusionMatrix, Evaluation

_GONE = re.compile(
    r"cleartree\.(stats|table|tasks|validate|tree\.routing|workflow\.retained"
    r"|explain\.(conditions|phrases|wording))(\..*)?"
)
# The classes whose fields are as they were, by the module that now has them.
_MOVED = {
    name: module
    for module, names in {
        "disclosure.cells": "Block Pools Suppressed",
        "metrics.engine": "Contrast",
        "metrics.metric": "Measure Metric",
        "metrics.tally": "Tally",
        "outcomes.amounts": "Residuals",
        "outcomes.classes.matrix": "MatrixScores",
        "outcomes.classes.risks": "Band Curve DecisionCurve Gain Gains",
        "validation.comparison": "Comparison",
        "validation.subgroups": "ByLevel",
    }.items()
    for name in names.split()
}


class Stored(SimpleNamespace):
    """The attributes of an object whose class is gone."""

    def __init__(self, *arguments: object) -> None:
        pass


class _StoredScores(Evaluation):
    """Becomes today's `Evaluation` or `ConfusionMatrix`, once `pickle` hands it the old one's attributes."""

    def __setstate__(self, state: Mapping[str, Any]) -> None:
        new: object
        if "_matrix" in state:
            new = ConfusionMatrix(_matrix(state["_matrix"]))
        else:
            new = Evaluation(_scores(state["_scores"], state["task"]), state["by"])
        vars(self).update(vars(new))
        object.__setattr__(self, "__class__", type(new))


class _GoneModule(Loader):
    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = _successor


def stand_in(module: str) -> ModuleSpec | None:
    return ModuleSpec(module, _GoneModule(), is_package=True) if _GONE.fullmatch(module) else None


def _successor(name: str) -> object:
    if name.startswith("__"):
        raise AttributeError(name)
    if name in _MOVED:
        return getattr(import_module(f"cleartree.{_MOVED[name]}"), name)
    return _StoredScores if name in ("Evaluation", "ConfusionMatrix") else Stored


def upgraded(state: Mapping[str, Any]) -> dict[str, object]:
    """The attributes of such a result, in today's form."""
    kept = dict(state)
    asked, words = kept.pop("_asked"), Wording(kept["model"]._tree)
    kept["_protocol"] = kept.pop("_methods")
    if drift := kept["_drift"]:
        drift.leaves = Records(LeafDrift, words, drift.leaves._records)
        # A column's index was its part of the leaves' index, which says nothing of its own.
        columns = [ColumnDrift(each.column, math.nan, "") for each in drift.columns._records]
        drift.columns = Records(ColumnDrift, words, columns)
    if stability := asked.stability:
        old = vars(stability)
        stability._hold(
            words, old["_columns"], old["_splits"], old["_rules"], old["_surrogates"], old["_caveats"]
        )
    return kept | {"_stability": stability, "_ceiling": asked.ceiling}


def _matrix(old: MatrixScores) -> MatrixScores:
    old.flagged = undefined("an earlier release did not record it")
    return old


def _scores(old: Stored, task: str) -> Scores:
    if old.parts:
        return SeveralScores.of({name: _scores(part, task) for name, part in old.parts.items()}, old.tree)
    kind: type[Scores] = Scores
    known: Mapping[str, Measure] = {}
    if hasattr(old, "matrix"):
        kind, known = ClassScores, measures_for(_matrix(old.matrix).labels)
    elif hasattr(old, "residuals"):
        kind, known = amounts.AmountScores, amounts.MEASURES
    elif task == "effect":  # The verdict takes the first metric to be the one whose standing is stored.
        old.metrics = {"qini": old.metrics["qini"], **old.metrics}
    measures = {name: known.get(name) or Measure(name.replace("_", " ")) for name in old.metrics}
    old.task, old.measures = task, {**known, **measures}
    kept = {each.name: getattr(old, each.name) for each in fields(kind) if hasattr(old, each.name)}
    return kind(**kept)
