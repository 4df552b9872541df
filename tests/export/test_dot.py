import subprocess
from xml.etree import ElementTree

import numpy as np
import pytest

from cleartree._support.text import printable
from cleartree.data.rows import Rows
from cleartree.export.dot import to_dot
from cleartree.tree.column import Column
from tests.programs import program
from tests.trees import AWKWARD, chain_tree, random_tree, tree_of


def drawn(tree):
    """The lines of text that Graphviz draws for each node and edge."""
    done = subprocess.run([program("dot"), "-Tsvg"], input=to_dot(tree).encode(), capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")
    return {
        group.findtext("{*}title"): [text.text for text in group.iterfind("{*}text")]
        for group in ElementTree.fromstring(done.stdout).iterfind(".//{*}g[@class]")
    }


def test_every_name_is_drawn_as_it_is():
    names = [*AWKWARD, "&lt;", "\\N \\G \\l", "a|{b}"]
    features = list(np.eye(len(names) + 1)[:-1])
    splits = {"L" * depth: {"feature": depth, "threshold": 0.5} for depth in range(len(names))}
    rows = Rows(features, np.arange(len(names) + 1, dtype=np.int32) % 2)
    texts = drawn(tree_of(list(map(Column, names)), rows, splits))
    assert [texts[str(node)][0] for node in range(len(names))] == list(map(printable, names))
    assert texts["0->1"] == ["<= 0.5"]


@pytest.mark.parametrize("classes", [0, 2, 26])
@pytest.mark.parametrize("leaves", [1, 25])
def test_every_node_and_branch_is_drawn(classes, leaves):
    tree = random_tree(classes=classes, leaves=leaves, awkward=True)
    edges = {f"{parent}->{node}" for node, parent in enumerate(tree.nodes.parent) if node}
    assert drawn(tree).keys() == {"tree", *map(str, range(len(tree.nodes))), *edges}


def test_a_split_of_thousands_of_levels_is_drawn():
    column = Column("x", "categorical", "text", tuple(f"level {code}" for code in range(4000)))
    rows = Rows([np.arange(4000)], np.arange(4000, dtype=np.int32) % 2)
    texts = drawn(tree_of([column], rows, {"": {"feature": 0, "levels": range(0, 4000, 2)}}))
    assert "level 3998" in " ".join(texts["0->1"])


def test_a_deep_tree_is_written():
    counted = subprocess.run([program("gc"), "-n"], input=to_dot(chain_tree()).encode(), capture_output=True)
    assert counted.stdout.split()[0] == b"4001"
