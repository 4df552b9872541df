"""Reading a file into plain lists, for tests of the readers."""

from dataclasses import replace

from cleartree.data.raw import output_cells
from cleartree.data.read.source import open_table
from cleartree.options import ReadOptions


def as_lists(batch):
    return {
        name: [None if cell != cell else cell for cell in output_cells(column).tolist()]
        for name, column in batch.columns.items()
    }


def read(data, keep_blank_rows=False, **options):
    """The cells by column, and the `TableInfo` with its notices as sentences."""
    with open_table(data, ReadOptions(**options), keep_blank_rows=keep_blank_rows) as source:
        cells = as_lists(source.whole())
        return cells, replace(source.info, notices=tuple(map(str, source.info.notices)))


def saved(folder, content, name="table.csv"):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path
