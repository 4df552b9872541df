"""`cleartree fit`, and `inspect`, which shows what it would see."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Context, Option

from cleartree.cli import options as shared
from cleartree.cli.output import check_outputs, notify, print_json, progress
from cleartree.options import ColumnOptions
from cleartree.options.declaration import declared

_more = partial(Option, rich_help_panel="More output")
_ROLES = [name for name in declared(ColumnOptions) if name != "target"]


def fit_command(
    *,
    context: Context,
    data: shared.Data,
    options: shared.AllOptions,
    output: Annotated[Path | None, shared.output("MODEL", "Save the model as JSON.")] = None,
    report: shared.Report = None,
    json: shared.Json = False,
    sizes: Annotated[bool, _more("--sizes", help="Also print each size's cross-validated score.")] = False,
    full: Annotated[bool, _more("--full", help="Print the whole tree and every score.")] = False,
    stability: Annotated[
        int | None, _more(metavar="N", min=1, help="Also refit on N resamples, and say what recurs.")
    ] = None,
    ceiling: Annotated[
        bool, _more("--ceiling", help="Also compare the tree with a boosted ensemble.")
    ] = False,
    methods: Annotated[
        bool, _more("--methods", help="Also describe the fit in a paragraph for a paper.")
    ] = False,
) -> None:
    """Grow a tree, prune it, and test it on rows that it never saw.

    A flag that takes a list may be repeated or given commas.
    """
    check_outputs(
        [output, report], [data, *map(options.get, ("test_data", "codebook", "recipe"))], ["model", "report"]
    )
    from cleartree.display.printout import printout
    from cleartree.document.blocks import Text
    from cleartree.document.terminal import text_of
    from cleartree.explain.stability import Stability
    from cleartree.validation.comparison import Comparison
    from cleartree.workflow.fit import fit

    with progress():
        result = fit(data, **options)
        result._command, result._model_file = context.obj, str(output or "")
        # Files come first, so that a reader who closes the pipe early still has them.
        if output:
            result.model.save(output)
        asked: dict[str, Stability | Comparison] = {}
        if stability:
            asked["stability"] = result.stability(stability)
        if ceiling:
            asked["ceiling"] = result.ceiling()
        if report:
            result.report(report)
    if json:
        evidence = {name: found.to_dict() for name, found in asked.items()}
        print_json(result.to_dict() | evidence | ({"methods": result.methods()} if methods else {}))
    else:
        sections: list[object] = [printout(result, full=full)]
        if sizes:
            sections.append(result.model.sizes())
        sections += [f"{name.capitalize()}\n{found}" for name, found in asked.items()]
        if methods:
            sections.append(f"Methods\n{text_of([Text(result.methods())])}")
        print(*sections, sep="\n\n", flush=True)
    notify(result.notices)
    notify(f"The {what} is in {path}." for what, path in (("model", output), ("report", report)) if path)


def inspect_command(
    *,
    data: shared.Data,
    target: Annotated[
        str | None,
        Option("--target", "-t", metavar="COLUMN", help="Check this target too, and look for leaks."),
    ] = None,
    json: shared.Json = False,
    options: Annotated[dict[str, Any], shared.Flags([*_ROLES, *shared.LOADING])],
) -> None:
    """Show each column as fit would see it.

    Lists its type, missing share, and levels or range, and gives the notices.
    """
    from cleartree.workflow.inspection import inspect_table, inspection_text

    with progress():
        found = inspect_table(data, {"target": target, **options})
    if json:
        print_json(found)
    else:
        print(inspection_text(found), flush=True)
    notify(found["notices"])
