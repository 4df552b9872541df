"""Every outcome, design and kind of test goes through every output, or is refused clearly."""

import json
import re
from itertools import cycle
from xml.etree import ElementTree

import duckdb
import pytest

import cleartree
from tests import matrix

WITHOUT_MIN_CELL = ("rate", "survival", "registry", "effect", "classes")
PROSE = (
    *("text", "notebook", "scores", "tree", "rules", "nodes", "importance", "row", "split", "sizes"),
    *("methods", "evaluate", "profile", "drift", "comparison", "refit", "stability"),
)
UNWORDED = re.compile(r"\b(nan|inf|None)\b|object at 0x")
# Cross-validation is slow, so in CI each outcome has it plain and under one other design, taken in turn.
DESIGN_IN_CI = dict(zip(matrix.OUTCOMES, cycle(list(matrix.DESIGNS)[1:])))


def marked(outcome, design, validation):
    is_slow = validation == "cv" and design not in ("plain", DESIGN_IN_CI[outcome])
    return pytest.param(outcome, design, validation, marks=[pytest.mark.slow] if is_slow else [])


@pytest.mark.filterwarnings("ignore::cleartree.DataWarning")  # A refit says which leaves it lost.
@pytest.mark.parametrize(("outcome", "design", "validation"), [marked(*case) for case in matrix.CASES])
def test_a_fit_gives_every_output(outcome, design, validation, tmp_path):
    if design == "min_cell" and outcome in WITHOUT_MIN_CELL:
        with pytest.raises(cleartree.OptionError, match="min_cell"):
            matrix.fit(outcome, design, validation)
        return
    result = matrix.fit(outcome, design, validation)
    model, data, makers = result.model, matrix.table(seed=1), matrix.outputs(result, tmp_path)
    if {"region", "smoker"} & {node.column for node in model.nodes()}:
        with pytest.raises(cleartree.DataError, match="by its levels"):
            makers.pop("sklearn")()
    if model.positive is None:
        with pytest.raises(cleartree.OptionError, match="two classes"):
            makers.pop("card")()
    made = {name: make() for name, make in makers.items()}

    assert result.validation == validation
    assert {name: found[0] for name in PROSE if (found := UNWORDED.search(made[name]))} == {}
    assert result.evaluation.verdict in " ".join(made["text"].split())
    assert json.loads(made["json"])["leaves"] == len(model.rules()) == model.n_leaves
    assert made["dot"].count(" -> ") >= model.n_leaves - 1
    assert made["report"].rstrip().endswith("</html>")
    assert ElementTree.fromstring(made["picture"]).tag.endswith("svg")
    assert ElementTree.fromstring(made["pmml"]).tag.endswith("PMML")

    if "card" in made:
        assert not UNWORDED.search(made["card"])
        assert str(cleartree.load(tmp_path / "model.json").card()) == str(model.card())

    leaves = model.apply(data).tolist()
    assert cleartree.load(tmp_path / "model.json").apply(data).tolist() == leaves
    assert duckdb.sql(made["sql"]).df()["leaf"].tolist() == leaves
