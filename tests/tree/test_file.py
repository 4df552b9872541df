import copy
import json
import random
from dataclasses import asdict, fields, replace

import numpy as np
import pytest

from cleartree import DataError
from cleartree.tree import file
from cleartree.tree.column import Column
from cleartree.tree.fitted import Decision, SizeScore
from cleartree.tree.nodes import HIDDEN, LEAF, Nodes
from tests.trees import chain_tree, random_rows, random_tree, slow_leaves


def full_tree(seed=3, classes=2, **options):
    """A tree with everything that is optional."""
    tree = random_tree(seed, classes=classes, weighted=True, **options)
    nodes, hidden = tree.nodes, np.arange(len(tree.nodes)) % 5 == 4
    nodes = replace(
        nodes,
        rival_feature=np.column_stack([nodes.feature, np.full_like(nodes.feature, LEAF)]),
        rival_gain=np.column_stack([nodes.impurity / 3, nodes.impurity * 0]),
        risk=nodes.impurity / 7,
        stability=np.where(nodes.is_leaf, np.nan, 0.7),
        test_rows=np.where(hidden, HIDDEN, nodes.rows),
        test_counts=np.where(hidden[:, None], HIDDEN, nodes.counts),
        test_observed=np.where(hidden[:, None], np.nan, nodes.observed),
        test_deviation=nodes.deviation,
    )
    sizes = (SizeScore(1, np.inf, 0.5, 0.01), SizeScore(4, 0.0, 0.25, 0.02))
    costs = tuple(map(tuple, (1 - np.eye(classes)).tolist()))
    return replace(
        tree,
        nodes=nodes,
        schema=replace(tree.schema, weight=Column("w"), group=Column("g", "categorical", "text")),
        training=replace(tree.training, sizes=sizes, seed=2**63 + 5, absolute_error=0.1),
        decision=Decision("costs", costs=costs) if classes else Decision(),
    )


def assert_same(a, b):
    for field in fields(Nodes):
        np.testing.assert_array_equal(getattr(a.nodes, field.name), getattr(b.nodes, field.name), strict=True)
    for part in ("schema", "training", "decision"):
        assert repr(asdict(getattr(a, part))) == repr(asdict(getattr(b, part)))


@pytest.fixture
def path(tmp_path):
    file.save(full_tree(), tmp_path / "model.json")
    return tmp_path / "model.json"


def write_sealed(path, document):
    """What someone who knows the format could write: the checksum is right."""
    path.write_text(json.dumps(document | {"checksum": file.checksum(document)}))


@pytest.mark.parametrize("seed", range(12))
def test_a_tree_comes_back_whole_and_saves_to_the_same_bytes(seed, tmp_path):
    make = full_tree if seed % 2 else random_tree
    tree = make(seed, classes=(0, 2, 26)[seed % 3], leaves=(1, 9, 40, 5)[seed % 4], awkward=seed > 5)
    file.save(tree, tmp_path / "a.json")
    loaded = file.load(tmp_path / "a.json")
    assert_same(tree, loaded)
    file.save(loaded, tmp_path / "b.json")
    assert (tmp_path / "a.json").read_bytes() == (tmp_path / "b.json").read_bytes()
    json.loads((tmp_path / "a.json").read_bytes(), parse_constant=pytest.fail)


def test_a_deep_tree_comes_back(path):
    file.save(tree := chain_tree(2000), path)
    assert_same(tree, file.load(path))


@pytest.mark.parametrize("classes", [(0, 1), (False, True), (1.0, 2.5), ("1", "inf"), (-(2**63), 2**64 - 1)])
def test_classes_keep_their_type(classes, path):
    tree = random_tree()
    file.save(
        replace(tree, schema=replace(tree.schema, target=replace(tree.schema.target, classes=classes))), path
    )
    assert repr(file.load(path).schema.target.classes) == repr(classes)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_editor_may_lay_the_file_out_again(encoding, path):
    text = json.dumps(json.loads(path.read_bytes()), indent=4, sort_keys=True)
    path.write_text(text, encoding, newline="\r\n")
    assert_same(full_tree(), file.load(path))


def test_any_edit_is_caught(path):
    path.write_text(path.read_text("utf-8").replace('"size"', '"sise"'))
    with pytest.raises(DataError, match=r"model\.json is damaged: it was edited"):
        file.load(path)


def test_a_file_cut_anywhere_is_refused(path):
    whole = path.read_bytes().rstrip()
    for length in [*range(0, len(whole), 97), len(whole) - 1]:
        path.write_bytes(whole[:length])
        with pytest.raises(DataError, match="cut short" if length > 30 else "model"):
            file.load(path)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"a,b\n1,2\n", "not a cleartree model"),
        (b"\x80\x04cos\nsystem\n", "not a cleartree model"),
        (b"[1, 2]", "not a cleartree model"),
        (b"[" * 200_000, "not a cleartree model"),
        (b'{"format": "cleartree", "version": 1, "nodes": ' + b'{"a":' * 200_000, "no longer JSON"),
        (b'{"format": "cleartree", "version": ' + b"9" * 100_000 + b"}", "no longer JSON"),
        (b'{"format": "cleartree", "version": 3}', "Upgrade cleartree"),
        (b'{"format": "cleartree", "version": true}', "version is not a number"),
        (b'{"format": "cleartree", "version": 1, "version": 1}', "twice"),
        (b'{"format": "cleartree", "version": 1, "nodes": NaN}', "edited"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_what_is_not_a_model_is_named(content, message, path):
    path.write_bytes(content)
    with pytest.raises(DataError, match=message):
        file.load(path)


def test_absent_and_oversized_files(path, monkeypatch):
    for absent in (path.with_name("absent.json"), path.parent):
        with pytest.raises(DataError, match="Cannot read the model"):
            file.load(absent)
    before = path.read_bytes()
    monkeypatch.setattr(file, "MOST_BYTES", 1000)
    with pytest.raises(DataError, match="larger than"):
        file.load(path)
    with pytest.raises(DataError, match="Prune"):
        file.save(random_tree(), path)
    assert path.read_bytes() == before


def test_a_tree_that_would_not_load_is_not_saved(path):
    tree = random_tree()
    with pytest.raises(DataError, match=r"Cannot save .* does not weigh"):
        file.save(replace(tree, nodes=replace(tree.nodes, weight=np.ones(len(tree.nodes)))), path)
    assert_same(full_tree(), file.load(path))


NODES = full_tree().nodes
BY_LEVELS = int(np.flatnonzero(np.diff(NODES.level_start))[0])
BY_NUMBER = int(np.flatnonzero(np.isfinite(NODES.threshold))[0])


@pytest.mark.parametrize(
    ("place", "value", "message"),
    [
        ("nodes.left.0", 0, "node 0 has a child that is out of preorder"),
        ("nodes.right.0", 1, "out of preorder"),
        ("nodes.right.0", 10**6, "out of preorder"),
        ("nodes.right.0", 2**32 + int(NODES.right[0]), "out of range"),
        ("nodes.left.0", -1, "one tree"),
        ("nodes.left.0", True, "wrong type"),
        ("nodes.left.0", 1.0, "wrong type"),
        ("nodes.left", [], "no nodes"),
        ("nodes.left", None, "not a list"),
        ("nodes.feature.0", 11, "unknown column"),
        ("nodes.feature.0", -2, "unknown column"),
        (f"nodes.feature.{BY_LEVELS}", 0, "threshold that its column cannot have"),
        (f"nodes.feature.{BY_NUMBER}", 4, "threshold that its column cannot have"),
        (f"nodes.threshold.{BY_NUMBER}", "-inf", "threshold that its column cannot have"),
        (f"nodes.threshold.{BY_NUMBER}", "1.5", "text for a number"),
        (f"nodes.threshold.{BY_NUMBER}", 10**400, "out of range"),
        ("nodes.threshold", [1.0], "wrong length"),
        ("nodes.level_codes.0", 2**31 - 1, "unknown level"),
        ("nodes.level_codes.0", -1, "unknown level"),
        ("nodes.level_start.1", 2**62, "does not divide"),
        ("nodes.rows.0", 5, "miss its rows"),
        ("nodes.counts.0", NODES.counts[0, ::-1].tolist(), "does not count what its children do"),
        ("nodes.counts.0", [1], "one length"),
        ("nodes.weight.1", 0, "impossible weight"),
        ("nodes.value.2", [0.9, 0.9], "node 2 has an impossible value"),
        ("nodes.value.2", [None, 1], "impossible value"),
        ("nodes.stop.0", 99, "unknown stop"),
        ("nodes.rival_feature.0.0", 50, "runner-up"),
        ("nodes.test_counts", None, "only some"),
        ("nodes.code", "import os", "unknown member"),
        ("schema.features", [], "unknown column"),
        ("schema.features.0.name", "count", "one name"),
        ("schema.features.0.name", "\ud800", "Unicode"),
        ("schema.features.0.kind", "code", "none of"),
        ("schema.features.0.storage", "date", "another kind"),
        ("schema.features.4.levels.0", "blue", "level twice"),
        ("schema.features.6.labels", ["One"], "one label for each"),
        ("schema.target.classes.0", "yes", "listed twice"),
        ("schema.target.classes.0", [], "not of type"),
        ("schema.target.positive", 2, "unknown class"),
        ("schema.target.positive", None, "positive one"),
        ("decision.costs", [[0, 1]], "pair of classes"),
        ("decision.cutoff", -1, "cutoff"),
        ("training.permutation_importance", [1], "importance"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_structure_is_checked_even_under_a_right_checksum(place, value, message, path):
    document = holder = json.loads(path.read_bytes())
    *steps, last = (int(step) if step.isdigit() else step for step in place.split("."))
    for step in steps:
        holder = holder[step]
    holder[last] = value
    write_sealed(path, document)
    with pytest.raises(DataError, match=message):
        file.load(path)


@pytest.mark.parametrize(
    "place", ["decision", "decision.cutoff", "training.min_cell", "schema.target.column.missing_markers"]
)
def test_a_member_that_is_left_out_does_not_take_a_default(place, path):
    document = holder = json.loads(path.read_bytes())
    *steps, last = place.split(".")
    for step in steps:
        holder = holder[step]
    del holder[last]
    write_sealed(path, document)
    with pytest.raises(DataError, match=f"has no {last}"):
        file.load(path)


ODD_VALUES = [None, True, 0, 1, -1, -2, 3, 2**31, 2**63, 0.5, 1e308, -1e308, "", "inf", "date", [], [[]], {}]


def mutated(document, chance):
    document = copy.deepcopy(document)
    for _ in range(chance.choice([1, 1, 2, 4])):
        holder, key = document, chance.choice(["nodes", "nodes", "schema", "training", "decision"])
        while isinstance(inner := holder.get(key) if holder is document else holder[key], dict | list):
            if not inner or chance.random() < 0.05:
                break
            holder, key = inner, chance.choice(list(inner) if isinstance(inner, dict) else range(len(inner)))
        siblings = list(holder.values()) if isinstance(holder, dict) else holder
        action = chance.random()
        if action < 0.1 and holder is not document:
            del holder[key]
        else:
            holder[key] = copy.deepcopy(chance.choice(siblings if action < 0.5 else ODD_VALUES))
    return document


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("classes", [0, 2, 3])
def test_every_mutation_gives_a_data_error_or_a_sound_tree(classes, path):
    tree, chance, outcomes = full_tree(classes=classes, leaves=6), random.Random(classes), []
    features = random_rows(tree, 40).features
    file.save(tree, path)
    document = json.loads(path.read_bytes())
    for _ in range(200):
        write_sealed(path, mutated(document, chance))
        try:
            loaded = file.load(path)
        except DataError:
            outcomes.append("refused")
            continue
        outcomes.append("loaded")
        leaves = loaded.apply(features, 40)
        np.testing.assert_array_equal(leaves, slow_leaves(loaded, features))
        assert len(loaded.predictions[leaves]) == 40
    assert min(outcomes.count("refused"), outcomes.count("loaded")) > 15


def test_every_changed_byte_gives_a_data_error_or_the_same_tree(path):
    whole, chance, tree = path.read_bytes(), random.Random(0), full_tree()
    for _ in range(300):
        damaged = bytearray(whole)
        damaged[chance.randrange(len(whole))] = chance.choice([chance.randrange(256), *b'019-e.,"[]{ '])
        path.write_bytes(damaged)
        try:
            loaded = file.load(path)
        except DataError:
            continue
        assert_same(tree, loaded)
