"""The tree as an Excel workbook: rules, picture, a form for one case, and a sheet to paste rows into."""

import io
import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import date, datetime

import numpy as np
from xlsxwriter import Workbook
from xlsxwriter.format import Format
from xlsxwriter.utility import xl_col_to_name, xl_rowcol_to_cell

from cleartree._support.errors import DataError
from cleartree._support.text import listed
from cleartree.data.notation import TRUTHS
from cleartree.data.writers import LONGEST_CELL, SHEET_LIMITS, SHEET_ROWS
from cleartree.explain.questions import Wording
from cleartree.explain.reasons import outputs_with_reasons
from cleartree.export.formula import (
    LARGEST_NUMBER,
    any_of,
    check_codes,
    equals_any,
    literal,
    number_in,
    threshold,
    within_any,
)
from cleartree.export.questions import Field, Identifiers, Questions, Raw, number_of
from cleartree.outcomes.outputs import Times
from cleartree.tree import edits
from cleartree.tree.fitted import FittedTree

PREPARED_ROWS = 1000
_MOST_FORMULAS = 200_000  # A very deep or wide tree gets fewer rows, so that the file opens promptly.
_FEWEST_ROWS, _PASTED_COLUMNS, _MOST_HEADINGS = 20, 1000, 100
_RULE_WIDTH, _SUMMARY_WIDTH, _HINT_WIDTH = 70, 48, 64
_RULES_TOP, _FORM_TOP = 3, 4
_FORM_WORKING = 4  # The first column of the form's hidden working.
_BLUE, _INPUT, _GREY, _RED = "#1F3A5F", "#FFF8DC", "#595959", "#A61C1C"
_SHARES = ("probability", "survival")  # How the names of such answers start.
_ENTRIES = {
    "text": ("@", "text"),
    "date": ("yyyy-mm-dd", "a date"),
    "datetime": ("yyyy-mm-dd hh:mm:ss", "a date and time, in UTC"),
    "time": ("hh:mm:ss", "a time of day"),
    "duration": ("[h]:mm:ss", "hours:minutes:seconds"),
}
# What a cell is read as, if not as a number or as the number of its level.
_MISSING, _UNREADABLE, _UNSEEN = "missing", "unreadable", "unseen"
_REMARKS = {_UNSEEN: "is a level that the tree never saw", _UNREADABLE: "counts as missing"}
_NODE_COLUMNS = ("node", "column", "input", "at_most", "sides", "left", "right", "if_missing", "if_unseen")


def to_workbook(
    tree: FittedTree, picture: bytes, *, times: Times = (), reasons: int = 0, rows: int = PREPARED_ROWS
) -> bytes:
    """`picture` is a PNG."""
    content = io.BytesIO()
    workbook = _Workbook(content, tree, times, reasons)
    workbook.write_rules()
    workbook.write_picture(picture)
    workbook.write_form()
    workbook.write_rows(rows)
    workbook.book.close()
    return content.getvalue()


def address(row: int, column: int) -> str:
    """Both count from 0. The row is relative, so that a formula can be filled down."""
    return str(xl_rowcol_to_cell(row, column, col_abs=True))


class Sheet:
    """A worksheet on which text is always text."""

    def __init__(self, book: Workbook, name: str) -> None:
        self.name, self.grid = name, book.add_worksheet(name)

    def put(self, row: int, column: int, value: Raw, style: Format | None = None) -> None:
        if isinstance(value, date):
            self.formula(row, column, literal(value), style)
        elif not isinstance(value, str):
            self._check(self.grid.write(row, column, value if value == value else None, style))
        elif value.startswith("<r>"):  # XlsxWriter 3.2 would take it for its own markup.
            pieces = [value[0], value[1], value[2:], *filter(None, [style])]
            self._check(self.grid.write_rich_string(row, column, *pieces))
        else:
            self._check(self.grid.write_string(row, column, value, style))

    def put_row(self, row: int, values: Sequence[Raw], style: Format | None = None) -> None:
        for column, value in enumerate(values):
            self.put(row, column, value, style)

    def formula(self, row: int, column: int, text: str, style: Format | None = None) -> None:
        """With an empty stored result, every program calculates the cell when it opens the file."""
        self._check(self.grid.write_formula(row, column, f"={text}", style, ""))

    def cell(self, row: int, column: int) -> str:
        """A reference that holds from any cell of any sheet."""
        return f"'{self.name}'!{xl_rowcol_to_cell(row, column, row_abs=True, col_abs=True)}"

    def span(self, column: int, first: int, count: int) -> str:
        return f"{self.cell(first, column)}:${xl_col_to_name(column)}${first + max(count, 1)}"

    def set_widths(self, *widths: int) -> None:
        for column, width in enumerate(widths):
            self.grid.set_column(column, column, width)

    def _check(self, status: int) -> None:
        if status:
            raise DataError(
                f"This tree is too large for a workbook, whose sheets hold {SHEET_LIMITS}. Prune it."
            )


class _Workbook:
    def __init__(self, content: io.BytesIO, tree: FittedTree, times: Times, reasons: int) -> None:
        self.tree, self.wording = tree, Wording(tree)
        self.answers = outputs_with_reasons(tree, reasons, has_null=False).columns(times)
        self._with_gaps = {name for name, v in self.answers.items() if "" in v.tolist() or (v != v).any()}
        self.book = book = Workbook(content, {"in_memory": True})
        book.set_properties({"created": datetime(1980, 1, 1)})  # The same tree gives the same bytes.
        self.rules, self.picture, self.form, self.rows = (
            Sheet(book, name) for name in ("Rules", "Picture", "One case", "Rows")
        )
        style, top = book.add_format, {"valign": "top"}
        self.title = style({"bold": True, "font_size": 14, "font_color": _BLUE})
        self.heading = style({"bold": True, "font_color": "white", "bg_color": _BLUE})
        self.aside, self.warning = style({"font_color": _GREY}), style({"font_color": _RED})
        self.wrapped = style({"text_wrap": True, "align": "left", **top})
        # Numbers keep every digit, and show few.
        share, plain = (style({"align": "left", "num_format": form, **top}) for form in ("0.0%", "General"))
        self.styles = {name: share if name.startswith(_SHARES) else plain for name in self.answers}
        self.lookups = Lookups(book, Questions(tree), self.heading)

    def write_rules(self) -> None:
        sheet, wording, leaves = self.rules, self.wording, self.tree.nodes.leaves.tolist()
        sheet.put(0, 0, f"Rules for {wording.target}", self.title)
        guide = "Each row follows one rule. Try a case on the sheet One case, or paste a table into Rows."
        sheet.put(1, 0, guide, self.aside)
        sheet.put_row(_RULES_TOP, ["leaf", "rule", *self.answers, "in training"], self.heading)
        for row, leaf in enumerate(leaves, _RULES_TOP + 1):
            rule = wording.rule(leaf)
            rule = rule if len(rule) <= LONGEST_CELL else rule[: LONGEST_CELL - 1] + "…"
            sheet.put_row(row, [leaf, rule], self.wrapped)
            for column, (name, values) in enumerate(self.answers.items(), 2):
                sheet.put(row, column, values[leaf].item(), self.styles[name])
            sheet.put(row, 2 + len(self.answers), summary := wording.outcome.summary(leaf), self.wrapped)
            sheet.grid.set_row(row, max(_height(rule, _RULE_WIDTH), _height(summary, _SUMMARY_WIDTH)))
        notes = [wording.outcome.decision_note, wording.routing_note, *edits.caveats(self.tree)]
        for row, note in enumerate(filter(None, notes), _RULES_TOP + len(leaves) + 2):
            sheet.put(row, 0, note, self.aside)
        sheet.set_widths(6, _RULE_WIDTH, *self._widths(), _SUMMARY_WIDTH)
        sheet.grid.freeze_panes(_RULES_TOP + 1, 0)
        _print_on_one_width(sheet)

    def write_picture(self, png: bytes) -> None:
        described = f"The decision tree for {self.wording.target}. The sheet Rules says the same in words."
        image = {"image_data": io.BytesIO(png), "description": described}
        self.picture.grid.insert_image(1, 0, "tree.png", image)
        _print_on_one_width(self.picture, pages=1)

    def write_form(self) -> None:
        """The inputs are in column B, with the answers under them and the working hidden to their right."""
        sheet, lookups = self.form, self.lookups
        sheet.put(0, 0, "One case", self.title)
        sheet.put(1, 0, "Fill in the yellow cells. A cell that is left blank counts as missing.", self.aside)
        self._write_form_inputs()
        cells = [address(row, 1) for row in range(_FORM_TOP, _FORM_TOP + len(lookups.fields))]
        for column, formula in enumerate(lookups.working(cells, 0, _FORM_WORKING), _FORM_WORKING):
            sheet.formula(0, column, formula)
        self._write_form_answers(cells)
        sheet.set_widths(32, 24, _HINT_WIDTH)
        sheet.grid.set_column(_FORM_WORKING, _FORM_WORKING + lookups.width, None, None, {"hidden": True})
        _print_on_one_width(sheet)

    def _write_form_inputs(self) -> None:
        sheet, lookups = self.form, self.lookups
        box = {"bg_color": _INPUT, "border": 1, "border_color": "#BFBFBF", "align": "left", "valign": "top"}
        sheet.put_row(_FORM_TOP - 1, ["column", "value", "what to enter"], self.heading)
        for row, field in enumerate(lookups.fields, _FORM_TOP):
            form, hint = _entry(field)
            sheet.put(row, 0, field.name, self.wrapped)
            sheet.put(row, 2, hint, self.wrapped)
            sheet.put(row, 1, np.nan, self.book.add_format(box | {"num_format": form}))
            sheet.grid.set_row(row, max(_height(field.name, 32), _height(hint, _HINT_WIDTH)))
            if choices := lookups.choices.get(field.name):
                menu = {"validate": "list", "source": f"={choices}", "show_error": False}
                sheet.grid.data_validation(row, 1, row, 1, menu)

    def _write_form_answers(self, cells: list[str]) -> None:
        sheet, lookups = self.form, self.lookups
        top, leaf = _FORM_TOP + len(cells) + 1, lookups.leaf(0, _FORM_WORKING)
        sheet.put_row(top, ["answer", "", ""], self.heading)
        for row, (name, answer) in enumerate(self._answers(leaf), top + 1):
            sheet.put(row, 0, name)
            sheet.formula(row, 1, answer, self.styles[name])
        row = top + 1 + len(self.answers)
        for offset, name in enumerate(("leaf", "rule", "check")):
            sheet.put(row + offset, 0, name, self.wrapped)
        sheet.formula(row, 1, leaf, self.wrapped)
        sheet.grid.merge_range(row + 1, 1, row + 1, 2, "", self.wrapped)
        sheet.formula(row + 1, 1, self._from_rules(1, leaf), self.wrapped)
        sheet.grid.set_row(row + 1, 64)
        remark = lookups.remark(0, _FORM_WORKING)
        if cells:
            remark = f'IF(COUNTA({cells[0]}:{cells[-1]})=0,"Nothing is filled in yet.",{remark})'
        sheet.formula(row + 2, 1, remark, self.warning)

    def write_rows(self, rows: int) -> None:
        """The answers and the hidden working come first, so that the pasted table may be of any width."""
        sheet, lookups = self.rows, self.lookups
        used = lookups.fields
        names = Identifiers(column.name for column in self.tree.schema.features)
        headings = [names.fresh(name) for name in (*self.answers, "leaf", "check")]
        live = len(headings)  # The column that says whether a row is in use. Copies of its cells follow.
        first = live + 1 + len(used)
        pasted = first + lookups.width
        last = xl_col_to_name(pasted + max(_PASTED_COLUMNS, len(used)) - 1)
        rows = min(rows, max(_FEWEST_ROWS, _MOST_FORMULAS // pasted))

        sheet.put_row(0, headings, self.heading)
        sheet.set_widths(*self._widths(), 7, 40)
        sheet.grid.set_column(live, pasted - 1, None, None, {"hidden": True})
        self._write_headings(pasted)
        lacking = self._find_pasted_columns(live, pasted, last)

        for row in range(1, rows + 1):
            own, is_live = f"{address(row, pasted)}:${last}{row + 1}", address(row, live)
            # A blank row among filled ones is a row of missing values.
            below = f"{address(row, pasted)}:${last}${SHEET_ROWS}"
            formulas = [f'AND({lacking}="",IF(COUNTA({own})>0,TRUE,COUNTA({below})>0))']
            cells = [f"INDEX({own},1,{lookups.columns.cell(place, 1)})" for place in range(1, len(used) + 1)]
            copies = [address(row, column) for column in range(live + 1, first)]
            working = [*(f'IF(ISBLANK({c}),"",{c})' for c in cells), *lookups.working(copies, row, first)]
            formulas += [f'IF({is_live},{formula},"")' for formula in working]
            for column, formula in enumerate(formulas, live):
                sheet.formula(row, column, formula)
            leaf = lookups.leaf(row, first)
            for column, (name, answer) in enumerate(self._answers(leaf)):
                sheet.formula(row, column, f'IF({is_live},{answer},"")', self.styles[name])
            sheet.formula(row, live - 2, f'IF({is_live},{leaf},"")', self.wrapped)
            remark = f'IF({is_live},{lookups.remark(row, first)},IF(COUNTA({own})>0,{lacking},""))'
            sheet.formula(row, live - 1, remark, self.warning)
        end = xl_col_to_name(pasted - 1)
        more = f"For more rows, select from column A to {end} of the row above, and fill down."
        sheet.put(rows + 1, 0, more, self.aside)
        # Nobody would see that note from the top of a long table.
        top, filled = (f"${xl_col_to_name(column)}:${xl_col_to_name(column)}" for column in (pasted, live))
        unanswered = f"COUNTA(INDEX({top},COUNTA({filled})+1):${last}${SHEET_ROWS})>0"
        alert = f'"Fill down from row "&COUNTA({filled})&" for the rest"'
        sheet.formula(0, live - 1, f"IF({unanswered},{alert},{literal(headings[-1])})", self.heading)
        sheet.grid.freeze_panes(1, live if live <= 6 else 0)
        sheet.grid.set_selection(0, pasted, 0, pasted)

    def _find_pasted_columns(self, live: int, pasted: int, last: str) -> str:
        """Look up each column by its name. Gives the cell that says which one is lacking, if any is."""
        sheet, lookups = self.rows, self.lookups
        header = f"{sheet.cell(0, pasted)}:${last}$1"
        for row in range(1, len(lookups.fields) + 1):
            matches = f"EXACT(TRIM({header}),TRIM({address(row, 0)}))"
            place = f"SUMPRODUCT({matches}*COLUMN({header}))-COLUMN({sheet.cell(0, pasted)})+1"
            lookups.columns.formula(row, 1, f"IF(SUMPRODUCT(--{matches})=1,{place},0)")
        places = lookups.columns.span(1, 1, len(lookups.fields))
        absent = f"INDEX({lookups.names},MATCH(0,{places},0))"
        sheet.formula(0, live, f'IFERROR("Row 1 needs one column named "&{absent},"")')
        return sheet.cell(0, live)

    def _write_headings(self, pasted: int) -> None:
        """The columns that the tree uses are yellow. A pasted table's own names replace these."""
        sheet, used = self.rows, {field.name for field in self.lookups.fields}
        features = self.tree.schema.features
        shown = [Field(c) for c in features if c.name in used or len(features) <= _MOST_HEADINGS]
        needed = self.book.add_format({"bold": True, "bg_color": _INPUT, "bottom": 1})
        spare = self.book.add_format({"font_color": _GREY, "bottom": 1})
        as_text = self.book.add_format({"num_format": "@"})
        for column, field in enumerate(shown, pasted):
            sheet.put(0, column, field.name, needed if field.name in used else spare)
            width = min(max(len(field.name) + 2, 12), 40)
            sheet.grid.set_column(column, column, width, as_text if field.storage == "text" else None)
        guide = (
            "Paste a table here with its row of names, in any order of columns. Or fill in rows under these "
            "names. Only the yellow columns are needed."
        )
        prompt = {"validate": "any", "input_title": "Your rows", "input_message": guide}
        sheet.grid.data_validation(0, pasted, 0, pasted, prompt)

    def _answers(self, leaf: str) -> Iterator[tuple[str, str]]:
        """Each answer's name and formula. A plain lookup would give 0 for an empty cell."""
        for column, name in enumerate(self.answers, 2):
            found = self._from_rules(column, leaf)
            yield name, f'IF({found}="","",{found})' if name in self._with_gaps else found

    def _from_rules(self, column: int, leaf: str) -> str:
        count = len(self.tree.nodes.leaves)
        leaves, values = (self.rules.span(each, _RULES_TOP + 1, count) for each in (0, column))
        return f"INDEX({values},MATCH({leaf},{leaves},0))"

    def _widths(self) -> Iterator[int]:
        for name, values in self.answers.items():
            texts = values.tolist() if values.dtype.kind == "U" else []
            yield min(max(map(len, [name, *texts])) + 3, 40)


def _height(text: str, width: int) -> int:
    """In points. Not every program fits a row to its wrapped text, and Excel allows no more than 409."""
    return min(15 * max(len(textwrap.wrap(text, width - 4)), 1) + 3, 409)


def _print_on_one_width(sheet: Sheet, pages: int = 0) -> None:
    sheet.grid.hide_gridlines(2)
    sheet.grid.set_landscape()
    sheet.grid.fit_to_pages(1, pages)


def _entry(field: Field) -> tuple[str, str]:
    """The number format of a column's cell in the form, and what to enter there."""
    column = field.column
    number = "General", f"a number, in {column.unit}" if column.unit else "a number"
    form, hint = _ENTRIES.get(column.clock or field.storage, number)
    if column.has_levels:
        labelled = [f"{code} for {word}" for code, word in zip(column.levels, column.labels, strict=False)]
        hint = listed(labelled or column.levels, 12, "or")
    hint = f"{column.description}: {hint}" if column.description else hint
    return "0.0#%" if column.suffix == "%" else form, hint[:LONGEST_CELL]


class Lookups:
    """The tree as tables, and the formulas that walk a row down them, one step to a cell.

    No formula here grows with the tree, so none can pass Excel's limits on length and nesting.
    """

    def __init__(self, book: Workbook, questions: Questions, heading: Format) -> None:
        self.fields = list(questions.fields.values())
        self.steps = len(questions.nodes.tiers) - 1
        self.width = len(self.fields) + self.steps  # The cells of working that a row needs.
        self._spellings: dict[str, str] = {}  # The range that lists a column's spellings,
        self.choices: dict[str, str] = {}  # and the start of it that lists its levels.

        def table(name: str, headings: Sequence[str], widths: Sequence[int]) -> Sheet:
            sheet = Sheet(book, name)
            sheet.put_row(0, [each.replace("_", " ") for each in headings], heading)
            sheet.set_widths(*widths)
            sheet.grid.freeze_panes(1, 0)
            return sheet

        nodes = table("Nodes", _NODE_COLUMNS, [32 if name == "column" else 12 for name in _NODE_COLUMNS])
        for column, name in enumerate(_NODE_COLUMNS[2:], 2):
            book.define_name(f"node_{name}", f"={nodes.span(column, 1, len(questions.nodes))}")
        self._write_nodes(nodes, questions)
        self._write_levels(table("Levels", ["column", "cell", "read as"], [32] * 3))
        self.columns = table("Columns", ["column", "place among the pasted columns"], [32] * 2)
        for row, field in enumerate(self.fields, 1):
            self.columns.put(row, 0, field.name)
        self.names = self.columns.span(0, 1, len(self.fields))

    def working(self, cells: list[str], row: int, first: int) -> list[str]:
        """Formulas for `width` cells from the column `first`: each input as it is read, then each step."""
        formulas = [self._read(field, cell) for field, cell in zip(self.fields, cells, strict=True)]
        inputs, node = self._inputs(row, first), "0"
        for column in range(first + len(cells), first + self.width):
            formulas.append(_step(node, inputs))
            node = address(row, column)
        return formulas

    def leaf(self, row: int, first: int) -> str:
        return address(row, first + self.width - 1) if self.steps else "0"

    def remark(self, row: int, first: int) -> str:
        """A formula that names the first input which was not read as itself."""
        remark = '""'
        for state, words in _REMARKS.items() if self.fields else ():
            name = f'INDEX({self.names},MATCH("{state}",{self._inputs(row, first)},0))'
            remark = f'IFERROR({name}&" {words}",{remark})'
        return remark

    def _inputs(self, row: int, first: int) -> str:
        return f"{address(row, first)}:{address(row, first + len(self.fields) - 1)}"

    def _write_nodes(self, sheet: Sheet, questions: Questions) -> None:
        """A leaf leads to itself. `sides` has an L or R for each level, in the order of their numbers."""
        places = {field.name: place for place, field in enumerate(self.fields, 1)}
        for node, is_leaf in enumerate(questions.nodes.is_leaf):
            if is_leaf:
                sheet.put_row(node + 1, [node, "(a leaf)", 1, np.nan, np.nan, node, node, node, node])
                continue
            left, right = questions.at(node)
            field, listed, inside = left.field, set(left.values), left.test == "in"
            limit = threshold(field, left.values[0]) if left.test == "<=" else LARGEST_NUMBER
            sides = "".join("L" if (level in listed) == inside else "R" for level in field.levels)
            split: list[Raw] = [np.nan, sides] if sides else [limit, np.nan]
            missing, unseen = (left if left.or_missing else right), (right if inside else left)
            children = [left.child, right.child, missing.child, unseen.child]
            sheet.put_row(node + 1, [node, field.name, places[field.name], *split, *children])

    def _write_levels(self, sheet: Sheet) -> None:
        sheet.put_row(1, ["(any)", "(any other)", _UNSEEN])
        row = 2
        for field in self.fields:
            if field.column.has_levels:
                spellings = _spellings(field)
                self._spellings[field.name] = sheet.span(1, row, len(spellings))
                self.choices[field.name] = sheet.span(1, row, len(field.levels))
                for cell, meaning in spellings:
                    sheet.put_row(row, [field.name, cell, meaning])
                    row += 1
        self._meanings = sheet.span(2, 0, row)

    def _read(self, field: Field, cell: str) -> str:
        number = number_in(field, cell)
        marked = within_any(number, field.ranges)
        if field.column.has_levels:
            value = self._level(field, cell)
        else:
            value, marked = number, [*marked, *equals_any(number, field.markers)]
        if marked:
            value = f'IF({any_of(marked)},"{_MISSING}",{value})'
        content = cell if field.storage == "text" and not field.trimmed else f"TRIM({cell})"
        return f'IFERROR(IF({content}="","{_MISSING}",{value}),"{_UNREADABLE}")'

    def _level(self, field: Field, cell: str) -> str:
        """EXACT, because = ignores case, and MATCH and COUNTIF also take * and ? for wildcards."""
        listed = self._spellings[field.name]

        def meaning(matches: str) -> str:
            return f"INDEX({self._meanings},MAX(2,SUMPRODUCT(MAX({matches}*ROW({listed})))))"

        if field.storage not in ("text", "boolean"):
            return meaning(f"({listed}={number_in(field, cell)})")
        if field.storage == "boolean":
            matches = f"EXACT({listed},LOWER(TRIM({cell})))"
        elif field.trimmed:  # TRIM also shortens runs of spaces inside a text, which FIND then checks.
            matches = f"EXACT(TRIM({listed}),TRIM({cell}))*ISNUMBER(FIND({listed},{cell}))"
        else:
            matches = f"EXACT({listed},{cell})"
        as_text = f"ISTEXT({listed})*{matches}"
        return f"IF(ISTEXT({cell}),{meaning(as_text)},{meaning(f'({listed}={cell})')})"


def _spellings(field: Field) -> list[tuple[Raw, Raw]]:
    """Each way to write a level or marker, and what it is read as. A spreadsheet makes 7 of the text 007."""
    check_codes(field)
    meanings: dict[Raw, Raw] = {level: number for number, level in enumerate(field.levels, 1)}
    meanings |= {marker: _MISSING for marker in field.markers if marker != ""}
    spellings = list(meanings.items())
    if field.storage == "boolean":
        others: list[tuple[Raw, bool]] = [(1, True), (0, False), *TRUTHS.items()]
        spellings += [(other, meanings[truth]) for other, truth in others if truth in meanings]
    if field.storage == "text":
        typed = {text: TRUTHS.get(str(text).lower()) for text in meanings}
        numbers = {text: number_of(str(text)) for text in meanings}
        retyped = {text: typed[text] if numbers[text] is None else numbers[text] for text in meanings}
        uses = Counter(retyped.values())
        spellings += [
            (new, meanings[text]) for text, new in retyped.items() if new is not None and uses[new] == 1
        ]
    return spellings


def _step(node: str, inputs: str) -> str:
    def of_node(name: str) -> str:
        return f"INDEX(node_{name},{node}+1)"

    value, sides = f"INDEX({inputs},1,{of_node('input')})", of_node("sides")
    goes_left = f'IF({sides}="",{value}<={of_node("at_most")},MID({sides},{value},1)="L")'
    known = f"IF({goes_left},{of_node('left')},{of_node('right')})"
    unknown = f'IF({value}="{_UNSEEN}",{of_node("if_unseen")},{of_node("if_missing")})'
    return f"IF(ISNUMBER({value}),{known},{unknown})"
