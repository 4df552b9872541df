"""How good a tree is: its scores, their intervals and a verdict."""

from cleartree.validate.comparison import Comparison, compare_trees
from cleartree.validate.evaluation import Evaluation
from cleartree.validate.matrix import ConfusionMatrix
from cleartree.validate.scoring import (
    cutoff_table,
    evaluate_tree,
    scoring_of,
    with_test_rows,
    with_training_rows,
)
from cleartree.validate.sizes import size_table

__all__ = [
    "Comparison",
    "ConfusionMatrix",
    "Evaluation",
    "compare_trees",
    "cutoff_table",
    "evaluate_tree",
    "scoring_of",
    "size_table",
    "with_test_rows",
    "with_training_rows",
]
