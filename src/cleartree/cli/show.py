"""`cleartree show`."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from cleartree._support.errors import OptionError
from cleartree._support.text import listed
from cleartree.cli import options as shared
from cleartree.cli.output import check_outputs, notify

if TYPE_CHECKING:
    from cleartree.explain.records import R, Records

_PICTURES, _TABLES = (".svg", ".png", ".pdf", ".pptx"), (".csv", ".xlsx", ".parquet", ".md")
_OUTPUT_HELP = (
    "Write a picture (.svg, .png, .pdf), a slide (.pptx), a table (.csv, .xlsx, .parquet, .md) "
    "or text (.txt)."
)
_for_picture = partial(Option, rich_help_panel="A picture")
_SUFFIXES = {
    "the tree": (*_PICTURES, *_TABLES, ".txt"),
    "--rules": (*_TABLES, ".txt"),
    "--importance": (*_TABLES, ".txt"),
    "--node": (*_PICTURES, ".txt"),
    "--card": (*_PICTURES, ".txt"),
    "--sizes": (".txt",),
}


def show_command(
    model: shared.ModelFile,
    rules: Annotated[bool, Option("--rules", help="One rule for each leaf, riskiest first.")] = False,
    exhaustive: Annotated[
        bool, Option("--exhaustive", help="Rules that also say where every missing or unseen value goes.")
    ] = False,
    merged: Annotated[
        bool, Option("--merged", help="Rules merged by answer, with only the conditions that decide it.")
    ] = False,
    card: Annotated[bool, Option("--card", help="A two-class tree as a checklist to pin up.")] = False,
    node: Annotated[
        int | None, Option(metavar="N", help="Why node N is split, or is a leaf. A picture starts there.")
    ] = None,
    importance: Annotated[bool, Option("--importance", help="Which columns matter, and how firmly.")] = False,
    sizes: Annotated[bool, Option("--sizes", help="Size against cross-validated score.")] = False,
    max_depth: Annotated[int | None, Option(metavar="N", help="Show the tree only this deep.")] = None,
    output: Annotated[Path | None, shared.output("FILE", _OUTPUT_HELP)] = None,
    forest: Annotated[bool, _for_picture("--forest", help="Draw the leaves with their intervals.")] = False,
    title: Annotated[str | None, _for_picture(metavar="TEXT", help="Replace the picture's title.")] = None,
    width_mm: Annotated[
        float | None, _for_picture(metavar="X", help="The width on paper. No text is under 7 points.")
    ] = None,
    left_to_right: Annotated[bool, _for_picture("--left-to-right", help="Put the root on the left.")] = False,
    intervals: Annotated[bool, _for_picture("--intervals", help="Give each leaf's 95% interval.")] = False,
    colors: Annotated[
        str | None, _for_picture(metavar="LIST", help="Colours with commas between, or a colour map.")
    ] = None,
    max_leaves: Annotated[
        int | None, _for_picture(metavar="N", help="Draw only the best so many leaves.")
    ] = None,
) -> None:
    """Print or draw a tree, its rules, or the reasons for it."""
    from cleartree._support.files import write_whole
    from cleartree.display.text import tree_text
    from cleartree.explain.records import Records
    from cleartree.model import load

    views = {
        "--rules": rules or exhaustive or merged,
        "--card": card,
        "--node": node is not None,
        "--importance": importance,
        "--sizes": sizes,
    }
    view, *others = [name for name, asked in views.items() if asked] or ["the tree"]
    if others:
        raise OptionError(f"Give only one of {listed([view, *others])}.")
    if card and forest:
        raise OptionError("Give only one of --card and --forest.")
    suffix = output.suffix.lower() if output else ".txt"
    if suffix not in _SUFFIXES[view]:
        raise OptionError(
            f"Cannot write {view} to {output}: end it in {listed(_SUFFIXES[view], joiner='or')}."
        )
    if max_depth is not None and suffix not in _PICTURES and (view, suffix) != ("the tree", ".txt"):
        raise OptionError(
            "--max-depth only cuts the printed tree or its picture. Use `prune` for a smaller tree."
        )
    is_styled = forest or left_to_right or intervals or {title, width_mm, colors, max_leaves} != {None}
    if is_styled and suffix not in _PICTURES:
        raise OptionError("The options of a picture need a file to draw it in, such as -o tree.svg.")
    check_outputs([output], [model])
    loaded = load(model)

    if output and suffix in _PICTURES:
        loaded.plot(
            output,
            kind="card" if card else "forest" if forest else "tree",
            title=title,
            width_mm=width_mm,
            left_to_right=left_to_right or None,
            intervals=intervals,
            colors=[each.strip() for each in colors.split(",")] if colors and "," in colors else colors,
            max_leaves=max_leaves,
            max_depth=max_depth,
            root=node or 0,
        )
        return
    shown: object
    if merged:
        shown = loaded.rules(exhaustive=exhaustive, merged=True)
    elif view == "--rules":
        shown = loaded.rules(exhaustive=exhaustive)
    elif card:
        shown = loaded.card()
    elif node is not None:
        shown = loaded.explain_split(node)
    elif importance:
        shown = loaded.importance()
    elif sizes:
        shown = loaded.sizes()
    else:
        shown = loaded.nodes() if suffix in _TABLES else tree_text(loaded._tree, max_depth=max_depth)
    if not output:
        print(shown)
    elif suffix in _TABLES and isinstance(shown, Records):
        _write_records(shown, loaded.classes, output)
    else:
        write_whole(output, f"{shown}\n", "text")


def _write_records(records: Records[R], classes: Sequence[object], path: Path) -> None:
    """Markdown is for reading, so it is rounded; the other formats keep every digit."""
    import numpy as np

    from cleartree.data.writers import write_table

    columns = records.to_dict()
    if path.suffix.lower() == ".md" and (table := records._table()).rows:
        columns = {each.text: [row[at] for row in table.rows] for at, each in enumerate(table.headings)}
    else:
        counts = np.array(columns.pop("counts", []))
        if counts.ndim == 2 and counts.shape[1] == len(classes):
            columns |= {f"rows_{label}": counts[:, at].tolist() for at, label in enumerate(classes)}
        columns = {name: [*map(_as_one_cell, cells)] for name, cells in columns.items()}
    write_table([{name: np.fromiter(cells, object) for name, cells in columns.items()}], path)
    notify(records.notes)


def _as_one_cell(value: object) -> object:
    return ", ".join(map(str, value)) if isinstance(value, tuple) else value
