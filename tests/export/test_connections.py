"""A query means the same under any settings of the connection that runs it."""

import numpy as np
import pyarrow as pa
import pytest

from cleartree.model import Model
from cleartree.tree.column import Column
from tests.export.runtimes import predicted, run_on
from tests.export.servers import MySQL, Postgres, Spark
from tests.export.test_agreement import chain_over, with_classes

pytestmark = pytest.mark.filterwarnings("ignore::cleartree.DataWarning")

WESTERN = ("Zürich", "Zurich", "zürich", "a\\b", "a\\\\b", "end\\", "a\nb", "a\\nb", "O'Hara", "${user}")


def answers_by_level(server, dialect, levels, *more, **settings):
    splits = [{"levels": [code]} for code in range(len(levels))]
    column = Column("city", "categorical", "text", (*levels, "other"))
    tree = with_classes(chain_over(column, np.arange(len(levels) + 1), splits), ("Genève", "no\\yes"))
    table = pa.table({"city": [*levels, "other"]})
    expected = predicted(Model(tree), table)
    assert len(set(expected.leaves)) == len(table)
    return run_on(server, dialect, tree, table, *more, **settings), expected


@pytest.fixture(scope="module")
def mysql():
    with MySQL() as server:
        yield server


@pytest.mark.slow
@pytest.mark.parametrize("mode", [None, "NO_BACKSLASH_ESCAPES", "ANSI"])
@pytest.mark.parametrize("names", ["utf8mb4", "utf8mb3", "latin1"])
@pytest.mark.parametrize(("text", "levels"), [("utf8mb4", (*WESTERN, "名前", "🌳")), ("latin1", WESTERN)])
def test_a_mysql_view(mysql, mode, names, text, levels):
    answers, expected = answers_by_level(mysql, "mysql", levels, names=names, mode=mode, text=text)
    assert answers.mismatches(expected) == []


def test_postgresql_with_a_windows_client_and_old_escapes():
    settings = ("SET client_encoding = 'LATIN1'", "SET standard_conforming_strings = off")
    with Postgres() as server:
        answers, expected = answers_by_level(server, "postgres", WESTERN, *settings)
    assert answers.leaves == expected.leaves


@pytest.mark.slow
def test_spark_without_escapes():
    with Spark() as server:
        server.session.conf.set("spark.sql.parser.escapedStringLiterals", "true")
        answers, expected = answers_by_level(server, "spark", WESTERN)
    assert answers.mismatches(expected) == []
