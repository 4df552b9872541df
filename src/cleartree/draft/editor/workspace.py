"""The way from a table to a finished tree, as the page of `cleartree edit` takes it."""

import os
from collections.abc import Callable, Mapping
from importlib.resources import as_file, files
from pathlib import Path
from tempfile import mkdtemp

from cleartree._support.errors import AmbiguityError, DataError
from cleartree._support.runtime import spell_bytes
from cleartree.data.read.workbooks import sheet_names
from cleartree.draft.editor import results, setup
from cleartree.draft.editor.folder import LARGEST_UPLOAD, TOO_LARGE, Folder
from cleartree.draft.editor.session import Session, or_error
from cleartree.draft.editor.views import Message
from cleartree.draft.history import History, recipe_file
from cleartree.recipe import Recipe
from cleartree.recipe.options import with_options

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
        options = setup.from_page(request.get("options"), [*self._queries, self._options.get("query")])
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
            self._queries += [each.options["query"] for each in error.choices if "query" in each.options]
            return setup.question(error, options)

    def _about_work(self, request: Message, options: Mapping[str, object]) -> Message:
        if not (work := self._work) or not (places := work.places):
            raise DataError("No tree has been started.")
        if (action := request.get("do")) in ("download", "score"):
            scratch = Path(mkdtemp(dir=self._scratch))
            if action == "score":
                return results.score(places.model, self._upload(request), options, scratch)
            return results.download(places, str(request.get("what")), scratch / work.history.stem)
        reply = work.respond(request)
        if reply.pop("files", None):
            reply |= results.finished_view(str(self._data), work.history, places)
        return reply

    def _upload(self, request: Message) -> Path:
        if not isinstance(place := request.get("upload"), int) or not 0 <= place < len(self._uploads):
            raise DataError("That file has not been uploaded.")
        return self._uploads[place]

    def _open(self, request: Message) -> None:
        name, options = str(request.get("name")), self._for_every_table
        if request["do"] == "open":
            data = str(self._upload(request))
        elif request["do"] == "example" and name in setup.EXAMPLES:
            with as_file(files("cleartree.draft.editor") / "examples" / name) as file:
                data, (_, _, own) = str(self._folder.keep(file, name)), setup.EXAMPLES[name]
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
            "examples": [[name, title, about] for name, (title, about, _) in setup.EXAMPLES.items()],
            "recent": [each.view for each in self._folder.recent if Path(each.data).exists()],
            "table": self._data and Path(self._data).name,
            "sheets": sheet_names(Path(self._data)) if self._data else [],
            "options": {name: each for name, each in self._options.items() if name in setup.CONTROLS},
            "has_work": self._work is not None,
        }
