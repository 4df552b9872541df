"""How good a tree is: the confusion matrix, curves, intervals and a verdict."""

from dataclasses import replace

from cleartree.evaluate.classification import evaluate_classes
from cleartree.evaluate.comparison import Comparison, compare_trees
from cleartree.evaluate.cutoffs import cutoff_table
from cleartree.evaluate.evaluation import Evaluation
from cleartree.evaluate.leaves import LeafCounts, with_test_rows
from cleartree.evaluate.matrix import ConfusionMatrix
from cleartree.evaluate.regression import evaluate_amounts
from cleartree.evaluate.sizes import size_table
from cleartree.table.parts import Parts
from cleartree.table.rows import Rows
from cleartree.tree.fitted import FittedTree

__all__ = [
    "Comparison",
    "ConfusionMatrix",
    "Evaluation",
    "compare_trees",
    "cutoff_table",
    "evaluate_tree",
    "size_table",
    "with_test_rows",
]


def evaluate_tree(tree: FittedTree, rows: Parts[Rows]) -> Evaluation:
    if tree.schema.target.task == "regression":
        return replace(evaluate_amounts(tree, rows), _tree=tree)
    return replace(evaluate_classes(LeafCounts.of(tree, rows)), _tree=tree)
