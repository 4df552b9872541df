"""What `fit` prints, and what a notebook shows of it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from cleartree._support.errors import flag, on_command_line
from cleartree._support.text import bracketed, capitalised, counted, printable
from cleartree.display.text import brief_tree_text, tree_text
from cleartree.document.blocks import Block, Bullets, Image, Notes, Text
from cleartree.document.terminal import text_of
from cleartree.explain.leaves import leaves_of
from cleartree.explain.questions import DOZEN, LARGE, Wording, overview
from cleartree.outcomes.classes.cutoffs import cutoff_table
from cleartree.tree import edits
from cleartree.tree.fitted import FittedTree
from cleartree.validation.evaluation import every_score, main_scores
from cleartree.validation.sizes import search_words, size_reason

if TYPE_CHECKING:
    from cleartree.workflow.result import FitResult

_MOST_LINES = 60
_LINES_ABOUT_FILES = 2  # The command ends by saying where the model and the report are.


def with_picture(result: FitResult) -> list[Block]:
    from cleartree.display.picture import Look, tree_svg

    tree, evaluation = result._tree, result.evaluation
    svg = tree_svg(tree, Look(max_leaves=DOZEN if len(tree.nodes.leaves) > LARGE else None))
    scores = [*every_score(evaluation._scores), *evaluation._subgroups()] if evaluation else []
    return [_verdict(result), Image(svg, "Picture of the tree"), *scores, _method(result), _notices(result)]


def printout_with_notices(result: FitResult) -> str:
    return _joined([printout(result), _wide(_notices(result))])


def printout(result: FitResult, *, full: bool = False) -> str:
    """The verdict, the tree, the scores and the method. Unless `full`, all but `by` keeps to one page."""
    tree, evaluation, verdict = result._tree, result.evaluation, _wide(_verdict(result))
    by, cutoffs = text_of(evaluation._subgroups() if evaluation else []), cutoff_table(tree)
    if full:
        scores = text_of(every_score(evaluation._scores) if evaluation else [])
        return _joined([verdict, tree_text(tree), cutoffs, scores, by, _wide(_method(result))])

    more = "--full prints" if on_command_line.get() else "print(result.model, result.evaluation) shows"
    method = _wide(_method(result, f" {more} the whole tree and every score." if evaluation else ""))
    scores = text_of([main_scores(evaluation._scores)] if evaluation else [])
    room = _MOST_LINES - _height(_joined([verdict, scores, method])) - 1
    notices = _height(_wide(_notices(result))) + _LINES_ABOUT_FILES
    shown = _tree_within(tree, room, notices)
    has_room = _height(shown) + 1 + _height(cutoffs) <= room - notices
    return _joined([verdict, shown, cutoffs if has_room else "", scores, by, method])


def _verdict(result: FitResult) -> Text:
    no_score = f"There are no test rows, so no honest score. See {flag('test_size')}."
    verdict = result.evaluation.verdict if result.evaluation else no_score
    return Text(printable(" ".join([verdict, *edits.caveats(result._tree)])))


def _method(result: FitResult, ending: str = "") -> Notes:
    growth = f"{size_reason(result._tree)} {_about_the_growth(result._tree)}{ending}"
    return Notes([printable(_about_the_data(result)), printable(growth)])


def _notices(result: FitResult) -> Bullets:
    return Bullets("Notices", [printable(notice) for notice in result.notices])


def _tree_within(tree: FittedTree, room: int, notices: int) -> str:
    """The fullest view that leaves room for the notices too, though they never cost it a leaf."""
    words, text = Wording(tree), ""
    for text in _views(words):
        if _height(text) <= room - notices:
            return text
    for most in range(DOZEN - 1, 1, -1):
        if _height(text) > room:
            text = brief_tree_text(words, overview(tree, most), lines_a_node=1)
    return text


def _views(words: Wording) -> Iterator[str]:
    sizes = [DOZEN]
    if len(words.nodes.leaves) <= LARGE:
        yield tree_text(words.tree)
        sizes = [LARGE, DOZEN]
    for shown in (overview(words.tree, most) for most in sizes):
        yield from (brief_tree_text(words, shown, lines_a_node) for lines_a_node in (3, 2, 1))


def _about_the_data(result: FitResult) -> str:
    tree, few = result._tree, f"fewer than {result._tree.training.min_cell:,}"
    rows = {name: few if count is None else f"{count:,}" for name, count in result.rows.items()}
    uses = {"train": f"{'row' if rows['train'] == '1' else 'rows'} for training", "test": "for testing"}
    counts = ", ".join(f"{count} {uses.get(name, name)}" for name, count in rows.items() if count != "0")
    how = f" The scores come from {result._how}." if result._how else ""
    ignored = sum(kind == "ignored" for kind in result.columns.values())
    left_out = f"{ignored:,} more left out" if ignored else ""
    columns = bracketed(counted(len(tree.schema.features), "column"), left_out)
    return f"{leaves_of(tree).leaf.subject}, from {columns} of {result._origin}: {counts}.{how}"


def _about_the_growth(tree: FittedTree) -> str:
    training = tree.training
    methods = {"chaid": "CHAID", "id3": f"ID3, criterion {training.criterion}"}
    method = methods.get(training.algorithm, f"Criterion {training.criterion}")
    choices = {
        method: training.way not in ("goal tree", "goal list"),
        f"at least {training.min_samples_leaf:,} rows in a leaf": training.min_samples_leaf > 1,
        search_words(tree): training.way not in ("greedy", training.algorithm),
        "proved optimal": training.proved_optimal,
        "the first split forced": training.notes.get("first_split"),
    }
    made = ", ".join(choice for choice, was_made in choices.items() if was_made)
    return f"{capitalised(made)}."


def _wide(block: Block) -> str:
    return text_of([block], wide=True)


def _joined(sections: Sequence[str]) -> str:
    return "\n\n".join(section.rstrip() for section in sections if section)


def _height(text: str) -> int:
    return len(text.splitlines())
