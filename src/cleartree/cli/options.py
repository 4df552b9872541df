"""The Typer application, and the arguments and options that its commands share."""

import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import wraps
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any, get_args

import typer
from typer import Argument, Option
from typer.core import TyperCommand
from typer.models import OptionInfo

from cleartree import __version__
from cleartree.options import OPTIONS, ReadOptions
from cleartree.options.declaration import Group, declared

Data = Annotated[
    str,
    Argument(
        metavar="DATA", help="A file, a folder, a glob, a postgresql:// address, or - for standard input."
    ),
]
ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A model file that `fit -o` wrote.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Report = Annotated[Path | None, Option(metavar="FILE", help="Write a self-contained HTML report.")]
Reasons = Annotated[
    int, Option(metavar="N", help="Also give the N conditions that pushed each row most toward its answer.")
]
Times = Annotated[
    list[str] | None,
    Option("--times", metavar="TIMES", help="Also give survival at these times, such as 90,365."),
]


def output(metavar: str, help: str) -> OptionInfo:
    option: OptionInfo = Option("--output", "-o", metavar=metavar, help=help)
    return option


class Flags:
    """Marks a command's argument that stands for some options of `fit`, and receives those that are given."""

    def __init__(self, names: Iterable[str]) -> None:
        self.names = list(names)

    def parameters(self) -> Iterator[inspect.Parameter]:
        for name in self.names:
            option = OPTIONS[name]
            default = "" if option.default is None else f" [default: {option.default}]".lower()
            described = Option(
                *option.spellings,
                metavar=option.kind.metavar or None,
                help=option.help + default,
                show_default=False,
                rich_help_panel=option.group,
            )
            annotation: object = Annotated[option.kind.flag_type | None, described]
            yield inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)

    def taken_from(self, given: dict[str, object]) -> dict[str, object]:
        values = {name: value for name in self.names if (value := given.pop(name)) is not None}
        return {
            name: parse(value, name) if (parse := OPTIONS[name].kind.parse) else value
            for name, value in values.items()
        }


Reading = Annotated[dict[str, Any], Flags(declared(ReadOptions))]
LOADING = (*declared(ReadOptions), "memory_limit", "scheduler")
Loading = Annotated[dict[str, Any], Flags(LOADING)]
AllOptions = Annotated[dict[str, Any], Flags(OPTIONS)]


class _GroupedCommand(TyperCommand):
    """Lists flags under their groups, which Typer does only in its slower, Rich help."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[tuple[str, str]]] = {
            name: [] for name in ("Arguments", "Options", *get_args(Group))
        }
        for parameter in self.get_params(ctx):
            group = getattr(parameter, "rich_help_panel", None)
            section = "Arguments" if parameter.param_type_name == "argument" else group or "Options"
            sections.setdefault(section, []).extend(filter(None, [parameter.get_help_record(ctx)]))
        sections["Options"][:0] = sections.pop("Common")
        for name, records in sections.items():
            if records:
                with formatter.section(name):
                    formatter.write_dl(records)


def _with_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer a flag for each option of a `Flags` argument, and hand the command those that were given."""
    parameters: list[inspect.Parameter] = []
    groups: dict[str, Flags] = {}
    for name, parameter in inspect.signature(command, eval_str=True).parameters.items():
        (marker, *_) = getattr(parameter.annotation, "__metadata__", [None])
        if isinstance(marker, Flags):
            groups[name] = marker
            parameters += marker.parameters()
        else:
            parameters.append(parameter)

    @wraps(command)
    def gathered(**given: object) -> None:
        for name, flags in groups.items():
            given[name] = flags.taken_from(given)
        command(**given)

    gathered.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    gathered.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return gathered


def _print_version(asked: bool) -> None:
    if asked:
        print(f"cleartree {__version__}")
        raise typer.Exit


_VERSION = Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit.")


def _root(version: Annotated[bool, _VERSION] = False) -> None:
    """One decision tree that a person can read, and an honest account of it.

    Start with: cleartree fit DATA --target COLUMN
    """


def build(commands: Mapping[str, str]) -> typer.Typer:
    """With just the commands that a run needs, each given with its module."""
    # Plain help, because importing Rich would take longer than everything else that --help does.
    app = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    app.callback()(_root)
    for name, module in commands.items():
        command = getattr(import_module(f"cleartree.cli.{module}"), f"{name}_command")
        app.command(name, cls=_GroupedCommand)(_with_flags(command))
    return app
