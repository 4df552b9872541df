"""The rows that a result keeps in memory, so that more evidence can be asked for later."""

from collections.abc import Callable
from dataclasses import dataclass

from cleartree._support.errors import DataError, flag
from cleartree.data.rows import Parts, Rows, gathered
from cleartree.explain.stability import Stability
from cleartree.tree.fitted import FittedTree
from cleartree.validation import Comparison, Evaluation
from cleartree.validation.ceiling import ceiling_in_folds, ceiling_on_test_rows
from cleartree.validation.cross_validation import CrossValidation
from cleartree.validation.refitting import Procedure, bootstrap_trees
from cleartree.validation.stability import RefitTally


@dataclass(frozen=True, eq=False)
class Retained:
    procedure: Procedure | None = None  # None once the result has been pickled.
    training: Parts[Rows] | None = None  # None if they were streamed.
    test: Parts[Rows] | None = None
    folds: CrossValidation | None = None

    @staticmethod
    def of(
        procedure: Procedure, training: Parts[Rows], test: Parts[Rows] | None, folds: CrossValidation | None
    ) -> "Retained":
        in_memory = training.in_memory and (test is None or test.in_memory)
        return Retained(procedure, training, test, folds) if in_memory else Retained(procedure)

    def __reduce__(self) -> tuple[Callable[[], "Retained"], tuple[()]]:
        return Retained, ()  # A pickle that is passed on must not carry the table with it.

    def __deepcopy__(self, memo: object) -> "Retained":
        return self

    def stability(self, tree: FittedTree, resamples: int) -> Stability:
        rows = self._training_rows("Stability")
        assert self.procedure is not None
        tally = RefitTally(tree, rows)
        for refitted in bootstrap_trees(tree, self.procedure, rows, resamples):
            tally.add(refitted)
        if not tally.sizes:
            raise DataError("No tree could be grown on any resample. The table is too small for its limits.")
        return Stability._of(tally, rows, resamples)

    def ceiling(self, tree: FittedTree, evaluation: Evaluation | None) -> Comparison:
        rows = self._training_rows("The ceiling")
        if self.folds is not None:
            assert evaluation is not None
            return ceiling_in_folds(tree, self.folds, evaluation)
        if self.test is None:
            raise DataError(
                f"The ceiling needs unseen rows, and this fit has none. Give {flag('test_size')} above 0, "
                f"or {flag('validation', 'cv')}."
            )
        return ceiling_on_test_rows(tree, rows, gathered(self.test))

    def _training_rows(self, what: str) -> Rows:
        if self.procedure is None:
            raise DataError(
                f"{what} needs the rows, which a pickled result does not hold. Ask before pickling."
            )
        if self.training is None:
            raise DataError(
                f"{what} needs all rows in memory at once, and this table was streamed. "
                f"Fit a sample of it, or give a larger {flag('memory_limit')} on one machine."
            )
        return gathered(self.training)
