"""The example table of each outcome, simulated ones with known answers, and R's answers."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

import cleartree

EXAMPLES = Path(__file__).parents[2] / "examples"
IN_R = json.loads(Path(__file__).with_name("answers.json").read_text("utf-8"))
UNPRUNED = {"prune": "none", "test_size": 0}
OUTCOMES = {
    "claims": {"target": "claims", "exposure": "years"},
    "relapse": {"target": "months", "event": "relapsed"},
    "trial": {"target": "pressure_after", "treatment": "arm"},
    "recovery": {"target": "recovery", "ordinal": {"recovery": ["poor", "fair", "good", "full"]}},
}


def example(name):
    return pd.read_csv(EXAMPLES / f"{name}.csv")


def fit(name, table=None, **options):
    return cleartree.fit(example(name) if table is None else table, **OUTCOMES[name] | options)


def as_registered():
    """The relapses, with late entries, competing deaths, weights and coarse times."""
    table = example("relapse")
    row = table.index + 1
    return table.assign(
        entry=np.floor(table["months"] * (row % 4) / 5),
        w=1 + row % 3,
        end=np.take(["censored", "relapse", "death"], np.where(row % 5 == 0, 2, table["relapsed"])),
        quarters=np.ceil(table["months"] / 3),
    )


def lettered(leaves):
    """A partition, with its leaves named in order of appearance."""
    return "".join(chr(ord("a") + code) for code in pd.factorize(leaves)[0])


def simulated_trial(seed, rows=1200, prognosis=0.0, further=0.0, treated=0.5):
    """The effect is 1, and `further` more where x0 is above 0."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.normal(size=(rows, 4))).add_prefix("x")
    arm, effect = random.random(rows) < treated, 1 + further * (table["x0"] > 0)
    return table.assign(arm=arm * 1, y=prognosis * table["x1"] + arm * effect + random.normal(size=rows))


def simulated_times(seed, rows=400):
    """The hazard is 1, or 3 where `group` is true."""
    random = np.random.default_rng(seed)
    group = random.random(rows) < 0.5
    ends, leaves = random.exponential(1 / (1 + 2 * group)), random.uniform(0, 2.5, rows)
    return pd.DataFrame({"group": group, "time": np.minimum(ends, leaves), "event": ends <= leaves})
