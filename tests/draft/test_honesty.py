"""The running scores, the sealed test rows, and what is said of splits made by hand."""

import numpy as np
import pytest

import cleartree
from cleartree.draft.outline import scores_of
from tests.draft.tables import COLUMNS, OUTCOMES, loans

TABLE = loans()
OPTIONS = {**COLUMNS, "test_size": 0.25, "cv": 4}
SEEN = "edited after its test scores were seen"


def edited(table=TABLE, target="default", **options):
    draft = cleartree.Draft(table, target, **OPTIONS | options)
    young, _ = draft.split(0, "age", at=30)
    draft.label(young, "Refer")
    return draft


def test_nothing_before_finishing_depends_on_the_test_rows():
    table = TABLE.assign(day=range(len(TABLE)))
    test = table.day >= 300
    changed = table.assign(loss=table.loss.mask(test, -table.loss), age=table.age.mask(test, 99))
    drafts = [edited(each, "loss", test_latest="day") for each in (table, changed)]
    for draft in drafts:
        draft.grow()
    first, second = ((str(draft), str(draft.model), draft.candidates(0)) for draft in drafts)
    assert first == second
    assert drafts[0].finish().evaluation.r2 > 0 > drafts[1].finish().evaluation.r2


def test_the_running_scores_are_those_of_refitting_in_each_fold():
    table, options = TABLE[["age", "income", "loss"]].dropna(), {"smoothing": False, "min_samples_leaf": 5}
    draft = cleartree.Draft(table, "loss", test_size=0, cv=4, **options)
    draft.split(0, "age", at=[25, 40, 55, 65])
    stage = draft._history.stage
    training, own, automatic = stage.training, 0.0, 0.0
    age, income = (training.values(feature, slice(None)) for feature in (0, 1))
    dealt = table.assign(age=age, income=income, loss=training.whole.target)
    for fold in range(4):
        held, others = dealt[training.whole.fold == fold], dealt[training.whole.fold != fold]
        own += ((draft.model.refit(others).predict(held) - held.loss) ** 2).sum()
        rival = cleartree.fit(others, "loss", test_size=0, prune="none", max_leaf_nodes=5, **options).model
        automatic += ((rival.predict(held) - held.loss) ** 2).sum()
    scores = scores_of(stage)
    assert [score.name for score in scores] == ["This tree, 5 leaves", "Automatic, 5 leaves"]
    assert [float(score.figure) for score in scores] == pytest.approx(
        np.sqrt(np.array([own, automatic]) / len(table)), abs=0.0006
    )


def test_the_rows_that_estimate_an_effect_are_not_shown_while_editing():
    draft = cleartree.Draft(loans(900), **OPTIONS, **OUTCOMES["an effect"])
    best = draft.candidates(0)[0]
    draft.split(0, best.column)
    shown, final = (f"{value:+.2f}" for value in (best.values[0], draft.model.nodes()[1].prediction))
    assert shown in str(draft) and final not in str(draft) and "Another 270 training rows" in str(draft)


def test_growing_on_noise_does_not_improve_the_running_score():
    noise = TABLE.assign(loss=np.random.default_rng(1).normal(size=len(TABLE)))
    draft = edited(noise, "loss")
    before = draft._history.stage.loss
    draft.grow(prune="none", max_depth=3)
    assert draft._history.stage.loss > before


@pytest.mark.parametrize("by_hand", [False, True])
def test_a_tree_has_one_score_however_it_was_grown(by_hand):
    stages = []
    for depths in ([1, 1, 1], [1, 2], [3]):
        draft = edited() if by_hand else cleartree.Draft(TABLE, "default", **OPTIONS)
        start = draft._history.stage
        for depth in depths:
            draft.grow(max_depth=depth, prune="none")
        stages.append(draft._history.stage)
    _, afresh = start.training.grow_below(
        start.nodes, dict.fromkeys(start.open_leaves(0), frozenset()), 3, "none"
    )
    for stage in stages:
        np.testing.assert_array_equal(stage.nodes.threshold, stages[-1].nodes.threshold)
        assert stage.loss == pytest.approx(afresh)


def test_a_draft_that_is_edited_after_its_test_says_so_for_good(tmp_path):
    draft = edited(autosave=tmp_path / "recipe.json")
    assert SEEN not in draft.finish().methods() + draft.finish().methods()
    resumed = cleartree.Draft(TABLE, "default", **OPTIONS, autosave=tmp_path / "recipe.json")
    resumed.grow()
    replayed = cleartree.fit(TABLE, "default", **OPTIONS, recipe=tmp_path / "recipe.json")
    for result in (resumed.finish(), replayed):
        assert SEEN in result.methods() and SEEN in " ".join(str(result).split())
    assert SEEN not in cleartree.fit(loans(500, 1), "default", **OPTIONS, recipe=resumed.recipe).methods()


@pytest.mark.parametrize(
    ("options", "has_changed"),
    [
        ({}, False),
        ({"max_depth": 9}, False),
        ({"seed": 5}, True),
        ({"cutoff": 0.01}, True),
        ({"weight": "weight"}, True),
    ],
    ids=str,
)
def test_seen_scores_are_mentioned_just_when_the_predictions_changed(options, has_changed, tmp_path):
    edited(autosave=tmp_path / "r.json").finish()
    resumed = cleartree.Draft(TABLE, autosave=tmp_path / "r.json", **options)
    assert resumed._history.about_test[0] == "test scores seen"
    resumed.label(2, "Accept")
    resumed.lock(1)
    resumed.split(2, "income")
    resumed.collapse(2)
    for result in (resumed.finish(), cleartree.fit(TABLE, recipe=tmp_path / "r.json")):
        assert (SEEN in result.methods()) == has_changed


def test_a_small_table_is_scored_by_replaying_the_recipe_in_folds():
    draft = cleartree.Draft(TABLE[:90], "default", **COLUMNS, cv=3)
    draft.split(0, "age", at=30)
    result = draft.finish()
    assert result.validation == "cv" and "cannot account for choices made by eye" in result.methods()
    assert {float(tree.nodes.threshold[0]) for tree in result._retained.folds.trees} == {30}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    draft, folder = edited(), tmp_path_factory.mktemp("finished")
    draft.grow()
    result = draft.finish()
    result.model.save(folder / "model.json")
    model = cleartree.load(folder / "model.json")
    result.report(folder / "report.html")
    model.plot(folder / "tree.svg")
    young = TABLE[TABLE.age <= 30].iloc[0]
    return {
        "result": str(result),
        "model": str(model),
        "nodes": str(model.nodes()),
        "rules": str(model.rules()),
        "reason": str(model.explain(young)),
        "picture": (folder / "tree.svg").read_text(encoding="utf-8"),
        "report": (folder / "report.html").read_text(encoding="utf-8"),
        "dot": model.to_dot(),
    }


def test_splits_by_hand_and_labels_show_wherever_the_tree_does(finished):
    assert [name for name, text in finished.items() if "by hand" not in text] == []
    assert [name for name, text in finished.items() if "Refer" not in text] == []
