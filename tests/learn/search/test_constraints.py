"""`lookahead` and `auto` keep to what a real analysis asks, and still find what greedy growth misses."""

import itertools

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import mean_poisson_deviance

import cleartree
from cleartree.learn.search import Clock

both = pytest.mark.parametrize("search", ["lookahead", "auto"])
FULLEST = {"lookahead": "none", "auto": "best"}  # Unpruned, `auto` is greedy.
SMALL = {"test_size": 0, "cv": 3, "max_leaf_nodes": 5}


def table(rows=500, seed=0):
    """`hidden` follows from two columns that say nothing alone, and `slope` is a decoy."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.random((rows, 5)).round(3), columns=["a", "b", "slope", "d", "e"])
    frame["ward"] = random.choice(list("uvwxyz"), rows)
    return frame, ((frame.a > 0.5) ^ (frame.b > 0.5)).to_numpy(), random


def used(model):
    return {model.features[feature] for feature in model._tree.used_features}


@both
@pytest.mark.parametrize("seed", range(2))
def test_min_cell(search, seed):
    frame, hidden, random = table(seed=seed)
    frame["y"] = hidden ^ (random.random(500) < 0.08)
    options = SMALL | {"search": search, "prune": FULLEST[search], "max_leaf_nodes": 8}
    free, kept = (cleartree.fit(frame, "y", min_cell=least, **options).model for least in (None, 11))
    counts = [pd.crosstab(model.apply(frame), frame.y).to_numpy() for model in (free, kept)]
    assert [bool(((each > 0) & (each < 11)).any()) for each in counts] == [True, False]
    assert (kept.predict(frame) == hidden).mean() > 0.8


@both
@pytest.mark.parametrize("kind", ["amount", "rare class", "common class"])
def test_monotonic_constraints(search, kind):
    frame, hidden, random = table()
    amount = 2 * hidden + np.sin(7 * frame.slope) + random.normal(size=500) / 4
    frame["y"] = amount if kind == "amount" else np.where(amount > 1.2, "high", "low")
    options = SMALL | {"search": search, "prune": "none", "max_leaf_nodes": 10, "cv": 2}
    if search == "auto":
        options = {"test_size": 0}
    options |= {} if kind == "amount" else {"positive": "high" if kind == "rare class" else "low"}

    def steps(**more):
        model = cleartree.fit(frame, "y", **options, **more).model
        along = [frame.assign(slope=value) for value in np.linspace(0, 1, 12)]
        if kind == "amount":
            return np.diff([model.predict(each) for each in along], axis=0), model
        positive = model.classes.index(model.positive)
        return np.diff([model.predict_proba(each)[:, positive] for each in along], axis=0), model

    assert steps()[0].min() < 0 < steps()[0].max()
    for direction in (1, -1):
        moves, model = steps(monotonic_cst={"slope": direction})
        assert (direction * moves).min() >= 0 and {"a", "b"} <= used(model)
    assert moves.any() or steps(monotonic_cst={"slope": 1})[0].any()


@both
def test_the_first_split_is_forced_and_the_rest_is_searched(search):
    frame, hidden, _ = table()
    frame["y"] = np.where(frame.slope > 0.2, hidden, False)
    model = cleartree.fit(frame, "y", search=search, first_split="slope", **SMALL).model
    assert model.features[model._tree.nodes.feature[0]] == "slope"
    assert model.n_leaves == 5 and (model.predict(frame) == frame.y).mean() > 0.96


@both
def test_a_recipe_keeps_its_splits_locks_and_labels(search):
    frame, hidden, _ = table(600)
    frame["y"] = hidden
    options = SMALL | {"max_leaf_nodes": 9}
    draft = cleartree.Draft(frame, "y", search="greedy", **options)
    low, middle, _ = draft.split(0, "slope", at=[0.1, 0.55])
    draft.lock(low)
    draft.label(low, "Refer")
    draft.grow(middle, max_depth=0, drop="ward")
    draft.grow()
    model = cleartree.fit(frame, "y", recipe=draft.recipe, search=search, **options).model
    is_open = frame.slope > 0.1
    assert len(set(model.apply(frame[~is_open]))) == 1 and "Refer" in str(model)
    assert {0.1, 0.55} <= set(model._tree.nodes.threshold) and model.n_leaves == 9
    right = [(each.predict(frame) == hidden)[is_open].mean() for each in (draft.model, model)]
    assert right[0] < 0.9 < right[1]


@pytest.mark.parametrize("seed", range(3))
def test_poisson_deviance_is_the_least_of_any_three_leaves(seed):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.integers(5, size=(150, 2)), columns=["a", "b"])
    y = random.poisson(np.exp(random.normal(size=(5, 5)))[frame.a, frame.b] * (frame.a > 0))
    sides = [(frame[name] <= cut).to_numpy() for name in "ab" for cut in range(4)]

    def deviance(leaf):
        means = pd.Series(y).groupby(leaf).transform("mean")
        return mean_poisson_deviance(y, means) if means.all() else np.inf

    trees = (
        np.where(first == way, 2, second)
        for first, second in itertools.product(sides, sides)
        for way in (0, 1)
    )
    options = {"criterion": "poisson", "search": "lookahead", "max_leaf_nodes": 3}
    tree = cleartree.DecisionTreeRegressor(**options).fit(frame, y)
    assert mean_poisson_deviance(y, tree.predict(frame)) == pytest.approx(min(map(deviance, trees)))


def outcomes(rows):
    frame, hidden, random = table(rows)
    time, arm, noise = (
        random.exponential(1 / (1 + 5 * hidden)),
        random.integers(2, size=rows),
        random.normal(size=rows),
    )
    grades = np.array(["low", "medium", "high"])[hidden + (noise > 1) * 1]
    return {
        "rate": (
            frame.assign(y=random.poisson(frame.d * (1 + 8 * hidden)), d=frame.d + 0.01),
            {"exposure": "d"},
        ),
        "survival": (frame.assign(y=np.minimum(time, 1), died=time < 1), {"event": "died"}),
        "effect": (frame.assign(y=4 * arm * (hidden - 0.5) + noise / 2, arm=arm), {"treatment": "arm"}),
        "ordered": (frame.assign(y=grades), {"ordinal": "y"}),
        "amounts": (frame.assign(y=hidden + noise / 4, z=1000 * noise[::-1]), {"target": ["y", "z"]}),
        "classes": (frame.assign(y=hidden, z=grades), {"target": ["y", "z"]}),
    }


@both
@pytest.mark.parametrize("name", list(outcomes(10)))
def test_every_outcome_finds_what_matters_only_together(search, name):
    frame, options = outcomes(800)[name]
    options = {"target": "y", **SMALL, "max_leaf_nodes": 4, "prune": "best"} | options
    model = cleartree.fit(frame, search=search, **options).model
    assert used(model) == {"a", "b"} and model.n_leaves == 4


@pytest.mark.parametrize("search", ["lookahead", "auto", "optimal"])
@pytest.mark.parametrize("readings", [2, 25, 60])
def test_time_may_run_out_at_any_step(monkeypatch, search, readings):
    ticks = itertools.count()
    monkeypatch.setattr(Clock, "elapsed", property(lambda _: 100.0 * (next(ticks) >= readings)))
    frame, _, _ = table(200)
    result = cleartree.fit(
        frame.assign(y=frame.slope + frame.a**2), "y", search=search, **SMALL | {"cv": 10, "time_limit": 60}
    )
    assert "time limit of 60 s" in str(result.notices) and not result.model.proved_optimal
    assert result.model.n_leaves in (4, 5)
