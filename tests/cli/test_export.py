import sys

import pytest

from cleartree.cli import run
from cleartree.model import Model
from cleartree.tree.column import Column
from tests.trees import random_tree

MODEL = Model(random_tree(leaves=4, awkward=True))


@pytest.fixture(autouse=True)
def saved(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    MODEL.save("model.json")


@pytest.mark.parametrize(
    ("name", "kind", "start"),
    [
        ("tree.sql", "sql", b"SELECT"),
        ("tree.py", "python", b'"""A decision tree'),
        ("tree.onnx", "onnx", b"\x08\x0a"),
        ("tree.PMML", "pmml", b"<?xml"),
        ("tree.gv", "dot", b"digraph"),
        ("tree.svg", "svg", b"<svg"),
        ("tree.png", "png", b"\x89PNG"),
    ],
)
def test_the_suffix_or_the_flag_names_the_format(name, kind, start, tmp_path, capsysbinary):
    assert run(["export", "model.json", "-o", name]) == 0
    assert run(["export", "model.json", "--to", kind]) == 0
    assert (tmp_path / name).read_bytes() == capsysbinary.readouterr().out
    assert (tmp_path / name).read_bytes().startswith(start)


def test_sql_takes_a_table_and_a_dialect(capsys):
    assert run(["export", "model.json", "--to", "sql", "--table", "a.b", "--dialect", "mysql"]) == 0
    assert capsys.readouterr().out == MODEL.to_sql(table="a.b", dialect="mysql")


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("model.json", 2, "Say which format"),
        ("model.json -o tree.txt", 2, "Say which format"),
        ("model.json --to java", 2, "no format 'java'"),
        ("model.json --to sql -o tree.py", 2, "named as python"),
        ("model.json --to python --table t", 2, "--table is only for SQL"),
        ("model.json -o tree.sql --dialect oracle", 2, "no SQL dialect"),
        ("model.json --to sql -o model.json", 2, "would be overwritten"),
        ("absent.json -o tree.sql", 1, "Cannot read the model absent.json"),
        ("model.json -o tree.onnx", 1, "cleartree[onnx]"),
    ],
)
def test_a_refusal_writes_nothing(arguments, status, message, tmp_path, capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    assert run(["export", *arguments.split()]) == status
    assert message in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["model.json"]


def test_a_terminal_gets_neither_bytes_nor_control_characters(capsys, monkeypatch):
    Model(random_tree(columns=[Column("\x1b[2J")])).save("model.json")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert run(["export", "model.json", "--to", "png"]) == 2
    assert run(["export", "model.json", "--to", "sql"]) == 0
    assert '"\\x1b[2J"' in capsys.readouterr().out


def test_a_tilde_that_the_shell_left_is_the_home_folder(tmp_path, monkeypatch, capsys):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    assert run(["export", "model.json", "--output=~/tree.sql"]) == 0
    assert (tmp_path / "tree.sql").read_text("utf-8").startswith("SELECT")
    assert run(["prune", "model.json", "--max-leaf-nodes", "2", "--output=~/model.json"]) == 2
    assert "would be overwritten" in capsys.readouterr().err
