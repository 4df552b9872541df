"""The commands that show, export or change a saved tree."""

import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import cleartree
from cleartree._support.errors import OptionError
from cleartree._support.files import write_whole
from cleartree._support.text import listed, printable
from cleartree.cli import options as shared
from cleartree.cli.output import check_outputs, notify
from cleartree.options import parse_times

if TYPE_CHECKING:
    from cleartree.explain.records import R, Records

_PICTURES, _TABLES = ("svg", "png", "pdf", "pptx"), ("csv", "xlsx", "parquet", "md")
_FORMATS = ("sql", "python", "onnx", "pmml", "excel", "dot", *_PICTURES)
_BY_SUFFIX = {"py": "python", "xml": "pmml", "gv": "dot", "xlsx": "excel"} | {name: name for name in _FORMATS}
_BINARY_SUFFIXES = {"onnx": "onnx", "excel": "xlsx", "png": "png", "pdf": "pdf", "pptx": "pptx"}
# What each view of `show` can be written as, besides text.
_SUFFIXES = {
    "the tree": (*_PICTURES, *_TABLES),
    **dict.fromkeys(("--rules", "--importance"), _TABLES),
    **dict.fromkeys(("--node", "--card"), _PICTURES),
    "--sizes": (),
}
_OUTPUT_HELP = (
    "Write a picture (.svg, .png, .pdf), a slide (.pptx), a table (.csv, .xlsx, .parquet, .md) "
    "or text (.txt)."
)
_DIALECT_HELP = "duckdb (the default), sqlite, postgres, mysql, tsql, spark, bigquery or snowflake."
_for_picture = partial(Option, rich_help_panel="A picture")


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
    from cleartree.display.text import tree_text
    from cleartree.explain.records import Records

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
    suffix = _suffix_of(output) if output else "txt"
    if suffix not in (allowed := (*_SUFFIXES[view], "txt")):
        endings = listed([f".{each}" for each in allowed], joiner="or")
        raise OptionError(f"Cannot write {view} to {output}: end it in {endings}.")
    if max_depth is not None and suffix not in _PICTURES and (view, suffix) != ("the tree", "txt"):
        raise OptionError(
            "--max-depth only cuts the printed tree or its picture. Use `prune` for a smaller tree."
        )
    is_styled = forest or left_to_right or intervals or {title, width_mm, colors, max_leaves} != {None}
    if is_styled and suffix not in _PICTURES:
        raise OptionError("The options of a picture need a file to draw it in, such as -o tree.svg.")
    check_outputs([output], [model])
    loaded = cleartree.load(model)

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
    printed = partial(tree_text, loaded._tree, max_depth=max_depth)
    makers: dict[str, Callable[[], object]] = {
        "the tree": loaded.nodes if suffix in _TABLES else printed,
        "--rules": partial(loaded.rules, exhaustive=exhaustive, merged=merged),
        "--card": loaded.card,
        "--node": partial(loaded.explain_split, node or 0),
        "--importance": loaded.importance,
        "--sizes": loaded.sizes,
    }
    shown = makers[view]()
    if not output:
        print(shown)
    elif suffix in _TABLES and isinstance(shown, Records):
        _write_records(shown, loaded.classes, output)
    else:
        write_whole(output, f"{shown}\n", "text")


def _write_records(records: "Records[R]", classes: Sequence[object], path: Path) -> None:
    """Markdown is for reading, so it is rounded; the other formats keep every digit."""
    import numpy as np

    from cleartree.data.writers import write_table

    columns = records.to_dict()
    if _suffix_of(path) == "md" and (table := records._table()).rows:
        columns = {each.text: [row[at] for row in table.rows] for at, each in enumerate(table.headings)}
    else:
        counts = np.array(columns.pop("counts", []))
        if counts.ndim == 2 and counts.shape[1] == len(classes):
            columns |= {f"rows_{label}": counts[:, at].tolist() for at, label in enumerate(classes)}
        columns = {name: [*map(_as_one_cell, cells)] for name, cells in columns.items()}
    write_table([{name: np.fromiter(cells, object) for name, cells in columns.items()}], path)
    notify(records.notes)


def _suffix_of(path: Path) -> str:
    return path.suffix.lower().removeprefix(".")


def _as_one_cell(value: object) -> object:
    return ", ".join(map(str, value)) if isinstance(value, tuple) else value


def export_command(
    model: shared.ModelFile,
    to: Annotated[
        str | None,
        Option(metavar="FORMAT", help=f"{listed(_FORMATS, joiner='or')}. By default, what -o ends in."),
    ] = None,
    output: Annotated[Path | None, shared.output("FILE", "Write here, not to standard output.")] = None,
    table: Annotated[
        str | None, Option(metavar="NAME", help="The table that the SQL reads. [default: data]")
    ] = None,
    dialect: Annotated[str | None, Option(metavar="NAME", help=_DIALECT_HELP)] = None,
    times: shared.Times = None,
    reasons: shared.Reasons = 0,
) -> None:
    """Write a tree as SQL, Python, ONNX, PMML, an Excel workbook, DOT, a picture or a slide."""

    kind = _chosen_format(to, output)
    sql = {name: given for name, given in (("table", table), ("dialect", dialect)) if given is not None}
    if sql and kind != "sql":
        raise OptionError(f"--{next(iter(sql))} is only for SQL, and the format is {kind}.")
    asked = {"times": times and parse_times(times, "times"), "reasons": reasons}
    extras: dict[str, Any] = {name: given for name, given in asked.items() if given}
    if extras and kind in ("dot", *_PICTURES):
        raise OptionError(f"--{next(iter(extras))} is for formats that predict, and {kind} is a picture.")
    if kind == "excel" and output and _suffix_of(output) in ("xls", "xlsm", "xlsb", "ods", "csv"):
        raise OptionError(f"Excel would not open the workbook under the name {output}. End it in .xlsx.")
    if not output and (suffix := _BINARY_SUFFIXES.get(kind)) and sys.stdout.isatty():
        raise OptionError(f"{kind.upper()} is not text. Give a file, such as -o tree.{suffix}.")
    check_outputs([output], [model])
    loaded = cleartree.load(model)

    if kind in _PICTURES:
        from cleartree.display.picture import picture_bytes

        content = picture_bytes(loaded._tree, kind)
    elif kind == "excel":
        content = loaded._workbook(**extras)
    else:
        exported = getattr(loaded, f"to_{kind}")(**sql, **extras)
        content = exported.SerializeToString() if kind == "onnx" else exported.encode()
    if output:
        is_picture = kind in _PICTURES
        write_whole(output, content, "workbook" if kind == "excel" else "picture" if is_picture else "text")
    elif sys.stdout.isatty():
        print(*map(printable, content.decode().rstrip("\n").split("\n")), sep="\n")
    else:
        sys.stdout.buffer.write(content)  # Bytes, so that no locale or line ending changes a literal.


def _chosen_format(to: str | None, output: Path | None) -> str:
    implied = _BY_SUFFIX.get(_suffix_of(output)) if output else None
    kind = _BY_SUFFIX.get(to.lower()) if to is not None else implied
    if kind is None:
        fault = "Say which format to write" if to is None else f"There is no format {to!r}"
        raise OptionError(f"{fault}: give --to {listed(_FORMATS, joiner='or')}.")
    if implied not in (None, kind):
        raise OptionError(f"--to says {kind} but {output} is named as {implied}. Change one of them.")
    return kind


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
    tree = cleartree.load(model)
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
    _save_and_show(cleartree.load(model).with_cutoff(cutoff), output)


def refit_command(
    *,
    model: shared.ModelFile,
    data: shared.Data,
    output: Annotated[Path | None, shared.output("MODEL", "Save the refitted model.")] = None,
    reading: shared.Reading,
) -> None:
    """Keep a saved tree's splits, and take its leaves from other rows."""
    check_outputs([output], [model, data])
    _save_and_show(cleartree.load(model).refit(data, **reading), output)


def _save_and_show(model: "cleartree.Model", output: Path | None, *, sizes: bool = False) -> None:
    if output:
        model.save(output)
    print(f"{model}\n\n{model.sizes()}" if sizes else model, flush=True)
    notify(
        [f"The model is in {output}." if output else "Nothing was saved. To keep this tree, add -o MODEL."]
    )
