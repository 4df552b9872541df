"""Tables with a known signal, for tests of the whole job's evidence."""

import numpy as np
import pandas as pd

import cleartree


def people(rows=1000, seed=0, shift=0.0):
    random = np.random.default_rng(seed)
    a, b, noise = random.normal(size=(3, rows)).round(2)
    signal = 2 * (a + shift) + (b > 0) - 1
    return pd.DataFrame(
        {
            "a": a + shift,
            "b": b,
            "site": random.choice(["north", "south", "west"], rows),
            "w": random.gamma(4, size=rows),
            "y": np.where(signal > random.logistic(size=rows), "yes", "no"),
            "amount": signal + noise * np.where(a > 0, 2, 0.5),
        }
    )


def fitted(table, target="y", **options):
    return cleartree.fit(table, target, **{"features": ["a", "b"], "cv": 3} | options)
