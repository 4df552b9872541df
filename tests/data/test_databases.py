"""Arrow streams, SQLite, DuckDB and a real PostgreSQL give what a file of the same rows gives."""

import _thread
import io
import json
import sqlite3
import sys
import threading
import traceback
from contextlib import closing, suppress
from types import SimpleNamespace
from urllib.parse import quote

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import pytest

import cleartree
from cleartree import DataError, cli
from cleartree._support.addresses import split_passwords
from cleartree._support.runtime import interruptibly
from cleartree.data.read.source import open_table
from cleartree.draft.history import recipe_file
from cleartree.options import ReadOptions
from tests.data.reading import read, saved
from tests.export.servers import Postgres

PASSWORD = "tiger@lily/9?x y'z&w#%"
COLUMNS = (
    "id INTEGER, fee NUMERIC(8, 2), dose DOUBLE PRECISION, smoker BOOLEAN, seen DATE, arrived TIMESTAMP, "
    "ward CHAR(6), w INTEGER, ill TEXT"
)
FEATURES = {"fee", "dose", "smoker", "seen", "arrived", "ward"}
EMPTY_IS_NULL = pyarrow.csv.ConvertOptions(strings_can_be_null=True)
GROWN = {"drop": "id", "max_depth": 6, "prune": "none", "search": "greedy", "weight": "w"}


def visits(rows=1500):
    random = np.random.default_rng(0)
    fee, dose = random.integers(0, 9000, rows) / 100, random.normal(size=rows)
    smoker, ward = random.random(rows) < 0.4, random.choice(["east", "west", "St Ann"], rows)
    days, seconds = random.integers(0, 700, rows), random.integers(0, 10**7, rows)
    risks = [fee > 40, dose > 0, smoker, days > 300, seconds > 5e6, ward == "east"]
    frame = pd.DataFrame(
        {
            "id": range(rows),
            "fee": fee,
            "dose": dose,
            "smoker": np.where(smoker, "true", "false"),
            "seen": (np.datetime64("2023-01-01") + days.astype("m8[D]")).astype(str),
            "arrived": np.char.replace(
                (np.datetime64("2024-01-01T00:00:00") + seconds.astype("m8[s]")).astype(str), "T", " "
            ),
            "ward": ward,
            "w": random.integers(1, 4, rows),
            "ill": np.where(np.sum(risks, axis=0) + random.normal(size=rows) / 2 > 2.7, "yes", "no"),
        }
    ).astype(object)
    for name in sorted(FEATURES):
        frame.loc[random.random(rows) < 0.04, name] = None
    return frame


def script():
    def literal(cell):
        return "NULL" if cell is None else cell if cell in ("true", "false") else f"'{cell}'"

    rows = ", ".join(f"({', '.join(map(literal, row))})" for row in visits().to_numpy())
    return (
        f"CREATE TABLE visits ({COLUMNS}); INSERT INTO visits VALUES {rows}; "
        'CREATE VIEW "Late visits" AS SELECT * FROM visits WHERE id >= 1000;'
    )


def in_sqlite(path, statements):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(statements)
    return path


@pytest.fixture(scope="module")
def from_file(tmp_path_factory):
    visits().to_csv(path := tmp_path_factory.mktemp("file") / "visits.csv", index=False)
    pyarrow.parquet.write_table(
        pyarrow.csv.read_csv(path, convert_options=EMPTY_IS_NULL), typed := path.with_suffix(".parquet")
    )
    return SimpleNamespace(
        path=path,
        result=cleartree.fit(path, "ill", **GROWN),
        typed=typed,
        shown=str(cleartree.fit(typed, "ill", **GROWN).model),
    )


@pytest.fixture(scope="module")
def postgres():
    with Postgres() as server:

        def run(statements):
            done = server._send(statements)
            assert done.returncode == 0, done.stderr
            return done.stdout.decode()

        run(script() + "CREATE ROLE ann SUPERUSER LOGIN PASSWORD '{}'".format(PASSWORD.replace("'", "''")))
        port = dict(pair.split("=") for pair in server._address.split())["port"]
        place = f"127.0.0.1:{port}/postgres"
        yield SimpleNamespace(run=run, port=port, place=place, data=f"postgresql://ann:{PASSWORD}@{place}")


@pytest.fixture(scope="module", params=["sqlite", "duckdb", "postgres"])
def database(request, tmp_path_factory):
    """Where it is, its dialect, and a way to have a column of a query's result from another client."""
    path = tmp_path_factory.mktemp("a #1%") / "clinic.db"
    if request.param == "postgres":
        server = request.getfixturevalue("postgres")
        return SimpleNamespace(data=server.data, dialect="postgres", ask=lambda sql: server.run(sql).split())
    connect = sqlite3.connect if request.param == "sqlite" else duckdb.connect
    if request.param == "sqlite":
        in_sqlite(path, script())
    else:
        with connect(path) as connection:
            connection.execute(script())

    def ask(sql):
        with closing(connect(path)) as connection:
            return [str(cell) for (cell,) in connection.execute(sql).fetchall()]

    return SimpleNamespace(data=path, dialect=request.param, ask=ask)


def test_a_database_gives_the_tree_of_a_file_and_its_sql_equals_predict(database, from_file):
    result = cleartree.fit(database.data, "ill", query="visits", **GROWN)
    model, expected = result.model, from_file.result
    assert {model._tree.schema.features[at].name for at in model._tree.used_features} == FEATURES
    assert str(model) == from_file.shown and result.evaluation.accuracy == expected.evaluation.accuracy
    leaves = expected.model.apply(from_file.path).tolist()
    for each in (model, expected.model):
        assert each.apply(database.data, query="SELECT * FROM visits ORDER BY id; -- all").tolist() == leaves
    assert model.apply(from_file.path).tolist() == leaves
    for each in (expected.model, model):
        sql = each.to_sql(table="visits", dialect=database.dialect)
        assert database.ask(f"SELECT leaf FROM ({sql}) AS s ORDER BY id") == list(map(str, leaves))
    answers = model.predict(database.data, query="visits").tolist()
    assert database.ask(f"SELECT prediction FROM ({sql}) AS s ORDER BY id") == answers


def test_sql_equals_predict_where_text_holds_numbers_or_an_enum_holds_yes_and_no(database):
    answer = "TEXT" if database.dialect == "sqlite" else "answer"
    rows = (
        "SELECT id, ill, CASE WHEN id % 40 = 0 THEN ' ' WHEN id % 99 = 0 THEN 'pending' "
        "ELSE CAST(fee AS TEXT) END AS fee, "
        f"CAST(CASE WHEN smoker THEN 'yes' WHEN NOT smoker THEN 'no' END AS {answer}) AS smoker FROM visits"
    )
    if answer != "TEXT":
        database.ask("CREATE TYPE answer AS ENUM ('no', 'yes')")
    model = cleartree.fit(database.data, "ill", query=rows, **GROWN | {"weight": None}).model
    assert [column.kind for column in model._tree.schema.features] == ["numeric", "categorical"]
    assert len(model._tree.used_features) == 2
    with pytest.warns(cleartree.DataWarning, match="pending"):
        leaves = model.apply(database.data, query=f"{rows} ORDER BY id").tolist()
    sql = f"WITH data AS ({rows}) SELECT leaf FROM ({model.to_sql(dialect=database.dialect)}) s ORDER BY id"
    assert database.ask(sql) == list(map(str, leaves))


def test_an_interval_is_a_duration(postgres):
    query = (
        "SELECT * FROM (VALUES (INTERVAL '1 month 2 days 1.5 seconds'), (NULL), (-INTERVAL '1 hour')) t(x)"
    )
    for cells, _ in (read(postgres.data, query=query), read(duckdb.sql(query))):
        assert cells == {"x": [32 * 86_400 + 1.5, None, -3600]}


def test_tables_are_listed_and_found_by_name(database):
    with pytest.raises(DataError, match=r"has the tables 'Late visits' and 'visits'. Give one.*`query`"):
        read(database.data)
    with pytest.raises(DataError, match=r"has no table 'vists'. It has 'Late visits' and 'visits'"):
        read(database.data, query="vists")
    assert read(database.data, query="late VISITS")[0]["id"] == list(range(1000, 1500))
    assert read(database.data, query="SELECT id FROM visits WHERE id < 0 -- none")[0] == {"id": []}


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("SELECT fe FROM visits", r"Cannot query .*\bfe\b"),
        ("SELEC * FROM visits", "Cannot query .*syntax error"),
        ("SELECT id, id FROM visits", "both named 'id'"),
        ("SELECT * FROM visits WHERE id < 0", "no (data )?rows"),
    ],
)
def test_a_bad_query_is_explained(database, query, message):
    with pytest.raises(DataError, match=message):
        cleartree.fit(database.data, "ill", query=query)


def test_a_query_changes_nothing(database, tmp_path):
    for query in (
        "DELETE FROM visits",
        "SELECT 1; DELETE FROM visits",
        "WITH gone AS (DELETE FROM visits RETURNING *) SELECT * FROM gone",
        f"COPY visits TO '{tmp_path / 'copy'}'",
        f"VACUUM INTO '{tmp_path / 'copy'}'",
    ):
        with pytest.raises(DataError, match=r"Cannot query|one SELECT"):
            read(database.data, query=query)
    assert database.ask("SELECT COUNT(*) FROM visits") == ["1500"] and not any(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["it's.duckdb", "memory.db", "main.db", "temp"])
def test_a_duckdb_file_cannot_read_another_file(name, tmp_path):
    other, path = tmp_path / "other.csv", tmp_path / name
    other.write_text("a\n7\n")
    with duckdb.connect(path) as connection:
        connection.execute(f"""
            CREATE TABLE own AS SELECT 1 AS a; CREATE VIEW inside AS FROM own;
            CREATE VIEW rows AS FROM '{other}'; CREATE VIEW names AS FROM glob('{tmp_path}/*');
            CREATE MACRO lines() AS TABLE FROM read_text('{other}'); CREATE VIEW text AS FROM lines()
        """)
    with duckdb.connect(path, read_only=True) as users_own:
        assert read(path, query="inside")[0] == {"a": [1]}
        for query in ("rows", "names", "text", f"SELECT * FROM '{other}'"):
            with pytest.raises(DataError, match="reads from outside that file"):
                read(path, query=query)
        assert users_own.execute("FROM rows").fetchall() == [(7,)]


def test_a_function_cannot_write_to_postgres(postgres):
    postgres.run("CREATE SEQUENCE tickets")
    with pytest.raises(DataError, match="read-only transaction"):
        read(postgres.data, query="SELECT nextval('tickets')")


def test_a_large_result_streams_from_disk(database):
    query = "SELECT a.fee, a.seen, a.smoker, b.ward, a.ill FROM visits a, visits b WHERE b.id < 12"
    options = {"query": query, "max_depth": 3, "prune": "none", "search": "greedy"}
    held = cleartree.fit(database.data, "ill", **options)
    streamed = cleartree.fit(database.data, "ill", memory_limit="1MB", **options)
    assert any("Streaming" in notice for notice in streamed.notices)
    assert str(streamed.model) == str(held.model)


def test_the_query_runs_once(postgres, tmp_path):
    """A function is counted even in a transaction that writes nothing."""
    postgres.run(
        "CREATE FUNCTION counted() RETURNS SETOF visits LANGUAGE plpgsql AS "
        "'BEGIN RETURN QUERY SELECT v.* FROM visits v, generate_series(1, 10); END';"
        "ALTER ROLE ann SET track_functions = 'all'"
    )
    options = {"query": "SELECT * FROM counted()", "memory_limit": "1MB", "max_depth": 2}
    result = cleartree.fit(postgres.data, "ill", **options)
    result.report(tmp_path / "report.html")
    assert any("Streaming" in notice for notice in result.notices)
    postgres.run("SELECT pg_terminate_backend(pid, 9000) FROM pg_stat_activity WHERE usename = 'ann'")
    assert postgres.run("SELECT calls FROM pg_stat_user_functions WHERE funcname = 'counted'") == "1\n"


def test_types_of_postgres_that_arrow_lacks(postgres):
    cells, _ = read(
        postgres.data,
        query="SELECT 0.1::numeric AS a, 'NaN'::numeric AS b, 1.5::numeric::money AS c, '::1'::inet AS d, "
        "'infinity'::date AS e, NULL::date AS f, ARRAY[1, 2] AS \"g%{0}\", 'a'::char(3) AS h",
    )
    shown = [str(cell) for (cell,) in cells.values()]
    assert shown == ["0.1", "None", "1.5", "::1/128", "9999-12-30", "None", "{1,2}", "a"]


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("pg_terminate_backend(pg_backend_pid())::int", "connection to .* was lost"),
        ("1 / (n - 40000)", "Cannot query .*: division by zero"),
    ],
)
def test_a_result_that_stops_midway_gives_no_tree(postgres, cell, message):
    query = f"SELECT n, CASE WHEN n = 40000 THEN {cell} ELSE n % 2 END AS y FROM generate_series(1, 50000) n"
    with pytest.raises(DataError, match=message):
        cleartree.fit(postgres.data, "y", query=query)


def sleeping_at(row):
    return f"SELECT n, CASE n WHEN {row} THEN pg_sleep(600)::text END FROM generate_series(1, 50000) n"


def comes_to_have_asleep(postgres, queries):
    """The server starts and stops a query in its own time."""
    sleeping = "SELECT COUNT(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'"
    return any(postgres.run(sleeping) == f"{queries}\n" for _ in range(500))


@pytest.mark.parametrize("row", [1, 50_000])
def test_ctrl_c_stops_the_query_on_the_server(postgres, row):
    def interrupt():
        if comes_to_have_asleep(postgres, 1):
            _thread.interrupt_main()

    (thread := threading.Thread(target=interrupt)).start()
    with pytest.raises(KeyboardInterrupt):
        read(postgres.data, query=sleeping_at(row))
    thread.join()
    assert comes_to_have_asleep(postgres, 0)


@pytest.mark.parametrize("ending", [KeyboardInterrupt, DataError, None])
def test_a_job_that_ends_between_two_reads_stops_the_query_on_the_server(postgres, ending):
    options = ReadOptions(query=sleeping_at(2000))  # Enough rows to be sent, and too few to fill a socket.
    with suppress(KeyboardInterrupt, DataError), open_table(postgres.data, options):
        assert comes_to_have_asleep(postgres, 1)
        if ending:
            raise ending("stop")
    assert comes_to_have_asleep(postgres, 0)


def test_ctrl_c_cancels_until_the_work_heeds_it():
    cancels = threading.Semaphore(0)

    def work():
        _thread.interrupt_main()
        heeded.append(all(cancels.acquire(timeout=60) for _ in range(3)))

    heeded = []
    with pytest.raises(KeyboardInterrupt):
        interruptibly(work, cancels.release)
    assert heeded == [True]


def test_each_form_of_address_logs_in(postgres, monkeypatch):
    escaped = PASSWORD.replace("'", "\\'")
    for address in (
        f"postgres://ann:{quote(PASSWORD, safe='')}@{postgres.place}?sslmode=disable",
        f"postgresql+psycopg2://ann:{PASSWORD}@{postgres.place}",
        f"postgresql://{postgres.place}?password={PASSWORD}&user=ann",
        f"host=127.0.0.1 password='{escaped}' port={postgres.port} user=ann dbname=postgres",
    ):
        cells, info = read(address, query="SELECT 1 AS one")
        assert cells == {"one": [1]} and "tiger" not in info.origin
    monkeypatch.setenv("PGPASSWORD", PASSWORD)
    assert read(info.origin, query="SELECT 1 AS one")[0] == cells


@pytest.mark.parametrize(
    ("given", "shown", "password"),
    [
        ("postgresql://me@corp:a:b@host/db?x=c@d", "postgresql://me@corp@host/db?x=c@d", "a:b"),
        ("postgresql://me:12/3@host", "postgresql://me@host", "12/3"),
        ("postgresql://host:5432/db?password=a@b", "postgresql://host:5432/db", "a@b"),
        ("postgresql://[::1]:5432/db?password=a@b&user=me", "postgresql://[::1]:5432/db?user=me", "a@b"),
        ("dbname=db password = a b user=me", "dbname=db user=me", "a b"),
        ("postgresql://me@host:5432/db", "postgresql://me@host:5432/db", None),
        (
            "SELECT * FROM t WHERE host = 1 AND password = 2",
            "SELECT * FROM t WHERE host = 1 AND password = 2",
            None,
        ),
        ("C:/data/a:b@c.csv", "C:/data/a:b@c.csv", None),
    ],
)
def test_a_password_is_told_from_the_rest(given, shown, password):
    address, passwords = split_passwords(given)
    assert (address, passwords.get("password")) == (shown, password)


def test_no_error_holds_the_password(postgres):
    for address, message in (
        (f"postgresql://ann:{PASSWORD}x@{postgres.place}", "Cannot connect.*password authentication failed"),
        (f"{postgres.data}x", 'Cannot connect.*database "postgresx" does not exist'),
        (f"postgresql://ann:{PASSWORD}@[::1/postgres", "Cannot connect.*IPv6"),
        (f"mysql://ann:{PASSWORD}@{postgres.place}", "start with postgresql://"),
        (postgres.data, "has the tables"),
    ):
        with pytest.raises(DataError, match=message) as caught:
            cleartree.fit(address, "ill")
        assert caught.value.__context__ is None
        assert not any(
            part in "".join(traceback.format_exception(caught.value)) for part in ("tiger", "lily")
        )


def test_no_output_holds_the_password(postgres, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    data, query = postgres.data, ["--query", "visits"]
    fit = ["fit", data, "-t", "ill", "--max-depth", "2", "--methods", f"--test-data={data}"]
    for status, arguments in (
        (0, [*fit, "-o", "m.json", "--report", "fit.html", "--json"]),
        (0, ["evaluate", "m.json", data, "--report", "evaluate.html"]),
        (0, ["predict", "m.json", data, "--keep", "id", "-o", "scored.csv"]),
        *((0, [command, "m.json", data]) for command in ("profile", "drift")),
        (0, ["inspect", data]),
        (1, ["explain", "m.json", data, "--row", "9999"]),
        (1, ["predict", data, "m.json"]),
        (2, ["inspect", "m.json", data]),
    ):
        assert cli.run([*arguments, *query]) == status, arguments
    keywords = f"host=127.0.0.1 port={postgres.port} user=ann dbname=postgres password={PASSWORD}"
    draft = cleartree.Draft(data, "ill", query="visits", test_data=keywords, autosave="recipe.json")
    draft.split(0, "fee")
    (result := draft.finish()).report("draft.html")
    shown = [*capsys.readouterr(), str(result), json.dumps(result.to_dict())]
    shown += [path.read_text("utf-8") for path in tmp_path.iterdir()]
    assert not any("tiger" in text or "lily" in text for text in shown)
    for report in ("fit.html", "draft.html"):
        assert f"postgresql://ann@{postgres.place}" in (tmp_path / report).read_text("utf-8")


def test_sqlite_columns_of_text_or_of_mixed_types_read_as_a_file_does(tmp_path, from_file, monkeypatch):
    """The shell's .import stores all as text, and a loose column may change its type far down."""
    monkeypatch.setattr("cleartree.data.read.databases._SQLITE_CELLS_AT_ONCE", 2000)
    texts = pd.read_csv(from_file.path, dtype=str, keep_default_na=False)
    mixed = visits()
    mixed.loc[1200:, ["fee", "dose"]] = texts.loc[1200:, ["fee", "dose"]].replace("", "NA")
    for name, frame in {"texts": texts, "mixed": mixed}.items():
        with closing(sqlite3.connect(path := tmp_path / f"{name}.sqlite")) as connection, connection:
            connection.execute(f"CREATE TABLE data ({', '.join(frame)})")
            connection.executemany(
                f"INSERT INTO data VALUES ({', '.join('?' * 9)})", frame.to_numpy().tolist()
            )
        model = cleartree.fit(path, "ill", **GROWN).model
        assert str(model) == str(from_file.result.model)
        with closing(sqlite3.connect(path)) as connection:
            leaves = connection.execute(f"SELECT leaf FROM ({model.to_sql(dialect='sqlite')})").fetchall()
        assert [leaf for (leaf,) in leaves] == model.apply(path).tolist()


def test_query_is_for_whichever_table_is_a_database_and_is_never_passed_over(tmp_path, from_file):
    path, model = in_sqlite(tmp_path / "clinic.db", script()), from_file.result.model
    visits()[:1000].to_csv(early := tmp_path / "early.csv", index=False)
    for training, test, rows in ((early, path, (1000, 500)), (path, early, (500, 1000))):
        result = cleartree.fit(training, "ill", test_data=test, query="Late visits", **GROWN)
        assert (result.rows["train"], result.rows["test"]) == rows
    for data in (early, visits(), visits().to_dict("list")):
        for call in (
            model.predict,
            model.evaluate,
            lambda data, query: cleartree.fit(data, "ill", query=query),
        ):
            with pytest.raises(cleartree.OptionError, match="`query` is for a database"):
                call(data, query="SELECT * FROM data WHERE id < 9")


def test_a_recipe_keeps_its_query_for_a_database_alone(tmp_path, from_file):
    path, options = in_sqlite(tmp_path / "clinic.db", script()), {"target": "ill", "query": "Late visits"}
    file = recipe_file(tmp_path, str(path), options)
    cleartree.Draft(path, **options, test_size=0, autosave=file).split(0, "fee")
    assert recipe_file(tmp_path, str(path), options) == file
    assert recipe_file(tmp_path, str(path), options | {"query": "visits"}) != file
    for data, rows in ((path, 500), (from_file.path, 1500)):
        assert cleartree.fit(data, "ill", recipe=file).rows["train"] == rows


class Offering:
    """It has nothing but the interface, and its rows can be had only once."""

    def __init__(self, table, batches=None):
        self._reader = pa.RecordBatchReader.from_batches(table.schema, iter(batches or table.to_batches(7)))

    def __arrow_c_stream__(self, requested_schema=None):
        return self._reader.__arrow_c_stream__(requested_schema)


def test_any_arrow_stream_is_a_table(from_file):
    with duckdb.connect() as connection:
        relation = connection.read_parquet(str(from_file.typed))
        table, model = pa.table(relation), cleartree.fit(relation, "ill", **GROWN).model
    assert str(model) == from_file.shown
    streamed = cleartree.fit(Offering(table), "ill", memory_limit="1MB", **GROWN)
    assert str(streamed.model) == str(model) and any("Streaming" in each for each in streamed.notices)
    for call in (
        model.predict_proba,
        model.evaluate,
        model.profile,
        model.drift,
        lambda d: model.reasons(d, 2),
    ):
        assert str(call(Offering(table))) == str(call(table))
    features, target = table.select(["fee", "ward"]), table["ill"].to_pylist()
    given, expected = (
        cleartree.DecisionTreeClassifier(max_depth=3).fit(kind(features), target).predict(kind(features))
        for kind in (Offering, pa.table)
    )
    assert given.tolist() == expected.tolist()


def test_a_stream_that_fails_midway_gives_no_tree():
    table = pa.table({"x": range(50), "y": [0, 1] * 25})

    def batches():
        yield from table.to_batches()
        raise io.UnsupportedOperation("the line went dead")

    with pytest.raises(DataError, match=r"The stream of rows failed: .*the line went dead"):
        cleartree.fit(Offering(table, batches()), "y")


def test_a_missing_package_is_not_taken_for_a_damaged_file(tmp_path, monkeypatch):
    duckdb.connect(tmp_path / "empty.duckdb").close()
    with pytest.raises(DataError, match="has no tables"):
        read(tmp_path / "empty.duckdb")
    for module, path, message in (
        ("chardet", saved(tmp_path, b"caf\xe9,b\n1,2\n"), "needs a package that is missing.*chardet"),
        ("duckdb", tmp_path / "empty.duckdb", r"needs the extra cleartree\[database\]"),
    ):
        monkeypatch.setitem(sys.modules, module, None)
        with pytest.raises(ImportError, match=message):
            read(path)
