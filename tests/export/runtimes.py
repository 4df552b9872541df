"""Running each export where a user would. A runner takes a tree and an Arrow table, and gives Answers."""

import math
import multiprocessing
import pickle
import sqlite3
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing, contextmanager
from datetime import date, time
from functools import partial
from typing import NamedTuple

import duckdb
import numpy as np
import pyarrow as pa

from cleartree.export.onnx import to_onnx
from cleartree.export.pmml import to_pmml
from cleartree.export.python import to_python
from cleartree.export.sql import to_sql
from cleartree.outcomes.outputs import Outputs
from tests.export.servers import MySQL, Postgres, Spark, in_utc, is_text, plain, quoted
from tests.programs import program

NAMES = ("sqlite", "duckdb", "postgres", "python", "onnx", "pmml")
HEAVY = ("mysql", "spark", "pypmml")


class Answers(NamedTuple):
    columns: list  # For each row: its predictions, its probabilities, and then any other answers.
    leaves: list
    slack: float = 0.0  # How far a number may be off.

    @property
    def predictions(self):
        return [row[0] for row in self.columns]

    def mismatches(self, other):
        """The rows that differ in any answer."""

        def same(ours, theirs):
            if isinstance(theirs, float) and isinstance(ours, float | int):
                return math.isclose(ours, theirs, rel_tol=self.slack, abs_tol=self.slack) or (
                    math.isnan(ours) and math.isnan(theirs)
                )
            return (
                ours == theirs
                or (ours is None and (theirs == "" or theirs != theirs))
                or (ours, theirs) == ("", None)
            )

        rows = zip(self.columns, other.columns, self.leaves, other.leaves, strict=True)
        return [
            number
            for number, (ours, theirs, leaf, right) in enumerate(rows)
            if leaf != right or not all(same(*pair) for pair in zip(ours, theirs, strict=True))
        ]


def predicted(model, table, times=(), reasons=0):
    leaves, outputs = model.apply(table), model._outputs
    blocks = [model.predict(table)]
    if outputs.predictions[0].classes:
        shares = model.predict_proba(table)
        blocks += shares if isinstance(shares, list) else [shares]
    blocks += [values[leaves] for values in outputs.extras(times).values()]
    blocks.append(model.reasons(table, reasons))
    columns = np.column_stack([block.astype(object) for block in blocks])
    return Answers(columns.tolist(), leaves.tolist())


@contextmanager
def runtime(name):
    if name in _SERVERS:
        with _SERVERS[name]() as server:
            yield partial(run_on, server, name)
    elif name in ("pmml", "pypmml"):
        program("java")
        # A Java machine cannot be unloaded, and would take over this process's signals.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as java:
            yield partial(run_pmml, java, _with_jpmml if name == "pmml" else _with_pypmml)
    else:
        yield {"sqlite": run_sqlite, "duckdb": run_duckdb, "python": run_python, "onnx": run_onnx}[name]


_SERVERS = {"postgres": Postgres, "mysql": MySQL, "spark": Spark}


def run_on(server, dialect, tree, table, *more, times=(), reasons=0, **settings):
    rows = server.rows(to_sql(tree, dialect=dialect, times=times, reasons=reasons), table, *more, **settings)
    if dialect == "postgres":
        readers = {"b": "t".__eq__, "f": lambda text: float(text or "nan"), "i": int, "U": str}
        kinds = [values.dtype.kind for values in Outputs(tree).columns(times).values()]
        rows = [
            [readers[kind](cell) for kind, cell in zip([*kinds, *"U" * reasons, "i"], row, strict=False)]
            for row in rows
        ]
    return _from_rows(tree, rows, times, reasons)


def run_sqlite(tree, table, *, times=(), reasons=0, text="TEXT COLLATE NOCASE", number="NUMERIC"):
    columns = [f"{quoted(f.name)} {text if is_text(f.type) else number}" for f in table.schema]
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute(f"CREATE TABLE data ({', '.join(columns)})")
        rows = zip(*_as_text_dates(table).values(), strict=True)
        database.executemany(f"INSERT INTO data VALUES ({', '.join('?' * len(columns))})", rows)
        query = to_sql(tree, dialect="sqlite", times=times, reasons=reasons)
        return _from_rows(tree, database.execute(f"SELECT * FROM ({query})"), times, reasons)


def run_duckdb(tree, table, *, times=(), reasons=0):
    with duckdb.connect(config={"default_collation": "nocase", "threads": 1}) as database:
        database.register("data", table)
        rows = database.execute(f"SELECT * FROM ({to_sql(tree, times=times, reasons=reasons)})").fetchall()
        return _from_rows(tree, rows, times, reasons)


def run_python(tree, table, *, times=(), reasons=0):
    """With -I and -S, nothing but the standard library can be imported."""
    driver = (
        "import pickle, sys\n"
        "source, rows = pickle.load(sys.stdin.buffer)\n"
        "exec(source, m := {})\n"
        "flat = lambda x: [z for y in x for z in flat(y)] if isinstance(x, list) else [x]\n"
        "shares = m.get('predict_proba', lambda row: [])\n"
        "said = [flat([m['predict'](r), shares(r)]) for r in rows]\n"
        "more = [list(m['answers'](r).values()) for r in rows]\n"
        "pickle.dump([a + b[len(a):] for a, b in zip(said, more)], sys.stdout.buffer)"
    )
    job = pickle.dumps((to_python(tree, times=times, reasons=reasons), table.to_pylist()))
    command = [sys.executable, "-I", "-S", "-c", driver]
    done = subprocess.run(command, input=job, stdout=subprocess.PIPE, check=True)
    return _from_rows(tree, pickle.loads(done.stdout), times, reasons)


def run_onnx(tree, table, *, times=(), reasons=0):
    import onnx
    import onnxruntime

    onnx.checker.check_model(model := to_onnx(tree, times=times, reasons=reasons), full_check=True)
    session, feeds = onnxruntime.InferenceSession(model.SerializeToString()), {}
    for name in (given.name for given in session.get_inputs()):
        column = plain(table[name])
        if pa.types.is_temporal(column.type):
            column = column.cast(pa.int32() if pa.types.is_date(column.type) else pa.int64())
        column = column.fill_null("") if is_text(column.type) else column.cast(pa.float64(), safe=False)
        feeds[name] = column.to_numpy()
    outputs = [output.astype(object) for output in session.run(None, feeds)]
    return _from_rows(tree, np.column_stack(outputs).tolist(), times, reasons)


def run_pmml(java, evaluate, tree, table, *, times=(), reasons=0):
    rows = java.submit(
        evaluate, to_pmml(tree, times=times, reasons=reasons), _as_text_dates(in_utc(table))
    ).result()
    # The document gives the first target's answers, the leaf, each other target's answers, and the rest.
    sizes = [len(each.classes) for each in Outputs(tree).predictions]
    starts = np.cumsum([0, sizes[0] + 2, *(size + 1 for size in sizes[1:])]).tolist()
    shares = [start + 1 + at for start, size in zip(starts, sizes, strict=False) for at in range(size)]
    order = [*starts[:-1], *shares, *range(starts[-1], len(rows[0])), sizes[0] + 1]
    answers = _from_rows(tree, [[row[at] for at in order] for row in rows], times, reasons)
    return answers._replace(slack=1e-15)  # JPMML divides a leaf's probabilities by their sum.


def _with_jpmml(document, columns):
    import pandas as pd
    from jpmml_evaluator import JavaError, make_evaluator

    try:
        evaluator = make_evaluator(document.encode()).verify()
        results = evaluator.evaluateAll(
            pd.DataFrame(columns, dtype=object), nan_as_missing=False, parallelism=1
        )
    except JavaError as error:
        raise RuntimeError(str(error)) from None
    assert "errors" not in results, results["errors"].dropna().iloc[0]
    results = results.reindex(columns=[field.name for field in evaluator.getOutputFields()])
    return results.astype(object).where(results.notna(), None).to_numpy().tolist()


def _with_pypmml(document, columns):
    from pypmml import Model

    model = Model.fromString(document)
    inputs, names = model.inputNames, model.outputNames
    rows = [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]
    answers = [model.predict({name: row[name] for name in inputs}) for row in rows]
    return [[answer[name] for name in names] for answer in answers]


def _from_rows(tree, rows, times, reasons):
    rows, end = list(rows), len(Outputs(tree).columns(times)) + reasons
    return Answers([list(row[:end]) for row in rows], [row[end] for row in rows])


def _as_text_dates(table):
    return {
        name: [cell.isoformat() if isinstance(cell, date | time) else cell for cell in cells]
        for name, cells in table.to_pydict().items()
    }
