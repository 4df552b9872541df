"""The way from a table to a finished tree, as the page of `cleartree edit` takes it."""

import re
from collections.abc import Callable, Mapping
from importlib.resources import as_file, files
from pathlib import Path
from tempfile import mkdtemp
from typing import NamedTuple

from cleartree._support.errors import AmbiguityError, DataError
from cleartree._support.runtime import spell_bytes
from cleartree._support.text import listed
from cleartree.data.infer.roles import as_texts
from cleartree.data.read.workbooks import sheet_names
from cleartree.draft.editor import results, setup
from cleartree.draft.editor.folder import LARGEST_UPLOAD, TOO_LARGE, Entry, Folder
from cleartree.draft.editor.session import Destinations, Session, or_error
from cleartree.draft.editor.views import Message
from cleartree.draft.history import History
from cleartree.recipe import Recipe

_ELSEWHERE = "Another tab has opened other work, so that was not done. Reload this page."


class Work(NamedTuple):
    entry: Entry
    history: History
    session: Session

    @staticmethod
    def of(data: str, options: Mapping[str, object], history: History, places: Destinations) -> "Work":
        entry = Entry(data, dict(options), str(history.file), str(places.model), str(places.report))
        return Work(entry, history, Session(history, places))


def usual_recipe(data: str, target: object) -> str:
    words = re.findall(r"\w+", f"{Path(data).name.partition('.')[0]} {target}")
    return "-".join(words)[:120] + ".recipe.json"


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
        first: Callable[[str, Mapping[str, object]], Work] | None = None,
    ) -> None:
        self._folder, self._scratch, self._first = Folder(folder), scratch, first
        self._for_every_table = {} if data else dict(options)
        self._data, self._options = data, dict(options)
        self._work: Work | None = None
        self._uploads: list[Path] = []
        self._turn = 0  # Of the table and the work, as a draft's revision is of its steps.

    def respond(self, request: Message) -> Message:
        return or_error(lambda: self._answer(request))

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
        options = setup.from_page(request.get("options"))
        try:
            if action in ("columns", "start") and self._data:
                # What only the command line can give, such as a codebook, stays in force.
                given = {name: each for name, each in self._options.items() if name not in setup.CONTROLS}
                if action == "columns":
                    return setup.columns_view(self._data, given | options)
                self.begin(given | options, grown=bool(request.get("grown")))
                return self._state()
            return self._about_work(request, options)
        except AmbiguityError as error:
            return setup.question(error, options)

    def _about_work(self, request: Message, options: Mapping[str, object]) -> Message:
        if not self._work:
            raise DataError("No tree has been started.")
        entry, history, session = self._work
        if request.get("do") == "download":
            return results.download(entry, str(request.get("what")), Path(mkdtemp(dir=self._scratch)))
        if request.get("do") == "score":
            return results.score(entry, self._upload(request), options, Path(mkdtemp(dir=self._scratch)))
        reply = session.respond(request)
        if reply.pop("files", None):
            python = f"{history.as_python()}\nresult = draft.finish()\nprint(result)"
            reply |= {**results.finished_view(entry), "python": python}
        return reply

    def _upload(self, request: Message) -> Path:
        if not isinstance(place := request.get("upload"), int) or not 0 <= place < len(self._uploads):
            raise DataError("That file has not been uploaded.")
        return self._uploads[place]

    def _open(self, request: Message) -> None:
        name, work, options = str(request.get("name")), None, self._for_every_table
        if request["do"] == "open":
            data = str(self._upload(request))
        elif request["do"] == "example" and name in setup.EXAMPLES:
            with as_file(files("cleartree.draft.editor") / "examples" / name) as file:
                data, options = str(self._folder.keep(file, name)), options | setup.EXAMPLES[name].options
        elif entry := next((each for each in self._folder.recent if Path(each.recipe).name == name), None):
            data, options = entry.data, entry.options
            work = self._opened(data, options, Path(entry.recipe))
        else:
            raise DataError(f"There is no example or recent work called {name!r}.")
        self._data, self._options, self._work = data, options, work
        self._turn += 1

    def _opened(self, data: str, options: Mapping[str, object], recipe: Path) -> Work:
        blank = Recipe(
            tested=tuple(self._folder.tested)
        ).to_dict()  # Unless the file is there to resume from.
        history = History(data, {**options, "recipe": blank}, file=recipe)
        return Work.of(data, options, history, Destinations.beside(recipe))

    def begin(self, options: Mapping[str, object], *, grown: bool = False) -> None:
        """Each start is a new piece of work, so that none is lost. If it fails, the last stays open."""
        assert self._data is not None
        if self._first:
            work = self._first(self._data, options)
        else:
            data = str(Path(self._data).absolute()) if Path(self._data).exists() else self._data
            work = self._opened(data, options, self._folder.unused(usual_recipe(data, options.get("target"))))
        if grown and not work.history.stage.steps:
            work.history.edit("grow", 0)
        if not self._first:
            self._folder.remember(work.entry)
        self._options, self._work, self._first = dict(options), work, None
        self._turn += 1

    def _state(self) -> Message:
        folder = Path(self._work.entry.recipe).absolute().parent if self._work else self._folder.path
        return {
            "turn": self._turn,
            "folder": str(folder),
            "limit": {"bytes": LARGEST_UPLOAD, "words": spell_bytes(LARGEST_UPLOAD), "refusal": TOO_LARGE},
            "examples": [[name, each.title, each.about] for name, each in setup.EXAMPLES.items()],
            "recent": [
                [
                    Path(each.recipe).name,
                    f"{listed(as_texts(each.options.get('target')))} in {Path(each.data).name}",
                    each.changed,
                ]
                for each in self._folder.recent
            ],
            "table": self._data and Path(self._data).name,
            "sheets": sheet_names(Path(self._data)) if self._data else [],
            "options": {name: each for name, each in self._options.items() if name in setup.CONTROLS},
            "has_work": self._work is not None,
        }
