"""`cleartree edit`."""

import webbrowser
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread
from typing import Annotated

from typer import Argument, Option

from cleartree._support.addresses import is_address
from cleartree._support.errors import AmbiguityError, import_extra
from cleartree.cli import options as shared
from cleartree.cli.output import check_outputs, notify, progress


def edit_command(
    *,
    data: Annotated[
        str | None, Argument(metavar="[DATA]", help="A table. Without one, the page asks for it.")
    ] = None,
    options: shared.AllOptions,
    start: Annotated[Path | None, Option(metavar="MODEL", help="Begin with a saved model's splits.")] = None,
    output: Annotated[Path | None, shared.output("MODEL", "Where finishing saves the model.")] = None,
    report: Annotated[Path | None, Option(metavar="FILE", help="Where finishing saves the report.")] = None,
    folder: Annotated[
        Path, Option(metavar="PATH", file_okay=False, help="Where work that is begun on the page is kept.")
    ] = Path("cleartree-work"),
    port: Annotated[int, Option(metavar="N", min=0, max=65535, help="A port, or 0 for any free one.")] = 0,
    browser: Annotated[bool, Option(help="Open the page in a browser.")] = True,
) -> None:
    """Go from a table to a finished tree in a browser, making any splits by hand.

    The page asks for whatever is left out. With DATA and --target it opens on the tree: every step is then
    written to the --recipe file, and the same command resumes from it. By default that is
    DATA-TARGET.recipe.json in this folder, and the model and the report are saved beside it.
    """
    for module in ("starlette", "uvicorn"):
        import_extra(module, "editor", "The editor")
    from cleartree.data.read.source import table_files
    from cleartree.draft.editor import page
    from cleartree.draft.editor.folder import Recent
    from cleartree.draft.editor.server import Server, listening
    from cleartree.draft.editor.session import Destinations, Session
    from cleartree.draft.editor.workspace import Workspace
    from cleartree.draft.history import History, recipe_file
    from cleartree.workflow.fit import checked_options

    named_recipe, notes = options.pop("recipe", None), list[str]()

    def as_commanded(data: str, chosen: Mapping[str, object]) -> Session:
        recipe = Path(named_recipe or recipe_file(Path(), data, chosen, start)).expanduser()
        inputs = [data, start, options.get("test_data"), options.get("codebook")]
        check_outputs([recipe, output, report], inputs, ["recipe", "model", "report"])
        resumes = recipe.exists()
        history = History(data, chosen, start=start, file=recipe)
        beside = Destinations.beside(recipe, history.stem)
        places = Destinations(output or beside.model, report or beside.report)
        check_outputs([recipe, places.model, places.report], inputs, ["recipe", "model", "report"])
        notes.extend(history.notices)
        notes.append(f"{'Resuming from' if resumes else 'Every step is saved in'} {recipe}.")
        notes.append(f"Finishing saves {places.model} and {places.report}.")
        return Session(history, places)

    has_target = "target" in options
    if not (data and has_target) and named_recipe and Path(named_recipe).expanduser().is_file():
        kept = Recent.of(Path(named_recipe).expanduser())
        data, has_target = data or kept.data or None, has_target or "target" in kept.recipe.options
    is_complete = data is not None and has_target
    first = as_commanded if is_complete or named_recipe or start or output or report else None
    with listening(port) as listener, TemporaryDirectory(prefix="cleartree-") as scratch:
        workspace = Workspace(folder, Path(scratch), data, options, first)
        if is_complete:
            with progress(), suppress(AmbiguityError):  # The page asks.
                workspace.begin(options)
        else:
            checked_options(options)
            if data is not None and not is_address(data):
                table_files(data)  # A misspelt name is better refused here than on the page.
        server = Server(listener, page("cleartree"))
        notify([*notes, "To stop the editor, press Quit on its page or Ctrl-C here. It is at this address:"])
        print(server.address, flush=True)
        if browser:  # A browser in the terminal would not return until it was closed.
            Thread(target=webbrowser.open, args=(server.address,), daemon=True).start()
        server.answer(workspace.respond)
        server.stop()
