"""All that is known of one fit, as the printout and the report read it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from cleartree.tree.fitted import FittedTree
from cleartree.validation.comparison import Comparison
from cleartree.validation.evaluation import Evaluation

if TYPE_CHECKING:
    from cleartree.explain.drift import Drift
    from cleartree.explain.stability import Stability

RANDOM_HOLDOUT = "a random holdout"


@dataclass(frozen=True, eq=False)
class FitRecord:
    tree: FittedTree
    evaluation: Evaluation | None
    origin: str
    rows: Mapping[str, int | None]  # train, test and skipped. None for a count that min_cell hides.
    columns: Mapping[str, str]  # Each column's kind, or "ignored".
    notices: Sequence[str]
    command: str
    validation: str | None = None  # "holdout", "cv", or None where no fit was tested.
    how: str = ""  # What gave the scores, such as "a random holdout" or "10-fold cross-validation".
    methods: str = ""
    stability: "Stability | None" = None
    ceiling: Comparison | None = None
    drift: "Drift | None" = None  # Of the test rows, unless they were held out at random.
