import ast
from datetime import date

import pandas as pd
import pytest

from cleartree.data.notation import TRUTHS
from cleartree.export import python_reader
from cleartree.export.python import to_python
from cleartree.model import Model
from cleartree.tree.column import Column
from tests.export.test_sql import stump
from tests.trees import random_rows, random_tree, raw_table, slow_leaves


def module_of(tree):
    exec(to_python(tree), namespace := {})
    return namespace


def test_names_and_labels_never_become_code():
    def shape(tree):
        nodes = list(ast.walk(ast.parse(to_python(tree))))
        return {node.id for node in nodes if isinstance(node, ast.Name)}, sum(
            type(n) is ast.Raise for n in nodes
        )

    assert shape(random_tree(1, leaves=60, awkward=True)) == shape(random_tree(1, leaves=60))


def test_rows_may_come_from_pandas_or_as_text():
    tree = random_tree(2, leaves=120)
    features = random_rows(tree, 400).features
    table, expected, apply = (
        raw_table(tree, features),
        slow_leaves(tree, features).tolist(),
        module_of(tree)["apply"],
    )
    frame = pd.DataFrame(table).astype({"colour": "string", "member": "boolean", "code": "Float64"})
    assert [apply(row) for _, row in frame.iterrows()] == expected
    rows = [dict(zip(table, cells, strict=True)) for cells in zip(*table.values(), strict=True)]
    texts = [{k: v if isinstance(v, str) or v is None else f" {v}" for k, v in row.items()} for row in rows]
    assert [apply(row) for row in texts] == expected


@pytest.mark.parametrize(
    ("column", "cells"),
    [
        (Column("x", decimal=",", missing_markers=("?", "-9")), ["4,5", "4,6", "?", " ", "-9", "-9,0"]),
        (Column("x", "date", "date", date_format="%d/%m/%Y"), ["05/01/1970", "01/05/1970", "1970-01-05", ""]),
    ],
)
@pytest.mark.filterwarnings("ignore::cleartree.DataWarning")
def test_text_is_read_as_the_training_file_had_it(column, cells):
    tree = stump(column, threshold=4.5)
    apply = module_of(tree)["apply"]
    assert [apply({"x": cell}) for cell in cells] == Model(tree).apply({"x": cells}).tolist()


@pytest.mark.parametrize(
    ("column", "cell"),
    [
        (Column("x"), "1,234"),
        (Column("x"), date(2020, 1, 1)),
        (Column("x", decimal=","), "1.234"),
        (Column("x", "date", "date"), "01/02/2020"),
        (Column("x", "date", "date"), 18262),
        (Column("x", "categorical", "text", ("01", "1")), 1),
    ],
)
def test_a_cell_that_could_be_misread_is_an_error(column, cell):
    tree = stump(column, **({"levels": [0]} if column.has_levels else {"threshold": 4.5}))
    with pytest.raises(ValueError, match="in the column 'x'"):
        module_of(tree)["predict"]({"x": cell})


def test_an_exported_module_has_the_same_words_for_true_and_false():
    assert {**TRUTHS, "1.0": True, "0.0": False} == python_reader._TRUTHS
