"""What is derived from each outcome's description of a leaf."""

import pickle
from xml.etree import ElementTree

import pytest

from tests import matrix


@pytest.fixture(scope="module", params=["ordered", "amounts", "rate", "survival", "effect"])
def model(request):
    return matrix.fit(request.param, "plain", "holdout").model


def test_rules_read_the_same_after_pickling(model):
    rules = model.rules()
    assert str(pickle.loads(pickle.dumps(rules))) == str(rules)


def test_a_picture_explains_brackets_only_if_its_cards_have_some(model, tmp_path):
    model.plot(tmp_path / "tree.svg", intervals=True)
    picture = ElementTree.parse(tmp_path / "tree.svg")
    notes = " ".join(picture.find("{*}g[@class='notes']").itertext())
    on_cards = [text.text or "" for text in picture.findall("{*}g[@class='node leaf']/{*}text")]
    assert ("In brackets" in notes) == any(text.startswith("(") for text in on_cards)
