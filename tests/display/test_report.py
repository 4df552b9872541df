"""What the report holds, read without a browser."""

import html
import re
import shlex
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import cleartree
from cleartree.cli import run
from cleartree.display.report import without_folders
from cleartree.tree import edits
from tests import matrix
from tests.display.pages import page_of
from tests.trees import chain_tree, random_tree
from tests.validation.making import rows_of, tree_and_rows, tree_with, with_training


def test_min_cell_holds_in_the_source():
    tree = with_training(tree_with((900, 100), (500, 500), (200, 800)), min_cell=10)
    command = "cleartree fit /home/ada/clinic/t.csv -o /home/ada/m.json"
    page, twin = (
        page_of(tree, rows_of((703 - few, few), (150, 0), (150, 4321)), command=command) for few in (3, 7)
    )
    assert page == twin and "/ada" not in page
    assert "<b>fewer than 10</b> skipped" in page and "cleartree fit t.csv -o m.json" in page


@pytest.mark.parametrize(
    ("command", "wanted"),
    [
        (
            "cleartree fit '/a b/c d.csv' --na N/A --codebook=~/x/b.csv",
            "cleartree fit 'c d.csv' --na N/A --codebook=b.csv",
        ),
        ("cleartree fit ward/*/t.csv -o../m.json --na /", "cleartree fit t.csv -om.json --na /"),
        ("cleartree fit s3://bucket/ward/ --target km/h", "cleartree fit ward --target km/h"),
        (r"cleartree.fit('C:\\ada\\t.csv', target='km/h')", "cleartree.fit('t.csv', target='km/h')"),
        (
            "cleartree.fit([\"/o'hara/a.csv\", 'ward/b.csv'], seed=0)",
            "cleartree.fit(['a.csv', 'b.csv'], seed=0)",
        ),
    ],
)
def test_a_command_loses_its_folders_and_keeps_its_labels(command, wanted, tmp_path, monkeypatch):
    (tmp_path / "ward").mkdir()
    monkeypatch.chdir(tmp_path)
    assert without_folders(command) == wanted


@pytest.mark.parametrize(
    ("arguments", "wanted"),
    [
        (["fit", "t.csv", "-t", "ill", "-o", "my model.json"], "my model.json"),
        (["fit", "t.csv", "-t", "ill", "-om.json"], "m.json"),
        (["fit", "t.csv", "-t", "ill", "--output=./m.json", "--min-cell", "3"], "m.json"),
        (["fit", "t.csv", "-t", "ill"], "r.model.json"),
        (["evaluate", "saved.model", "t.csv"], "saved.model"),
    ],
)
def test_advice_names_the_model_file_that_the_command_did(arguments, wanted, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    matrix.table()[["age", "region", "ill"]].to_csv("t.csv", index=False)
    cleartree.fit("t.csv", "ill", max_depth=2, prune="none").model.save("saved.model")
    assert run([*arguments, "--report", "r.html"]) == 0
    [advice] = re.findall("cleartree cutoff (.*?) <var>", (tmp_path / "r.html").read_text("utf-8"))
    assert shlex.split(html.unescape(advice)) == [wanted]


@pytest.mark.parametrize("how", ["", "-o small.json", "Python"])
def test_every_command_that_a_report_shows_works_and_changes_no_other_model(how, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    matrix.table()[["age", "region", "ill"]].to_csv("t.csv", index=False)
    other = cleartree.fit("t.csv", "age", max_depth=1, test_size=0).model
    for name in ("model.json", "r.model.json"):
        other.save(name)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    if how == "Python":
        cleartree.fit("t.csv", "ill", search="greedy", prune="best", test_size=0.2).report("r.html")
    else:
        flags = f"--search greedy --prune best --test-size 0.2 --report r.html {how}"
        assert run(f"fit t.csv -t ill {flags}".split()) == 0
    shown = re.findall('<pre class="command.*?">(.*?)</pre>', (tmp_path / "r.html").read_text("utf-8"), re.S)
    *others, fitting = (html.unescape(re.sub("</?var>", "", each)) for each in shown)
    names = {"cleartree": cleartree}
    for command in dict.fromkeys([fitting, *others]):
        if command.startswith("cleartree "):
            assert run(shlex.split(command)[1:]) == 0, command
        else:
            exec(command, names)
    assert names["model"].positive == names["small"].positive == "yes" and (tmp_path / "card.pdf").exists()
    assert (
        len(list(tmp_path.glob("*.cutoff.json")))
        == len(list(tmp_path.glob("*.small.json")))
        == (how != "Python")
    )
    assert before == {path: path.read_bytes() for path in before}


def test_the_tables_of_stability_name_only_nodes_that_are_drawn():
    x = np.arange(400)
    result = cleartree.fit(
        {"x": x % 40, "z": x % 40 + x % 3, "y": (x % 40) // 10 * 5.5}, "y", test_size=0, search="greedy"
    )
    stability = result.stability(2)
    assert len(stability.splits) == 3
    for records in (stability.splits, stability.surrogates, result.model.importance().stability):
        assert {row[0] for row in records._table().rows} == {"0"}


def test_drift_never_cuts_two_rules_to_the_same_words(wordy_fit, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    leaves = wordy_fit._drift.leaves
    lines = str(leaves).splitlines()
    start = lines[0].index("rule")
    rules = "".join(("\n" if line[:start].strip() else " ") + line[start:] for line in lines[1:])
    assert len(set(rules.strip().split("\n"))) == len(leaves) > 4 and max(map(len, lines)) <= 80


def test_hand_made_splits_and_labels_are_shown():
    tree = random_tree(3, leaves=3)
    by_hand = np.where(np.arange(5) == 0, 1.0, np.nan)
    tree = replace(tree, nodes=tree.nodes.with_figures(split_by_hand=by_hand))
    page = page_of(edits.with_labels(tree, ["", "", "", "", "Refer <now>"]), None)
    assert "by hand</text>" in page and "“Refer &lt;now&gt;”" in page and "<now>" not in page
    assert "1 of the 2 splits was chosen by hand." in page.partition('<section id="tree">')[0]


def test_a_forced_split_is_called_so_even_if_it_is_the_only_one():
    tree = with_training(random_tree(3, leaves=2), notes={"first_split": "x"})
    tree = replace(tree, nodes=replace(tree.nodes, stability=np.array([1.0, np.nan, np.nan])))
    assert "<td>forced</td>" in page_of(tree, None)


@pytest.mark.parametrize("classes", [0, 2, 26])
def test_thirty_leaves_take_under_a_megabyte_however_many_rows(classes):
    sizes = [len(page_of(*tree_and_rows(classes=classes, leaves=30, rows=rows))) for rows in (2000, 20_000)]
    assert sizes[1] < min(1_000_000, 1.1 * sizes[0])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("classes", [0, 1, 2, 3, 50])
def test_odd_trees_and_tiny_tests_give_a_clean_page(classes):
    for leaves, rows, min_cell in ((1, 1, 0), (1, 50, 0), (4, 1, 0), (4, 3, 5), (4, 40, 5)):
        tree, test = tree_and_rows(classes=classes, leaves=leaves, rows=rows, min_cell=min_cell)
        page = page_of(tree, test).replace('data-key="nan"', "")
        assert not re.search(r"\b(nan|inf|None)\b", page)


def test_a_deep_tree_is_drawn_to_its_last_leaf():
    tree = chain_tree(150)
    assert f'<g class="node leaf" data-node="{len(tree.nodes) - 1}"' in page_of(tree, None)


@pytest.fixture(scope="module")
def wordy_fit():
    """Every line about a node is longer than a terminal, and one level has two spaces in it."""
    table = matrix.table()
    places = {name: f"the {name}  part of the county, with its outlying islands" for name in table["region"]}
    columns = {
        "age in years on the day of the first admission": table["age"],
        "region in which the person was living at that time": table["region"].map(places),
        "ill": table["ill"].map(
            {"yes": "fell ill within a year of the first admission", "no": "stayed well"}
        ),
    }
    frame = pd.DataFrame(columns)
    return cleartree.fit(frame[:300], "ill", test_data=frame[300:], max_depth=3, prune="none")


def test_pages_do_not_depend_on_the_terminal(wordy_fit, tmp_path, monkeypatch):
    wordy_fit.stability(2)
    pages, texts = set(), set()
    for columns in ("60", "100", "300"):
        monkeypatch.setenv("COLUMNS", columns)
        results = wordy_fit, wordy_fit._drift, wordy_fit.model.explain_split(1), wordy_fit.model.rules()
        report = matrix.written(wordy_fit.report, tmp_path / "r.html")
        pages.add((report, *(each._repr_html_() for each in results)))
        texts.add(tuple(map(str, results)))
    assert len(pages) == 1 and len(texts) == 3
    assert "Shift by leaf" in report


def test_a_panel_has_each_line_of_the_arithmetic_whole(wordy_fit, tmp_path, monkeypatch):
    monkeypatch.setenv("COLUMNS", "60")
    page = matrix.written(wordy_fit.report, tmp_path / "r.html")
    panels = dict(re.findall(r'<article id="node-(\d+)".*?(<div class="worked">.*?</div>)', page, re.DOTALL))
    assert len(panels) == len(wordy_fit.model.nodes()) > 7
    monkeypatch.setenv("COLUMNS", "10000")
    for node, panel in panels.items():
        worked = ElementTree.fromstring(panel.replace("<wbr>", ""))
        lines = [item.text for item in worked.iter("li") if item.text]
        rivals = [" ".join(row.itertext()).split() for row in worked.iterfind(".//tbody/tr")]
        rule, *printed = [line.strip() for line in str(wordy_fit.model.explain_split(int(node))).split("\n")]
        assert rule.startswith((f"Node {node}:", f"Leaf {node}:")) and lines[0].startswith("Prediction: ")
        assert all(row in map(str.split, printed) for row in rivals)
        outside_the_table = [line for line in printed if line and line.split() not in rivals]
        assert lines == [line for line in outside_the_table if not line.startswith("The best split of")]


def test_a_question_of_several_branches_is_one_level_deep(tmp_path):
    table = {"ward": [*"abcd"] * 50, "y": [*"pqrs"] * 50}
    result = cleartree.fit(table, "y", algorithm="id3", test_size=0)
    result.report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "4 leaves · depth 1" in page and "arithmetic of every node" in page
