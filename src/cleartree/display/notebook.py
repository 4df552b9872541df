"""A fit as a notebook shows it: the printout, with a picture and real tables."""

from base64 import b64encode
from html import escape

from cleartree._support.html import block_html, paragraph_html
from cleartree._support.text import printable
from cleartree.display.picture import Look, tree_svg
from cleartree.display.printout import method_texts, verdict_text
from cleartree.explain.questions import DOZEN, LARGE
from cleartree.validation.account_html import tables_html
from cleartree.validation.fit_record import FitRecord


def fit_html(record: FitRecord) -> str:
    """The picture is an image, which a notebook shows even where it does not trust the output."""
    is_large = len(record.tree.nodes.leaves) > LARGE
    svg = tree_svg(record.tree, Look(max_leaves=DOZEN if is_large else None))
    source = "data:image/svg+xml;base64," + b64encode(svg.encode(errors="replace")).decode()
    notices = "".join(f"<li>{escape(printable(notice))}</li>" for notice in record.notices)
    evaluation = record.evaluation
    return block_html(
        paragraph_html(verdict_text(record)),
        f'<img src="{source}" alt="Picture of the tree" style="max-width:100%">',
        tables_html(evaluation._scores, evaluation.by, full=False) if evaluation else "",
        *(paragraph_html(printable(text)) for text in method_texts(record)),
        f"<ul>{notices}</ul>" if notices else "",
    )
