"""The default tree learns from a teacher where that helps, and shows only what real rows say."""

import numpy as np
import pandas as pd
import pytest

import cleartree
from cleartree.validation.sizes import size_reason


def smooth(seed, rows):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.random((rows, 8))).add_prefix("x")
    frame["x7"] = random.choice(list("abcdefgh"), rows)
    truth = 3 * frame.x0 + 2 * frame.x1 + frame.x2
    return frame.assign(y=truth + random.normal(size=rows), x3=frame.x3.where(frame.x4 > 0.2)), truth


def fit(table, **options):
    return cleartree.fit(table, "y", test_size=0, **options).model


def way(model):
    return model._tree.training.way


TABLE = smooth(0, 250)[0]


@pytest.fixture(scope="module")
def taught():
    return cleartree.fit(TABLE, "y", test_size=0)


def test_counts_and_values_are_those_of_the_real_rows(taught):
    nodes, own = taught.model._tree.nodes, TABLE.y.groupby(taught.model.apply(TABLE))
    assert nodes.rows[nodes.leaves].tolist() == own.size().tolist()
    assert nodes.observed[nodes.leaves, 0] == pytest.approx(own.mean())


def test_the_output_says_how_the_tree_was_grown(taught, tmp_path):
    assert "splits taught by a forest and a regression" in " ".join(str(taught).split())
    methods = " ".join(taught.methods().split())
    assert "labelled by a teacher" in methods and "cross-validation" not in methods
    assert "did not choose the split" in " ".join(str(taught.model.explain_split(0)).split())
    taught.model.save(tmp_path / "model.json")
    assert way(cleartree.load(tmp_path / "model.json")) == "teacher"


def test_runners_up_are_the_best_stumps_of_the_real_rows(taught):
    explained = taught.model.explain_split(0)
    assert len(explained.runners_up) == 3
    for rival in explained.runners_up:
        stump = fit(
            TABLE, features=rival.column, max_depth=1, prune="none", min_samples_leaf=3, level_guard=False
        )
        assert rival.column != explained.column and rival.gain == pytest.approx(stump.explain_split(0).gain)


def test_every_size_in_the_table_is_one_that_pruning_gives(taught):
    model = taught.model
    sizes = model._tree.training.sizes
    assert [sizes[0].leaves, sizes[-1].leaves] == [1, model.n_leaves] and sizes[-1].loss < sizes[0].loss
    assert all(model.prune(max_leaf_nodes=size.leaves).n_leaves == size.leaves for size in sizes)


def test_the_folds_agree_on_a_split_that_stands_out():
    model = fit(TABLE.assign(y=TABLE.y + 20 * TABLE.x5), max_leaf_nodes=2)
    assert way(model) == "teacher" and model.importance().stability[0].share == 1


def test_the_folds_have_teachers_of_their_own():
    """A teacher that had seen a fold's rows would make trees look useful on noise."""
    gains = []
    for seed in range(4):
        noise = smooth(seed, 120)[0].assign(y=np.random.default_rng(seed + 50).normal(size=120))
        sizes = fit(noise, first_split="x0")._tree.training.sizes
        gains.append(1 - sizes[-1].loss / sizes[0].loss)
    assert np.mean(gains) < 0


def test_threads_the_order_of_rows_the_scale_of_weights_and_the_clock_change_nothing(taught, monkeypatch):
    monkeypatch.setattr("cleartree.learn.search.Clock.elapsed", 1e6)
    again = fit(TABLE[::-1].assign(w=7.5), n_jobs=3, weight="w")
    assert again.apply(TABLE).tolist() == taught.model.apply(TABLE).tolist()


@pytest.mark.parametrize(
    "options",
    [
        {"criterion": "squared_error"},
        {"prune": "none", "max_depth": 3},
        {"prune": "1se"},
        {"cv": 4},
        {"objective": "absolute_error"},
        {"min_impurity_decrease": 0.01},
    ],
    ids=str,
)
def test_options_of_greedy_growth_give_the_greedy_tree(options):
    assert str(fit(TABLE, **options)) == str(fit(TABLE, search="greedy", **options))


def test_a_large_table_is_grown_greedily(monkeypatch):
    monkeypatch.setattr("cleartree.learn.student.MOST_PEOPLE", 249)
    assert way(fit(TABLE)) == "greedy"


def test_under_a_limit_the_folds_may_choose_among_taught_trees():
    model = fit(TABLE, max_leaf_nodes=6, prune="best", cv=3)
    best = min(model._tree.training.sizes, key=lambda size: size.loss)
    assert way(model) == "teacher" and model.n_leaves == best.leaves
    assert "3-fold cross-validation" in size_reason(model._tree)


def test_greedy_is_kept_where_the_truth_is_a_small_tree():
    table = TABLE.round(1).assign(y=lambda frame: (frame.x0 > 0.5) & (frame.x7 > "b"))
    assert way(model := fit(table)) == "greedy" and str(model) == str(fit(table, search="greedy"))


def test_rows_that_all_agree_are_not_divided():
    model = fit(TABLE.assign(y=smooth(0, 250)[1] > 3))
    nodes = model._tree.nodes
    assert (
        way(model) == "teacher" and (nodes.impurity == 0).any() and nodes.is_leaf[nodes.impurity == 0].all()
    )


def test_it_comes_nearer_to_a_smooth_truth_than_greedy_growth():
    later, truth = smooth(99, 3000)
    errors = {"auto": 0.0, "greedy": 0.0}
    for seed in range(4):
        for search in errors:
            errors[search] += np.square(
                fit(smooth(seed, 250)[0], search=search).predict(later) - truth
            ).mean()
    assert errors["auto"] < 0.85 * errors["greedy"]


def test_a_telling_column_of_many_levels_does_not_keep_it_from_beating_greedy():
    def table(seed, rows):
        random = np.random.default_rng(seed)
        state, x = random.integers(50, size=rows), random.random(rows)
        y = np.random.default_rng(0).normal(size=50)[state] + 3 * x + random.normal(0, 0.1, rows)
        return pd.DataFrame({"state": [f"s{each}" for each in state], "x": x, "y": y})

    later, errors = table(99, 3000), {"auto": 0.0, "greedy": 0.0}
    for seed in range(3):
        for search in errors:
            model = fit(table(seed, 600), search=search, max_leaf_nodes=12, prune="best", cv=4)
            errors[search] += np.square(model.predict(later) - later.y).mean()
    assert errors["auto"] < 0.95 * errors["greedy"]


def test_a_draft_grows_the_same_tree_and_a_recipe_of_version_1_stays_greedy(taught):
    steps = [{"do": "grow"}]
    assert str(fit(TABLE, recipe=steps)) == str(taught.model)
    old = {"cleartree_recipe": 1, "steps": steps}
    draft = cleartree.Draft(TABLE, "y", test_size=0, recipe=old)
    assert str(fit(TABLE, recipe=old)) == str(draft.model) and way(draft.model) == "greedy"
    assert draft.recipe == old | {"options": {"target": "y", "test_size": 0}}
