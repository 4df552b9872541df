from xml.etree import ElementTree

import pytest

from cleartree import DataError
from cleartree.export.pmml import to_pmml
from cleartree.tree.column import Column
from tests.export.test_sql import stump
from tests.trees import random_tree


def test_it_is_a_tree_model_with_set_predicates_and_default_children():
    tree = random_tree(1, leaves=60, awkward=True)
    root = ElementTree.fromstring(to_pmml(tree))
    assert root.tag == "{http://www.dmg.org/PMML-4_4}PMML"
    names = [field.get("name") for field in root.iterfind(".//{*}DataField")]
    assert names == ["outcome", *(tree.schema.features[feature].name for feature in tree.used_features)]
    defaults = {int(node.get("id")): node.get("defaultChild") for node in root.iterfind(".//{*}Node")}
    for node, default in defaults.items():
        side = tree.nodes.left if tree.nodes.missing_left[node] else tree.nodes.right
        assert int(default or -1) == side[node]
    assert root.findall(".//{*}SimpleSetPredicate")


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (Column("x", "categorical", "text", ("bell\a", "b")), "control character"),
        (Column("x", "categorical", "number", (str(2**53 + 1), "1")), "doubles"),
    ],
)
def test_what_pmml_cannot_hold_is_refused(column, message):
    with pytest.raises(DataError, match=message):
        to_pmml(stump(column, levels=[0]))
