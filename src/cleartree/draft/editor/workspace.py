"""The way from a table to a finished tree, as the page of `cleartree edit` takes it."""

import os
import shlex
import warnings
from collections.abc import Callable, Collection, Mapping
from functools import partial
from importlib.resources import as_file, files
from pathlib import Path
from shutil import copyfile
from tempfile import mkdtemp

from cleartree._support.errors import AmbiguityError, DataError, DataWarning, flags, naming_controls
from cleartree._support.runtime import spell_bytes
from cleartree._support.text import capitalised, counted, distinct, percent
from cleartree.data.later_tables import as_in_training, read_options
from cleartree.data.raw import Names
from cleartree.data.read.source import open_table
from cleartree.data.read.workbooks import SUFFIXES, sheet_names
from cleartree.draft.editor.folder import LARGEST_UPLOAD, TOO_LARGE, Folder
from cleartree.draft.editor.session import Destinations, Session, or_error
from cleartree.draft.editor.views import Message
from cleartree.draft.history import History, recipe_file
from cleartree.model import Model, load
from cleartree.recipe import Recipe, with_options
from cleartree.workflow.inspection import inspect_table, summary_of
from cleartree.workflow.saved import report_on_table, write_predictions

_ELSEWHERE = "Another tab has opened other work, so that was not done. Reload this page."


class Workspace:
    """One table is open at a time. The page refers to a file only by its place in a list that it was sent.

    `first` begins the first piece of work, if the command line has said where that is kept.
    """

    def __init__(
        self,
        folder: Path,
        scratch: Path,
        data: str | None,
        options: Mapping[str, object],
        first: Callable[[str, Mapping[str, object]], Session] | None = None,
    ) -> None:
        self._folder, self._scratch, self._first = Folder(folder), scratch, first
        self._for_every_table = {} if data else dict(options)
        self._data, self._options = data, dict(options)
        self._work: Session | None = None
        self._uploads: list[Path] = []
        self._queries: list[object] = []
        self._turn = 0  # Of the table and the work, as a draft's revision is of its steps.

    def respond(self, request: Message) -> Message:
        reply = or_error(lambda: self._answer(request))
        # People know an upload by its own name.
        tables = f"{self._folder.tables}{os.sep}"
        for key in {"error", "question"} & reply.keys():
            reply[key] = str(reply[key]).replace(tables, "")
        if isinstance(notices := reply.get("notices"), list):
            reply["notices"] = [each.replace(tables, "") for each in notices]
        return reply

    def _answer(self, request: Message) -> Message:
        match action := request.get("do"), request.get("upload"):
            case "keep", Path() as upload:
                self._uploads.append(self._folder.keep(upload, str(request["name"])))
                return {"upload": len(self._uploads) - 1, "sheets": sheet_names(self._uploads[-1])}
            case "state", _:
                return self._state()
            case "open" | "example" | "resume", _:
                self._open(request)
                return self._state()
        if request.get("turn", self._turn) != self._turn:
            raise DataError(_ELSEWHERE)
        options = _from_page(request.get("options"), [*self._queries, self._options.get("query")])
        try:
            if action in ("columns", "start") and self._data:
                # What only the command line can give, such as a codebook, stays in force.
                given = {name: each for name, each in self._options.items() if name not in CONTROLS}
                if action == "columns":
                    return _columns_view(self._data, given | options)
                self.begin(given | options, grown=bool(request.get("grown")))
                return self._state()
            return self._about_work(request, options)
        except AmbiguityError as error:
            self._queries += [each.options["query"] for each in error.choices if "query" in each.options]
            return _question(error, options)

    def _about_work(self, request: Message, options: Mapping[str, object]) -> Message:
        if not (work := self._work) or not (places := work.places):
            raise DataError("No tree has been started.")
        if (action := request.get("do")) in ("download", "score"):
            scratch = Path(mkdtemp(dir=self._scratch))
            if action == "score":
                return _score(places.model, self._upload(request), options, scratch)
            return _download(places, str(request.get("what")), scratch / work.history.stem)
        reply = work.respond(request)
        if reply.pop("files", None):
            reply |= _finished_view(str(self._data), work.history, places)
        return reply

    def _upload(self, request: Message) -> Path:
        if not isinstance(place := request.get("upload"), int) or not 0 <= place < len(self._uploads):
            raise DataError("That file has not been uploaded.")
        return self._uploads[place]

    def _open(self, request: Message) -> None:
        name, options = str(request.get("name")), self._for_every_table
        if request["do"] == "open":
            data = str(self._upload(request))
        elif request["do"] == "example" and name in EXAMPLES:
            with as_file(files("cleartree.draft.editor") / "examples" / name) as file:
                data, (_, _, own) = str(self._folder.keep(file, name)), EXAMPLES[name]
            options = options | own
        elif recent := next((each for each in self._folder.recent if each.view[0] == name), None):
            return self._take_up(recent.data, {}, Session(History(recent.data, {}, file=recent.file)))
        else:
            raise DataError(f"There is no example or recent work called {name!r}.")
        return self._take_up(data, options)

    def _take_up(self, data: str, options: Mapping[str, object], work: Session | None = None) -> None:
        with with_options(work.history.recipe.options if work else {}, data, options) as self._options:
            self._data, self._work = data, work
        self._turn += 1

    def begin(self, options: Mapping[str, object], *, grown: bool = False) -> None:
        """Each start is a new piece of work, so that none is lost. If it fails, the last stays open."""
        data = str(self._data)
        if self._first:
            work = self._first(data, options)
        else:
            file = self._folder.unused(recipe_file(self._folder.path, data, options).name)
            blank = Recipe(tested=self._folder.tested).to_dict()
            work = Session(History(data, {**options, "recipe": blank}, file=file))
        if grown and not work.history.stage.steps:
            work.history.edit("grow", 0)
        self._first = None
        self._take_up(data, options, work)

    def _state(self) -> Message:
        folder = Path(str(self._work.history.file)).absolute().parent if self._work else self._folder.path
        return {
            "turn": self._turn,
            "folder": str(folder),
            "limit": {"bytes": LARGEST_UPLOAD, "words": spell_bytes(LARGEST_UPLOAD), "refusal": TOO_LARGE},
            "examples": [[name, title, about] for name, (title, about, _) in EXAMPLES.items()],
            "recent": [each.view for each in self._folder.recent if Path(each.data).exists()],
            "table": self._data and Path(self._data).name,
            "sheets": sheet_names(Path(self._data)) if self._data else [],
            "options": {name: each for name, each in self._options.items() if name in CONTROLS},
            "has_work": self._work is not None,
        }


# Before there is a tree.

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


def _from_page(options: object, queries: Collection[object]) -> dict[str, object]:
    """SQL can name files, so a query must be one that the page was offered."""
    if not isinstance(options, dict | None):
        raise DataError("Options come as a JSON object.")
    for name, value in (options or {}).items():
        if name not in CONTROLS or (name == "query" and value not in queries):
            raise DataError(f"The page cannot set the option {name!r}.")
    return dict(options or {})


def _question(error: AmbiguityError, options: Mapping[str, object]) -> Message:
    """Each choice comes with all the options of the next try."""
    labels = distinct(
        [capitalised(each.label) for each in error.choices],
        [", ".join(map(str, each.options.values())) for each in error.choices],
    )
    choices = [
        {"label": label, "options": each.added_to(options)}
        for label, each in zip(labels, error.choices, strict=True)
    ]
    return {"question": error.question, "choices": choices, "otherwise": error.otherwise}


def _columns_view(data: str, options: Mapping[str, object]) -> Message:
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


# After finishing. Everything comes from the model that was saved.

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


def _finished_view(data: str, history: History, places: Destinations) -> Message:
    has_card = history.tree.schema.target.positive is not None
    downloads = [[what, use] for what, (_, use, _) in _DOWNLOADS.items() if what != "Card" or has_card]
    files = {"recipe": history.file, "output": places.model, "report": places.report}
    return {
        "downloads": downloads,
        "report": places.report.read_text(encoding="utf-8"),
        "command": shlex.join(["cleartree", "fit", data, *flags(files)]),
        "python": f"{history.as_python()}\nresult = draft.finish()\nprint(result)",
    }


def _download(places: Destinations, what: str, stem: Path) -> Message:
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


def _score(model: Path, table: Path, reading: Mapping[str, object], scratch: Path) -> Message:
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
        arguments = [str(model), str(table), *flags({**reading, "report": report.name})]
        command = shlex.join(["cleartree", "evaluate", *arguments])
        try:
            result = report_on_table(model, str(table), report, command, **reading)
        except DataError as error:  # Such as an outcome that has not been filled in yet.
            notices.append(f"The rows were scored, but the tree could not be evaluated on them. {error}")
        else:
            reply["report"] = report.read_text(encoding="utf-8")
            notices += result.notices
    return {**reply, "notices": list(dict.fromkeys(notices))}
