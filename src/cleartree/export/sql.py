"""The tree as one SELECT: an inner CASE finds the leaf, and outer ones give the leaf's answers."""

import math
import re
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import date, datetime
from fractions import Fraction

import sqlglot
from sqlglot import exp

from cleartree._support.arrays import Array
from cleartree._support.errors import DataError, OptionError
from cleartree._support.text import exact, listed
from cleartree.explain.reasons import outputs_with_reasons
from cleartree.export.questions import Branch, Field, Identifiers, Questions, Raw
from cleartree.outcomes.outputs import Times
from cleartree.tree.fitted import FittedTree

MOST_NESTING = 8  # SQL Server allows ten CASEs one inside another, and SQLite before 3.46 about as many.
_EXACT_INTEGERS = 2**53


def to_sql(
    tree: FittedTree, *, table: str = "data", dialect: str = "duckdb", times: Times = (), reasons: int = 0
) -> str:
    """No semicolon or comment is written, so that the query can go inside another."""
    writer, questions = _Writer(dialect_named(dialect)), Questions(tree)
    if not isinstance(table, str) or not all(table.split(".")):
        raise OptionError(f"The table must be a name such as patients or clinic.patients, and is {table!r}.")
    _check_names(tree, questions, writer.dialect)

    names, outputs = Identifiers(["leaf"]), {}
    for name, values in outputs_with_reasons(tree, reasons).columns(times).items():
        short = writer.dialect.alias(name).encode()[: writer.dialect.longest_name - 4]
        outputs[names.fresh(short.decode(errors="ignore").rstrip())] = values
    # Snowflake would hold a quoted "prediction" in small letters, and look for an unquoted one in capitals.
    headings = [name if name in ("prediction", "label") else writer.name(name) for name in outputs]
    answers = [
        f"  {writer.by_leaf(tree.nodes.leaves, values)} AS {heading},"
        for heading, values in zip(headings, outputs.values(), strict=True)
    ]

    # The table's own columns follow, to tell the rows apart, unless one would make an answer ambiguous.
    columns = filter(None, (*tree.schema.features, tree.schema.target.column, tree.schema.group))
    reserved = {name.casefold() for name in (*outputs, "leaf")}
    clash = any(column.name.casefold() in reserved for column in columns)
    leaf = f"    {writer.case(questions, 0)} AS leaf" + ("" if clash else ",\n    t.*")
    source = f"  FROM {'.'.join(map(writer.name, table.split('.')))} AS t"
    return "\n".join(["SELECT", *answers, "  scored.*", "FROM (", "  SELECT", leaf, source, ") AS scored\n"])


def _check_names(tree: FittedTree, questions: Questions, dialect: "Dialect") -> None:
    used = {field.name.casefold(): field.name for field in questions.fields.values()}
    for column in tree.schema.features if dialect.names_ignore_case else ():
        if (twin := used.get(column.name.casefold(), column.name)) != column.name:
            raise DataError(
                f"{dialect.name} cannot tell the columns {twin!r} and {column.name!r} apart, because it "
                "ignores case in names. Rename one and fit again."
            )


def _all_of(conditions: list[str]) -> str:
    return conditions[0] if len(conditions) == 1 else " AND ".join(f"({each})" for each in conditions)


class _Writer:
    def __init__(self, dialect: "Dialect") -> None:
        self.dialect = dialect
        self._generator = sqlglot.Dialect.get_or_raise(dialect.name).generator()

    def name(self, name: str) -> str:
        if not name:
            raise DataError("SQL cannot refer to a column that has no name. Name it and fit again.")
        return self._quoted(exp.to_identifier(name, quoted=True))

    def literal(self, value: Raw) -> str:
        dialect = self.dialect
        if isinstance(value, str):
            if dialect.fragile and re.search(dialect.fragile, value) and "\0" not in value:
                return dialect.encoded(value)
            return dialect.text_literal.format(self._quoted(exp.Literal.string(value)))
        if isinstance(value, bool):
            return dialect.truths[value]
        if isinstance(value, datetime):
            return dialect.datetime_literal.format(value.isoformat(" ", "microseconds"))
        if isinstance(value, date):
            return dialect.date_literal.format(value.isoformat())
        return dialect.number(value) if isinstance(value, float) else str(value)

    def _quoted(self, text: exp.Literal | exp.Identifier) -> str:
        # Spark replaces ${...} before it parses, even inside quotes.
        if "\0" in text.name or (self.dialect.name == "spark" and "${" in text.name):
            raise DataError(
                f"{self.dialect.name} cannot quote {text.name!r}. Change that text and fit again."
            )
        return self._generator.generate(text)

    def by_leaf(self, leaves: Array, values: Array) -> str:
        pairs = zip(leaves.tolist(), values[leaves].tolist(), strict=True)
        # Some databases refuse a CASE that gives only NULL, since it has no type.
        null = "NULLIF('', '')" if values.dtype == object and not any(values) else "NULL"
        literals = {
            leaf: null if value is None or value != value else self.literal(value) for leaf, value in pairs
        }
        lines = [f"    WHEN {leaf} THEN {literal}" for leaf, literal in literals.items()]
        case = "\n".join(["CASE scored.leaf", *lines, "  END"])
        return f"CAST({case} AS {self.dialect.double})" if values.dtype.kind == "f" else case

    def case(self, questions: Questions, node: int, depth: int = 1) -> str:
        if questions.nodes.is_leaf[node]:
            return str(node)
        arms = [f"  {arm}" for arm in self._arms(questions, node, depth, [])]
        return f"\n  {'  ' * depth}".join(["CASE", *arms, "END"])

    def _arms(self, questions: Questions, node: int, depth: int, given: list[str]) -> Iterator[str]:
        """A subtree that would nest too deep is spliced in, with the conditions that lead to it repeated."""
        asked, last = questions.chain(node)
        for question in asked:
            conditions = [*given, self._condition(question)]
            if depth + questions.nesting[question.child] > MOST_NESTING:
                yield from self._arms(questions, question.child, depth, conditions)
            else:
                yield f"WHEN {_all_of(conditions)} THEN {self.case(questions, question.child, depth + 1)}"
        yield f"WHEN {_all_of(given)} THEN {last}" if given else f"ELSE {last}"

    def _condition(self, question: Branch) -> str:
        """NULL fails every test by itself. NaN and markers are named where the test would misplace them."""
        field, dialect, test = question.field, self.dialect, question.test
        # Unqualified, the quoted name of an absent column would be a string to SQLite.
        column = f"t.{self.name(field.name)}"
        if field.column.kind == "numeric" and field.column.trimmed and not field.column.formatted:
            column = dialect.from_text.format(column)
        value = self._value(field, column)
        nullable = column if field.storage in ("number", "text") else value
        nan_fails = test == "<=" or (test == "in" and value == column)

        if test in ("<=", ">"):
            limit = self.literal(question.values[0])
            compared = value
            if field.storage == "number":
                # `predict` rounds a long integer to a double before it compares.
                rounds = abs(question.values[0]) >= _EXACT_INTEGERS
                compared = f"CAST({column} AS {dialect.double})" if rounds else column
                limit, nan_fails = dialect.threshold.format(limit), nan_fails and not rounds
            terms = [f"{compared} {test} {limit}"]
        elif test in ("in", "not in"):
            terms = [self._among(field, value, list(question.values), test == "in")]
        else:
            terms = [f"{nullable} IS NOT NULL"] if test == "known" else []

        if question.or_missing:
            terms.append(f"{nullable} IS NULL")
        if field.storage == "number" and dialect.is_nan and (question.or_missing or not nan_fails):
            terms.append(("" if question.or_missing else "NOT ") + dialect.is_nan.format(column))
        if question.stray_markers:
            terms.append(self._among(field, value, question.stray_markers, question.or_missing))
        for ends in question.stray_ranges:
            low, high = (dialect.threshold.format(self.literal(float(end))) for end in ends)
            terms.append(f"{value} {'' if question.or_missing else 'NOT '}BETWEEN {low} AND {high}")
        return (" OR " if question.or_missing else " AND ").join(terms)

    def _among(self, field: Field, value: str, members: list[Raw], inside: bool) -> str:
        if field.storage == "text":
            members = [f"{member}{self.dialect.text_end}" for member in members]
        if self.dialect.name == "sqlite":  # It has no error for a column of the wrong type, so it reads both.
            texts = set(members)
            members += [value for value, text in field.retyped.items() if text in texts]
        return f"{value} {'IN' if inside else 'NOT IN'} ({', '.join(map(self.literal, members))})"

    def _value(self, field: Field, column: str) -> str:
        """The column in the form that is compared with literals."""
        dialect = self.dialect
        if field.storage != "text":
            template: str = getattr(dialect, "code" if field.storage == "number" else field.storage)
            return template.format(column)
        if not field.retyped:
            # Were the levels like numbers or booleans, a cast could hide a column of the wrong type.
            column = dialect.as_text.format(column)
        elif dialect.name == "duckdb" and isinstance(next(iter(field.retyped)), bool):
            words = [f"WHEN '{str(k).lower()}' THEN {self.literal(v)} " for k, v in field.retyped.items()]
            text = f"CAST({column} AS TEXT)"
            column = f"IF(TYPEOF({column}) = 'BOOLEAN', CASE {text} {''.join(words)}END, {text})"
        elif dialect.name == "postgres" and isinstance(next(iter(field.retyped)), bool):
            # A bare literal takes the column's type, so this suits an enum or a boolean and refuses a number.
            words = [f"WHEN {self.literal(v)} THEN {self.literal(v)} " for v in field.retyped.values()]
            column = f"CASE {column} {''.join(words)}ELSE CAST({column} AS TEXT) END"
        text = (dialect.trim if field.trimmed else dialect.text).format(column)
        if field.retyped and dialect.name == "sqlite":
            text = f"CASE TYPEOF({column}) WHEN 'text' THEN {text} ELSE {column} END"
        return dialect.exactly.format(text)


# What differs between databases, beyond the quoting that SQLGlot knows.


def _with_exponent(number: float) -> str:
    """Without an exponent a literal is a DECIMAL, which is compared in the column's type, be it a float."""
    text = exact(number)
    return text if "e" in text else f"{text}e0"


def _for_sqlite(number: float) -> str:
    """SQLite may misread the last bit of a decimal that is extreme, or almost halfway between two doubles."""
    text = repr(number)
    gap = math.ulp(math.nextafter(abs(number), 0))
    if not number or (1e-10 < abs(number) < 1e18 and abs(Fraction(text) - Fraction(number)) < 0.498 * gap):
        return text
    fraction, power = math.frexp(number)
    steps, last = divmod(abs(power - 53), 62)
    scale = "".join(f" {'*' if power > 53 else '/'} {2**bits}" for bits in [last] + [62] * steps)
    return f"({int(fraction * 2**53)}.0{scale})"


def _for_bigquery(name: str) -> str:
    """A result's name may hold letters, digits, marks, dashes, spaces and a few signs, even in quotes."""
    kinds = ("L", "N", "M", "Pc", "Pd")
    marked = [c if c in " &%=+:'<>#|" or unicodedata.category(c).startswith(kinds) else "\0" for c in name]
    return "_".join(filter(None, re.split("[ _]*\0[\0 _]*", "".join(marked))))


def _for_mysql(name: str) -> str:
    """Names are held in three bytes a character, which leaves out emoji."""
    return re.sub("[\U00010000-\U0010ffff]", "_", name)


def _in_hex(template: str, encoding: str = "utf-8") -> Callable[[str], str]:
    return lambda text: template.format(text.encode(encoding).hex().upper())


def _with_escapes(text: str) -> str:
    def escape(found: re.Match[str]) -> str:
        code = ord(found[0])
        return f"\\u{code:04x}" if code < 0x10000 else f"\\U{code:08x}"

    return "E'" + re.sub(_NOT_PLAIN, escape, text.replace("'", "''")) + "'"


_NOT_PLAIN = r"[^ -~]|\\"  # All but printable ASCII, and the backslash.


@dataclass(frozen=True)
class Dialect:
    """In each template, {0} is a column or a literal."""

    name: str  # SQLGlot's
    double: str = "DOUBLE"
    number: Callable[[float], str] = _with_exponent
    threshold: str = "{0}"
    is_nan: str = "{0} = CAST('NaN' AS DOUBLE)"
    code: str = "{0}"  # A number that is looked up in a list.
    from_text: str = "{0}"  # The number that text spells, or NULL.
    boolean: str = "{0}"
    truths: tuple[str, str] = ("FALSE", "TRUE")
    as_text: str = "{0}"
    text: str = "{0}"
    trim: str = "TRIM({0}, ' ')"
    exactly: str = "{0}"  # Text under a comparison that heeds case, accents and trailing spaces.
    text_literal: str = "{0}"
    fragile: str = ""  # Matches text whose meaning between quotes depends on the connection's settings.
    encoded: Callable[[str], str] = str  # A literal for such text that does not.
    text_end: str = ""
    date: str = "CAST({0} AS DATE)"
    date_literal: str = "DATE '{0}'"
    datetime: str = "{0}"
    datetime_literal: str = "TIMESTAMP '{0}'"
    names_ignore_case: bool = True
    alias: Callable[[str], str] = str  # Makes a name fit for a column of the result.
    longest_name: int = 255  # Bytes


_DIALECTS = (
    # A column may hold anything. Comparing with a CAST turns text that spells a number into one, and other
    # text is then greater than every number, as NaN is elsewhere.
    Dialect(
        "sqlite",
        double="REAL",
        number=_for_sqlite,
        threshold="CAST({0} AS REAL)",
        is_nan="{0} > CAST(9e999 AS REAL)",
        code="CAST({0} AS NUMERIC)",
        boolean="CASE WHEN LOWER(TRIM({0})) IN ('1', '1.0', 'true', 'yes') THEN 1"
        " WHEN LOWER(TRIM({0})) IN ('0', '0.0', 'false', 'no') THEN 0 END",
        truths=("0", "1"),
        exactly="{0} COLLATE BINARY",
        date="DATE({0})",
        date_literal="'{0}'",
        # DATETIME applies a zone's offset but keeps no microseconds, so they go round it.
        datetime="DATETIME(SUBSTR({0}, 1, 19) || LTRIM(SUBSTR({0}, 20), '.0123456789'))"
        " || SUBSTR(PRINTF('%.6f', '0' || SUBSTR({0}, 20)), 2)",
        datetime_literal="'{0}'",
    ),
    Dialect(
        "duckdb",
        from_text="TRY_CAST({0} AS DOUBLE)",
        text="TRIM({0}, '')",  # Unlike a CAST, this takes an ENUM but refuses a column read as another type.
        exactly='{0} COLLATE "binary"',
        datetime="MAKE_TIMESTAMP(EPOCH_US({0}))",
    ),
    Dialect(
        "postgres",
        double="DOUBLE PRECISION",
        number=exact,
        is_nan="{0} = CAST('NaN' AS DOUBLE PRECISION)",
        from_text="CAST(SUBSTRING(CAST({0} AS TEXT) FROM '^ *([-+]?(?:[0-9]+[.]?[0-9]*|[.][0-9]+)"
        "(?:[eE][-+]?[0-9]+)?) *$') AS DOUBLE PRECISION)",
        as_text="CAST({0} AS TEXT)",
        trim="BTRIM({0})",
        exactly='{0} COLLATE "C"',
        fragile=_NOT_PLAIN,
        encoded=_with_escapes,
        datetime_literal="'{0}+00'",  # Left untyped, it suits a column with or without a time zone.
        names_ignore_case=False,
        longest_name=63,
    ),
    Dialect(
        "mysql",
        is_nan="",
        trim="TRIM({0})",
        exactly="CAST(CAST({0} AS CHAR CHARACTER SET utf8mb4) AS BINARY)",
        fragile=_NOT_PLAIN,
        encoded=_in_hex("CONVERT(X'{0}' USING utf8mb4)"),
        alias=_for_mysql,
        longest_name=64,
    ),
    # Every collation ignores trailing spaces, so both sides get a last character.
    Dialect(
        "tsql",
        double="FLOAT",
        is_nan="",
        truths=("0", "1"),
        trim="LTRIM(RTRIM({0}))",
        exactly="(CAST({0} AS NVARCHAR(MAX)) + N'|') COLLATE Latin1_General_100_BIN2",
        text_literal="N{0}",
        fragile=r"\\[\r\n]|\$\(",  # A backslash joins two lines, and sqlcmd replaces $(...).
        encoded=_in_hex("CAST(0x{0} AS NVARCHAR(MAX))", "utf-16-le"),
        text_end="|",
        date_literal="CAST('{0}' AS DATE)",
        datetime_literal="CAST('{0}' AS DATETIME2)",
        longest_name=128,
    ),
    Dialect(
        "spark",
        is_nan="ISNAN({0})",
        trim="TRIM({0})",
        fragile=r"[\0-\x1f'\\]|\$\{",  # A setting turns escapes off, and ${...} is replaced before parsing.
        encoded=_in_hex("CAST(X'{0}' AS STRING)"),
    ),
    Dialect(
        "bigquery",
        double="FLOAT64",
        is_nan="IS_NAN({0})",
        exactly="COLLATE({0}, '')",
        datetime="CAST({0} AS DATETIME)",
        datetime_literal="DATETIME '{0}'",
        alias=_for_bigquery,
    ),
    Dialect("snowflake", exactly="COLLATE({0}, '')", names_ignore_case=False),
)
DIALECTS = {dialect.name: dialect for dialect in _DIALECTS}
_OTHER_NAMES = {"postgresql": "postgres", "sqlserver": "tsql", "mssql": "tsql"}


def dialect_named(name: str) -> Dialect:
    key = str(name).lower().replace(" ", "")
    if dialect := DIALECTS.get(_OTHER_NAMES.get(key, key)):
        return dialect
    raise OptionError(f"There is no SQL dialect {name!r}. Choose {listed([*DIALECTS], joiner='or')}.")
