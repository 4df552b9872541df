"""What the manual shows must keep working, so no name may become public by accident."""

import inspect
import re
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

import cleartree

ROOT = Path(__file__).parent.parent
MANUAL = "".join(page.read_text(encoding="utf-8") for page in ROOT.glob("docs/*.md"))


def unnamed(names):
    return [name for name in names if not re.search(rf"(`|\.|import ){name}\b", MANUAL)]


def test_the_manual_names_every_export_and_option():
    assert unnamed(cleartree.__all__) == []
    for function in (cleartree.fit, cleartree.DecisionTreeClassifier, cleartree.DecisionTreeRegressor):
        parameters = inspect.signature(function).parameters.values()
        assert unnamed(each.name for each in parameters if each.kind is each.KEYWORD_ONLY) == []


def test_the_manual_names_every_member_of_what_a_user_is_handed():
    table = pd.read_csv(ROOT / "examples/breast_cancer.csv")
    fitted, amounts = cleartree.fit(table, "diagnosis"), cleartree.fit(table, "mean_radius", cv=2).evaluation
    model, result = fitted.model, fitted.evaluation
    reason, comparison = model.explain(table.iloc[0]), cleartree.compare(model, model, table)
    lists = [model.rules(), model.nodes(), model.importance(), model.importance().stability]
    handed = [
        *(fitted, model, model.explain_split(0), model.shap_values(table)),
        *(result, result.confusion_matrix, result.metrics["accuracy"], result.calibration[0]),
        *(*result.curves.values(), amounts, amounts.residuals, comparison, comparison.metrics["accuracy"]),
        *(reason, reason.steps[0], reason.alternative, reason.alternative.changes[0]),
        *(*lists, *(records[0] for records in lists)),
    ]
    members = {name for each in handed for name in dir(each) if not name.startswith("_")}
    assert unnamed(sorted(members - set(dir(Sequence)))) == []
