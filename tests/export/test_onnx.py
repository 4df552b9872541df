import math
import sys

import numpy as np
import onnxruntime
import pytest
from onnx.reference import ReferenceEvaluator

import cleartree
from cleartree import DataError
from cleartree.export.onnx import to_onnx
from cleartree.tree.column import Column
from tests.export.test_sql import stump
from tests.trees import random_tree


def test_there_is_an_input_for_each_column_and_one_tree_in_double_precision():
    tree = random_tree(awkward=True)
    model = to_onnx(tree)
    assert [given.name for given in model.graph.input] == [column.name for column in tree.schema.features]
    assert [output.name for output in model.graph.output] == ["prediction", "probabilities", "leaf"]
    assert {opset.domain: opset.version for opset in model.opset_import}["ai.onnx.ml"] == 5
    assert [node.op_type for node in model.graph.node].count("TreeEnsemble") == 1
    assert model.SerializeToString() == to_onnx(tree).SerializeToString()


@pytest.mark.parametrize(
    ("cells", "leaves"),
    [(["", "  "], [1, 1]), ([None, math.nan, " a", "b", "c"], [1, 1, 1, 2, 2]), ([], [])],
)
def test_blank_text_and_pythons_missing_values_are_missing(cells, leaves):
    tree = stump(Column("x", "categorical", "text", ("a", "b"), trimmed=True), levels=[0], missing_left=True)
    session = onnxruntime.InferenceSession(to_onnx(tree).SerializeToString())
    assert session.run(["leaf"], {"x": np.array(cells, object)})[0].tolist() == leaves


def test_codes_too_long_for_a_double_are_refused():
    with pytest.raises(DataError, match="cannot tell 9007199254740993"):
        to_onnx(stump(Column("x", "categorical", "number", ("1", str(2**53 + 1))), levels=[0]))


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(DataError, match=r"cleartree\[onnx\]"):
        cleartree.Model(random_tree()).to_onnx()


def test_the_reference_evaluator_trims_both_ends_of_a_cell(tmp_path):
    (path := tmp_path / "t.csv").write_text("s,y\n" + "a b,yes\nd,no\nd,no\n" * 20)
    model, cells = cleartree.fit(path, "y").model, np.array(["a b ", "  a b   ", "d", ""], object)
    assert ReferenceEvaluator(model.to_onnx()).run(None, {"s": cells})[0].tolist() == [
        "yes",
        "yes",
        "no",
        "no",
    ]
