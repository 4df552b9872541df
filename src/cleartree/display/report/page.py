"""One self-contained HTML page, in the order that a reader asks."""

from __future__ import annotations

import re
import shlex
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from jinja2 import Environment, FileSystemLoader, StrictUndefined, Template
from markupsafe import Markup

from cleartree import __version__
from cleartree._support.files import PathLike, write_whole
from cleartree._support.formats import exact, percent
from cleartree._support.text import counted, printable
from cleartree.display.picture import Look, tree_svg
from cleartree.display.picture.cards import Cards
from cleartree.display.picture.forest import forest_notes
from cleartree.display.picture.frame import reading_notes
from cleartree.display.picture.marks import Flagging, Marks, marks_of
from cleartree.display.report.command import last_part, without_folders
from cleartree.display.report.cutoff import cutoff_slider
from cleartree.display.report.evidence import evidence_of, more_evidence, verdict_and_groups
from cleartree.display.report.paper import MOST_PRINTED_LEAVES, printed_parts
from cleartree.display.report.rules import merged_rules, rule_table
from cleartree.display.report.sizes import size_chart, size_choices
from cleartree.display.report.tree import node_details, pictures
from cleartree.document import html
from cleartree.document.blocks import Notes
from cleartree.explain.importance import importance
from cleartree.explain.questions import Wording
from cleartree.explain.rules import Rules
from cleartree.tree import edits
from cleartree.tree.fitted import FittedTree
from cleartree.validation.account import every_score
from cleartree.validation.sizes import search_words, size_reason

if TYPE_CHECKING:
    from cleartree.workflow.result import FitResult

_MOST_COLUMNS_RANKED = 25
_MOST_CLASSES_LISTED = 200
_LIST_NAME = re.compile(r"(?<= in )(list [0-9]+)")


def write_report(path: PathLike, result: FitResult) -> None:
    write_whole(path, report_html(result).encode(errors="replace"))


def report_html(result: FitResult) -> str:
    tree = result._tree
    words = Wording(tree)
    marks = marks_of(words.outcome)
    flagging = marks.flagging()
    command, model_file = result._command, result._model_file or "model.json"
    if tree.training.min_cell:
        command, model_file = without_folders(command), last_part(model_file)
    return _template().render(
        tree=tree,
        words=words,
        marks=marks,
        flagging=flagging,
        command=command,
        model_file=shlex.quote(model_file),
        settings=_settings(tree),
        methods=result._methods,
        evidence=list(evidence_of(result)),
        more_evidence=more_evidence(result),
        **_about_the_data(result),
        **_about_the_tree(Cards(words, marks, flagging=flagging)),
        **_about_the_scores(result, marks, flagging),
    )


def _about_the_data(result: FitResult) -> dict[str, object]:
    tree, columns = result._tree, result.columns.items()
    used = {tree.schema.features[index].name for index in tree.used_features}
    offered = {column.name for column in tree.schema.features} - used
    least = tree.training.min_cell
    return {
        "origin": Path(result._origin).name or result._origin,
        "rows": {
            name: f"fewer than {least}" if n is None or 0 < n < least else f"{n:,}"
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


def _about_the_tree(cards: Cards) -> dict[str, object]:
    words, tree = cards.words, cards.words.tree
    found, rules, ranking = pictures(cards), Rules(words), importance(tree)
    chart = size_chart(tree) if len(tree.training.sizes) > 1 else None
    opening = found[0].shown
    forest = Look("forest", max_leaves=len(opening.ends), bare=True)
    return {
        "pictures": found,
        "reading_notes": list(reading_notes(cards)),
        "details": {detail.number: detail for detail in node_details(words, found)},
        "printed_parts": printed_parts(cards),
        "most_printed": MOST_PRINTED_LEAVES,
        "size_chart": chart,
        "size_choices": [asdict(choice) for choice in size_choices(tree, chart)] if chart else [],
        "rules": rule_table(rules, cards.marks),
        "merged_rules": merged_rules(rules),
        "rule_lists": rules._lists.named,
        "rule_notes": rules.notes,
        "forest": tree_svg(tree, forest),
        "forest_notes": list(forest_notes(cards, opening.ends)),
        "ranking": ranking,
        "ranked": [column for column in ranking if column.splits][:_MOST_COLUMNS_RANKED],
    }


def _about_the_scores(result: FitResult, marks: Marks, flagging: Flagging | None) -> dict[str, object]:
    tree, scores = result._tree, result.evaluation._scores if result.evaluation else None
    verdict, served_worse = verdict_and_groups(result.evaluation) if result.evaluation else ([], [])
    return {
        "verdict": verdict,
        "served_worse": served_worse,
        "caveats": edits.caveats(tree),
        "scores": every_score(scores, _MOST_CLASSES_LISTED) if scores else [],
        "headlines": [tile for tile in scores.tiles() if tile.is_headline] if scores else [],
        "slider": cutoff_slider(tree, flagging, scores) if flagging else None,
        "charts": [*marks.leaves.leaf.charts(), *(scores.charts(tree) if scores else ())],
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
        cut_at_lists=_LIST_NAME.split,
        html=lambda blocks, **how: Markup(html.html_of(blocks, **how)),
        notes=lambda notes: Markup(html.html_of([Notes(notes)])),
        prose=lambda text: Markup(html.prose(text)),
        breakable=lambda name: Markup(html.breakable(name)),
        bare=lambda table: Markup(html.table_html(table)),
        gauge=lambda style: Markup(html.gauge(style)),
        asdict=asdict,
    )
    environment.globals["block_styles"] = Markup(html.style_sheet())
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment.get_template("report.html")


def _settings(tree: FittedTree) -> dict[str, str]:
    training, decision = tree.training, tree.decision
    goal = "" if decision.goal_value is None else f" = {exact(decision.goal_value)}"
    settings = {
        "Version": f"cleartree {__version__}",
        "Seed": str(training.seed),
        "Criterion": training.criterion,
        "Search": search_words(tree).removesuffix(" search") + ", proved optimal" * training.proved_optimal,
        "Size": size_reason(tree),
        "Objective": training.objective,
        "Folds": str(training.folds or ""),
        "Smallest leaf": counted(training.min_samples_leaf, "row"),
        "Smoothing": f"{training.smoothing:g} rows" if training.smoothing else "",
        "Operating point": decision.goal + goal if decision.goal else "",
        "Smallest count": str(training.min_cell or ""),
    }
    return {name: value for name, value in settings.items() if value}
