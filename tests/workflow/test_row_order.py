"""The same rows give the same test rows, tree, scores and evidence in any order."""

import numpy as np
import pandas as pd
import pytest

import cleartree
from cleartree.data import rows as rows_module
from cleartree.data.rows import MemoryParts, Rows, places_of, sorting_order


def people(count, seed=0):
    """Coarse columns, so that many rows have a twin."""
    random = np.random.default_rng(seed)
    age, town = random.integers(20, 40, count).astype(float), random.choice(list("abc"), count)
    amount = (age / 5 + (town == "a") + random.normal(size=count)).round()
    age[random.random(count) < 0.05] = np.nan
    table = {"age": age, "town": town, "amount": amount, "ill": amount > 6, "months": 12 - amount}
    table |= {"w": random.integers(1, 4, count), "arm": random.integers(2, size=count)}
    home = random.integers(count // 3, size=count).astype(float)
    return pd.DataFrame(table | {"home": np.where(home < 30, np.nan, home)})


def all_about(result):
    figures = {name: value for name, value in result.to_dict().items() if name != "test_index"}
    return str(result), figures, str(result.model.importance()), str(result.model.rules())


@pytest.mark.parametrize(
    ("count", "target", "options"),
    [
        (700, "ill", {"by": "arm"}),
        (700, "amount", {"weight": "w"}),
        (700, "ill", {"frequency": "w"}),
        (700, "amount", {"group": "home"}),
        (700, "amount", {"max_leaf_nodes": 6, "cv": 3}),
        (120, "ill", {"cv": 2, "search": "greedy"}),
        (700, "months", {"event": "arm"}),
        (700, "amount", {"treatment": "arm"}),
    ],
)
def test_a_fit_is_the_same_in_any_order(count, target, options):
    table = people(count)
    tables = [table, table.sample(frac=1, random_state=1)]
    first, second = (cleartree.fit(each, target, features=["age", "town"], **options) for each in tables)
    assert first.model.n_leaves > 1 or "treatment" in options
    assert all_about(first) == all_about(second)
    assert str(first.stability(2)) == str(second.stability(2))
    if options == {"weight": "w"}:
        assert str(first.ceiling()) == str(second.ceiling())
        one, other = (
            each.iloc[result.test_index][["age", "town", "amount", "w"]].astype(str).value_counts().to_dict()
            for each, result in zip(tables, (first, second), strict=True)
        )
        assert one == other


def test_an_estimator_prunes_alike_in_any_order():
    random = np.random.default_rng(0)
    X = random.normal(size=(400, 3))
    y, order = X[:, 0] * X[:, 1] + random.normal(size=400), random.permutation(400)
    one, other = (
        cleartree.DecisionTreeRegressor(prune="best").fit(X[at], y[at]) for at in (order, order[::-1])
    )
    assert np.array_equal(one.predict(X), other.predict(X))


def test_the_test_rows_do_not_follow_units_or_their_own_outcomes():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"x": random.normal(size=600), "z": random.normal(size=600)})
    table["y"] = table.x + random.normal(size=600)
    result = cleartree.fit(table, "y")
    assert np.array_equal(result.test_index, cleartree.fit(table.assign(x=np.exp(table.x)), "y").test_index)
    alone = cleartree.fit(table.drop(index=result.test_index), "y", test_size=0)
    table.loc[result.test_index, "y"] = 0.0
    for other in (alone, cleartree.fit(table, "y")):
        assert np.array_equal(other.model.predict(table), result.model.predict(table))


def test_twins_are_dealt_as_the_different_people_that_they_are():
    table = pd.DataFrame({"x": np.arange(4000) % 2, "y": np.arange(4000) // 2 % 2})
    held = table.iloc[cleartree.fit(table, "y").test_index]
    assert held.value_counts().between(160, 240).all() and len(held.value_counts()) == 4


def test_the_order_is_that_of_sorting_by_every_key():
    keys = np.random.default_rng(0).choice([0, 1, 2, np.nan], (6, 500))
    assert np.array_equal(sorting_order(keys, 500), np.lexsort(keys[::-1]))


def test_a_large_table_gets_the_same_places_a_slice_at_a_time(monkeypatch):
    monkeypatch.setattr(rows_module, "_MOST_CELLS_COMPARED", 0)
    random = np.random.default_rng(0)
    features = [random.integers(9, size=3000, dtype=np.int8), random.choice([0.0, -0.0, 1.5, np.nan], 3000)]
    rows = Rows(features, random.integers(3, size=3000), frequency=random.integers(1, 4, 3000))

    def placed(parts):
        whole, places = (
            Rows.join(parts.collect(lambda part: part)),
            places_of(parts, lambda part: part.target),
        )
        cells = [whole.target, np.concatenate(places), *whole.features, whole.frequency]
        return np.unique(np.nan_to_num(np.column_stack(cells), nan=-1), axis=0)

    streamed = MemoryParts([rows.take(piece) for piece in np.split(random.permutation(3000), [0, 700, 701])])
    streamed.in_memory, streamed.fetch_bytes = False, 30_000
    expected = placed(MemoryParts([rows]))
    assert len(expected) == 3000 and np.array_equal(placed(streamed), expected)
