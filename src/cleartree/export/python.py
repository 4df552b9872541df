"""The tree as a Python module that needs only the standard library."""

import math
from collections.abc import Iterator, Mapping, Sequence
from importlib.resources import files

from cleartree.explain.reasons import outputs_with_reasons
from cleartree.export.questions import Branch, Field, Questions
from cleartree.outcomes.outputs import Outputs, Times
from cleartree.tree.fitted import FittedTree

# Users' text enters the module only through `repr`, and never a comment or a docstring.
_TOP = '''"""A decision tree exported by cleartree.

Each function takes one row: a dict from column name to raw value. None or NaN is missing.
"""
'''
_PREDICT = '''
def {name}(row: dict) -> Any:
    """{meaning}"""
    found = answers(row)
    return {answer}
'''
_ANSWERS = '''
def answers(row: dict) -> dict:
    """All that the tree says of a row, by name."""
    leaf = apply(row)
    return {**LEAVES[leaf], "leaf": leaf}
'''
_APPLY = '''
def apply(row: dict) -> int:
    """The number of the leaf that a row reaches."""
    x = {name: _read(name, row[name], **column) for name, column in COLUMNS.items()}'''


class _Code(str):
    """Source, which is written as it stands."""


def to_python(tree: FittedTree, *, times: Times = (), reasons: int = 0) -> str:
    questions, outputs = Questions(tree), outputs_with_reasons(tree, reasons)
    readings = {field.name: _reading(field) for field in questions.fields.values()}
    sources = [_source("python_reader.py")]
    if any("plain" in reading for reading in readings.values()):
        sources.append(_source("python_amounts.py"))
    columns = {name: values.tolist() for name, values in outputs.columns(times).items()}
    leaves = {leaf: {name: columns[name][leaf] for name in columns} for leaf in tree.nodes.leaves.tolist()}
    constants, functions = _predictors(outputs)
    head = [_TOP, "\n".join(imports for imports, _ in sources) + "\n", *constants]
    tables = [_table("COLUMNS", readings), _table("LEAVES", leaves) + "\n"]
    body = [*functions, _ANSWERS, _APPLY, *_branches(questions, 0, "    "), "\n"]
    return "\n".join([*head, *tables, *body, "\n\n".join(helpers for _, helpers in sources)])


def _source(name: str) -> list[str]:
    """The imports of a module beside this one, and the rest of its code."""
    return files(__package__).joinpath(name).read_text("utf-8").split("\n\n", 2)[1:]


def _predictors(outputs: Outputs) -> tuple[list[str], list[str]]:
    """The constants and functions behind `predict` and `predict_proba`."""
    targets, is_alone = outputs.predictions, len(outputs.predictions) == 1
    names = (_Code(f"found[{name!r}]") for name in outputs.columns())
    answers = [next(names) for _ in targets]
    shares = [[next(names) for _ in each.classes] for each in targets]

    def by_target(values: Sequence[object]) -> str:
        return _literal(values[0] if is_alone else values)

    whose = "" if is_alone else ", for each of TARGETS"
    constants = [] if is_alone else [f"TARGETS = {_literal([each.target for each in targets])}"]
    functions = [
        _PREDICT.format(name="predict", meaning=f"A row's prediction{whose}.", answer=by_target(answers))
    ]
    if any(shares):
        constants.append(f"CLASSES = {by_target([list(each.classes) for each in targets])}")
        meaning = f"The probability of each of CLASSES{whose}."
        functions.append(_PREDICT.format(name="predict_proba", meaning=meaning, answer=by_target(shares)))
    return constants, functions


def _reading(field: Field) -> dict[str, object]:
    column = field.column
    # A row from a text file has its markers as text, whatever the column's type.
    markers = list(dict.fromkeys([*field.markers, *column.missing_markers]))
    reading: dict[str, object] = {
        "storage": field.storage,
        "markers": markers,
        "ranges": field.ranges,
        "trimmed": field.trimmed,
        "retyped": field.retyped,
        "codes": field.storage == "number" and column.has_levels,
        "decimal": column.decimal != "." and column.decimal,
        "date_format": not column.clock and column.date_format,
    }
    if column.clock:
        minutes_first = column.date_format == "%M:%S"
        reading["plain"] = _Code(f"lambda cell: _seconds(cell, {minutes_first=})")
    elif field.storage == "number" and (column.formatted or column.unit or column.limits):
        unit = _literal((column.prefix, column.suffix))
        reading["plain"] = _Code(f"lambda cell: _amount(cell, unit={unit}, decimal={column.decimal!r})")
    return {key: value for key, value in reading.items() if value}


def _branches(questions: Questions, node: int, margin: str) -> Iterator[str]:
    asked, last = questions.chain(node)
    for question in asked:
        yield f"{margin}if {_condition(question)}:"
        yield from _branches(questions, question.child, margin + "    ")
    yield f"{margin}return {last}"


def _condition(question: Branch) -> str:
    value, test = f"x[{_literal(question.field.name)}]", question.test
    operand = ", ".join(map(_literal, question.values))
    passes = f"{value} {test} {operand}" if test in ("<=", ">") else f"{value} {test} {{{operand}}}"
    if question.or_missing:
        return f"{value} is None" + ("" if test == "missing" else f" or {passes}")
    return passes if test == "in" else f"{value} is not None" + ("" if test == "known" else f" and {passes}")


def _table(name: str, entries: Mapping[str, object] | Mapping[int, object]) -> str:
    lines = [f"    {_literal(key)}: {_literal(value)}," for key, value in entries.items()]
    return "\n".join([f"{name} = {{", *lines, "}"])


def _literal(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key!r}: {_literal(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_literal, value))}]"
    if isinstance(value, float) and not math.isfinite(value):
        return f'float("{value}")'
    return value if isinstance(value, _Code) else repr(value).removeprefix("datetime.")
