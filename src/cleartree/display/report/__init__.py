"""The report: one self-contained HTML page of a tree and its evidence, in the order that a reader asks."""

from __future__ import annotations

import ast
import gc
import os
import re
import shlex
import zlib
from base64 import b64encode
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from jinja2 import Environment, FileSystemLoader, StrictUndefined, Template
from markupsafe import Markup

from cleartree import __version__
from cleartree._support.errors import flag, on_command_line
from cleartree._support.files import PathLike, numbered, write_whole
from cleartree._support.text import counted, exact, percent, printable
from cleartree.display.picture.cards import Cards
from cleartree.display.picture.marks import marks_of
from cleartree.display.report.rules import conditions_html, rule_table
from cleartree.display.report.sliders import cutoff_slider, size_chart, size_choices
from cleartree.display.report.tree import about_the_tree
from cleartree.document import html
from cleartree.document.blocks import Block, Chart, Notes, Section, Text
from cleartree.explain.checklist import checklist
from cleartree.explain.importance import importance
from cleartree.explain.profile import profile_of
from cleartree.explain.questions import LARGE, Wording
from cleartree.explain.rules import Rules
from cleartree.tree import edits
from cleartree.tree.fitted import FittedTree
from cleartree.validation.evaluation import core_tiles, every_score
from cleartree.validation.sizes import search_words, size_reason
from cleartree.validation.subgroups import ByLevel
from cleartree.validation.verdict import verdict_of

if TYPE_CHECKING:
    from cleartree.workflow.result import FitResult

_MOST_COLUMNS_RANKED = 25
_MOST_CLASSES_LISTED = 200
_MOST_LEAVES_UNPACKED = 500
_STRING = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\"""")
_ROOTED = re.compile(r"[/\\~]|[A-Za-z]:[/\\]|\w+://")
_JOINED_FLAG = re.compile(r"(--[a-z-]+=|-[a-z]|)(.*)", re.DOTALL)
_SEPARATOR = re.compile(r"[/\\]")


def write_report(path: PathLike, result: FitResult) -> None:
    write_whole(path, report_html(result, Path(path).stem).encode(errors="replace"), "report")


@contextmanager
def _without_collecting() -> Iterator[None]:
    """A large page keeps so many small objects that the collector would search the heap many times."""
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_collecting:
            gc.enable()


@_without_collecting()
def report_html(result: FitResult, name: str = "report") -> str:
    tree, words = result._tree, Wording(result._tree)
    marks, scores = marks_of(words.outcome), result.evaluation._scores if result.evaluation else None
    ranking, chart = importance(tree), size_chart(tree) if len(tree.training.sizes) > 1 else None
    card = None if tree.schema.target.positive is None else checklist(tree)
    return _template().render(
        tree=tree,
        words=words,
        marks=marks,
        flagging=marks.flagging,
        is_packed=len(tree.nodes.leaves) > _MOST_LEAVES_UNPACKED,
        caveats=edits.caveats(tree),
        curves=list(words.outcome.leaf.charts(words.rule)),
        size_chart=chart,
        size_choices=size_choices(tree, chart) if chart else [],
        slider=marks.flagging and cutoff_slider(tree, marks.flagging, scores),
        card=card._blocks()[1:] if card else [],
        card_title=card._title if card else "",
        rules=rule_table(Rules(words), marks),
        profile=_profile(result),
        ranking=ranking,
        ranked=[column for column in ranking if column.splits][:_MOST_COLUMNS_RANKED],
        settings=_settings(tree),
        methods=result.methods(),
        more_evidence=_more_evidence(result),
        **about_the_tree(Cards(words, marks, on_trial=bool(marks.flagging))),
        **_about_the_data(result),
        **_about_the_scores(result),
        **_commands(result, name),
    )


def _about_the_data(result: FitResult) -> dict[str, object]:
    tree, columns = result._tree, result.columns.items()
    used = {tree.schema.features[index].name for index in tree.used_features}
    offered = {column.name for column in tree.schema.features} - used
    least = tree.training.min_cell
    return {
        "origin": Path(result._origin).name or result._origin,
        "rows": {
            name: f"fewer than {least:,}" if n is None or 0 < n < least else f"{n:,}"
            for name, n in result.rows.items()
        },
        "columns": {
            "Used by the tree": [(name, kind) for name, kind in columns if name in used],
            "Offered, not used": [(name, kind) for name, kind in columns if name in offered],
            "Left out": [(name, "") for name, kind in columns if kind == "ignored"],
        },
        "notices": result.notices,
        "how": result._how,
        "is_cross_validated": result.validation == "cv",
    }


def _about_the_scores(result: FitResult) -> dict[str, object]:
    scores = result.evaluation._scores if result.evaluation else None
    by = result.evaluation.by.values() if result.evaluation else []
    groups = [levels for levels in by if isinstance(levels, ByLevel)]
    own = list(scores.evidence(_MOST_CLASSES_LISTED, result._tree)) if scores else []
    evidence = [
        *(levels._finding() for levels in groups),
        *(each for each in own if isinstance(each, Section)),
    ]
    if result._drift:
        evidence.append(Section("Drift", result._drift._blocks()))
    if result._stability:
        evidence.append(Section("Stability", result._stability._blocks()))
    if result._ceiling:
        table = result._ceiling._table("tree", "ensemble", "The tree and a boosted ensemble")
        evidence.append(Section("What readability costs", [Text(result._ceiling.verdict), table]))
    about_groups = {remark for levels in groups for remark in levels._remarks}
    return {
        "verdict": [each for each in verdict_of(scores) if each not in about_groups] if scores else [],
        "served_worse": [levels._remarks[0] for levels in groups if levels._remarks],
        "scores": every_score(scores, _MOST_CLASSES_LISTED) if scores else [],
        "headlines": [tile for tile in core_tiles(scores) if tile.is_headline] if scores else [],
        "evidence": evidence,
        "charts": [each for each in own if isinstance(each, Chart)],
    }


@cache
def _template() -> Template:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parents[1] / "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        counted=counted,
        printable=printable,
        percent=percent,
        html=lambda blocks, **how: Markup(html.html_of(blocks, **how)),
        notes=lambda notes: Markup(html.html_of([Notes(notes)])),
        prose=lambda text: Markup(html.prose(text)),
        breakable=lambda name: Markup(html.breakable(name)),
        bare=lambda table: Markup(html.table_html(table)),
        gauge=lambda style: Markup(html.gauge(style)),
        packed=_packed,
        conditions=conditions_html,
    )
    environment.globals["block_styles"] = Markup(html.style_sheet())
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment.get_template("report.html")


def _packed(markup: str, is_wanted: bool) -> Markup:
    """A large tree's page repeats itself so much that it shrinks ninefold. The page's script unpacks it."""
    if not is_wanted:
        return Markup(markup)
    packed = b64encode(zlib.compress(markup.encode(errors="replace"), 3)).decode()
    return Markup(f'<script type="application/zlib">{packed}</script>')


def _settings(tree: FittedTree) -> dict[str, str]:
    training, decision = tree.training, tree.decision
    goal = "" if decision.goal_value is None else f" = {exact(decision.goal_value)}"
    search = search_words(tree) if training.search == "auto" else training.search
    settings = {
        "Version": f"cleartree {__version__}",
        "Seed": str(training.seed),
        "Criterion": training.criterion,
        "Search": f"{search}, proved optimal" if training.proved_optimal else search,
        "Size": size_reason(tree),
        "Objective": training.objective,
        "Folds": str(training.folds or ""),
        "Smallest leaf": counted(training.min_samples_leaf, "row"),
        "Smoothing": f"{training.smoothing:g} rows" if training.smoothing else "",
        "Operating point": decision.goal + goal if decision.goal else "",
        "Smallest count": str(training.min_cell or ""),
    }
    return {name: value for name, value in settings.items() if value}


def _profile(result: FitResult) -> list[Block]:
    """Of the training rows, if they are still at hand, or else of the table that was evaluated."""
    tree, rows, profile = result._tree, result._retained.training, result._profile
    if profile is None and rows is not None:
        profile = profile_of(tree, rows, tested=False, most_leaves=LARGE)
    return profile._blocks() if profile and len(tree.nodes) > 1 else []


def _more_evidence(result: FitResult) -> str:
    """How to ask for the kinds that a fit gives only on request."""
    if not result.methods() or not result.evaluation:
        return ""
    in_shell = on_command_line.get()
    stability = "--stability N" if in_shell else "`result.stability()`"
    ceiling = "--ceiling" if in_shell else "`result.ceiling()`"
    offers = {
        f"The option {flag('by')} adds the scores of each group.": result.evaluation.by,
        f"To see how much of the tree recurs on resamples, use {stability}.": result._stability,
        f"To see what readability costs, use {ceiling}.": result._ceiling,
    }
    return " ".join(offer for offer, is_taken in offers.items() if not is_taken)


def _commands(result: FitResult, name: str) -> dict[str, object]:
    """The one that gives this result, and the model's file for those that the page offers."""
    command, model_file, saving = result._command, result._model_file, ""
    if result._tree.training.min_cell:
        command, model_file = without_folders(command), _last_part(model_file)
    if not model_file and command.startswith("cleartree fit "):
        # Under a name that no file has, so that the commands can reach no other model.
        model_file = str(next(each for each in numbered(Path(), name, ".model.json") if not each.exists()))
        saving = shlex.join(["cleartree", "fit", f"--output={model_file}", *shlex.split(command)[2:]])
    return {
        "command": command,
        "saving": saving,
        "model_file": _as_argument(model_file),
        "model": f"cleartree.load({model_file!r})" if model_file else "result.model",
        "changed_file": lambda change: _as_argument(f"{model_file.removesuffix('.json')}.{change}.json"),
    }


def _as_argument(file: str) -> str:
    return file and shlex.quote(f"./{file}" if file.startswith("-") else file)


def without_folders(command: str) -> str:
    """A shell command or a Python call, with each path cut down to its last part."""
    if not command.startswith("cleartree "):
        return _STRING.sub(lambda found: repr(_last_part(ast.literal_eval(found[0]))), command)
    arguments = shlex.split(command)
    return shlex.join(
        _JOINED_FLAG.sub(lambda found: found[1] + _last_part(found[2]), each) for each in arguments
    )


def _last_part(text: str) -> str:
    """A label such as "N/A" is no path, since it starts at no root and in no folder."""
    parts = [part for part in _SEPARATOR.split(text) if part]
    return parts[-1] if parts and (_ROOTED.match(text) or os.access(parts[0], os.F_OK)) else text
