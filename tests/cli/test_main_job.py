"""fit, predict, prune and inspect, and what every command shares."""

import csv
import inspect
import io
import json
import os
import re
import subprocess
import sys

import pandas as pd
import pytest

import cleartree
from cleartree import cli
from tests.workflow.tables import cycled, noise, write


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    columns = {"id": [f"{n:05}" for n in range(120)], "dose, mg": noise(), "code": cycled([1, 2, 3, -9, 2])}
    write(
        tmp_path / "t.csv",
        columns | {"y": ["yes" if dose > 0.3 else "no" for dose in noise() + noise(seed=1) / 3]},
    )

    def run(line, *more):
        return cli.run([*line.split(), *more]), *capsys.readouterr()

    return run


@pytest.mark.parametrize("command", cli.COMMANDS)
def test_every_command_has_help(run, command):
    status, text, _ = run(f"{command} --help")
    assert status == 0 and text.startswith(f"Usage: cleartree {command}")


def test_every_keyword_of_fit_is_a_flag_in_a_group_with_the_common_ones_first(run):
    text = run("fit --help")[1]
    for name in inspect.signature(cleartree.fit).parameters.keys() - {"data"}:
        assert f"--{name.replace('_', '-')}" in text
    order = [
        "--target",
        "--max-leaf-nodes",
        "--report",
        "Columns:",
        "--frequency",
        "Pruning:",
        "--prune",
        "Running:",
    ]
    places = [text.index(word) for word in order]
    assert places == sorted(places)
    opening = text.partition("Options:")[2].partition("Columns:")[0]
    assert len(re.findall("^  -", opening, re.M)) == 13  # A dozen, and --help.


def test_fit_prints_results_and_notices_apart(run):
    status, out, err = run("fit t.csv --target Y --sizes")
    assert status == 0 and "dose, mg" in out and "Note" not in out
    assert "'id'" in err and "\x1b" not in err and "--na" in err


def test_flags_give_what_keywords_give(run):
    line = "fit t.csv --target y --json --na -9 --categorical code --costs fn=5,fp=1 --min-samples-leaf 0.05"
    status, out, _ = run(line, "--features", "dose, mg,code", "--class-weight", "yes=2", "--no-smoothing")
    options = {"na": -9, "categorical": ["code"], "costs": {"fn": 5, "fp": 1}, "min_samples_leaf": 0.05}
    expected = cleartree.fit(
        "t.csv", "y", features=["dose, mg", "code"], class_weight={"yes": 2}, smoothing=False, **options
    )
    printed = json.loads(out)
    assert status == 0 and printed["columns"] == {
        "id": "ignored",
        "dose, mg": "numeric",
        "code": "categorical",
    }
    assert all(printed[key] == expected.to_dict()[key] for key in ("training", "leaves", "cutoff", "rows"))


def test_predict_writes_a_line_for_each_row_and_keeps_columns(run):
    run("fit t.csv --target y -o m.json")
    status, out, _ = run("predict m.json t.csv --keep id")
    lines, model = list(csv.DictReader(io.StringIO(out))), cleartree.load("m.json")
    assert status == 0 and list(lines[7]) == ["id", "prediction", "probability_no", "probability_yes", "leaf"]
    assert (
        lines[7]["id"] == "00007"
        and [line["prediction"] for line in lines] == model.predict("t.csv").tolist()
    )
    assert run("predict m.json t.csv -o p.parquet")[:2] == (0, "")
    assert (
        pd.read_parquet("p.parquet").probability_yes.tolist() == model.predict_proba("t.csv")[:, 1].tolist()
    )


def test_prune_saves_a_smaller_model(run):
    run("fit t.csv --target y --prune none -o m.json")
    assert run("prune m.json --max-leaf-nodes 2 -o small.json")[0] == 0
    assert cleartree.load("small.json").n_leaves == 2 < cleartree.load("m.json").n_leaves


def test_inspect(run):
    found = json.loads(run("inspect t.csv --na -9 --numeric code --json")[1])["columns"]
    assert found["code"] == {"type": "numeric", "missing": 0.2, "range": ["1", "3"]}
    assert found["id"]["type"] == "ignored" and sum(found["y"]["levels"].values()) == 120
    assert "20.0%  1 to 3" in run("inspect t.csv --target y --numeric code --na code=-9")[1]


@pytest.mark.parametrize(
    ("line", "status", "words"),
    [
        ("fit t.csv", 2, "--target"),
        ("fit t.csv --target y --max-dept 2", 2, "--max-depth"),
        ("fit t.csv --target y --test-size lots", 2, "--test-size"),
        ("fit t.csv --target y --costs 5", 2, "fn=5,fp=1"),
        ("fit t.csv --target y -o t.csv", 2, "overwritten"),
        ("fit *.csv --target y --report t.csv", 2, "overwritten"),
        ("fit t.csv --target y -o a --report a", 2, "overwritten"),
        ("fit t.csv --target y -o nowhere/m.json", 1, "no folder nowhere"),
        ("fit t.csv --target cod", 1, "Did you mean 'code'"),
        ("fit absent.csv --target y", 1, "absent.csv"),
        ("predict t.csv t.csv", 1, "t.csv"),
        ("prune m.json", 2, "--max-leaf-nodes"),
    ],
)
def test_errors_are_a_sentence_and_a_status(run, line, status, words):
    code, out, err = run(line)
    assert (code, out) == (status, "") and words in err and "Traceback" not in err


@pytest.mark.parametrize(
    ("error", "status", "words"),
    [
        (MemoryError, 1, "memory"),
        (KeyboardInterrupt, 130, ""),
        (KeyError, 1, "report"),
        (RuntimeError("can't start new thread"), 1, "want of memory"),
    ],
)
def test_nothing_ends_in_a_traceback(run, monkeypatch, error, status, words):
    def fail(*_, **__):
        raise error

    monkeypatch.delenv("CLEARTREE_TRACEBACK", raising=False)
    monkeypatch.setattr("cleartree.workflow.fit.fit", fail)
    code, _, err = run("fit t.csv --target y")
    assert code == status and words in err and "Traceback" not in err


@pytest.mark.skipif(os.name == "nt", reason="Windows calls a closed pipe an invalid argument.")
def test_a_closed_pipe_is_quiet(run):
    run("fit t.csv --target y -o m.json")
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(
        [sys.executable, "-m", "cleartree", "predict", "m.json", "t.csv"],
        stdout=writer,
        stderr=subprocess.PIPE,
    )
    os.close(writer)
    assert done.stderr == b""


@pytest.mark.skipif(os.name == "nt", reason="Needs a POSIX shell.")
def test_a_closed_standard_output_is_named_and_the_model_is_still_saved(run):
    line = '"$0" -m cleartree fit t.csv --target y -o m.json >&-'
    done = subprocess.run(["sh", "-c", line, sys.executable], stderr=subprocess.PIPE, text=True)
    assert done.returncode == 1 and "Standard output is closed" in done.stderr
    assert cleartree.load("m.json").classes == ["no", "yes"]


def test_ctrl_c_while_the_libraries_load_is_quiet():
    script = """if True:
        import signal, sys
        sys.addaudithook(lambda event, of: event == "import" and of[0] == "typer" and signal.raise_signal(2))
        from cleartree.cli import main
        main()"""
    done = subprocess.run([sys.executable, "-c", script, "--help"], capture_output=True)
    assert (done.returncode, done.stderr) == (130, b"")


def test_help_loads_nothing_heavy():
    script = (
        "import sys; from cleartree.cli import run; run(['--help']); run(['--version']); print(*sys.modules)"
    )
    *printed, modules = subprocess.check_output([sys.executable, "-c", script], text=True).splitlines()
    assert printed[-1] == f"cleartree {cleartree.__version__}" and all(
        name in "".join(printed) for name in cli.COMMANDS
    )
    assert not {"numpy", "rich", "duckdb", "pandas"} & set(modules.split())


@pytest.mark.parametrize(("flag", "value"), [("--sep", "::"), ("--memory-limit", "lots"), ("--n-jobs", "0")])
def test_a_bad_value_is_blamed_on_its_flag(run, flag, value):
    status, _, err = run("fit t.csv --target y", flag, value)
    assert status == 2 and f"{flag} must be" in err
