"""The commands that change a saved tree: `prune`, `cutoff` and `refit`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from cleartree._support.errors import OptionError
from cleartree.cli import options as shared
from cleartree.cli.output import check_outputs, notify

if TYPE_CHECKING:
    from cleartree.model import Model


def prune_command(
    model: shared.ModelFile,
    max_leaf_nodes: Annotated[int | None, Option(metavar="N", help="The most leaves to keep.")] = None,
    ccp_alpha: Annotated[float | None, Option(metavar="COST", help="The penalty for each leaf.")] = None,
    collapse: Annotated[
        list[int] | None, Option(metavar="NODE", help="Make this branch a leaf. It may be repeated.")
    ] = None,
    output: Annotated[Path | None, shared.output("MODEL", "Save the smaller model.")] = None,
    sizes: Annotated[bool, Option("--sizes", help="Print each size's cross-validated score.")] = False,
) -> None:
    """Make a saved tree smaller, with no refit."""
    resize = max_leaf_nodes is not None or ccp_alpha is not None
    if not (resize or collapse) and (output or not sizes):
        raise OptionError(
            "Say how small, with --max-leaf-nodes, --ccp-alpha or --collapse. --sizes shows the choices."
        )
    check_outputs([output], [model])

    from cleartree.model import load

    tree = load(model)
    for node in sorted(set(collapse or ()), reverse=True):  # Last first, so that no number shifts.
        tree = tree.collapse(node)
    if resize:
        tree = tree.prune(max_leaf_nodes=max_leaf_nodes, ccp_alpha=ccp_alpha)
    if resize or collapse:
        _save_and_show(tree, output, sizes=sizes)
    else:
        print(tree.sizes(), flush=True)


def cutoff_command(
    model: shared.ModelFile,
    cutoff: Annotated[float, Argument(metavar="X", help="Flag rows of at least this risk, from 0 to 1.")],
    output: Annotated[Path | None, shared.output("MODEL", "Save the model with this cutoff.")] = None,
) -> None:
    """Give a saved two-class tree another cutoff."""
    check_outputs([output], [model])

    from cleartree.model import load

    _save_and_show(load(model).with_cutoff(cutoff), output)


def refit_command(
    *,
    model: shared.ModelFile,
    data: shared.Data,
    output: Annotated[Path | None, shared.output("MODEL", "Save the refitted model.")] = None,
    reading: shared.Reading,
) -> None:
    """Keep a saved tree's splits, and take its leaves from other rows."""
    check_outputs([output], [model, data])

    from cleartree.model import load

    _save_and_show(load(model).refit(data, **reading), output)


def _save_and_show(model: "Model", output: Path | None, *, sizes: bool = False) -> None:
    if output:
        model.save(output)
    print(f"{model}\n\n{model.sizes()}" if sizes else model, flush=True)
    notify(
        [f"The model is in {output}." if output else "Nothing was saved. To keep this tree, add -o MODEL."]
    )
