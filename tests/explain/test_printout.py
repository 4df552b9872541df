import json
import re
from functools import cache

import numpy as np
import pandas as pd
import pytest

import cleartree
from cleartree.display.printout import printout
from cleartree.tree.file import checksum


def table(classes, rows=1500):
    random = np.random.default_rng(classes)
    level, x, z = random.integers(40, size=rows), random.random(rows).round(2), random.random(rows).round(2)
    score = random.random(40)[level] + x + z + random.normal(0, 0.05, rows)
    y = np.searchsorted(np.quantile(score, np.arange(1, classes) / classes), score) if classes else score
    columns = {"a column with a long name": [f"a long level, number {n}" for n in level], "x": x, "z": z}
    return columns | {"y": [f"class {n}" for n in y] if classes else y}


@cache
def result(classes):
    return cleartree.fit(table(classes), "y", prune="none", max_leaf_nodes=40)


@pytest.mark.parametrize("width", [80, 100, 200])
@pytest.mark.parametrize("classes", [0, 2, 4, 12])
def test_the_printout_keeps_to_a_page_and_opens_with_the_verdict(classes, width, monkeypatch):
    monkeypatch.setenv("COLUMNS", str(width))
    fitted = result(classes)
    lines, prose = printout(fitted).splitlines(), " ".join(str(fitted).split())
    assert len(lines) <= 60 and max(map(len, lines)) <= width
    assert prose.startswith(fitted.evaluation.verdict)
    shown = int(re.search(rf"best (\d+) of {fitted.model.n_leaves} leaves", prose)[1])
    assert len(re.findall(r"  [*+] ", "\n".join(lines))) == shown >= (10 if width >= 100 else 6)
    assert f"prune(max_leaf_nodes={shown})" in prose
    assert ("Commonest mistakes" in prose) == (classes == 12)


def test_the_full_printout_has_every_leaf_and_score():
    fitted = result(2)
    short, full = printout(fitted), printout(fitted, full=True)
    titles = {name: measure.title for name, measure in fitted.evaluation._scores.measures.items()}
    assert all(titles[name] in short for name in fitted.evaluation._scores.core) and "Kappa" not in short
    assert str(fitted.model) in full and "Kappa" in full and full.count(" * ") == fitted.model.n_leaves


def texts_in(value, path=()):
    if isinstance(value, str):
        yield path
    elif isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else list(enumerate(value))[:2]:
            yield from texts_in(inner, (*path, key))


@pytest.mark.parametrize("classes", [0, 2])
def test_no_text_in_a_model_file_reaches_the_terminal_raw(classes, tmp_path):
    cleartree.fit(table(classes), "y", cv=2, max_leaf_nodes=5).model.save(path := tmp_path / "model.json")
    saved, opened = path.read_text("utf-8"), 0
    for *way, last in texts_in(json.loads(saved)):
        place = document = json.loads(saved)
        for key in way:
            place = place[key]
        place[last] += "\x1b[2J"
        path.write_text(json.dumps(document | {"checksum": checksum(document)}))
        try:
            model = cleartree.load(path)
        except cleartree.DataError as error:
            assert "\x1b" not in str(error)
            continue
        opened += 1
        views = [model, repr(model), model.sizes(), model.rules(), model.rules(merged=True), model.nodes()]
        views += [model.importance(), model.explain_split(0), *model.rules()]
        assert "\x1b" not in "".join(map(str, views)), (*way, last)
    assert opened >= 3


def test_long_class_names_leave_room_for_the_conditions(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.random((3000, 4)).round(2)).add_prefix("the_first_measurement_")
    is_case = random.random(3000) < table.mean(axis=1)
    table["y"] = np.where(is_case, "Any prior treatment episodes", "No prior treatment episodes")
    printed = str(cleartree.fit(table, "y", prune="none", smoothing=50, max_leaf_nodes=30))
    branches = [line for line in printed.splitlines() if "─ " in line and line[:4].strip().isdigit()]
    assert branches and all("the_first" in line for line in branches)
