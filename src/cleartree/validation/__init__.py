"""How good a tree is: its scores, their intervals and a verdict."""

from cleartree.outcomes.classes.cutoffs import cutoff_table
from cleartree.validation.comparison import Comparison, compare_trees
from cleartree.validation.evaluation import Evaluation
from cleartree.validation.matrix import ConfusionMatrix
from cleartree.validation.scoring import evaluate_tree, scoring_of, with_test_rows, with_training_rows
from cleartree.validation.sizes import size_table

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
