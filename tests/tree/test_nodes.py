from dataclasses import replace

import numpy as np
import pytest

from cleartree.tree.checks import check_tree
from tests.trees import random_tree


def branch_of(nodes, root):
    """The subtree, cut out by hand."""
    end = root + 2 * int(nodes.add_up(nodes.is_leaf * 1)[root]) - 1
    arrays = {name: array[root:end] for name, array in nodes.arrays().items()}
    for side in ("left", "right"):
        arrays[side] = np.where(arrays[side] < 0, arrays[side], arrays[side] - np.int32(root))
    starts = nodes.level_start[root : end + 1]
    arrays |= {"level_start": starts - starts[0], "level_codes": nodes.level_codes[starts[0] : starts[-1]]}
    return replace(nodes, **arrays, figures={name: each[root:end] for name, each in nodes.figures.items()})


@pytest.mark.parametrize("seed", range(3))
def test_grafting_a_branch_back_undoes_collapsing_it(seed):
    tree = random_tree(seed)
    count = len(tree.nodes)
    nodes = tree.nodes.with_figures(split_mark=np.where(tree.nodes.is_leaf, np.nan, 1), at=np.arange(count))
    for node in np.flatnonzero(~nodes.is_leaf):
        collapsed = nodes.collapse(np.arange(count) == node)
        assert np.isnan(collapsed.figures["split_mark"][node]) and collapsed.figures["at"][node] == node
        whole = collapsed.graft(node, branch_of(nodes, node))
        check_tree(replace(tree, nodes=whole))
        np.testing.assert_equal(dict(whole.arrays()), dict(nodes.arrays()))
        np.testing.assert_equal(whole.figures, nodes.figures)


def test_a_figure_that_one_side_lacks_is_unknown_there():
    nodes = random_tree(0).nodes
    stump = nodes.collapse(nodes.depth > 0).with_figures(label=[1, 2, 3])
    branch = branch_of(nodes, 1)
    labels = stump.graft(1, branch).figures["label"]
    np.testing.assert_equal(labels, [1, *[np.nan] * len(branch), 3])


def test_a_subtree_holds_its_top_and_the_descendants_of_that():
    nodes = random_tree(0).nodes
    places = np.arange(len(nodes))
    for top in places:
        descendants = ~nodes.remaining(places == top)
        np.testing.assert_equal(nodes.in_subtree(top, places), descendants | (places == top))
