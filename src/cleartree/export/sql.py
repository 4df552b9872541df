"""The tree as one SELECT: an inner CASE finds the leaf, and outer ones give the leaf's answers."""

import re
from collections.abc import Iterator
from datetime import date, datetime

import sqlglot
from sqlglot import exp

from cleartree._support.arrays import Array
from cleartree._support.errors import DataError, OptionError
from cleartree.export.dialects import Dialect, dialect_named
from cleartree.export.questions import Field, Identifiers, Question, Questions, Raw, outputs_of
from cleartree.outcomes.protocol.outputs import Times
from cleartree.tree.fitted import FittedTree

MOST_NESTING = 8  # SQL Server allows ten CASEs one inside another, and SQLite before 3.46 about as many.
_EXACT_INTEGERS = 2**53


def to_sql(tree: FittedTree, *, table: str = "data", dialect: str = "duckdb", times: Times = ()) -> str:
    """No semicolon or comment is written, so that the query can go inside another."""
    writer, questions = _Writer(dialect_named(dialect)), Questions(tree)
    if not isinstance(table, str) or not all(table.split(".")):
        raise OptionError(f"The table must be a name such as patients or clinic.patients, and is {table!r}.")
    _check_names(tree, questions, writer.dialect)

    names, outputs = Identifiers(["leaf"]), {}
    for name, values in outputs_of(tree).columns(times).items():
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
    return "\n".join(
        [
            "SELECT",
            *answers,
            "  scored.*",
            "FROM (",
            "  SELECT",
            f"    {writer.case(questions, 0)} AS leaf" + ("" if clash else ",\n    t.*"),
            f"  FROM {'.'.join(map(writer.name, table.split('.')))} AS t",
            ") AS scored\n",
        ]
    )


def _check_names(tree: FittedTree, questions: Questions, dialect: Dialect) -> None:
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
    def __init__(self, dialect: Dialect) -> None:
        self.dialect = dialect
        self._generator = sqlglot.Dialect.get_or_raise(dialect.name).generator()

    def name(self, name: str) -> str:
        if not name:
            raise DataError("SQL cannot refer to a column that has no name. Name it and fit again.")
        return self._generator.generate(exp.to_identifier(self._safe(name), quoted=True))

    def literal(self, value: Raw) -> str:
        dialect = self.dialect
        if isinstance(value, str):
            if dialect.fragile and re.search(dialect.fragile, value) and "\0" not in value:
                return dialect.encoded(value)
            return dialect.text_literal.format(
                self._generator.generate(exp.Literal.string(self._safe(value)))
            )
        if isinstance(value, bool):
            return dialect.truths[value]
        if isinstance(value, datetime):
            return dialect.datetime_literal.format(value.isoformat(" ", "microseconds"))
        if isinstance(value, date):
            return dialect.date_literal.format(value.isoformat())
        return dialect.number(value) if isinstance(value, float) else str(value)

    def _safe(self, text: str) -> str:
        # Spark replaces ${...} before it parses, even inside quotes.
        if "\0" in text or (self.dialect.name == "spark" and "${" in text):
            raise DataError(f"{self.dialect.name} cannot quote {text!r}. Change that text and fit again.")
        return text

    def by_leaf(self, leaves: Array, values: Array) -> str:
        pairs = zip(leaves.tolist(), values[leaves].tolist(), strict=True)
        literals = {leaf: self.literal(value) if value == value else "NULL" for leaf, value in pairs}
        lines = [f"    WHEN {leaf} THEN {literal}" for leaf, literal in literals.items()]
        case = "\n".join(["CASE scored.leaf", *lines, "  END"])
        return f"CAST({case} AS {self.dialect.double})" if values.dtype.kind == "f" else case

    def case(self, questions: Questions, node: int, depth: int = 1) -> str:
        if questions.nodes.is_leaf[node]:
            return str(node)
        margin = "\n  " + "  " * depth
        return (
            f"CASE{''.join(f'{margin}  {arm}' for arm in self._arms(questions, node, depth, []))}{margin}END"
        )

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

    def _condition(self, question: Question) -> str:
        """NULL fails every test by itself. NaN and markers are named where the test would misplace them."""
        field, dialect, test = question.field, self.dialect, question.test
        # Unqualified, the quoted name of an absent column would be a string to SQLite.
        column = f"t.{self.name(field.name)}"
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
        text = (dialect.trim if field.trimmed else dialect.text).format(column)
        if field.retyped and dialect.name == "sqlite":
            text = f"CASE TYPEOF({column}) WHEN 'text' THEN {text} ELSE {column} END"
        return dialect.exactly.format(text)
