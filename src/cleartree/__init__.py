"""One decision tree that a person can read, an honest account of it, and exports that run anywhere."""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cleartree._support.errors import DataError as DataError
    from cleartree._support.errors import DataWarning as DataWarning
    from cleartree._support.errors import OptionError as OptionError
    from cleartree.draft import Draft as Draft
    from cleartree.estimators import DecisionTreeClassifier as DecisionTreeClassifier
    from cleartree.estimators import DecisionTreeRegressor as DecisionTreeRegressor
    from cleartree.estimators.drawing import export_graphviz as export_graphviz
    from cleartree.estimators.drawing import export_text as export_text
    from cleartree.estimators.drawing import plot_tree as plot_tree
    from cleartree.model import Model as Model
    from cleartree.model import compare as compare
    from cleartree.model import from_sklearn as from_sklearn
    from cleartree.model import load as load
    from cleartree.outcomes.registry import impurity as impurity
    from cleartree.validation.evaluation import ConfusionMatrix as ConfusionMatrix
    from cleartree.validation.evaluation import Evaluation as Evaluation
    from cleartree.workflow.fit import fit as fit
    from cleartree.workflow.result import FitResult as FitResult

__version__ = "0.2.0"

# Names load on first use: scikit-learn alone takes longer to import than a small fit takes to run.
_HOMES = {
    "_support.errors": ("DataError", "DataWarning", "OptionError"),
    "draft": ("Draft",),
    "estimators": ("DecisionTreeClassifier", "DecisionTreeRegressor"),
    "estimators.drawing": ("export_graphviz", "export_text", "plot_tree"),
    "validation.evaluation": ("ConfusionMatrix", "Evaluation"),
    "outcomes.registry": ("impurity",),
    "model": ("Model", "compare", "from_sklearn", "load"),
    "workflow.fit": ("fit",),
    "workflow.result": ("FitResult",),
}
__all__ = sorted(name for names in _HOMES.values() for name in names)


def __getattr__(name: str) -> object:
    for module, names in _HOMES.items():
        if name in names:
            return globals().setdefault(name, getattr(import_module(f"cleartree.{module}"), name))
    raise AttributeError(f"module 'cleartree' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


class _GoneModules:
    """`pickle` finds a class by importing its module. Python asks this last, for one that is not there."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if not name.startswith("cleartree.") or name.startswith("cleartree._"):  # The latter is not built.
            return None
        spec: ModuleSpec | None = import_module("cleartree.workflow.released").stand_in(name)
        return spec


sys.meta_path.append(_GoneModules())
