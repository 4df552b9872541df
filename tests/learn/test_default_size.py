"""What `prune="auto"` promises."""

import numpy as np
import pandas as pd
import pytest

import cleartree
from cleartree.validation.sizes import larger_tree, size_reason


def fit(table, **options):
    return cleartree.fit(table, "y", **{"test_size": 0} | options).model


def columns(seed, rows):
    random = np.random.default_rng(seed)
    return pd.DataFrame(random.normal(size=(rows, 4)), columns=list("abcd")), random


def risky(seed, rows=2000, odds=0.3, slope=1.0):
    table, random = columns(seed, rows)
    risk = 1 / (1 + np.exp(-slope * (table.a + table.b * (table.c > 0))) / odds)
    return table.assign(y=(random.random(rows) < risk) * 1)


def priced(seed, rows=600):
    table, random = columns(seed, rows)
    return table.assign(y=np.exp(table.a + table.b / 2 + random.normal(size=rows) / 4))


def splits(model):
    nodes = model._tree.nodes
    return nodes.feature.tolist(), np.nan_to_num(nodes.threshold).tolist()


@pytest.mark.parametrize("table", [risky(0), priced(0)], ids=["classes", "amounts"])
def test_the_tree_keeps_nearly_all_of_the_gain_and_a_smaller_one_would_not(table):
    model = fit(table, search="greedy")
    sizes = model._tree.training.sizes
    gains = {size.leaves: sizes[0].loss - size.loss for size in sizes}
    kept = {leaves: gain / max(gains.values()) for leaves, gain in gains.items()}
    assert kept[model.n_leaves] > 0.97
    assert all(share < 0.995 for leaves, share in kept.items() if leaves < model.n_leaves)


def test_a_weak_and_rare_signal_is_kept_where_the_one_standard_error_rule_loses_it():
    tables = [risky(seed, 3000, odds=0.04, slope=0.6) for seed in range(4)]
    results = [cleartree.fit(table, "y", test_size=0) for table in tables]
    assert sum(result.model.n_leaves > 1 for result in results) >= 3
    greedy = [cleartree.fit(table, "y", search="greedy", test_size=0) for table in tables]
    assert sum(result.model.n_leaves > 1 for result in greedy) >= 3
    assert any("at least 150 training rows, as that scored better" in str(each.notices) for each in greedy)
    assert sum(fit(table, prune="1se").n_leaves == 1 for table in tables) >= 3


@pytest.mark.parametrize("weight_spread", [0, 2])
def test_noise_gives_one_leaf(weight_spread):
    def leaves(seed):
        table, random = columns(seed, 300)
        table["y"] = random.normal(size=300) if seed % 2 else random.integers(2, size=300)
        return fit(table.assign(w=random.lognormal(0, weight_spread, 300)), weight="w").n_leaves

    assert sum(leaves(seed) == 1 for seed in range(20)) >= 18


@pytest.mark.parametrize(
    ("search", "reason"),
    [("greedy", "no larger tree scored clearly better"), ("auto", "did not clearly beat chance")],
)
def test_one_leaf_says_what_the_best_larger_tree_scored(search, reason):
    tree = fit(risky(0, 300, slope=0), search=search)._tree
    best = min(tree.training.sizes[1:], key=lambda size: size.loss)
    assert len(tree.nodes) == 1 and reason in size_reason(tree)
    assert f"had {best.leaves} leaves and scored {best.loss:.4f}" in larger_tree(tree)


@pytest.mark.parametrize("seed", range(3))
def test_no_leaf_is_contradicted_by_its_own_rows(seed):
    table = priced(seed)
    model = fit(table, smoothing=30)
    own = table.y.groupby(model.apply(table))
    assert own.size().min() >= 3
    assert (np.abs(model.predict(table) / own.transform("mean") - 1) < 0.2).all()
    assert (np.abs(model.predict(table) - own.transform("mean")) <= 2.001 * own.transform("sem")).all()

    table["y"] = pd.qcut(table.y, 6, labels=list("uvwxyz")).astype(str)
    model = fit(table, smoothing=30)
    counts = pd.crosstab(model.apply(table), table.y)
    for leaf, answer in set(zip(model.apply(table), model.predict(table), strict=True)):
        assert counts.loc[leaf, answer] == counts.loc[leaf].max()


def test_only_the_default_limits_the_leaves_and_an_unpruned_tree_is_not_smoothed():
    table = priced(0, 100)
    assert fit(table, prune="best")._tree.training.min_samples_leaf == 1
    assert fit(table, prune="none").predict(table) == pytest.approx(table.y)
    assert fit(table, prune="none", smoothing=3).predict(table) != pytest.approx(table.y)


def test_a_cutoff_changes_answers_and_not_the_tree():
    table = risky(1)
    plain, cut = fit(table), fit(table, cutoff=0.1)
    assert splits(plain) == splits(cut)
    assert (cut.predict(table) == (plain.predict_proba(table)[:, 1] >= 0.1)).all()


@pytest.mark.parametrize(
    ("slope", "options", "words"),
    [
        (3, {"max_leaf_nodes": 3}, "3 leaves: growth stopped at max_leaf_nodes=3"),
        (3, {"max_depth": 1, "prune": "1se"}, "2 leaves: growth stopped at max_depth=1"),
        (0, {"first_split": "d"}, "2 leaves: the first split was forced"),
        (1, {"search": "greedy"}, "the fewest that keep nearly all"),
        (1, {}, "no further split gains enough on the teacher's answers"),
    ],
)
def test_the_reason_for_the_size_is_the_true_one(slope, options, words):
    assert words in size_reason(fit(risky(2, 1000, slope=slope), **options)._tree)


def test_whole_numbers_are_cut_at_a_whole_number_but_not_by_the_estimators():
    table = {"x": [1, 2, 3, 4, 5, 6], "z": [0.5] * 6, "y": [0, 0, 0, 1, 1, 1]}
    assert splits(fit(table, prune="none", features="x"))[1][0] == 3
    assert cleartree.DecisionTreeClassifier().fit(np.c_[table["x"]], table["y"]).tree_.threshold[0] == 3.5


@pytest.mark.parametrize("make", [risky, priced])
def test_the_scale_of_weights_changes_nothing(make):
    table, random = make(3, 1500), np.random.default_rng(3)
    table["many"] = random.integers(150, size=1500).astype(str)
    for weights in (np.ones(1500), random.lognormal(size=1500)):
        first, *others = (
            fit(table.assign(w=weights * factor), weight="w", categorical="many")
            for factor in (1, 1000, 1000.5, 1e-200)
        )
        for other in others:
            assert splits(other) == splits(first)
            assert other._tree.nodes.value == pytest.approx(first._tree.nodes.value)


@pytest.mark.parametrize("make", [risky, priced])
def test_counted_rows_give_the_tree_of_the_table_written_out(make):
    counted = make(4, 3000).round().value_counts().reset_index(name="n")
    written_out = counted.loc[counted.index.repeat(counted.n)].drop(columns="n")
    task = "regression" if make is priced else "classification"
    whole, short = fit(written_out, task=task), fit(counted, frequency="n", task=task)
    assert splits(short) == splits(whole)
    assert short._tree.nodes.rows.tolist() == whole._tree.nodes.rows.tolist()


@pytest.mark.parametrize("seed", range(3))
def test_pruning_on_a_holdout_keeps_to_min_cell(seed):
    table = risky(seed, 1500, odds=0.1)
    model = fit(table, prune="holdout", min_cell=11)
    counts = model._tree.nodes.counts
    assert not ((counts > 0) & (counts < 11)).any()
