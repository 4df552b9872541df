"""What `fit` returns."""

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.errors import DataError, OptionError, flag
from cleartree._support.files import PathLike
from cleartree.data.rows import Parts, Rows, gathered
from cleartree.document import Document
from cleartree.document.blocks import Block
from cleartree.explain.drift import Drift
from cleartree.explain.profile import Profile
from cleartree.explain.stability import Stability
from cleartree.model import Model
from cleartree.options import Settings
from cleartree.options.declaration import is_whole
from cleartree.tree.fitted import FittedTree
from cleartree.validation.comparison import Comparison, ceiling_in_folds, ceiling_on_test_rows
from cleartree.validation.evaluation import Evaluation
from cleartree.validation.refitting import CrossValidation, Procedure, bootstrap_trees
from cleartree.validation.stability import RefitTally

_RECORDED = ("criterion", "objective", "prune", "folds", "min_samples_leaf", "smoothing", "search", "seed")


class _Asked:
    """Released pickles name it."""


@dataclass(frozen=True, eq=False)
class Retained:
    """The rows that a result keeps in memory, so that more evidence can be asked for later."""

    procedure: Procedure | None = None  # None once the result has been pickled.
    training: Parts[Rows] | None = None  # None if they were streamed.
    test: Parts[Rows] | None = None
    folds: CrossValidation | None = None

    def __reduce__(self) -> tuple[Callable[[], "Retained"], tuple[()]]:
        return Retained, ()  # A pickle that is passed on must not carry the table with it.

    def __deepcopy__(self, memo: object) -> "Retained":
        return self

    def training_for(self, what: str) -> tuple[Procedure, Rows]:
        if self.procedure is None:
            raise DataError(
                f"{what} needs the rows, which a pickled result does not hold. Ask before pickling."
            )
        if self.training is None:
            raise DataError(
                f"{what} needs all rows in memory at once, and this table was streamed. "
                f"Fit a sample of it, or give a larger {flag('memory_limit')} on one machine."
            )
        return self.procedure, gathered(self.training)


@dataclass(frozen=True)
class Protocol:
    """What `methods` must know of a fit, beyond its tree and scores. It holds no cell of the table."""

    settings: Settings
    left_out: Mapping[str, str]  # The reason, by column, unless the user chose so.
    latest: str | None  # The column of `test_latest`.
    has_test_table: bool


@dataclass(eq=False, repr=False)
class FitResult(Document):
    """What `fit` returns. Print it to read the tree, its scores and the notices.

    Attributes
    ----------
    model : Model
        The tree.
    evaluation : Evaluation or None
        How it does on rows that it never saw. None if there was no test.
    notices : list of str
        What was assumed, skipped or found suspicious.
    rows : dict
        How many rows are in `train`, `test` and `skipped`. With cross-validation all are in `train`. A
        count that `min_cell` hides is None.
    columns : dict
        Each column's kind, or "ignored".
    validation : {"holdout", "cv"} or None
        Where the scores come from.

    Examples
    --------
    >>> result = cleartree.fit("examples/breast_cancer.csv", "diagnosis")
    >>> result.validation, result.rows
    ('holdout', {'train': 455, 'test': 114, 'skipped': 0})
    """

    model: Model
    evaluation: Evaluation | None
    notices: list[str]
    rows: dict[str, int | None]
    columns: dict[str, str]
    _: KW_ONLY
    validation: str | None = None
    _origin: str
    _command: str  # That gives this result again.
    _model_file: str = ""  # Where that command saves the model, or reads it from.
    _how: str = ""  # What gave the scores, such as "10-fold cross-validation". Empty for a random holdout.
    _drift: Drift | None = None  # Of the test rows, unless they were held out at random.
    _profile: Profile | None = None  # For the report, if it is not of the training rows.
    _test_positions: Array = field(default_factory=lambda: np.zeros(0))
    _protocol: Protocol | str = ""  # Or the methods in words, of which a saved model has none.
    _retained: Retained = field(default_factory=Retained)
    _stability: Stability | None = None  # This and the next are kept for the report, once asked for.
    _ceiling: Comparison | None = None

    def __setstate__(self, state: dict[str, object]) -> None:
        if "_asked" in state:  # An earlier release pickled it.
            from cleartree.workflow.released import upgraded

            state = upgraded(state) | {"_retained": Retained()}
        vars(self).update(state)

    @property
    def _tree(self) -> FittedTree:
        return self.model._tree

    @property
    def test_index(self) -> Array:
        """The positions in the table of the held-out rows, from 0 and in order.

        It is empty with cross-validation, with `test_data`, and with no test. With `frequency`, it lists
        each row of which any people were held out.
        """
        return self._test_positions.astype(np.int64)

    def stability(self, resamples: int = 200) -> Stability:
        """Fit the tree again on bootstrap samples of the training rows, and say how much of it recurs.

        Whole groups are drawn where there are groups. Once this has been called, `report` shows it.

        Parameters
        ----------
        resamples : int, default 200
            How many trees to refit. Each takes up to as long as the fit did.

        Returns
        -------
        Stability
            `agreement` is from 0 to 1, between the refitted trees' answers and this tree's. `columns`,
            `splits`, `rules` and `surrogates` are records. Print it to read them.

        Examples
        --------
        >>> stability = cleartree.fit("examples/breast_cancer.csv", "diagnosis").stability(5)
        >>> stability.resamples, stability.agreement > 0.9
        (5, True)
        """
        if not is_whole(resamples) or resamples < 1:
            raise OptionError(
                f"Stability needs a whole number of resamples, such as 200, and not {resamples!r}."
            )
        procedure, rows = self._retained.training_for("Stability")
        tally = RefitTally(self._tree, rows)
        for refitted in bootstrap_trees(self._tree, procedure, rows, int(resamples)):
            tally.add(refitted)
        if not tally.sizes:
            raise DataError("No tree could be grown on any resample. The table is too small for its limits.")
        self._stability = Stability(tally, rows, int(resamples))
        return self._stability

    def ceiling(self) -> Comparison:
        """Say what readability costs, by comparing the tree with a boosted ensemble of many trees.

        The ensemble learns from the same training rows and columns, and is scored on the same unseen rows.
        Once this has been called, `report` shows it.

        Returns
        -------
        Comparison
            The tree is first and the ensemble second. Each metric has its difference, with an interval.

        Examples
        --------
        >>> cleartree.fit("examples/breast_cancer.csv", "diagnosis").ceiling().names
        ('the tree', 'the boosted ensemble')
        """
        if self._ceiling is not None:
            return self._ceiling
        _, rows = self._retained.training_for("The ceiling")
        if self._retained.folds and self.evaluation:
            self._ceiling = ceiling_in_folds(self._tree, self._retained.folds, self.evaluation)
        elif self._retained.test is not None:
            self._ceiling = ceiling_on_test_rows(self._tree, rows, gathered(self._retained.test))
        else:
            raise DataError(
                f"The ceiling needs unseen rows, and this fit has none. Give {flag('test_size')} above 0, "
                f"or {flag('validation', 'cv')}."
            )
        return self._ceiling

    def methods(self) -> str:
        """Describe this fit in a paragraph for a paper.

        Returns
        -------
        str
            The data, exclusions, missing values, the way of growing and choosing the tree, the validation
            and the version. It states only what this fit did.

        Examples
        --------
        >>> cleartree.fit("examples/breast_cancer.csv", "diagnosis").methods()[:46]
        'One classification tree was fitted to 455 rows'
        """
        from cleartree.workflow.methods import methods_text

        return self._protocol if isinstance(self._protocol, str) else methods_text(self, self._protocol)

    def report(self, path: PathLike) -> None:
        """Write one self-contained HTML page about the tree.

        Parameters
        ----------
        path : str or path
            Where to write it. The page includes `stability` and `ceiling` if they have been called.

        Examples
        --------
        >>> cleartree.fit("examples/breast_cancer.csv", "diagnosis").report("report.html")
        """
        from cleartree.display.report import write_report

        write_report(path, self)

    def to_dict(self) -> dict[str, object]:
        """Give the result as JSON data.

        Returns
        -------
        dict
            What `cleartree fit --json` prints.

        Examples
        --------
        >>> cleartree.fit("examples/breast_cancer.csv", "diagnosis").to_dict()["positive"]
        'malignant'
        """
        model, tree = self.model, self._tree
        return {
            "task": model.task,
            "target": tree.schema.target.column.name,
            "classes": model.classes,
            "positive": model.positive,
            "rows": dict(self.rows),
            "validation": self.validation,
            # Under min_cell, the positions and the table would give every hidden count.
            "test_index": None if tree.training.min_cell else self.test_index.tolist(),
            "leaves": model.n_leaves,
            "depth": model.depth,
            "proved_optimal": model.proved_optimal,
            "cutoff": tree.decision.cutoff,
            "training": {name: getattr(tree.training, name) for name in _RECORDED},
            "columns": dict(self.columns),
            "notices": list(self.notices),
            "evaluation": None if self.evaluation is None else self.evaluation.to_dict(),
        }

    def __str__(self) -> str:
        from cleartree.display.printout import printout_with_notices

        return printout_with_notices(self)

    def _blocks(self) -> list[Block]:
        from cleartree.display.printout import with_picture

        return with_picture(self)
