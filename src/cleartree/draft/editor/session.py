"""What the page may ask of a draft, and the reply to each request. No request names a file."""

from collections.abc import Callable, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from cleartree._support.errors import DataError
from cleartree._support.runtime import announce
from cleartree._support.text import counted, listed
from cleartree.draft.editor import views
from cleartree.draft.editor.views import Message
from cleartree.draft.history import History
from cleartree.recipe import ARGUMENTS
from cleartree.recipe.conditions import feature_named
from cleartree.recipe.stage import Stage

_STALE = "The tree was changed elsewhere, so that was not done. The page now shows the tree as it stands."


class Destinations(NamedTuple):
    """Where finishing saves."""

    model: Path
    report: Path

    @staticmethod
    def beside(recipe: Path, stem: str = "") -> "Destinations":
        stem = stem or recipe.name.removesuffix(".json").removesuffix(".recipe")
        return Destinations(recipe.with_name(f"{stem}.model.json"), recipe.with_name(f"{stem}.report.html"))


class Session:
    def __init__(self, history: History, places: Destinations | None = None) -> None:
        self.history = history
        self.places = places or (Destinations.beside(history.file, history.stem) if history.file else None)
        if history.stage.training.folds:
            announce("Scoring the automatic tree")
            history.stage.training.automatic_loss(1)  # Now, so that the first split need not wait for it.

    def respond(self, request: Message) -> Message:
        """A reply has an `error` or what was asked for, and a `view` if the page is to be drawn again."""
        history, before = self.history, self.history.stage

        def view() -> Message:
            chosen = _survivor(reply.pop("chosen", request.get("chosen")), before, history.stage)
            top = _survivor(request.get("top"), before, history.stage)
            return {"view": views.tree_view(history, chosen, top, request.get("room"))}

        reply = or_error(lambda: self._answer(request))
        if request.get("do") == "show" or request.get("revision") != history.revision:
            reply.update(or_error(view))
        return reply

    def _answer(self, request: Message) -> Message:
        history, stage, node = self.history, self.history.stage, request.get("node")
        match action := str(request.get("do")):
            case "show" | "catch_up":
                history.catch_up()
                return {}
            case _ if request.get("revision") != history.revision:
                raise DataError(_STALE)
            case "node":
                return views.node_view(stage, stage.find(node))
            case "column":
                feature = feature_named(stage.training.schema, request.get("column"))
                return views.column_view(stage, stage.find(node), feature)
            case "preview":
                return views.preview(stage, stage.find(node), _arguments("split", request))
            case "undo" | "redo":
                has_moved = history.move(-1 if action == "undo" else 1)
                return {} if has_moved else {"said": f"There is nothing to {action}."}
            case "finish":
                return self._finish()
            case _ if action in ARGUMENTS:
                return self._edit(request)
        raise DataError(f"The editor has no action {action!r}.")

    def _edit(self, request: Message) -> Message:
        action, before = str(request["do"]), self.history.stage
        node = before.find(request.get("node"))
        self.history.edit(action, request.get("node"), **_arguments(action, request))
        stage = self.history.stage
        added = len(stage.nodes.leaves) - len(before.nodes.leaves)
        if action == "grow" and request.get("max_depth") != 0:
            what = counted(added, "leaf", "leaves")
            if not added:
                what = f"nothing: {views.why_nothing_grew(stage, node, request.get('prune'))}"
            return {"said": f"Growing added {what}."}
        if action == "split" and added < 0:
            return {"said": f"The tree has {counted(-added, 'leaf', 'leaves')} fewer. Undo brings them back."}
        if action == "split" and before.nodes.is_leaf[node]:
            # The largest new branch is the likeliest place to go on from.
            branches = stage.branches(node)
            return {"chosen": stage.numbers[max(branches, key=lambda branch: stage.nodes.rows[branch])]}
        return {}

    def _finish(self) -> Message:
        said = "In Python, draft.finish() gives this result."
        with self.history.finishing() as result, TemporaryDirectory() as scratch:
            paths = self.places or Destinations.beside(Path(scratch, "tree"))
            if self.places:
                result._model_file = str(paths.model)
                said = f"Saved {listed([*map(str, (paths.model, self.history.file, paths.report))])}."
            result.model.save(paths.model)
            result.report(paths.report)
            model, report = (path.read_text(encoding="utf-8") for path in paths)
        files = [
            {"what": "model", "name": "model.json", "text": model},
            {"what": "recipe", "name": "recipe.json", "text": self.history.recipe.text()},
            {"what": "report", "name": "report.html", "text": report},
        ]
        return {"said": said, "files": files}


def or_error(work: Callable[[], Message]) -> Message:
    """Whatever goes wrong becomes a sentence on the page, and the editor goes on."""
    try:
        return work()
    except DataError as error:
        return {"error": str(error)}
    except MemoryError:
        return {"error": "There is not enough memory. Use a sample of the table."}
    except OSError as error:
        return {"error": f"{error.filename or 'Cannot go on'}: {error.strerror or error}."}
    except Exception as error:
        return {"error": f"cleartree failed, and the fault is its own ({type(error).__name__}: {error})."}


def _arguments(action: str, request: Mapping[str, object]) -> Message:
    return {name: request[name] for name in ARGUMENTS[action] if request.get(name) is not None}


def _survivor(number: object, before: Stage, now: Stage) -> int:
    """The place in `now` of the node with this number or, if an edit took it away, the nearest above it."""
    was_there = isinstance(number, int) and number in before.numbers
    lineage = before.lineage(before.find(number)) if was_there else []
    return now.find(next(each for each in (number, *lineage, 0) if each in now.numbers))
