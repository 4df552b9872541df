"""A table or a query of SQLite, DuckDB or PostgreSQL. Each is opened read-only, and the query runs once."""

import re
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from functools import partial
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING
from urllib.parse import quote

from pyarrow import ArrowException

from cleartree._support.addresses import held_passwords, is_url, split_passwords
from cleartree._support.errors import AmbiguityError, Choice, DataError, flag, import_extra
from cleartree._support.runtime import interruptibly
from cleartree._support.text import listed
from cleartree.data.raw import Batch, RawColumn, TableInfo, python_column
from cleartree.data.read.arrow import StreamSource
from cleartree.data.read.reader import File, Source, distinct_names, failing_as, reason_of

if TYPE_CHECKING:
    from adbc_driver_manager.dbapi import Connection

_SQLITE_CELLS_AT_ONCE = 200_000  # Each is a Python object until its column is made.
_SQLITE_TABLES = (
    "SELECT 'main', name, 1 FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*'"
)
_DUCKDB_TABLES = "SELECT table_schema, table_name, table_schema = 'main' FROM information_schema.tables"
_DUCKDB_ATTACHED = "SELECT database_name FROM duckdb_databases() WHERE readonly AND NOT internal"
_POSTGRES_TABLES = """
    SELECT nspname, relname, pg_table_is_visible(pg_class.oid)
    FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
    WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND nspname !~ '^(pg_|information_schema$)'
"""
# How each type is asked for. Any other comes as the text that the SQL export compares, so CHAR is unpadded.
_POSTGRES_CASTS = {
    **dict.fromkeys(("bool", "int2", "int4", "int8", "float4", "float8", "time", "interval"), "{0}"),
    **dict.fromkeys(("numeric", "money"), "{0}::numeric::float8"),
    **dict.fromkeys(
        ("date", "timestamp", "timestamptz"),  # Arrow has no infinite dates.
        "CASE {0} WHEN 'infinity' THEN '9999-12-30' WHEN '-infinity' THEN '0001-01-02' ELSE {0} END",
    ),
}


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _select(query: str | None, tables: Iterable[Sequence[object]], origin: str) -> str:
    """The statement that `query` stands for. A table is its schema, its name, and whether that is enough."""
    by_name = {
        str(name) if is_visible else f"{schema}.{name}": f"{_quoted(str(schema))}.{_quoted(str(name))}"
        for schema, name, is_visible in tables
    }
    names = listed(sorted(map(repr, by_name)), 30)
    if query is None:
        if not by_name:
            raise DataError(f"{origin} has no tables.")
        if len(by_name) > 1:
            raise AmbiguityError(
                f"{origin} has the tables {names}.",
                *(Choice(f"read {name!r}", {"query": name}) for name in sorted(by_name)),
                advice=f"Give one of them, or a SELECT, as {flag('query')}.",
            )
        (query,) = by_name
    loosely = {
        name.casefold(): table for table in by_name.values() for name in (table, table.replace('"', ""))
    }
    loosely |= {name.casefold(): table for name, table in by_name.items()}
    if table := by_name.get(query) or loosely.get(query.strip().casefold()):
        return f"SELECT * FROM {table}"
    if re.fullmatch(r"[\w.$-]*", query.strip()):
        raise DataError(f"{origin} has no table {query!r}. It has {names or 'none'}.")
    return re.sub(r";\s*(--[^\n']*\s*)*$", "", query)


def _querying(origin: str, *errors: type[Exception]) -> AbstractContextManager[None]:
    return failing_as(f"Cannot query {origin}", *errors)


class _SqliteSource(Source):
    """A column of SQLite may hold anything, and dates are text, so its cells are typed as a sheet's are."""

    def __init__(self, connection: sqlite3.Connection, query: str | None, origin: str) -> None:
        select = _select(query, connection.execute(_SQLITE_TABLES), origin)
        # A view can only be a SELECT, and it tells the types that its columns were declared with.
        connection.execute(f"CREATE TEMPORARY VIEW cleartree_rows AS {select}")
        declared = connection.execute("SELECT type FROM pragma_table_info('cleartree_rows')")
        self._is_boolean = [kind.upper().startswith("BOOL") for (kind,) in declared]
        self._cursor = connection.execute(select)
        names = distinct_names((column[0] for column in self._cursor.description), origin)
        self.info = TableInfo(origin, names, typed_by_hand=True)

    def read(self, names: Sequence[str], rows: int) -> Iterator[Batch]:
        places = {name: self.info.names.index(name) for name in names}
        rows = min(rows, _SQLITE_CELLS_AT_ONCE // len(self.info.names))
        fetch = partial(self._cursor.fetchmany, rows)
        with _querying(self.info.origin, sqlite3.Error):
            for held in chain([fetch()], iter(fetch, [])):  # The first may be empty.
                yield Batch({name: self._column(held, place) for name, place in places.items()}, len(held))

    def _column(self, rows: Sequence[Sequence[object]], place: int) -> RawColumn:
        cells = [row[place] for row in rows]
        if self._is_boolean[place]:
            cells = [bool(cell) if cell in (0, 1) else cell for cell in cells]
        return python_column(cells)


@contextmanager
def open_sqlite(file: File) -> Iterator[Source]:
    """Python's own driver gives each cell as it is stored, where ADBC fails on a column of mixed types."""
    address = f"{file.path.absolute().as_uri()}?mode=ro"
    with _querying(file.origin, sqlite3.Error), closing(sqlite3.connect(address, uri=True)) as connection:
        connection.set_progress_handler(lambda: None, 1_000_000)  # Python heeds Ctrl-C only while it runs.
        yield _SqliteSource(connection, file.options.query, file.origin)


@contextmanager
def open_duckdb(file: File) -> Iterator[Source]:
    duckdb = import_extra("duckdb", "database", f"Reading {file.origin}")

    @contextmanager
    def querying() -> Iterator[None]:
        with _querying(file.origin, duckdb.Error, OSError, ArrowException):
            try:
                yield
            except duckdb.PermissionException as error:
                raise DataError(
                    f"A view or query of {file.origin} reads from outside that file, which is not allowed. "
                    "Save its rows as a table, or in Python give them as a DuckDB relation."
                ) from error

    # A view may name any file or address, so all access ends once the database is open. Settings are shared
    # by connections to one file, and attaching it to a database of our own leaves the user's as they are.
    with (
        TemporaryDirectory(prefix="cleartree-") as scratch,
        duckdb.connect(Path(scratch, Path(scratch).name)) as connection,
    ):
        with querying():
            connection.execute("SET autoinstall_known_extensions = false; SET enable_progress_bar = false")
            path = str(file.path.absolute()).replace("'", "''")
            connection.execute(f"ATTACH '{path}' (TYPE duckdb, READ_ONLY)")
            [(name,)] = connection.execute(_DUCKDB_ATTACHED).fetchall()
            connection.execute(f"USE {_quoted(name)}")
            connection.execute("SET enable_external_access = false")
            select = _select(file.options.query, connection.execute(_DUCKDB_TABLES).fetchall(), file.origin)
            # A read-only database would still let COPY write a file.
            if [each.type for each in connection.extract_statements(select)] != [duckdb.StatementType.SELECT]:
                raise DataError(f"{flag('query')} must be a table's name or one SELECT.")
            source = StreamSource(connection.sql(select), file.origin, querying, connection.interrupt)
        yield source


@contextmanager
def open_postgres(address: str, query: str | None) -> Iterator[Source]:
    origin, passwords = split_passwords(address)
    with (
        _connect(origin, passwords or held_passwords.get(origin, {})) as connection,
        connection.cursor() as cursor,
        ExitStack() as stack,
    ):
        cancel = partial(_cancel, connection)
        stack.callback(cancel)  # Closing the connection would leave an unfinished query running.
        querying = partial(_on_server, origin, connection)
        with querying():
            cursor.execute("SET TRANSACTION READ ONLY")
            cursor.execute(_POSTGRES_TABLES)
            tables = zip(*cursor.fetch_arrow_table().to_pydict().values(), strict=True)
            rows = f"FROM (\n{_select(query, tables, origin)}\n) AS given"
            schema = cursor.adbc_execute_schema(f"SELECT * {rows}")  # It is described, and not yet run.
            names = map(_quoted, distinct_names(schema.names, origin))
            kinds = (field.metadata[b"POSTGRESQL:type"].decode() for field in schema)
            casts = (_POSTGRES_CASTS.get(kind, "{0}::text") + " AS {0}" for kind in kinds)
            columns = map(str.format, casts, names)
            interruptibly(partial(cursor.execute, f"SELECT {', '.join(columns)} {rows}"), cancel)
            source = StreamSource(cursor.fetch_record_batch(), origin, querying, cancel)
        yield source


def _connect(origin: str, passwords: dict[str, str]) -> "Connection":
    if is_url(origin):
        # SQLAlchemy's addresses name a driver too.
        address, is_postgres = re.subn(r"^postgres(ql)?(\+\w+)?://", "postgresql://", origin)
        if not is_postgres:
            raise DataError(
                f"Cannot read {origin}: the only addresses that can be read start with postgresql://. "
                "Give a file by its path, or in Python give the rows as an Arrow stream."
            )
        for key, password in passwords.items():
            address += f"{'&' if '?' in address else '?'}{key}={quote(password, safe='')}"
    else:
        escaped = {key: re.sub(r"['\\]", r"\\\g<0>", password) for key, password in passwords.items()}
        address = " ".join([*(f"{key}='{password}'" for key, password in escaped.items()), origin])
    driver = import_extra("adbc_driver_postgresql.dbapi", "database", f"Reading {origin}")
    try:
        connection: Connection = driver.connect(address)
    except driver.Error as error:
        reason = reason_of(Exception(str(error).replace(address, origin)))
    else:
        return connection
    # Raised out here so that it is not chained to the driver's error, which may quote the whole address.
    raise DataError(f"Cannot connect to {origin}: {reason}.")


def _cancel(connection: "Connection") -> None:
    with suppress(connection.Error):  # The server is gone, and its query with it.
        connection.adbc_cancel()


@contextmanager
def _on_server(origin: str, connection: "Connection") -> Iterator[None]:
    try:
        with _querying(origin, connection.Error, OSError, ArrowException):
            yield
    except DataError as error:
        try:
            connection.rollback()  # It fails only if the server is gone.
        except connection.Error:
            raise DataError(
                f"The connection to {origin} was lost before all the rows had come. Run again."
            ) from error.__cause__
        raise
