"""The tree as a PMML 4.4 TreeModel."""

import re
from collections.abc import Iterator, Sequence
from datetime import date
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.errors import DataError
from cleartree.explain.reasons import outputs_with_reasons
from cleartree.export.questions import Branch, Field, Identifiers, Questions, Raw
from cleartree.outcomes.outputs import Outputs, Prediction, Times
from cleartree.tree.fitted import FittedTree

_DEEPEST_NESTED = 90  # Java's XML parser stops at 100 elements deep. A deeper tree is written as chains.
_DATA_TYPES = {"number": "double", "boolean": "boolean"}
_CONSTANT_TYPES = {str: "string", int: "integer", float: "double"}
_ORDER = {"<=": "lessOrEqual", ">": "greaterThan"}
_ISO_MOMENT = r"^\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|\+00:?00)?)?$"
_DAY_DIGITS, _ALL_DIGITS = 8, 20  # 20240301, then 120000 for noon, then six for the microseconds.
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def to_pmml(tree: FittedTree, *, times: Times = (), reasons: int = 0) -> str:
    outputs, questions = outputs_with_reasons(tree, reasons, has_null=False), Questions(tree)
    scored, names = outputs.predictions[0], Identifiers(field.name for field in questions.fields.values())
    inputs = {
        field.name: (DateInput if field.storage in ("date", "datetime") else Input)(field, names)
        for field in questions.fields.values()
    }
    output = element("Output", *_output_fields(outputs, times, names))
    target = names.fresh(scored.target or "target")
    classes = [element("Value", value=label) for label in scored.classes]
    declared = [element("DataField", *classes, name=target, **_target_type(scored))]
    declared += [column.declaration() for column in inputs.values()]
    mined = [element("MiningField", name=target, usageType="target")]
    mined += [element("MiningField", name=name) for name in inputs]
    derived = [field for column in inputs.values() for field in column.derived]
    is_nested = len(tree.nodes.tiers) <= _DEEPEST_NESTED
    model = element(
        "TreeModel",
        element("MiningSchema", *mined),
        output,
        *([element("LocalTransformations", *derived)] if derived else []),
        _root_node(outputs, questions, inputs, is_nested),
        functionName="classification" if classes else "regression",
        missingValueStrategy="defaultChild" if is_nested else "none",
        splitCharacteristic="binarySplit" if is_nested else "multiSplit",
    )
    header = element("Header", element("Application", name="cleartree"))
    dictionary = element("DataDictionary", *declared, numberOfFields=len(declared))
    root = element("PMML", header, dictionary, model, xmlns="http://www.dmg.org/PMML-4_4", version="4.4")
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, "unicode")}\n'


def _output_fields(outputs: Outputs, times: Times, names: Identifiers) -> Iterator[Element]:
    """A TreeModel scores one target itself. Every other answer is looked up by the leaf."""

    def field(name: str, *expression: Element, **attributes: Raw) -> Element:
        return element("OutputField", *expression, name=names.fresh(name), **attributes)

    (scored, *further), leaves = outputs.predictions, outputs.tree.nodes.leaves
    yield field(scored.name, **_target_type(scored), feature="predictedValue")
    for label in scored.classes:
        yield field(
            f"probability{scored.suffix}({label})", **_typed("double"), feature="probability", value=label
        )
    yield (leaf := field("leaf", **_typed("integer"), feature="entityId"))
    looked_up: dict[str, Array] = {}
    for each in further:
        shares = [f"probability{each.suffix}({label})" for label in each.classes]
        looked_up |= {each.name: each.values, **dict(zip(shares, each.probabilities.T, strict=True))}
    for name, values in (looked_up | outputs.extras(times)).items():
        # A leaf that is left out gives a missing value. A table may not be empty, and no row reaches -1.
        pairs = zip(leaves.tolist(), values[leaves].tolist(), strict=True)
        known = [(at, value) for at, value in pairs if value == value and value != ""] or [(-1, 0)]
        rows = [element("row", holding("leaf", at), holding("value", value)) for at, value in known]
        pair, kind = element("FieldColumnPair", field=leaf.attrib["name"], column="leaf"), _data_type(values)
        mapped = element(
            "MapValues", pair, element("InlineTable", *rows), outputColumn="value", dataType=kind
        )
        yield field(name, mapped, **_typed(kind), feature="transformedValue")


def _root_node(
    outputs: Outputs, questions: Questions, inputs: dict[str, "Input"], is_nested: bool
) -> Element:
    nodes, scored = outputs.tree.parts[0].nodes, outputs.predictions[0]
    # A row with an unreadable cell enters none of the root's branches, and so gets no answer.
    readable = [test for column in inputs.values() for test in column.readable]

    def written(node: int, tests: list[Element]) -> Element:  # No deeper than _DEEPEST_NESTED.
        score, rows = scored.values[node].item(), int(nodes.rows[node])
        made = element("Node", joined("and", *tests), id=node, score=score, recordCount=rows)
        if nodes.is_leaf[node]:
            shares = zip(
                scored.classes, nodes.counts[node].tolist(), scored.probabilities[node].tolist(), strict=False
            )
            made.extend(
                element("ScoreDistribution", value=v, recordCount=n, probability=p) for v, n, p in shares
            )
            return made
        given = [] if node else readable
        asked, last = (list(questions.at(node)), None) if is_nested else questions.chain(node)
        for side in asked:
            test = inputs[side.field.name].predicate(side, name_missing=not is_nested)
            made.append(written(side.child, [*given, test]))
        if last is None:
            made.set("defaultChild", next(str(side.child) for side in asked if side.or_missing))
        else:
            made.append(written(last, given))
        return made

    return written(0, [])


def _data_type(values: Array) -> str:
    if values.dtype.kind in "iu":
        return "integer" if (np.abs(values) < 2**31).all() else "string"
    return {"b": "boolean", "f": "double"}.get(values.dtype.kind, "string")


def _typed(data_type: str, *, has_levels: bool = False) -> dict[str, str]:
    is_ordered = data_type == "double" and not has_levels
    return {"optype": "continuous" if is_ordered else "categorical", "dataType": data_type}


def _target_type(scored: Prediction) -> dict[str, str]:
    return _typed(_data_type(np.array(scored.classes or [0.0])), has_levels=bool(scored.classes))


class Input:
    """How the document reads a column of numbers, booleans or text, and asks a question of it."""

    def __init__(self, field: Field, names: Identifiers) -> None:
        self.field, self._names = field, names
        self.derived: list[Element] = []
        self.readable: list[Element] = []  # Predicates that a row must pass to get any answer.
        self.value = self._read()  # The name of the field that is missing, or else is compared with levels.

    def declaration(self) -> Element:
        """No value is listed as valid, so that an unseen level is routed and not rejected."""
        field, data_type = self.field, _DATA_TYPES.get(self.field.storage, "string")
        kind = _typed(data_type, has_levels=field.column.has_levels and not field.ranges)
        markers = [element("Value", value=marker, property="missing") for marker in self._markers()]
        return element("DataField", *markers, name=field.name, **kind)

    def predicate(self, question: Branch, *, name_missing: bool) -> Element:
        """With `name_missing`, it holds for a missing value that belongs here. Else that is unknown."""
        if not question.values:
            return compare(self.value, "isMissing" if question.test == "missing" else "isNotMissing")
        if question.test in _ORDER:
            test = self._ordered(_ORDER[question.test], question.values[0])
        else:
            test = self._among(question.values, inside=question.test == "in")
        if question.or_missing and name_missing:
            return joined("or", compare(self.value, "isMissing"), test)
        return test

    def _markers(self) -> list[Raw]:
        return [*self.field.markers, *(["NaN"] if self.field.storage == "number" else [])]

    def _read(self) -> str:
        field = self.field
        for level in field.levels if field.storage == "number" else ():
            field.as_double(level)  # Raises if a double cannot hold it.
        if field.ranges:
            known = cell = reference(field.name)
            for low, high in field.ranges:
                outside = call("lessThan", cell, float(low)), call("greaterThan", cell, float(high))
                known = call("if", call("or", *outside), known)
            return self._derive("known", if_present(field.name, known), "double")
        if not field.trimmed:
            return field.name
        # trimBlanks would take tabs and line breaks too.
        trimmed = call("replace", reference(field.name), r"(?s)^ *(.*?) *\z", "$1")
        markers = [str(marker) for marker in field.markers]
        return self._derive("trimmed", if_present(field.name, _unless_among(trimmed, markers)))

    def _derive(self, role: str, expression: Element, data_type: str = "string") -> str:
        name = self._names.fresh(f"{role}({self.field.name})")
        self.derived.append(element("DerivedField", expression, name=name, **_typed(data_type)))
        return name

    def _ordered(self, operator: str, limit: Raw) -> Element:
        return compare(self.value, operator, limit)

    def _among(self, levels: Sequence[Raw], *, inside: bool) -> Element:
        if any(level == "" or re.search(r'[\\\r"]', str(level)) for level in levels):
            # An Array has no sure way to write these, so each level gets a comparison of its own.
            joiner, operator = ("or", "equal") if inside else ("and", "notEqual")
            return joined(joiner, *(compare(self.value, operator, level) for level in levels))
        numbers = self.field.storage == "number"
        members = " ".join(text_of(level) if numbers else f'"{text_of(level)}"' for level in levels)
        array = holding("Array", members, n=len(levels), type="real" if numbers else "string")
        operator = "isIn" if inside else "isNotIn"
        return element("SimpleSetPredicate", array, field=self.value, booleanOperator=operator)


class DateInput(Input):
    """A date as ISO text, compared by its digits. PyPMML reads any value of PMML's date types as missing."""

    def _markers(self) -> list[Raw]:
        return list(dict.fromkeys(["", "NaT", *self.field.column.missing_markers]))

    def _read(self) -> str:
        name = self.field.name
        is_iso = call("matches", reference(name), _ISO_MOMENT)
        form = call("if", call("isMissing", reference(name)), "ISO", call("if", is_iso, "ISO", "other"))
        self.readable.append(compare(self._derive("form", form), "equal", "ISO"))

        unpadded = call("replace", reference(name), r"\D*(\d*)", "$1")
        digits = call("substring", call("concat", unpadded, "0" * _ALL_DIGITS), 1, self._width)
        markers = [self._digits(marker) for marker in self.field.markers]
        value = self._derive("digits", if_present(name, call("if", is_iso, _unless_among(digits, markers))))
        if not self.field.column.has_levels:
            day = call("substring", reference(value), 1, _DAY_DIGITS)
            self._day = self._derive("day", if_present(value, day), "double")
            if self.field.storage == "datetime":
                time = call("replace", reference(value), r"^.{8}(.{6})(.{6})", "$1.$2")
                self._time = self._derive("time", if_present(value, time), "double")
        return value

    @property
    def _width(self) -> int:
        return _ALL_DIGITS if self.field.storage == "datetime" else _DAY_DIGITS

    def _digits(self, moment: Raw) -> str:
        return re.sub(r"\D", "", text_of(moment)).ljust(self._width, "0")

    def _ordered(self, operator: str, limit: Raw) -> Element:
        digits = self._digits(limit)
        day, time = digits[:_DAY_DIGITS], f"{digits[_DAY_DIGITS:-6]}.{digits[-6:]}"
        if self.field.storage == "date":
            return compare(self._day, operator, day)
        # A double cannot hold all twenty digits, so the day is compared first.
        other_day = compare(self._day, "lessThan" if operator == "lessOrEqual" else operator, day)
        same_day = joined("and", compare(self._day, "equal", day), compare(self._time, operator, time))
        return joined("or", other_day, same_day)

    def _among(self, levels: Sequence[Raw], *, inside: bool) -> Element:
        return super()._among([self._digits(level) for level in levels], inside=inside)


def _unless_among(text: Element, markers: list[str]) -> Element:
    """The text, or missing if it is one of the markers."""
    kept = call("if", call("matches", text, r"(?s)^.+\z"), text) if "" in markers else text
    words = [marker for marker in markers if marker]
    return call("if", call("isNotIn", text, *words), kept) if words else kept


# PMML's elements and expressions.


def element(tag: str, /, *children: Element, **attributes: Raw) -> Element:
    made = Element(tag, {key: text_of(value) for key, value in attributes.items()})
    made.extend(children)
    return made


def holding(tag: str, text: Raw, /, **attributes: Raw) -> Element:
    made = element(tag, **attributes)
    made.text = text_of(text)
    return made


def text_of(value: Raw) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    text = value.isoformat() if isinstance(value, date) else str(value)
    if _NOT_XML.search(text):
        raise DataError(
            f"PMML is XML, which cannot hold the control character in {text!r}. Use another format."
        )
    return text


def reference(name: str) -> Element:
    return element("FieldRef", field=name)


def call(function: str, *arguments: Element | str | int | float) -> Element:
    """An argument that is not an expression is a constant. PyPMML takes an empty constant for missing."""
    expressions = [
        each if isinstance(each, Element) else holding("Constant", each, dataType=_CONSTANT_TYPES[type(each)])
        for each in arguments
    ]
    return element("Apply", *expressions, function=function)


def if_present(name: str, expression: Element) -> Element:
    """JPMML raises an error if a function is given a missing value. With no "else", `if` gives missing."""
    return call("if", call("isNotMissing", reference(name)), expression)


def compare(name: str, operator: str, value: Raw | None = None) -> Element:
    given = {} if value is None else {"value": value}
    return element("SimplePredicate", field=name, operator=operator, **given)


def joined(joiner: str, *predicates: Element) -> Element:
    if len(predicates) < 2:
        return predicates[0] if predicates else element("True")
    return element("CompoundPredicate", *predicates, booleanOperator=joiner)
