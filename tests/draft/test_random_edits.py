"""Random edits, against their recipe and their Python replayed, and against the model's own file."""

import json

import numpy as np
import pytest

import cleartree
from tests.draft.tables import COLUMNS, FEATURES, OUTCOMES, loans

TABLE, LATER = loans(300), loans(200, seed=1).assign(region=lambda table: table.region + 1)

pytestmark = pytest.mark.filterwarnings("ignore::cleartree.DataWarning")


def random_split(random):
    column = FEATURES[random.integers(len(FEATURES))]
    values = random.permutation(TABLE[column].dropna().unique())
    if random.random() < 0.3:
        at = None
    elif column in ("age", "income", "opened"):
        at = list(values[: random.integers(0, 3)])
    else:
        groups = np.array_split(values[: random.integers(1, len(values) + 1)], random.integers(1, 4))
        at = [group.tolist() for group in groups if len(group)]
    missing = [None, None, "left", "right", "alone"][random.integers(5)]
    return {"column": column, "at": at, "missing": missing, "keep_below": bool(random.integers(2))}


def edit_at_random(draft, random):
    node = int(random.choice(draft._history.stage.numbers))
    actions = [
        *[lambda: draft.split(node, **random_split(random))] * 6,
        lambda: draft.grow(node, max_depth=int(random.integers(1, 3)), prune="none"),
        lambda: draft.grow(node, drop=random.choice(FEATURES, 2).tolist()),
        lambda: draft.collapse(node),
        lambda: draft.lock(node, bool(random.integers(3))),
        lambda: draft.label(node, ["Refer", "Accept", None][random.integers(3)]),
        draft.undo,
        draft.redo,
    ]
    actions[random.integers(len(actions))]()


def saved(model, folder):
    model.save(folder / "model.json")
    cleartree.load(folder / "model.json")
    return (folder / "model.json").read_text(encoding="utf-8")


def check_random_edits(name, seed, folder):
    options = {**COLUMNS, **OUTCOMES[name], "cv": 3, "test_size": 0.2}
    draft, random = cleartree.Draft(TABLE, **options), np.random.default_rng([seed, *name.encode()])
    for _ in range(30):
        before = draft._history.stage
        try:
            edit_at_random(draft, random)
        except cleartree.DataError:
            assert draft._history.stage is before
    recipe, model = json.loads(json.dumps(draft.recipe)), draft.model

    if "monotonic_cst" in options:
        by_age = [model.predict(LATER.assign(age=age)) for age in range(18, 75, 4)]
        assert (np.diff(by_age, axis=0) <= 1e-9).all()
    counts = model._tree.nodes.counts
    assert (counts[counts > 0] >= options.get("min_cell", 1)).all()

    replayed = cleartree.fit(TABLE, **options, recipe=recipe)
    assert not [notice for notice in replayed.notices if "of the recipe" in notice]
    assert saved(replayed.model, folder) == saved(draft.finish().model, folder)

    names = {"data": TABLE}
    exec(draft._history.as_python(), names)
    assert saved(names["draft"].model, folder) == saved(model, folder)

    begun = cleartree.Draft(TABLE, **options, start=model).model
    assert len(set(zip(begun.apply(LATER), model.apply(LATER), strict=True))) == len(set(model.apply(LATER)))
    assert begun.n_leaves == model.n_leaves
    assert sorted(rule.label for rule in begun.rules()) == sorted(rule.label for rule in model.rules())

    assert str(draft).count("split by hand") <= sum(node.by_hand for node in model.nodes())
    saved(cleartree.fit(LATER, **options, recipe=recipe).model, folder)


@pytest.mark.parametrize(
    "name", ["weights", "min_cell", "monotonic", "groups and a goal", "a time to an event"]
)
def test_edits_and_their_replays_give_one_tree(name, tmp_path):
    check_random_edits(name, 0, tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("name", OUTCOMES)
def test_many_more_edits(name, seed, tmp_path):
    check_random_edits(name, seed, tmp_path)
