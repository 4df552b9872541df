"""The models, pickles and recipes that each release saved keep working.

A folder is named for the commit that was released. The rows in its answers.json are made up around each
model's thresholds, and that release gave the answers.
"""

import json
import lzma
import pickle
import subprocess
import sys
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pytest

import cleartree

RELEASED = Path(__file__).parent / "saved" / "released"
MODELS = [path for path in sorted(RELEASED.glob("*/*.json")) if "checksum" in json.loads(path.read_bytes())]
PICKLES = sorted(RELEASED.glob("*/*.pickle"))


def name_of(path):
    return f"{path.parent.name}/{path.name}"


def opened(path):
    """What was saved, its `Model`, and what that release answered."""
    thing = cleartree.load(path) if path.suffix == ".json" else pickle.loads(path.read_bytes())
    recorded = json.loads((path.parent / "answers.json").read_bytes())[path.stem]
    return thing, getattr(thing, "model_", thing), recorded


@pytest.mark.filterwarnings("ignore:Missing values where training had none")
@pytest.mark.parametrize("path", MODELS + PICKLES, ids=name_of)
def test_it_answers_as_it_did_and_again_once_saved_anew(path, tmp_path):
    thing, model, recorded = opened(path)
    rows = pd.DataFrame(recorded["rows"])
    model.save(tmp_path / "again.json")
    for each in (thing, pickle.loads(pickle.dumps(thing)), cleartree.load(tmp_path / "again.json")):
        assert each.apply(rows).tolist() == recorded["leaf"]
        assert each.predict(rows).tolist() == recorded["prediction"]
        if "probabilities" in recorded:
            assert np.array_equal(each.predict_proba(rows), recorded["probabilities"])
        if "survival_at_365" in recorded:
            assert each.predict_survival(rows, [365]).tolist() == recorded["survival_at_365"]


@pytest.mark.parametrize("path", MODELS + PICKLES, ids=name_of)
def test_it_can_be_read_and_exported(path):
    _, model, recorded = opened(path)
    query = duckdb.from_df(pd.DataFrame(recorded["rows"])).query("data", model.to_sql())
    assert query.df()["leaf"].tolist() == recorded["leaf"]
    assert len(model.rules()) == model.n_leaves == str(model).count("  * ")
    assert sum(each.splits for each in model.importance()) == model.n_leaves - 1
    if model.n_leaves > 1:
        root = model.explain_split(0)
        assert root.column in recorded["rows"] and root.column in str(root)
        assert root.gain == pytest.approx(root.impurity - root.weighted_impurity) and root.gain > 0
    if model._tree.training.sizes:
        assert str(model.sizes()).count("← this tree") == 1


@pytest.mark.parametrize("path", MODELS, ids=name_of)
def test_migration_loses_nothing(path, tmp_path):
    def holds(new, old):
        if isinstance(old, dict):
            return all(holds(new[key], value) for key, value in old.items())
        if isinstance(old, list) and old and isinstance(old[0], dict):
            return len(new) == len(old) and all(map(holds, new, old))
        return new == old

    cleartree.load(path).save(tmp_path / "again.json")
    new, old = (json.loads(each.read_bytes()) for each in (tmp_path / "again.json", path))
    assert all(holds(new[member], old[member]) for member in ("schema", "training", "decision", "nodes"))


def test_a_recipe_builds_the_tree_that_it_built():
    """It cuts age at 25 and 45, labels and locks the oldest, and grows the rest."""
    age, debt = np.arange(600) % 60 + 18, np.arange(600) % 7
    table = {"age": age, "debt": debt, "risk": np.where((age > 25) & (debt > 3), "bad", "good")}
    model = cleartree.fit(table, "risk", test_size=0, recipe=RELEASED / "7dd40b4/credit.recipe.json").model
    later = {"age": [25, 26, 26, 45, 46], "debt": [6, 3, 4, 4, 6]}
    assert model.apply(later).tolist() == [1, 4, 5, 5, 6]
    assert model.predict(later).tolist() == ["good", "good", "bad", "bad", "good"]
    assert model.n_leaves == 4 and "Refer" in str(model.explain({"age": 46, "debt": 6}))


def test_a_result_that_was_pickled_after_use_keeps_its_tree_and_scores(tmp_path):
    """Each was fitted on made-up rows, and had predicted, printed, drawn and written its report."""
    rows, results = pickle.loads(lzma.decompress((RELEASED / "a92c0aa/results.pickle.xz").read_bytes()))
    assert len(results) == 8
    for result, leaves, scores in results.values():
        for each in (result, pickle.loads(pickle.dumps(result))):
            assert each.model.apply(rows).tolist() == leaves
            found = {name: metric.value for name, metric in each.evaluation.metrics.items()}
            assert found == pytest.approx(scores, nan_ok=True)
            assert "tree was fitted to" in each.methods()
        assert "Scores on" in str(result) and json.dumps(result.to_dict())
        result.report(tmp_path / "report.html")
    assert results["effect"][0].evaluation.verdict.startswith("Its qini is")
    assert str(results["classes"][0].evaluation.by["g"]["x"].confusion_matrix)
    asked = results["classes"][0]
    assert "(PSI) is 0.013" in str(asked._drift) and sum(leaf.rows for leaf in asked._drift.leaves) == 100
    asked.report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "2 resamples of the training rows agree with this one 99%" in page and "boosted ensemble" in page


def test_scores_that_were_pickled_alone_open_in_a_fresh_python():
    """Each is stored beside the JSON that its release gave for it."""
    program = (
        "import json, lzma, pickle, sys\n"
        "for stored, was in pickle.load(lzma.open(sys.argv[1])).values():\n"
        "    scores = pickle.loads(pickle.dumps(pickle.loads(stored)))\n"
        "    print(json.dumps([type(scores).__name__, str(scores), scores.to_dict(), was]))"
    )
    printed = subprocess.check_output([sys.executable, "-c", program, RELEASED / "7dd40b4/scores.pickle.xz"])
    kinds, texts, *answers = zip(*map(json.loads, printed.splitlines()), strict=True)
    assert kinds == ("Evaluation",) * 3 + ("ConfusionMatrix",) * 2
    assert "RMSE" in texts[1] and "four missed cases in five" in texts[4]
    for now, was in zip(*answers, strict=True):
        for part in was.keys() & {"rows", "baseline", "training", "counts", "labels"}:
            assert now[part] == was[part]
        assert {name: now["metrics"][name] for name in was["metrics"]} == was["metrics"]
        assert now.get("by", {}).keys() == was.get("by", {}).keys()
