from functools import partial

import pandas as pd
import pytest

from cleartree import load
from cleartree.cli import run
from cleartree.tree.file import save
from tests.trees import random_tree


@pytest.fixture
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(random_tree(1, awkward=True), "model.json")
    return load("model.json")


def test_each_view_prints_what_the_library_gives(model, capsys):
    views = {
        (): model,
        ("--rules",): model.rules(),
        ("--exhaustive",): model.rules(exhaustive=True),
        ("--node", "0"): model.explain_split(0),
        ("--importance",): model.importance(),
        ("--sizes",): model.sizes(),
        ("--card",): model.card(),
    }
    for flags, expected in views.items():
        assert run(["show", "model.json", *flags]) == 0
        assert capsys.readouterr().out == f"{expected}\n"


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("r.csv", pd.read_csv),
        ("r.xlsx", partial(pd.read_excel, engine="openpyxl")),
        ("r.parquet", pd.read_parquet),
    ],
)
def test_rules_and_nodes_are_written_as_tables(model, name, read):
    assert run(["show", "model.json", "--rules", "-o", name]) == 0
    table = read(name)
    assert [text.lstrip("'") for text in table["rule"]] == [rule.rule.lstrip("'") for rule in model.rules()]
    assert list(table["low"]) == pytest.approx([rule.low for rule in model.rules()], rel=1e-12)

    assert run(["show", "model.json", "-o", name]) == 0
    table = read(name)
    assert len(table) == 23 and list(table.filter(like="rows_").sum(axis=1)) == list(table["rows"])


def test_markdown_is_rounded_and_a_picture_starts_at_the_node(model, tmp_path):
    assert run(["show", "model.json", "--rules", "-o", "rules.md"]) == 0
    lines = (tmp_path / "rules.md").read_text("utf-8").splitlines()
    assert len(lines) == 14 and "95% interval" in lines[0] and f"| {model.rules()[0].share:.1%} |" in lines[2]
    assert run(["show", "model.json", "--node", "1", "--max-depth", "1", "-o", "tree.svg"]) == 0
    svg = (tmp_path / "tree.svg").read_text("utf-8")
    assert "under node 1" in svg and svg.count('class="node') == 3


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--rules --node 0", "only one of --rules and --node"),
        ("--rules -o rules.png", "end it in .csv"),
        ("--node 99", "from 0 to 22"),
        ("--rules --max-depth 2", "--max-depth only"),
        ("--max-depth -1", "0 or more"),
    ],
)
def test_bad_usage_is_named_and_writes_nothing(model, capsys, tmp_path, flags, message):
    assert run(["show", "model.json", *flags.split()]) == 2
    assert message in capsys.readouterr().err and len(list(tmp_path.iterdir())) == 1
