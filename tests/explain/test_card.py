"""The card gives the tree's own answers, and the scores of just that tree."""

import re
from xml.etree import ElementTree

import numpy as np
import pytest

import cleartree
from cleartree.cli import run
from cleartree.data.rows import Rows
from cleartree.model import Model
from cleartree.tree.column import Column
from tests import matrix
from tests.explain.literal import meets
from tests.trees import chain_tree, random_rows, random_tree, raw_table, tree_of

pytestmark = pytest.mark.filterwarnings("ignore::cleartree.DataWarning")
SCORES = ("sensitivity", "specificity")


def flat(card):
    return " ".join(str(card).split())


def by_hand(card, row, columns):
    """Whether someone who has only the card's words would flag the row."""
    data, text = card.to_dict(), flat(card)
    exceptions = re.search(r"except that it is (.*?\d)\.", text)

    def is_true(statement, number):
        bare = statement.removesuffix(" (or unknown)")
        named = [each for each in columns if re.search(rf"(^| ){each.title}( |$)", bare)]
        column = max(named, key=lambda each: len(each.title))
        cell = row[column.name]
        code = (
            str(cell).lower() if isinstance(cell, bool) else f"{cell:g}" if isinstance(cell, float) else cell
        )
        is_new = cell is not None and column.has_levels and code not in column.levels
        if is_new and exceptions:
            for part in exceptions[1].split(", and "):
                if re.search(rf"(for|,|and) {column.title} in step {number}\b", part):
                    return part.startswith("true")
        if cell is None or is_new:
            return bare != statement or "as true." in text or bare.endswith("is missing")
        return meets(bare, row, columns)

    for number, step in enumerate(data["steps"], 1):
        if all(is_true(statement, number) for statement in step["conditions"]):
            return step["flags"]
    return data["otherwise"]


@pytest.mark.parametrize("seed", range(40))
def test_following_the_card_gives_the_prediction(seed):
    tree = random_tree(seed, leaves=2 + seed % 9)
    model, table = Model(tree), raw_table(tree, random_rows(tree, 120, seed).features)
    table = {name: [*cells, None] for name, cells in table.items()}
    rows, card = (
        [dict(zip(table, cells, strict=True)) for cells in zip(*table.values(), strict=True)],
        model.card(),
    )
    flagged = (model.predict(table) == "yes").tolist()
    assert [by_hand(card, row, tree.schema.features) for row in rows] == flagged
    if card.to_dict()["steps"]:
        assert f"If all are unknown, {'flag' if flagged[-1] else 'do not flag'}." in flat(card)


def findings(target, *, missing_left):
    """A list of three questions, whose exits and end have the answers in `target`."""
    columns = [Column(name, zero_one=True) for name in ("fracture", "vomiting", "amnesia")]
    splits = {"L" * at: {"feature": at, "threshold": 0, "missing_left": missing_left} for at in range(3)}
    return Model(tree_of(columns, Rows(list(np.eye(3, 4)), np.array(target, np.int32)), splits))


def test_a_list_is_a_question_to_a_step():
    card = findings([1, 1, 1, 0], missing_left=False).card()
    assert str(card).splitlines()[:7] == [
        "Checklist for outcome = yes",
        "",
        "Flag if any of these is true:",
        "  1. fracture = 1",
        "  2. vomiting = 1",
        "  3. amnesia = 1",
        "If none is true, do not flag.",
    ]
    assert "take its condition as true. If all are unknown, flag." in flat(card)
    assert "gives no sensitivity" in flat(card)
    mixed = flat(findings([1, 0, 1, 0], missing_left=True).card())
    assert "first of these that is true: 1. fracture = 1 → flag 2. vomiting = 1 → do not flag" in mixed


@pytest.mark.parametrize("validation", ["holdout", "cv"])
@pytest.mark.parametrize("design", matrix.DESIGNS)
def test_the_scores_are_the_fits_and_are_never_stale(design, validation, tmp_path):
    options = {"validation": validation, "prune": "none", "max_depth": 3, **matrix.DESIGNS[design]}
    result = cleartree.fit(matrix.table(), "ill", features=matrix.FEATURES, **options)
    result.model.save(tmp_path / "model.json")
    model = cleartree.load(tmp_path / "model.json")
    for name in SCORES:
        shown, scored = model.card().to_dict()[name], result.evaluation.metrics[name].to_dict()
        assert [shown[key] for key in ("value", "low", "high")] == [
            scored[key] for key in ("value", "low", "high")
        ]
    assert ("cross-validation" in flat(model.card())) == (validation == "cv")

    assert model.refit(matrix.table(seed=1)).card().to_dict()["sensitivity"] is None
    lowest = min(rule.value for rule in model.rules())
    for changed in (model.with_cutoff(lowest + 1e-6), model.prune(max_leaf_nodes=2)):
        shown = changed.card().to_dict()
        assert "changed after" in flat(changed.card()) or not shown["steps"]
        if validation == "holdout" and design == "plain":
            again = changed.evaluate(matrix.table().iloc[result.test_index]).metrics
            for name in SCORES:
                assert [*shown[name].values()] == pytest.approx(
                    [again[name].value, again[name].low, again[name].high]
                )
        elif shown["steps"] and (validation == "cv" or design in ("weight", "group")):
            assert shown["sensitivity"] is None


def test_scores_on_the_training_rows_are_not_called_tested(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    matrix.table().to_csv("rows.csv", index=False)
    matrix.fit("two", "plain", "cv").model.save("model.json")
    assert run(["evaluate", "model.json", "rows.csv", "--report", "report.html"]) == 0
    card = (tmp_path / "report.html").read_text("utf-8").partition('id="card"')[2].partition("</section>")[0]
    assert "include those it was made from" in card
    assert "Tested on" not in card


@pytest.mark.parametrize(
    "make",
    [lambda: random_tree(1, leaves=200, awkward=True), lambda: chain_tree(36), lambda: chain_tree(300)],
)
def test_any_tree_fits_a_page(make, tmp_path):
    model = Model(make())
    assert len(str(model.card()).splitlines()) <= 60
    model.plot(tmp_path / "card.svg", kind="card")
    page = ElementTree.parse(tmp_path / "card.svg").getroot()
    assert float(page.get("width")[:-2]) <= 191
    assert float(page.get("height")[:-2]) <= 262


def test_a_shortened_card_says_which_tree_it_is_and_how_like_the_whole():
    table = matrix.table(rows=1500)
    model = cleartree.fit(table, "ill", features=matrix.FEATURES, prune="none", test_size=0).model
    leaves, share = re.search(r"max_leaf_nodes=(\d+), .* for (\d+)%", flat(model.card())).groups()
    pruned = model.prune(max_leaf_nodes=int(leaves))
    assert pruned.card().to_dict()["steps"] == model.card().to_dict()["steps"]
    assert int(share) == round(100 * np.mean(pruned.predict(table) == model.predict(table)))


def test_a_rule_edited_after_its_test_says_so():
    draft = cleartree.Draft(matrix.table(), "ill", features=matrix.FEATURES, validation="holdout")
    _, older = draft.split(0, "age", at=55)
    assert "played no part" in flat(draft.finish().model.card())
    draft.split(older, "age", at=70)
    assert "may flatter" in flat(draft.finish().model.card())


def test_a_card_cannot_be_cut(tmp_path):
    with pytest.raises(cleartree.OptionError, match="Prune"):
        Model(random_tree()).plot(tmp_path / "card.svg", kind="card", max_depth=1)


def test_a_column_of_0_and_1_reads_as_its_value(tmp_path):
    table = {"vomiting": [0, 1, 1, 0, -9] * 20, "ill": ["no", "yes", "yes", "no", "no"] * 20}
    cleartree.fit(table, "ill", na=[-9], features=["vomiting"], test_size=0).model.save(
        tmp_path / "model.json"
    )
    model = cleartree.load(tmp_path / "model.json")
    assert [rule.rule for rule in model.rules()] == ["vomiting = 1", "vomiting = 0 or missing"]
    assert "> 0" not in str(model) + str(model.explain_split(0)) + model.to_dot() + model._repr_svg_()
    assert model.rules(exhaustive=True)[0].rule == "vomiting > 0"
    assert model.explain({"vomiting": 2}).steps[0].condition == "vomiting > 0"

    counts = cleartree.fit(table | {"vomiting": [0, 1, 2, 0, 0] * 20}, "ill", features=["vomiting"]).model
    assert counts.rules()[0].rule == "vomiting > 0"
