"""The names, units and meanings of the metrics of classes."""

from collections.abc import Sequence
from dataclasses import replace

from cleartree.metrics.measure import Measure
from cleartree.outcomes.protocol.tables import quoted

ANY_OTHER = "any other"  # The second class of a table that has only one.
MEASURES = {
    "accuracy": Measure("accuracy", "share", overfit_lead=0.03, too_wide=0.2),
    "sensitivity": Measure("sensitivity", "share", too_wide=0.3),
    "specificity": Measure("specificity", "share"),
    "precision": Measure("precision", "share"),
    "miss_rate": Measure("miss rate", "share", lower_is_better=True),
    "false_discovery_rate": Measure("false discovery rate", "share", lower_is_better=True),
    "false_omission_rate": Measure("false omission rate", "share", lower_is_better=True),
    "negative_predictive_value": Measure("negative predictive value", "share"),
    "false_positive_rate": Measure("false positive rate", "share", lower_is_better=True),
    "f1": Measure("F1"),
    "balanced_accuracy": Measure("balanced accuracy", "share"),
    "matthews_correlation": Measure("Matthews correlation"),
    "kappa": Measure("kappa"),
    "positive_likelihood_ratio": Measure("positive likelihood ratio"),
    "negative_likelihood_ratio": Measure("negative likelihood ratio", lower_is_better=True),
    "roc_auc": Measure("ROC area", overfit_lead=0.05),
    "average_precision": Measure("average precision"),
    "brier": Measure("Brier score", "loss", lower_is_better=True),
    "log_loss": Measure("log loss", "loss", lower_is_better=True),
    "gini": Measure("Gini coefficient"),
    "ks": Measure("KS statistic"),
    "calibration_slope": Measure("calibration slope"),
    "calibration_intercept": Measure("calibration intercept"),
}
# The core metrics, with their meanings for two classes and for more.
_MEANINGS = {
    "accuracy": ("How often the answer is right, over all rows.",) * 2,
    "sensitivity": (
        "Of the rows that are {0}, how many it finds.",
        "How many of a class's rows it finds, for the average class.",
    ),
    "specificity": (
        "Of the rows that are {1}, how many it leaves unflagged.",
        "How many other rows it keeps out of a class, on average.",
    ),
    "precision": (
        "When it says {0}, how often that is right.",
        "When it names a class, how often that is right, on average.",
    ),
    "miss_rate": (
        "Of the rows that are {0}, how many it misses.",
        "How many of a class's rows it misses, for the average class.",
    ),
    "false_discovery_rate": (
        "When it says {0}, how often that is a false alarm.",
        "When it names a class, how often that is wrong, on average.",
    ),
    "false_omission_rate": (
        "When it says {1}, how often the row is really {0}.",
        "When it rules a class out, how often that is wrong, on average.",
    ),
}
CORE = tuple(_MEANINGS)


def measures_for(labels: Sequence[str]) -> dict[str, Measure]:
    names = [quoted(label) for label in labels[:2]]
    return MEASURES | {
        name: replace(MEASURES[name], meaning=meanings[len(labels) > 2].format(*names))
        for name, meanings in _MEANINGS.items()
    }
