"""Every outcome under every design and kind of test, and every output of such a fit.

A new feature adds its outcome, design or output here, and `test_matrix.py` then covers the rest.
"""

import json
from functools import cache
from itertools import product

import numpy as np
import pandas as pd

import cleartree

FEATURES = ["age", "dose", "region", "smoker"]
GRADES = ["low", "middle", "high"]
OUTCOMES = {
    "two": {"target": "ill"},
    "goal": {"target": "ill", "min_sensitivity": 0.8},
    "list": {"target": "ill", "shape": "list", "costs": {"fn": "cost", "fp": 300}},
    "three": {"target": "kind"},
    "ordered": {"target": "grade", "ordinal": {"grade": GRADES}},
    "amount": {"target": "cost"},
    "rate": {"target": "visits", "exposure": "years"},
    "survival": {"target": "months", "event": "died"},
    "registry": {
        "target": "months",
        "event": "end",
        "positive": "died",
        "entry": "joined",
        "times": [12, 36],
    },
    "effect": {"target": "pressure", "treatment": "arm", "better": "lower"},
    "classes": {"target": ["ill", "kind"]},
    "amounts": {"target": ["cost", "pressure"]},
}
DESIGNS = {
    "plain": {},
    "weight": {"weight": "w"},
    "frequency": {"frequency": "people"},
    "group": {"group": "clinic"},
    "min_cell": {"min_cell": 5},
}
ALGORITHMS = {
    "chaid": {"target": "ill", "algorithm": "chaid", "min_sensitivity": 0.8},
    "chaid_amount": {"target": "cost", "algorithm": "chaid"},
    "id3": {"target": "kind", "algorithm": "id3", "max_depth": 3},
}
CASES = [*product(OUTCOMES, DESIGNS, ["holdout", "cv"]), *product(ALGORITHMS, DESIGNS, ["holdout"])]


@cache
def table(seed=0, rows=400):
    random = np.random.default_rng(seed)
    age, region = random.integers(18, 90, rows), random.choice(["east", "north", "south", "west"], rows)
    smoker, arm = random.random(rows) < 0.4, random.random(rows) < 0.5
    risk = 1.6 * (age > 55) + 1.2 * (region == "north") + 0.8 * smoker - 1.5
    years = random.uniform(0.5, 4, rows).round(1)
    ends, leaves = random.exponential(30 * np.exp(-risk)), random.uniform(5, 120, rows)

    def noisy(spread):
        return risk + random.normal(0, spread, rows)

    columns = {
        "age": age,
        "dose": np.where(random.random(rows) < 0.1, np.nan, random.gamma(3, 2, rows).round(2)),
        "region": region,
        "smoker": np.where(smoker, "yes", "no"),
        "ill": np.where(noisy(0.9) > 0.3, "yes", "no"),
        "kind": np.array(["cough", "fever", "rash"])[np.digitize(noisy(0.7), [-0.6, 0.6])],
        "grade": np.array(GRADES)[np.digitize(noisy(0.7), [-0.6, 0.6])],
        "cost": (500 + 100 * noisy(0.8)).round(2),
        "visits": random.poisson(years * np.exp(0.6 * risk)),
        "years": years,
        "months": np.ceil(np.minimum(ends, leaves)),
        "died": (ends <= leaves).astype(int),
        "arm": np.where(arm, "drug", "placebo"),
        "pressure": (140 + 3 * noisy(1.5) - 15 * arm * (age > 55)).round(1),
        "w": random.lognormal(0, 0.5, rows).round(3),
        "people": random.integers(1, 3, rows),
        "clinic": [f"c{number}" for number in random.integers(0, 60, rows)],
    }
    columns["end"] = np.where(
        random.random(rows) < 0.15, "transplant", np.where(ends <= leaves, "died", "alive")
    )
    columns["joined"] = np.floor(columns["months"] * np.maximum(random.uniform(-1, 0.8, rows), 0))
    return pd.DataFrame(columns)


def fit(outcome, design, validation):
    options = (OUTCOMES | ALGORITHMS)[outcome] | DESIGNS[design]
    if validation == "cv":  # Greedy trees are covered here, where a fit is made 21 times.
        options |= {"search": "greedy", "cv": 3}
    return cleartree.fit(table(), features=FEATURES, validation=validation, by="smoker", **options)


def written(write, path):
    write(path)
    return path.read_text("utf-8")


def views(result):
    """Its text, its notebook page and its JSON, where it has them."""
    parts = [str(result)]
    if hasattr(result, "_repr_html_"):
        parts.append(result._repr_html_())
    if hasattr(result, "to_dict"):
        parts.append(json.dumps(result.to_dict(), indent=1, allow_nan=False))
    return "\n\n".join(parts)


def outputs(result, folder):
    """For each output, a function that gives it as text. The report comes after what it should show."""
    model, later = result.model, table(seed=1)
    cells = {name: f"{column}2" for name, column in zip(FEATURES, "ABCD", strict=True)}
    return {
        "text": lambda: str(result),
        "notebook": result._repr_html_,
        "json": lambda: json.dumps(result.to_dict(), indent=1, allow_nan=False),
        "scores": lambda: views(result.evaluation),
        "tree": lambda: str(model),
        "model": lambda: written(model.save, folder / "model.json"),
        "picture": lambda: written(model.plot, folder / "tree.svg"),
        "rules": lambda: views(model.rules()),
        "nodes": lambda: views(model.nodes()),
        "importance": lambda: views(model.importance()),
        "row": lambda: views(model.explain(later.head(1))),
        "reasons": lambda: str(model.reasons(later.head(20)).tolist()),
        "card": lambda: views(model.card()),
        "split": lambda: views(model.explain_split(0)),
        "sizes": model.sizes,
        "methods": result.methods,
        "evaluate": lambda: views(model.evaluate(later)),
        "profile": lambda: views(model.profile(later)),
        "drift": lambda: views(model.drift(later.assign(age=later["age"] + 15))),
        "comparison": lambda: views(cleartree.compare(model, model.collapse(0), later)),
        "refit": lambda: str(model.refit(later)),
        "stability": lambda: views(result.stability(2)),
        "report": lambda: written(result.report, folder / "report.html"),
        "sql": model.to_sql,
        "python": model.to_python,
        "formula": lambda: model.to_formula(cells, output="leaf"),
        "pmml": model.to_pmml,
        "onnx": lambda: str(model.to_onnx().graph),
        "dot": model.to_dot,
        "sklearn": lambda: str(model.to_sklearn().tree_.value.round(9).tolist()),
    }
