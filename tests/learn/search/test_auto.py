"""`search="auto"` takes the way of growing that tests best, and shows only what real rows say."""

import numpy as np
import pandas as pd
import pytest

import cleartree

SMALL = {"test_size": 0, "cv": 4, "max_leaf_nodes": 8, "prune": "best"}


def smooth(seed, rows):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.random((rows, 8))).add_prefix("x")
    frame["x7"] = random.choice(list("abcdefgh"), rows)
    truth = 3 * frame.x0 + 2 * frame.x1 + frame.x2
    return frame.assign(y=truth + random.normal(size=rows), x3=frame.x3.where(frame.x4 > 0.2)), truth


@pytest.fixture(scope="module")
def taught():
    fits = (
        (table, cleartree.fit(table, "y", search="auto", **SMALL))
        for table, _ in map(smooth, range(9), [250] * 9)
    )
    return next(each for each in fits if each[1].model._tree.training.way == "teacher")


def test_counts_and_values_are_those_of_the_real_rows(taught):
    table, result = taught
    nodes, own = result.model._tree.nodes, table.y.groupby(result.model.apply(table))
    assert nodes.rows[nodes.leaves].tolist() == own.size().tolist()
    assert nodes.observed[nodes.leaves, 0] == pytest.approx(own.mean())


def test_the_output_says_how_the_tree_was_grown(taught, tmp_path):
    _, result = taught
    assert "auto search, which chose a lookahead taught by a forest" in " ".join(str(result).split())
    assert "forest-based model's answers" in " ".join(result.methods().split())
    result.model.save(tmp_path / "model.json")
    assert cleartree.load(tmp_path / "model.json")._tree.training.way == "teacher"


def test_threads_and_the_scale_of_weights_change_nothing(taught):
    table, result = taught
    again = cleartree.fit(table.assign(w=7.5), "y", search="auto", n_jobs=3, weight="w", **SMALL).model
    assert again.apply(table).tolist() == result.model.apply(table).tolist()


def test_greedy_is_kept_where_nothing_beats_it():
    table = smooth(0, 300)[0].round(1).assign(y=lambda frame: (frame.x0 > 0.5) & (frame.x7 > "b"))
    auto, greedy = (cleartree.fit(table, "y", search=search, **SMALL).model for search in ("auto", "greedy"))
    assert auto._tree.training.way == "greedy" and str(auto) == str(greedy)


def test_rows_that_all_agree_are_not_divided(monkeypatch):
    monkeypatch.setattr("cleartree.learn.selection._methods_to_try", lambda *_: ["teacher"])
    table = smooth(0, 300)[0].round(1).assign(y=lambda frame: (frame.x0 > 0.5) & (frame.x7 > "b"))
    nodes = cleartree.fit(table, "y", search="auto", **SMALL | {"prune": "none"}).model._tree.nodes
    assert (nodes.impurity == 0).tolist() == nodes.is_leaf.tolist()


def test_it_comes_nearer_to_a_smooth_truth_than_greedy_growth():
    later, truth = smooth(99, 3000)
    errors = {"auto": 0.0, "greedy": 0.0}
    for seed in range(6):
        for search in errors:
            model = cleartree.fit(smooth(seed, 250)[0], "y", search=search, **SMALL).model
            errors[search] += np.square(model.predict(later) - truth).mean()
    assert errors["auto"] < 0.95 * errors["greedy"]


def test_the_verdict_of_a_capped_greedy_tree_mentions_it():
    table = smooth(0, 2000)[0]
    verdicts = [
        str(cleartree.fit(table, "y", max_leaf_nodes=most)).split("Tree for")[0] for most in (3, None)
    ]
    assert ["search='auto'" in verdict for verdict in verdicts] == [True, False]


def test_a_telling_column_of_many_levels_does_not_keep_it_from_beating_greedy():
    def table(seed, rows):
        random = np.random.default_rng(seed)
        state, x = random.integers(50, size=rows), random.random(rows)
        y = np.random.default_rng(0).normal(size=50)[state] + 3 * x + random.normal(0, 0.1, rows)
        return pd.DataFrame({"state": [f"s{each}" for each in state], "x": x, "y": y})

    later, errors = table(99, 3000), {"auto": 0.0, "greedy": 0.0}
    for seed in range(3):
        for search in errors:
            fitted = cleartree.fit(table(seed, 600), "y", search=search, **SMALL | {"max_leaf_nodes": 12})
            errors[search] += np.square(fitted.model.predict(later) - later.y).mean()
    assert errors["auto"] < 0.95 * errors["greedy"]
