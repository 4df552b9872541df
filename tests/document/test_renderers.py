"""Blocks as a terminal and a page lay them out."""

import re
from xml.etree import ElementTree

import numpy as np

import cleartree
from cleartree.document.blocks import (
    Axis,
    Bullets,
    Chart,
    Lines,
    Matrix,
    Notes,
    Scoreboard,
    Section,
    Shortenable,
    Table,
    Text,
    Tile,
    in_words,
)
from cleartree.document.html import html_of
from cleartree.document.terminal import text_of
from tests import matrix


def test_a_column_keeps_its_alignment_when_an_empty_one_is_dropped():
    header = [in_words("label"), in_words("rule"), "rows"]
    table = Table(header, [["", "a", "1"], ["", "a and b", "20,000"]]).without_empty_columns()
    assert text_of([table]).split("\n") == ["rule       rows", "a             1", "a and b  20,000"]
    assert re.findall(r'<th scope="col"(.*?)>', html_of([table])) == [' class="text"', ""]


def test_merged_rules_without_labels_align_their_counts_as_figures():
    model = cleartree.fit(matrix.table()[["age", "ill"]], "ill", max_depth=1, prune="none").model
    as_words = re.findall(r'<th scope="col" class="text">(.*?)<', model.rules(merged=True)._repr_html_())
    assert as_words == ["Prediction", "Rule"]


def test_a_wide_table_takes_short_forms_before_it_loses_words():
    def last_line(name, note):
        row = [name, Shortenable.of("1 of 2", "1/2"), note]
        return text_of([Table([in_words("", "rest"), "", ""], [row])]).split("\n")[-1]

    assert last_line("x" * 64, "3 of 4") == "x" * 64 + "  1 of 2  3 of 4"
    assert last_line("x" * 67, "3 of 4") == "x" * 67 + "  1/2  3 of 4"
    assert last_line("x" * 68, "3 of 4") == "x" * 66 + "…  1/2  3 of 4"


def test_a_divided_table_repeats_its_first_column_and_loses_no_cell():
    cells = [f"{number:018}" for number in range(9)]
    header = [in_words("level"), *(f'Sensitivity to "class {number}"' for number in range(9))]
    text = text_of([Table(header, [["north", *cells]], can_divide=True)])
    rows = [line.split() for line in text.split("\n") if line.startswith("north")]
    assert len(rows) == 3 and [cell for row in rows for cell in row[1:]] == cells
    assert max(map(len, text.split("\n"))) <= 80


def test_each_medium_says_how_many_rows_it_leaves_out():
    table = Table(["n"], [[str(n)] for n in range(9)], most_printed=2, most_on_a_page=5)
    assert text_of([table]) == "n\n0\n1\n… and 7 more"
    assert html_of([table]).count('scope="row"') == 5 and "first 5 of 9 rows" in html_of([table])


def test_text_stays_text_in_every_block():
    def page(text):
        table = Table([text, in_words(text), text, text], [[text] * 4], text, notes=[text])
        axis, tile = Axis(text, 0, 1, {0: text}), Tile(*[text] * 5, None, *[text] * 3, qualifier=text)
        chart = Chart(text, text, axis, axis, key=[("", [text, text])])
        chart.dot(0, 0, "dot", text)
        board = Scoreboard([Matrix((text, text), np.eye(2))], [table], [tile], [tile], [text])
        inner = [Text(text), Notes([text]), Lines([text, Lines([text]), table]), Bullets(text, [text]), chart]
        markup = html_of([Section(text, inner), Section(text, [board], "folded")])
        return list(ElementTree.fromstring(f"<div>{markup.replace(' open>', '>')}</div>").iter())

    plain, awkward = page("Plain"), page(name := '<i class="a">R&D\'s')
    assert [(each.tag, each.keys()) for each in plain] == [(each.tag, each.keys()) for each in awkward]
    assert [(each.text or "").replace("Plain", name) for each in plain] == [e.text or "" for e in awkward]
