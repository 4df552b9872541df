"""Before there is a tree: the examples, the options that the page may set, and a table's columns."""

from collections.abc import Collection, Mapping

from cleartree._support.errors import AmbiguityError, DataError, naming_controls
from cleartree._support.text import counted, distinct, percent
from cleartree.draft.editor.views import Message
from cleartree.workflow.inspection import inspect_table, summary_of

# All that the page may set, none of which names a file. A message calls each by its control's name.
CONTROLS = {
    "target": "“Target”",
    "positive": "“Cases of interest”",
    "features": "the ticked columns",
    "drop": "the unticked columns",
    "numeric": "the type “Numbers”",
    "categorical": "the type “Categories”",
    "ordinal": "the type “Ordered”",
    "task": "the target's type",
    "weight": "“Weights”",
    "frequency": "“Counts of people”",
    "group": "“Groups”",
    "event": "“Status”",
    "entry": "“Time of entry”",
    "competing": "“Competing events”",
    "exposure": "“Exposure”",
    "treatment": "“Treatment”",
    "control": "“Control arm”",
    "better": "“Better is”",
    "test_latest": "“Test on the latest”",
    "max_leaf_nodes": "“Most leaves”",
    "min_cell": "“Hide counts below”",
    "na": "“Also means missing”",
    "sheet": "“Sheet”",
    "header": "“First row”",
    "sep": "“Separator”",
    "encoding": "“Encoding”",
    "date_format": "“Date format”",
    **dict.fromkeys(("negative", "query", "decimal", "algorithm", "min_sensitivity"), ""),
}
_MOST_LEVELS = 200  # That a menu offers.
# A title, what the table is, and the options.
EXAMPLES: dict[str, tuple[str, str, dict[str, object]]] = {
    "breast_cancer.csv": (
        "Which tumours are malignant?",
        "569 biopsies, by Wolberg, Mangasarian, Street and Street (UCI, CC BY 4.0)",
        {"target": "diagnosis"},
    ),
    "recovery.csv": (
        "Who recovers well?",
        "Segments of 600 simulated patients",
        {"target": "recovery", "algorithm": "chaid"},
    ),
    "relapse.csv": (
        "How long until a relapse?",
        "Times to an event, for 600 simulated patients",
        {"target": "months", "event": "relapsed"},
    ),
}


def from_page(options: object, queries: Collection[object]) -> dict[str, object]:
    """SQL can name files, so a query must be one that the page was offered."""
    if not isinstance(options, dict | None):
        raise DataError("Options come as a JSON object.")
    for name, value in (options or {}).items():
        if name not in CONTROLS or (name == "query" and value not in queries):
            raise DataError(f"The page cannot set the option {name!r}.")
    return dict(options or {})


def question(error: AmbiguityError, options: Mapping[str, object]) -> Message:
    """Each choice comes with all the options of the next try."""
    labels = distinct(
        [each.label[0].upper() + each.label[1:] for each in error.choices],
        [", ".join(map(str, each.options.values())) for each in error.choices],
    )
    choices = [
        {"label": label, "options": each.added_to(options)}
        for label, each in zip(labels, error.choices, strict=True)
    ]
    return {"question": error.question, "choices": choices, "otherwise": error.otherwise}


def columns_view(data: str, options: Mapping[str, object]) -> Message:
    with naming_controls(CONTROLS):
        found = inspect_table(data, options)
    columns = [
        {
            "name": name,
            "type": entry["type"],
            "missing": percent(entry["missing"], 1) if entry["missing"] else "",
            "summary": summary_of(entry),
            "levels": list(levels) if len(levels := entry.get("levels", ())) <= _MOST_LEVELS else [],
        }
        for name, entry in found["columns"].items()
    ]
    return {
        "about": f"{counted(found['rows'], 'row')} and {counted(len(columns), 'column')}",
        "columns": columns,
        "task": found["task"],
        "positive": found["positive"],
        "notices": found["notices"],
    }
