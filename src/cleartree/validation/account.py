"""Scores as the terminal shows them."""

from collections.abc import Sequence
from dataclasses import replace

from cleartree._support.formats import cells_wide, clipped, count_text
from cleartree._support.text import printable
from cleartree.outcomes.protocol.tables import WIDTH, Cells, Grid, indented, paragraph, quoted
from cleartree.outcomes.scoring import Scores
from cleartree.validation.verdict import verdict_of

MOST_CLASSES = 40  # In the printed table of classes, and in the report's matrix.
_CLASSES_IN_BRIEF = 5
_TARGETS_IN_BRIEF = 10


def account_of(scores: Scores) -> str:
    return "\n\n".join(["\n".join(paragraph(" ".join(verdict_of(scores)))), full_tables(scores)])


def full_tables(scores: Scores) -> str:
    blocks = [paragraph(scores.heading()), *map(_matrix_lines, scores.grids())]
    blocks += [indented(table.rows) for table in scores.tables(MOST_CLASSES, label_width=22)]
    lines = _fitted(scores.metric_table([*scores.leading, *scores.further]))
    blocks += [lines[: len(scores.leading) + 1], lines[len(scores.leading) + 1 :]]
    blocks.append([line for note in scores.notes() for line in paragraph(note, "  ")])
    blocks += [[f"Target {quoted(name)}", full_tables(part)] for name, part in scores.parts.items()]
    return "\n\n".join("\n".join(block) for block in blocks if block)


def brief_tables(scores: Scores) -> str:
    """The matrix, or with many classes the commonest mistakes, and the core metrics."""
    lines = paragraph(scores.heading())
    for grid in scores.grids()[:1]:
        matrix = _whole_matrix(grid) if len(grid.labels) <= _CLASSES_IN_BRIEF else []
        lines += [*(matrix or _mistakes(grid, _CLASSES_IN_BRIEF - 1)), ""]
    for table in scores.tables(_TARGETS_IN_BRIEF, label_width=22) if scores.parts else ():
        lines += [*_fitted(table.rows), ""]
    lines += _fitted(scores.metric_table(scores.core))
    tiles = {tile.qualifier for tile in scores.tiles()} - {""}
    core = replace(scores, metrics={name: scores.metrics[name] for name in scores.core})
    notes = [f"Rates are each a {qualifier}." for qualifier in sorted(tiles)]
    notes += [note for note in core.notes() if note != core.baseline_note()]
    return "\n".join([*lines, *(paragraph(" ".join(notes), "  ") if notes else [])])


def _fits(lines: Sequence[str]) -> bool:
    return max(map(cells_wide, lines)) <= WIDTH


def _fitted(table: Cells) -> list[str]:
    """Large counts make the table too wide, so it gives up words before figures."""
    for long, short in (
        (" of ", "/"),
        (" to ", "–"),
        ("Training", "Train"),
        ("Baseline", "Base"),
        ("Negative ", "Neg. "),
        ("Positive ", "Pos. "),
    ):
        if _fits(indented(table)):
            break
        table = [[cell.replace(long, short) for cell in row] for row in table]
    return indented(table)


def _matrix_lines(grid: Grid) -> list[str]:
    if (lines := _whole_matrix(grid)) or grid.weighted:
        return lines
    where = "the report and the JSON have" if len(grid.labels) <= MOST_CLASSES else "the JSON has"
    return [*_mistakes(grid), f"  The whole matrix is too wide to print; {where} it."]


def _mistakes(grid: Grid, most: int | None = None) -> list[str]:
    mistakes = grid.mistakes()[:most]
    return indented([["Commonest mistakes", "Taken for", "Rows"], *mistakes], (0, 1)) if mistakes else []


def _whole_matrix(grid: Grid) -> list[str]:
    """No lines, if it is too wide."""
    labels, counts = grid.labels, grid.counts
    corner = "The same, weighted" if grid.weighted else "Actual \\ predicted"
    if len(labels) == 2:
        first, second = (clipped(printable(label), 22) for label in labels)
        tp, fn, fp, tn = map(count_text, counts.ravel().tolist())
        return indented(
            [
                [corner, first, second],
                [first, f"{tp} TP", f"{fn} FN"],
                [second, f"{fp} FP", f"{tn} TN"],
            ]
        )
    if len(labels) <= WIDTH // 3:
        cells = [[count_text(count) if count else "·" for count in row] for row in counts.tolist()]
        names = [clipped(printable(label), 22) for label in labels]
        numbers = [str(number) for number in range(1, len(labels) + 1)]
        numbered = [f"{number} {name}" for number, name in zip(numbers, names, strict=True)]
        for across, down in ((names, names), (numbers, numbered)):
            lines = indented(
                [[corner, *across], *([name, *row] for name, row in zip(down, cells, strict=True))]
            )
            if _fits(lines):
                return lines
    return []
