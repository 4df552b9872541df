"""What `fit` returns, and how it reads."""

from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.errors import OptionError
from cleartree._support.files import PathLike
from cleartree.explain.drift import Drift
from cleartree.explain.stability import Stability
from cleartree.model import Model
from cleartree.options.declaration import is_whole
from cleartree.validation import Comparison, Evaluation
from cleartree.validation.fit_record import FitRecord
from cleartree.workflow.retained import Retained

_TRAINING_IN_JSON = (
    "criterion",
    "objective",
    "prune",
    "folds",
    "min_samples_leaf",
    "smoothing",
    "search",
    "seed",
)


@dataclass(eq=False)
class _Asked:
    """The evidence that has been asked for so far, which the report shows."""

    stability: Stability | None = None
    ceiling: Comparison | None = None


@dataclass(frozen=True, eq=False)
class FitResult:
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
    _origin: str
    _command: str
    _: KW_ONLY
    validation: str | None
    _how: str
    _drift: Drift | None
    _test_positions: Array
    _methods: str
    _retained: Retained
    _asked: _Asked = field(default_factory=_Asked)

    @property
    def test_index(self) -> Array:
        """The positions in the table of the held-out rows, from 0 and in order.

        It is empty with cross-validation, with `test_data`, and with no test. With `frequency`, it lists
        each row of which any people were held out.

        Examples
        --------
        >>> len(cleartree.fit("examples/breast_cancer.csv", "diagnosis").test_index)
        114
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
        check_resamples(resamples)
        self._asked.stability = self._retained.stability(self.model._tree, int(resamples))
        return self._asked.stability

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
        if self._asked.ceiling is None:
            self._asked.ceiling = self._retained.ceiling(self.model._tree, self.evaluation)
        return self._asked.ceiling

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
        return self._methods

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

        write_report(path, self._record)

    def to_dict(self) -> dict[str, Any]:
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
        model, tree = self.model, self.model._tree
        return {
            "task": model.task,
            "target": tree.schema.target.column.name,
            "classes": model.classes,
            "positive": model.positive,
            "rows": dict(self.rows),
            "validation": self.validation,
            "leaves": model.n_leaves,
            "depth": model.depth,
            "proved_optimal": model.proved_optimal,
            "cutoff": tree.decision.cutoff,
            "training": {name: getattr(tree.training, name) for name in _TRAINING_IN_JSON},
            "columns": dict(self.columns),
            "notices": list(self.notices),
            "evaluation": None if self.evaluation is None else self.evaluation.to_dict(),
        }

    def __repr__(self) -> str:
        return str(self)  # So that a notebook cell or a prompt shows the account.

    def __str__(self) -> str:
        from cleartree.display.printout import printout_with_notices

        return printout_with_notices(self._record)

    def _repr_html_(self) -> str:
        from cleartree.display.notebook import fit_html

        return fit_html(self._record)

    @property
    def _record(self) -> FitRecord:
        return FitRecord(
            tree=self.model._tree,
            evaluation=self.evaluation,
            origin=self._origin,
            rows=self.rows,
            columns=self.columns,
            notices=self.notices,
            command=self._command,
            validation=self.validation,
            how=self._how,
            methods=self._methods,
            stability=self._asked.stability,
            ceiling=self._asked.ceiling,
            drift=self._drift,
        )


def check_resamples(resamples: int) -> None:
    if not is_whole(resamples) or resamples < 1:
        raise OptionError(f"Stability needs a whole number of resamples, such as 200, and not {resamples!r}.")
