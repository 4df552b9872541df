"""`cleartree edit`."""

import webbrowser
from pathlib import Path
from threading import Thread
from typing import Annotated

from typer import Option

from cleartree._support.errors import import_extra
from cleartree.cli import options as shared
from cleartree.cli.output import check_outputs, notify, progress


def edit_command(
    *,
    data: shared.Data,
    options: shared.AllOptions,
    start: Annotated[Path | None, Option(metavar="MODEL", help="Begin with a saved model's splits.")] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="MODEL", help="Where finishing saves the model.")
    ] = None,
    report: Annotated[Path | None, Option(metavar="FILE", help="Where finishing saves the report.")] = None,
    port: Annotated[int, Option(metavar="N", min=0, max=65535, help="A port, or 0 for any free one.")] = 0,
    browser: Annotated[bool, Option(help="Open the page in a browser.")] = True,
) -> None:
    """Build a tree by hand, in a browser.

    Every step is written to the --recipe file, and the same command resumes from it. By default that is
    DATA-TARGET.recipe.json in this folder, and the model and the report are saved beside it.
    """
    for module in ("starlette", "uvicorn"):
        import_extra(module, "editor", "The editor")
    from cleartree.draft.editor import page
    from cleartree.draft.editor.server import Server, listening
    from cleartree.draft.editor.session import Destinations, Session
    from cleartree.draft.history import History, recipe_file

    recipe = Path(options.pop("recipe", None) or recipe_file(Path(), data, options, start)).expanduser()
    inputs = [data, start, options.get("test_data"), options.get("codebook")]
    check_outputs([recipe, output, report], inputs, ["recipe", "model", "report"])
    resumes = recipe.exists()
    with listening(port) as listener:
        with progress():
            history = History(data, options, start=start, file=recipe)
            beside = Destinations.beside(recipe, history.stem)
            places = Destinations(output or beside.model, report or beside.report)
            check_outputs([recipe, places.model, places.report], inputs, ["recipe", "model", "report"])
            session = Session(history, places)
        notify(
            [
                *history.notices,
                f"{'Resuming from' if resumes else 'Every step is saved in'} {recipe}.",
                f"Finishing saves {places.model} and {places.report}. Ctrl-C stops the editor.",
            ]
        )
        server = Server(listener, page(f"Editing {recipe.name}"))
        print(server.address, flush=True)
        if browser:  # A browser in the terminal would not return until it was closed.
            Thread(target=webbrowser.open, args=(server.address,), daemon=True).start()
        server.answer(session.respond)
