"""Scores as plain data."""

from cleartree.metrics.metric import Json, to_dicts, values_of
from cleartree.outcomes.scoring import Scores
from cleartree.validation.verdict import verdict_of


def json_of(scores: Scores) -> Json:
    return {
        "task": scores.task,
        "rows": scores.rows,
        "metrics": to_dicts(scores.metrics),
        "baseline": values_of(scores.baseline),
        "training": values_of(scores.training),
        "verdict": " ".join(verdict_of(scores)),
        **scores.details(),
        **({"targets": {name: json_of(part) for name, part in scores.parts.items()}} if scores.parts else {}),
    }
