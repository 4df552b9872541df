"""After finishing: the downloads, and another table scored. All come from the model that was saved."""

import shlex
import warnings
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from shutil import copyfile

from cleartree._support.errors import DataError, DataWarning, flags, naming_controls
from cleartree.data.later_tables import as_in_training, read_options
from cleartree.data.raw import Names
from cleartree.data.read.source import open_table
from cleartree.data.read.workbooks import SUFFIXES
from cleartree.draft.editor.session import Destinations
from cleartree.draft.editor.views import Message
from cleartree.draft.history import History
from cleartree.model import Model, load
from cleartree.workflow.saved import report_on_table, write_predictions

# Each has an ending, what it is for, and a way to write it unless finishing has saved it.
_DOWNLOADS: dict[str, tuple[str, str, Callable[[Model, Path], object] | None]] = {
    "Workbook": (
        ".xlsx",
        "Excel formulas that score pasted rows",
        lambda model, to: to.write_bytes(model._workbook()),
    ),
    "Card": (".card.pdf", "A checklist on one page", partial(Model.plot, kind="card")),
    "Slide": (".pptx", "Editable, for PowerPoint", Model.plot),
    "Picture": (".png", "For a document", Model.plot),
    "SQL": (".sql", "One query for a database", lambda model, to: to.write_text(model.to_sql(), "utf-8")),
    "Rules": (
        ".rules.txt",
        "Each leaf in words",
        lambda model, to: to.write_text(f"{model.rules()}\n", "utf-8"),
    ),
    "Report": (".report.html", "One page, to send on", None),
    "Model": (".model.json", "For cleartree to load", None),
}


def finished_view(data: str, history: History, places: Destinations) -> Message:
    has_card = history.tree.schema.target.positive is not None
    downloads = [[what, use] for what, (_, use, _) in _DOWNLOADS.items() if what != "Card" or has_card]
    files = {"recipe": history.file, "output": places.model, "report": places.report}
    return {
        "downloads": downloads,
        "report": places.report.read_text(encoding="utf-8"),
        "command": shlex.join(["cleartree", "fit", data, *flags(files)]),
        "python": f"{history.as_python()}\nresult = draft.finish()\nprint(result)",
    }


def download(places: Destinations, what: str, stem: Path) -> Message:
    """It is made afresh in a scratch folder, so that the work never holds the export of an earlier tree."""
    if what not in _DOWNLOADS:
        raise DataError(f"There is no download {what!r}.")
    ending, _, write = _DOWNLOADS[what]
    file = stem.with_name(stem.name + ending)
    with (
        warnings.catch_warnings(record=True, action="always", category=DataWarning) as caught,
        naming_controls({"max_leaves": "--max-leaves to the command `cleartree show`"}),
    ):
        if write:
            write(load(places.model), file)
        else:
            copyfile(places.model if what == "Model" else places.report, file)
    notices = [str(each.message) for each in caught or () if each.category is DataWarning]
    return {"file": file, "notices": notices}


def score(model: Path, table: Path, reading: Mapping[str, object], scratch: Path) -> Message:
    """The table with the tree's answers beside its own columns, and a report if it has the outcome."""
    schema = load(model)._tree.schema
    with open_table(table, as_in_training(read_options(reading), schema)) as source:
        names = source.info.names
    suffix = table.suffix.lower()
    suffix = ".xlsx" if suffix in SUFFIXES else suffix if suffix == ".parquet" else ".csv"
    file = scratch / f"{table.stem}.scored{suffix}"
    notices = list(write_predictions(model, str(table), file, reading, names))
    reply: Message = {"file": file, "name": file.name}
    if all(Names(names, table.name).find(part.column.name) for part in schema.target.read):
        report = scratch / f"{table.stem}.report.html"
        command = [
            "cleartree",
            "evaluate",
            str(model),
            str(table),
            *flags({**reading, "report": report.name}),
        ]
        try:
            result = report_on_table(model, str(table), report, shlex.join(command), **reading)
        except DataError as error:  # Such as an outcome that has not been filled in yet.
            notices.append(f"The rows were scored, but the tree could not be evaluated on them. {error}")
        else:
            reply["report"] = report.read_text(encoding="utf-8")
            notices += result.notices
    return {**reply, "notices": list(dict.fromkeys(notices))}
