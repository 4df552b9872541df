import re
import sqlite3
from contextlib import closing
from dataclasses import replace

import duckdb
import numpy as np
import pyarrow as pa
import pytest
import sqlglot
from sqlglot import exp

from cleartree import DataError, OptionError
from cleartree.data.rows import Rows
from cleartree.export.sql import DIALECTS, MOST_NESTING, to_sql
from cleartree.model import Model
from cleartree.tree.column import Column
from tests.export.runtimes import predicted, run_sqlite
from tests.export.test_agreement import with_classes
from tests.trees import AWKWARD, random_rows, random_tree, raw_table, tree_of


def stump(column, **split):
    values = np.arange(2) if column.has_levels else np.array([0.0, 9.0])
    return tree_of([column], Rows([values], np.arange(2, dtype=np.int32)), {"": {"feature": 0, **split}})


def balanced_tree(depth):
    splits = {
        format(place, "b").zfill(level)[:level].translate({48: "L", 49: "R"}): {
            "feature": 0,
            "threshold": (place + 0.5) * 2 ** (depth - level) - 0.5,
        }
        for level in range(depth)
        for place in range(2**level)
    }
    x = np.arange(2.0**depth)
    return tree_of([Column("at", "date", "datetime")], Rows([x], x), splits, ())


@pytest.mark.parametrize("dialect", DIALECTS)
def test_every_dialect_parses_to_one_query_in_which_text_is_only_text(dialect):
    tree = random_tree(1, leaves=90, awkward=True)
    table = AWKWARD[9].replace(".", "")
    (query,) = sqlglot.parse(to_sql(tree, table=f"clinic.{table}", dialect=dialect), dialect)
    aliases = [DIALECTS[dialect].alias(f"probability_{label}") for label in tree.schema.target.classes]
    assert query.named_selects[:3] == ["prediction", *aliases]
    assert [(found.db, found.name) for found in query.find_all(exp.Table)] == [("clinic", table)]
    columns = {column.name for column in query.find_all(exp.Column) if column.table == "t"}
    assert columns == {"*", *(tree.schema.features[feature].name for feature in tree.used_features)}
    texts = {node.name.removesuffix("|") for node in query.find_all(exp.Literal, exp.National)}
    colours = np.concatenate([tree.nodes.levels(node) for node in np.flatnonzero(tree.nodes.feature == 4)])
    levels = {tree.schema.features[4].levels[code] for code in colours}
    fragile = DIALECTS[dialect].fragile  # Such text is encoded, and real servers check it.
    assert texts >= {level for level in levels if not (fragile and re.search(fragile, level))}


def test_bigquery_gets_aliases_that_it_allows():
    classes = ("Other (specify)", "Other [specify]", "n/a", "2.5", "<=50K", "très bien", "?")
    tree = with_classes(random_tree(classes=len(classes)), classes)
    names = sqlglot.parse_one(to_sql(tree, dialect="bigquery"), "bigquery").named_selects
    assert names[1:8] == [
        "probability_Other_specify",
        "probability_Other_specify_2",
        "probability_n_a",
        "probability_2_5",
        "probability_<=50K",
        "probability_très bien",
        "probability",
    ]


def test_sql_server_is_not_given_text_that_it_would_rewrite():
    tree = stump(Column("x", "categorical", "text", ("$(a)", "b")), levels=[0])
    assert "IN (CAST(0x24002800610029007C00 AS NVARCHAR(MAX)))" in to_sql(tree, dialect="tsql")


def test_the_query_reads_as_the_tree_does():
    assert to_sql(stump(Column("age"), threshold=4.5), table="people", dialect="PostgreSQL").endswith(
        'FROM (\n  SELECT\n    CASE\n      WHEN t."age" <= 4.5 THEN 1\n      ELSE 2\n    END AS leaf,\n'
        '    t.*\n  FROM "people" AS t\n) AS scored\n'
    )


def test_the_tables_own_columns_come_along():
    people = pa.table({"id": [7, 8], "age": [9.0, 1.0]})
    query = to_sql(stump(Column("age"), threshold=4.5), table="people")
    with duckdb.connect() as database:
        database.register("people", people)
        assert database.sql(f"SELECT id, prediction FROM ({query})").fetchall() == [(7, "yes"), (8, "no")]


def test_an_absent_column_is_an_error_in_sqlite():
    with (
        closing(sqlite3.connect(":memory:")) as database,
        pytest.raises(sqlite3.Error, match="no such column"),
    ):
        database.execute("CREATE TABLE data (other)")
        database.execute(to_sql(stump(Column("age"), threshold=4.5), dialect="sqlite"))


@pytest.mark.filterwarnings("ignore::cleartree.DataWarning")
def test_a_text_file_imported_into_sqlite_is_not_compared_as_text():
    tree = random_tree(2, leaves=120)
    table = raw_table(tree, random_rows(tree, 600, edges=False).features)
    typed = {
        name: ["" if row % 7 == 0 else str(cell) for row, cell in enumerate(table[name])] for name in table
    }
    typed["count"][1::7] = ["n/a"] * len(typed["count"][1::7])
    expected = predicted(Model(tree), pa.table(typed))
    assert run_sqlite(tree, pa.table(typed)).mismatches(expected) == []


def test_words_that_duckdb_reads_as_booleans_are_still_levels(tmp_path):
    (path := tmp_path / "rows.csv").write_text("id,loan\n1,Yes\n2,No\n3,\n")
    tree = stump(Column("loan", "categorical", "text", ("No", "Yes"), trimmed=True), levels=[0])
    with duckdb.connect() as database:
        database.read_csv(path).create("data")
        assert database.sql("SELECT DISTINCT TYPEOF(loan) FROM data").fetchall() == [("BOOLEAN",)]
        assert database.sql(f"SELECT leaf FROM ({to_sql(tree)})").fetchall() == [(2,), (1,), (2,)]
        database.sql(
            "CREATE OR REPLACE TABLE data AS SELECT UNNEST(['No', 'Yes']::ENUM('No', 'Yes')[]) AS loan"
        )
        assert database.sql(f"SELECT leaf FROM ({to_sql(tree)})").fetchall() == [(1,), (2,)]


def test_a_bushy_tree_nests_no_deeper_than_parsers_allow():
    tree = balanced_tree(11)
    steps = [1 if word == "CASE" else -1 for word in re.findall("CASE|END", to_sql(tree, dialect="tsql"))]
    assert np.cumsum(steps).max() == MOST_NESTING < 10
    table = pa.table({"at": pa.array([*range(2**11), None], pa.timestamp("us"))})
    leaves = run_sqlite(tree, table).leaves
    assert leaves == [*tree.nodes.leaves, tree.nodes.leaves[-1]]


def test_what_sql_cannot_say_is_refused():
    tree = stump(Column("a"), threshold=4.5)
    twins = replace(tree, schema=replace(tree.schema, features=(Column("a"), Column("A"))))
    assert to_sql(twins, dialect="postgres")
    with pytest.raises(DataError, match="cannot tell the columns 'a' and 'A' apart"):
        to_sql(twins)
    for name, dialect in (("a\0b", "duckdb"), ("${env:HOME}", "spark"), ("", "sqlite")):
        with pytest.raises(DataError, match="cannot"):
            to_sql(stump(Column(name), threshold=4.5), dialect=dialect)
    with pytest.raises(OptionError, match=r"no SQL dialect 'oracle'\. Choose sqlite, duckdb"):
        to_sql(tree, dialect="oracle")
    with pytest.raises(OptionError, match="must be a name"):
        to_sql(tree, table="")
