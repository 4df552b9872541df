"""A pytest plugin that runs scikit-learn's own tests of its trees on our estimators, and counts the results.

    python -m tests.estimators.namesakes

A test counts only if it makes one of our estimators, and not if it is about scikit-learn's extra trees.
"""

import sys
from collections import defaultdict

import pytest
import sklearn.tree

import cleartree

MODULES = ("test_tree", "test_split", "test_monotonic_tree", "test_export")

# The tests that fail, under the row of the table of differences in docs/migrating.md that says why.
DIFFERENCES = {
    "Precision": ["test_almost_constant_feature", "test_big_input"],
    "Thresholds": ["test_sample_weight", "test_precision"],
    "Ties": ["test_export_text", "test_export_text_feature_class_names_array_support"],
    "Rounding": ["test_1d_opposite_monotonicity_cst_data"],
    "What is accepted": [
        "test_friedman_mse_deprecation",
        "test_huge_allocations",
        "test_missing_value_errors",
        "test_sample_weight_invalid",
    ],
    "Errors": [
        "test_bad_monotonic_cst_raises",
        "test_error",
        "test_multiclass_raises",
        "test_multiple_output_raises",
    ],
}


class Namesakes:
    def __init__(self):
        self.made_ours = False
        self.outcomes = defaultdict(list)  # For each test function, whether each of its cases passed.

    def pytest_configure(self):
        from cleartree.estimators.trees import BaseTree

        keep = BaseTree._keep

        def noted(estimator, parameters):
            self.made_ours = True
            keep(estimator, parameters)

        BaseTree._keep = noted
        sklearn.tree.DecisionTreeClassifier = cleartree.DecisionTreeClassifier
        sklearn.tree.DecisionTreeRegressor = cleartree.DecisionTreeRegressor

    def pytest_runtest_setup(self, item):
        given = getattr(item, "callspec", None)
        values = given.params.values() if given else ()
        self.made_ours = any(type(value).__module__.startswith("cleartree") for value in values)

    def pytest_runtest_logreport(self, report):
        if report.failed or (report.when == "call" and report.passed and self.made_ours):
            self.outcomes[report.head_line.partition("[")[0]].append(report.passed)


def main():
    modules, plugin = [f"sklearn.tree.tests.{name}" for name in MODULES], Namesakes()
    options = ["-q", "--tb=no", "-p", "no:cacheprovider", "-W", "ignore", "-k", "not Extra and not extra"]
    pytest.main([*options, "--pyargs", *modules], [plugin])
    cases = [passed for outcomes in plugin.outcomes.values() for passed in outcomes]
    failing = {name for name, outcomes in plugin.outcomes.items() if not all(outcomes)}
    functions = len(plugin.outcomes)
    print(f"scikit-learn {sklearn.__version__}: {sum(cases)} of {len(cases)} cases pass, ", end="")
    print(f"and every case of {functions - len(failing)} of {functions} test functions.")
    unexplained = failing.difference(*DIFFERENCES.values())
    print("Failures with no documented reason:", sorted(unexplained))
    return 1 if unexplained or sum(cases) < 0.9 * max(len(cases), 100) else 0


if __name__ == "__main__":
    sys.exit(main())
