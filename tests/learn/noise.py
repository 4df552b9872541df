"""Tables in which no column has anything to do with the outcome, under several ways of drawing the rows."""

import numpy as np

from cleartree.data.rows import MemoryParts, Rows
from cleartree.learn.learner import learn
from cleartree.options import Settings
from cleartree.tree.column import Column
from cleartree.tree.schema import Schema, Target

ROWS = 1000
# The size of a group, and the share of the outcome's variance that its people have in common.
GROUPS = {
    "50 groups": (20, 0.3),
    "10 groups": (100, 0.3),
    "groups of copies": (5, 1.0),
    "groups that drift": (20, 0.0),
    "weights and groups": (20, 0.3),
}
WEIGHTS = ("uneven weights", "weights by a column", "weights by the outcome", "weights and groups")
DESIGNS = ("plain", *WEIGHTS[:-1], *GROUPS)
CUTS = {"two classes": [0.8], "three classes": [-0.3, 0.8], "an amount": None}
FEATURES = (
    Column("number"),
    Column("other"),
    Column("region", "categorical", "text", tuple("abcde")),
    Column("grade", "ordinal", "text", tuple("abcd")),
    Column("sex", "categorical", "text", tuple("fm")),
)


def noise(design, outcome, seed, signal=0.0):
    """In groups, `number`, `region` and `sex` describe the group. `signal` is what `other` adds."""
    random, (size, common) = np.random.default_rng(seed), GROUPS.get(design, (1, 0.0))
    group = np.arange(ROWS) // size

    def draw(shared):
        own = random.normal(size=ROWS)
        if design == "groups that drift":  # Each group's rows are a random walk.
            own = own.reshape(-1, size).cumsum(axis=1).ravel() / np.sqrt(size / 2)
        return np.sqrt(shared) * random.normal(size=ROWS)[group] + np.sqrt(1 - shared) * own

    def levels(shared, cuts):
        return np.digitize(draw(shared), cuts).astype(np.int8)

    own = float(common == 1)
    features = [
        draw(1),
        draw(own),
        levels(1, [-0.8, -0.2, 0.2, 0.8]),
        levels(own, [-0.7, 0, 0.7]),
        levels(1, [0]),
    ]
    latent, weight = draw(common) + signal * features[1], None
    if design in WEIGHTS:
        by_design = {
            "weights by a column": 1 + 19.0 * features[4],
            "weights by the outcome": 1 + 9.0 * (latent > 0.8),
        }
        weight = by_design.get(design, random.lognormal(0, 1, ROWS))
    target, values = Target(Column("y")), latent
    if cuts := CUTS[outcome]:
        names = tuple("xyz"[: len(cuts) + 1])
        column, positive = Column("y", "categorical", "text", names), 1 if len(cuts) == 1 else None
        target = Target(column, names, names, tuple(range(len(names))), positive=positive)
        values = np.digitize(latent, cuts).astype(np.int32)
    schema = Schema(
        FEATURES, target, None if weight is None else Column("w"), Column("g") if size > 1 else None
    )
    return Rows(features, values, weight, group if size > 1 else None), schema


def split_rate(design, outcome, tables, signal=0.0):
    """The share of some tables whose root CHAID splits."""
    settings, drawn = (
        Settings(algorithm="chaid", max_depth=1),
        (noise(design, outcome, seed, signal) for seed in range(tables)),
    )
    return np.mean(
        [
            len(learn(MemoryParts([rows]), schema, settings, brief=True).tree.nodes) > 1
            for rows, schema in drawn
        ]
    )
