"""A fit as a notebook shows it: the printout, with a picture and real tables."""

from __future__ import annotations

from base64 import b64encode
from html import escape
from typing import TYPE_CHECKING

from cleartree._support.html import block_html, paragraph_html
from cleartree._support.text import printable
from cleartree.display.picture import Look, tree_svg
from cleartree.display.printout import method_texts, verdict_text
from cleartree.explain.questions import DOZEN, LARGE
from cleartree.validation.account_html import tables_html

if TYPE_CHECKING:
    from cleartree.workflow.result import FitResult


def fit_html(result: FitResult) -> str:
    """The picture is an image, which a notebook shows even where it does not trust the output."""
    is_large = len(result._tree.nodes.leaves) > LARGE
    svg = tree_svg(result._tree, Look(max_leaves=DOZEN if is_large else None))
    source = "data:image/svg+xml;base64," + b64encode(svg.encode(errors="replace")).decode()
    notices = "".join(f"<li>{escape(printable(notice))}</li>" for notice in result.notices)
    evaluation = result.evaluation
    return block_html(
        paragraph_html(verdict_text(result)),
        f'<img src="{source}" alt="Picture of the tree" style="max-width:100%">',
        tables_html(evaluation._scores, evaluation.by, full=False) if evaluation else "",
        *(paragraph_html(printable(text)) for text in method_texts(result)),
        f"<ul>{notices}</ul>" if notices else "",
    )
