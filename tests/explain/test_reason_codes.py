"""Reason codes agree with each row's own explanation, wherever they are asked for."""

from collections import Counter

import duckdb
import pandas as pd
import pytest

import cleartree
from cleartree.cli import run
from cleartree.model import Model
from tests import matrix
from tests.trees import random_rows, random_tree, raw_table

pytestmark = pytest.mark.filterwarnings("ignore::cleartree.DataWarning")


@pytest.mark.parametrize(("classes", "cutoff"), [(0, None), (2, None), (2, 0.2), (4, None)])
def test_they_are_the_columns_that_moved_a_row_furthest_toward_its_answer(classes, cutoff):
    tree = random_tree(5, classes=classes, leaves=30)
    model = Model(tree) if cutoff is None else Model(tree).with_cutoff(cutoff)
    table, rules = (
        raw_table(tree, random_rows(tree, 40).features),
        {rule.leaf: rule for rule in model.rules()},
    )
    titles = {column.name: column.title for column in tree.schema.features}
    for at, reasons in enumerate(model.reasons(table, 3).tolist()):
        path, moves = model.explain({name: cells[at] for name, cells in table.items()}), Counter()
        is_downward = path.prediction == "no" if classes else path.value < path.base
        for step in path.steps:
            moves[step.column] += -step.change if is_downward else step.change
        columns = [column for column, move in moves.most_common(3) if move > 1e-9]
        assert reasons[len(columns) :] == [None] * (3 - len(columns))
        for column, reason in zip(columns, reasons, strict=False):
            assert titles[column] in reason
            assert reason in rules[path.leaf].rule


def test_the_commands_give_them_with_null_where_there_are_fewer(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data, model = matrix.table(), matrix.fit("two", "plain", "holdout").model
    data.to_csv("rows.csv", index=False)
    model.save("model.json")
    assert run(["predict", "model.json", "rows.csv", "--reasons", "5", "-o", "out.parquet"]) == 0
    assert run(["export", "model.json", "--reasons", "5", "-o", "tree.sql"]) == 0
    expected = [tuple(row) for row in model.reasons(data, 5)]
    assert all(row[-1] is None for row in expected)
    for source in ("'out.parquet'", f"({(tmp_path / 'tree.sql').read_text()})"):
        assert duckdb.sql(f"SELECT COLUMNS('reason_.') FROM {source}").fetchall() == expected
    assert run(["export", "model.json", "--reasons", "2", "-o", "tree.svg"]) == 2


@pytest.mark.parametrize("count", [-1, 1.5, "3", True, None, 10**9])
def test_a_bad_number_is_refused(count):
    with pytest.raises(cleartree.OptionError, match="number of reasons"):
        Model(random_tree()).reasons(pd.DataFrame(), count)
