"""A tree as tables, and the formulas that walk a row down them, one step to a cell.

No formula here grows with the tree, so none can pass Excel's limits on length and nesting.
"""

from collections import Counter
from typing import TYPE_CHECKING

import numpy as np

from cleartree.export.formula_terms import (
    LARGEST_NUMBER,
    TRUTH_WORDS,
    any_of,
    check_codes,
    equals_any,
    number_in,
    threshold,
    within_any,
)
from cleartree.export.questions import Field, Questions, Raw, number_of
from cleartree.export.workbook_sheet import Sheet, address

if TYPE_CHECKING:
    from xlsxwriter import Workbook
    from xlsxwriter.format import Format

# What a cell is read as, if not as a number or as the number of its level.
_MISSING, _UNREADABLE, _UNSEEN = "missing", "unreadable", "unseen"
_NODE_COLUMNS = ("node", "column", "input", "at_most", "sides", "left", "right", "if_missing", "if_unseen")


class Lookups:
    def __init__(self, book: "Workbook", questions: Questions, heading: "Format") -> None:
        self.fields = list(questions.fields.values())
        self.steps = len(questions.nodes.tiers) - 1
        self.width = len(self.fields) + self.steps  # The cells of working that a row needs.
        self._write_nodes(book, questions, heading)
        self._write_levels(Sheet(book, "Levels"), heading)
        self.columns = Sheet(book, "Columns")
        self.columns.put_row(0, ["column", "place among the pasted columns"], heading)
        self.columns.grid.set_column(0, 1, 32)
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
        for state, words in (
            (_UNSEEN, "is a level that the tree never saw"),
            (_UNREADABLE, "counts as missing"),
        ):
            name = f'INDEX({self.names},MATCH("{state}",{self._inputs(row, first)},0))'
            remark = f'IFERROR({name}&" {words}",{remark})' if self.fields else remark
        return remark

    def _inputs(self, row: int, first: int) -> str:
        return f"{address(row, first)}:{address(row, first + len(self.fields) - 1)}"

    def _write_nodes(self, book: "Workbook", questions: Questions, heading: "Format") -> None:
        """A leaf leads to itself. `sides` has an L or R for each level, in the order of their numbers."""
        sheet, nodes = Sheet(book, "Nodes"), questions.nodes
        sheet.put_row(0, [name.replace("_", " ") for name in _NODE_COLUMNS], heading)
        sheet.grid.set_column(0, len(_NODE_COLUMNS) - 1, 12)
        sheet.grid.set_column(1, 1, 32)
        sheet.grid.freeze_panes(1, 0)
        for column, name in enumerate(_NODE_COLUMNS[2:], 2):
            book.define_name(f"node_{name}", f"={sheet.span(column, 1, len(nodes))}")
        places = {field.name: place for place, field in enumerate(self.fields, 1)}
        for node in range(len(nodes)):
            if nodes.is_leaf[node]:
                sheet.put_row(node + 1, [node, "(a leaf)", 1, np.nan, np.nan, node, node, node, node])
                continue
            left, right = questions.at(node)
            field, sides = left.field, ""
            limit = threshold(field, left.values[0]) if left.test == "<=" else LARGEST_NUMBER
            if field.column.has_levels:
                listed, inside = set(left.values), left.test == "in"
                sides = "".join("L" if (level in listed) == inside else "R" for level in field.levels)
            split: list[Raw] = [np.nan, sides] if sides else [limit, np.nan]
            missing, unseen = (left if left.or_missing else right), (right if left.test == "in" else left)
            children = [left.child, right.child, missing.child, unseen.child]
            sheet.put_row(node + 1, [node, field.name, places[field.name], *split, *children])

    def _write_levels(self, sheet: Sheet, heading: "Format") -> None:
        sheet.put_row(0, ["column", "cell", "read as"], heading)
        sheet.put_row(1, ["(any)", "(any other)", _UNSEEN])
        sheet.grid.set_column(0, 2, 32)
        sheet.grid.freeze_panes(1, 0)
        self._spellings: dict[str, str] = {}
        self.choices: dict[str, str] = {}  # The range that lists a column's levels.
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
        others: list[tuple[Raw, bool]] = [(1, True), (0, False), *TRUTH_WORDS.items()]
        spellings += [(other, meanings[truth]) for other, truth in others if truth in meanings]
    if field.storage == "text":
        typed = {text: TRUTH_WORDS.get(str(text).lower()) for text in meanings}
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
