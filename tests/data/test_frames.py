import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import cleartree
from cleartree._support.errors import DataError
from cleartree.data.raw import join_columns, output_cells, python_column
from cleartree.data.read import frames
from cleartree.data.read.frames import FrameSource, is_frame
from tests.data.reading import as_lists

CELLS = {
    "float": [0.5, None, 2.0, 1.0],
    "whole": [1, None, 2**60 + 1, 4],
    "flag": [True, None, False, True],
    "text": ["a", None, "", "a"],
    "day": [dt.date(2020, 1, 2), None, dt.date(1900, 3, 4), dt.date(2020, 1, 2)],
    "moment": [dt.datetime(2020, 1, 2, 3, 4, 5, 6), None, dt.datetime(1969, 1, 1), dt.datetime(1970, 1, 1)],
}
TABLE = pa.table(CELLS)
FRAMES = {
    "arrow": TABLE,
    "chunks": pa.concat_tables([TABLE.slice(0, 1), TABLE.slice(1, 0), TABLE.slice(1)]),
    "sliced": pa.concat_tables([TABLE, TABLE]).combine_chunks().slice(4),
    "polars": pl.DataFrame(CELLS),
    "lazy": pl.LazyFrame(CELLS),
    "objects": pd.DataFrame(CELLS, dtype=object),
    "nullable": pd.DataFrame({name: pd.array(cells) for name, cells in CELLS.items()}),
    "arrow-backed": TABLE.to_pandas(types_mapper=pd.ArrowDtype),
}


@pytest.mark.parametrize("name", FRAMES)
def test_every_library_gives_the_same_cells(name):
    assert is_frame(FRAMES[name])
    batch = FrameSource(FRAMES[name]).whole()
    assert as_lists(batch) == CELLS
    storages = [column.storage for column in batch.columns.values()]
    assert storages == ["number", "number", "boolean", "text", "date", "datetime"]


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
def test_float32_is_neither_copied_nor_widened(make):
    frame = make({"x": np.arange(5, dtype=np.float32)})
    values = FrameSource(frame).whole().columns["x"].values
    assert values.dtype == np.float32
    assert np.shares_memory(values, frame["x"].to_numpy())


def test_categories_keep_their_order(tmp_path):
    frame = pd.DataFrame(
        {"size": pd.Categorical(["L", None, "S"], ["S", "M", "L"], True), "code": pd.Categorical([3, 1, 3])}
    )
    for table in frame, pa.table(frame):
        size, code = FrameSource(table).whole().columns.values()
        assert (size.declared, size.texts.tolist(), size.values.tolist()) == (
            "ordinal",
            list("SML"),
            [2, -1, 0],
        )
        assert (code.declared, code.category_of_numbers, list(output_cells(code))) == (
            "categorical",
            True,
            list("313"),
        )


def test_unusual_columns():
    frame = pd.DataFrame(
        {
            0: [1, "one"],
            "decimal": [Decimal("0.1"), None],
            "zoned": pd.to_datetime(["2020-01-01 01:00", None]).tz_localize("Etc/GMT-1"),
            "wait": pd.to_timedelta(["1min", None]),
            "span": pd.arrays.IntervalArray.from_breaks([0, 1, 2]),
            "sparse": pd.arrays.SparseArray([0.0, 2.0]),
        }
    )
    assert as_lists(FrameSource(frame).whole()) == {
        "0": ["1", "one"],
        "decimal": [0.1, None],
        "zoned": [dt.datetime(2020, 1, 1), None],
        "wait": [60, None],
        "span": ["(0, 1]", "(1, 2]"],
        "sparse": [0, 2],
    }
    assert as_lists(FrameSource(TABLE.slice(0, 0)).whole()) == {name: [] for name in CELLS}
    with pytest.raises(DataError, match="both named '1'"):
        FrameSource(pd.DataFrame([[1, 2]], columns=[1, "1"]))


@pytest.mark.parametrize(
    ("pieces", "joined"),
    [
        ([[1, None], [2.5]], [1, None, 2.5]),
        ([[None], [3]], [None, 3]),
        ([[1.5, None], ["x", "1.5"]], ["1.5", None, "x", "1.5"]),
        ([list(map(str, range(100))), list(map(str, range(100, 200)))], list(map(str, range(200)))),
    ],
)
def test_pieces_of_a_column_join(pieces, joined):
    cells = output_cells(join_columns(list(map(python_column, pieces)))).tolist()
    assert [None if cell != cell else cell for cell in cells] == joined


def test_predict_converts_only_the_columns_that_the_tree_uses(monkeypatch):
    frame = pd.DataFrame({"x": [1.0, 2.0] * 20, "y": [0, 1] * 20})
    model = cleartree.fit(frame, "y", test_size=0).model
    monkeypatch.setattr(frames, "_from_arrow", lambda _: pytest.fail("A column of text was converted."))
    assert model.predict(frame.assign(note="text")).tolist() == frame.y.tolist()
