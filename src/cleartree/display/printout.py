"""What `fit` prints."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from cleartree._support.errors import flag, on_command_line
from cleartree._support.formats import terminal_width, wrapped
from cleartree._support.text import counted, printable
from cleartree.display.text import brief_tree_text, tree_text
from cleartree.explain.questions import DOZEN, LARGE, Wording, overview
from cleartree.tree import edits
from cleartree.tree.fitted import FittedTree
from cleartree.validation import cutoff_table
from cleartree.validation.account import brief_tables, full_tables
from cleartree.validation.sizes import search_words, size_reason

if TYPE_CHECKING:
    from cleartree.workflow.result import FitResult

_MOST_LINES = 60
_LINES_ABOUT_FILES = 2  # The command ends by saying where the model and the report are.
_WIDEST_PROSE = 100


def printout_with_notices(result: FitResult) -> str:
    return _joined([printout(result), _notices(result)])


def printout(result: FitResult, *, full: bool = False) -> str:
    """The verdict, the tree, the scores and the method. Unless `full`, all but `by` keeps to one page."""
    tree, evaluation = result._tree, result.evaluation
    verdict, method = _paragraphs([verdict_text(result)]), method_texts(result)
    by = [str(levels) for levels in evaluation.by.values()] if evaluation else []
    if full:
        scores = full_tables(evaluation._scores) if evaluation else ""
        return _joined([verdict, tree_text(tree), cutoff_table(tree), scores, *by, _paragraphs(method)])

    more = "--full prints" if on_command_line.get() else "print(result.model, result.evaluation) shows"
    method[-1] += f" {more} the whole tree and every score." if evaluation else ""
    below = [brief_tables(evaluation._scores) if evaluation else "", _paragraphs(method)]
    room = _MOST_LINES - _height(_joined([verdict, *below])) - 1
    notices = _height(_notices(result)) + _LINES_ABOUT_FILES
    shown, cutoffs = _tree_within(tree, room, notices), cutoff_table(tree)
    has_room = _height(shown) + 1 + _height(cutoffs) <= room - notices
    return _joined([verdict, shown, cutoffs if has_room else "", below[0], *by, below[1]])


def verdict_text(result: FitResult) -> str:
    no_score = f"There are no test rows, so no honest score. See {flag('test_size')}."
    return " ".join(
        [result.evaluation.verdict if result.evaluation else no_score, *edits.caveats(result._tree)]
    )


def method_texts(result: FitResult) -> list[str]:
    return [_about_the_data(result), f"{size_reason(result._tree)} {_about_the_growth(result._tree)}"]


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
    tree, rows = result._tree, result.rows
    few = f"fewer than {tree.training.min_cell:,}"
    counts = [f"{few + ' rows' if rows['train'] is None else counted(rows['train'], 'row')} for training"]
    counts += [
        f"{few if rows[key] is None else format(rows[key], ',')} {what}"
        for key, what in (("test", "for testing"), ("skipped", "skipped"))
        if rows[key] != 0
    ]
    how = f" The scores come from {result._how}." if result._how else ""
    ignored = sum(kind == "ignored" for kind in result.columns.values())
    columns = counted(len(tree.schema.features), "column") + (
        f" ({ignored:,} more left out)" if ignored else ""
    )
    return (
        f"{Wording(tree).outcome.leaf.subject}, from {columns} of {result._origin}: {', '.join(counts)}.{how}"
    )


def _about_the_growth(tree: FittedTree) -> str:
    training = tree.training
    choices = [f"Criterion {training.criterion}"]
    choices += [f"at least {training.min_samples_leaf:,} rows in a leaf"] * (training.min_samples_leaf > 1)
    choices += [search_words(tree)] * (training.search != "greedy")
    choices += ["proved optimal"] * training.proved_optimal
    choices += ["the first split forced"] * bool(training.notes.get("first_split"))
    return f"{', '.join(choices)}."


def _notices(result: FitResult) -> str:
    return f"Notices\n{_paragraphs(result.notices, '- ')}" if result.notices else ""


def _paragraphs(texts: Iterable[str], bullet: str = "") -> str:
    width, indent = min(terminal_width(), _WIDEST_PROSE) - len(bullet), "\n" + " " * len(bullet)
    return "\n".join(bullet + indent.join(wrapped(printable(text), width)) for text in texts)


def _joined(sections: Sequence[str]) -> str:
    return "\n\n".join(section.rstrip() for section in sections if section)


def _height(text: str) -> int:
    return len(text.splitlines())
