"""One decision tree that a person can read, an honest account of it, and exports that run anywhere."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cleartree._support.errors import DataError, DataWarning, OptionError
    from cleartree.draft import Draft
    from cleartree.estimators import DecisionTreeClassifier, DecisionTreeRegressor
    from cleartree.estimators.drawing import export_graphviz, export_text, plot_tree
    from cleartree.model import Model, compare, from_sklearn, load
    from cleartree.outcomes.registry import impurity
    from cleartree.validation.evaluation import Evaluation
    from cleartree.validation.matrix import ConfusionMatrix
    from cleartree.workflow.fit import fit
    from cleartree.workflow.result import FitResult

__version__ = "0.1.0"
__all__ = [
    "ConfusionMatrix",
    "DataError",
    "DataWarning",
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "Draft",
    "Evaluation",
    "FitResult",
    "Model",
    "OptionError",
    "compare",
    "export_graphviz",
    "export_text",
    "fit",
    "from_sklearn",
    "impurity",
    "load",
    "plot_tree",
]

# Names load on first use: scikit-learn alone takes longer to import than a small fit takes to run.
_HOMES = {
    "_support.errors": ("DataError", "DataWarning", "OptionError"),
    "draft": ("Draft",),
    "estimators": ("DecisionTreeClassifier", "DecisionTreeRegressor"),
    "estimators.drawing": ("export_graphviz", "export_text", "plot_tree"),
    "validation.evaluation": ("Evaluation",),
    "validation.matrix": ("ConfusionMatrix",),
    "outcomes.registry": ("impurity",),
    "model": ("Model", "compare", "from_sklearn", "load"),
    "workflow.fit": ("fit",),
    "workflow.result": ("FitResult",),
}


def __getattr__(name: str) -> object:
    for module, names in _HOMES.items():
        if name in names:
            return globals().setdefault(name, getattr(import_module(f"cleartree.{module}"), name))
    raise AttributeError(f"module 'cleartree' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
