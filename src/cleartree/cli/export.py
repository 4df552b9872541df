"""`cleartree export`."""

import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from cleartree._support.errors import OptionError
from cleartree._support.text import listed, printable
from cleartree.cli import options as shared
from cleartree.cli.output import check_outputs
from cleartree.options import parse_times

_PICTURES = ("svg", "png", "pdf", "pptx")
_FORMATS = ("sql", "python", "onnx", "pmml", "excel", "dot", *_PICTURES)
_BINARY_SUFFIXES = {"onnx": "onnx", "excel": "xlsx", "png": "png", "pdf": "pdf", "pptx": "pptx"}
_BY_SUFFIX = {"py": "python", "xml": "pmml", "gv": "dot", "xlsx": "excel"} | {name: name for name in _FORMATS}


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
    dialect: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="duckdb (the default), sqlite, postgres, mysql, tsql, spark, bigquery or snowflake.",
        ),
    ] = None,
    times: shared.Times = None,
    reasons: shared.Reasons = 0,
) -> None:
    """Write a tree as SQL, Python, ONNX, PMML, an Excel workbook, DOT, a picture or a slide."""
    from cleartree._support.files import write_whole
    from cleartree.model import load

    kind = _chosen_format(to, output)
    sql = {name: given for name, given in (("table", table), ("dialect", dialect)) if given is not None}
    if sql and kind != "sql":
        raise OptionError(f"--{next(iter(sql))} is only for SQL, and the format is {kind}.")
    asked = {"times": times and parse_times(times, "times"), "reasons": reasons}
    extras: dict[str, Any] = {name: given for name, given in asked.items() if given}
    if extras and kind in ("dot", *_PICTURES):
        raise OptionError(f"--{next(iter(extras))} is for formats that predict, and {kind} is a picture.")
    if kind == "excel" and output and output.suffix.lower() in (".xls", ".xlsm", ".xlsb", ".ods", ".csv"):
        raise OptionError(f"Excel would not open the workbook under the name {output}. End it in .xlsx.")
    if not output and (suffix := _BINARY_SUFFIXES.get(kind)) and sys.stdout.isatty():
        raise OptionError(f"{kind.upper()} is not text. Give a file, such as -o tree.{suffix}.")
    check_outputs([output], [model])
    loaded = load(model)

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
    implied = _BY_SUFFIX.get(output.suffix.lower().removeprefix(".")) if output else None
    kind = _BY_SUFFIX.get(to.lower()) if to is not None else implied
    if kind is None:
        fault = "Say which format to write" if to is None else f"There is no format {to!r}"
        raise OptionError(f"{fault}: give --to {listed(_FORMATS, joiner='or')}.")
    if implied not in (None, kind):
        raise OptionError(f"--to says {kind} but {output} is named as {implied}. Change one of them.")
    return kind
