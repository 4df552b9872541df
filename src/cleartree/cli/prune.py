"""`cleartree prune`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from cleartree._support.errors import OptionError
from cleartree.cli.options import ModelFile
from cleartree.cli.output import check_outputs, save_and_show


def command(
    model: ModelFile,
    max_leaf_nodes: Annotated[int | None, Option(metavar="N", help="The most leaves to keep.")] = None,
    ccp_alpha: Annotated[float | None, Option(metavar="COST", help="The penalty for each leaf.")] = None,
    collapse: Annotated[
        list[int] | None, Option(metavar="NODE", help="Make this branch a leaf. It may be repeated.")
    ] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="MODEL", help="Save the smaller model.")
    ] = None,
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
        save_and_show(tree, output, *[tree.sizes()] * sizes)
    else:
        print(tree.sizes(), flush=True)
