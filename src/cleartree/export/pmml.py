"""The tree as a PMML 4.4 TreeModel."""

import re
from collections.abc import Sequence
from datetime import date
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.errors import DataError
from cleartree.explain.reasons import outputs_with_reasons
from cleartree.export.questions import Branch, Field, Identifiers, Questions, Raw
from cleartree.outcomes.outputs import Outputs, Times
from cleartree.tree.fitted import FittedTree

_DEEPEST_NESTED = 90  # Java's XML parser stops at 100 elements deep. A deeper tree is written as chains.
_DATA_TYPES = {"number": "double", "boolean": "boolean"}
_ORDER = {"<=": "lessOrEqual", ">": "greaterThan"}
_ISO_MOMENT = r"^\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|\+00:?00)?)?$"
_DAY_DIGITS, _ALL_DIGITS = 8, 20  # 20240301, then 120000 for noon, then six for the microseconds.
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def to_pmml(tree: FittedTree, *, times: Times = (), reasons: int = 0) -> str:
    root = _Document(outputs_with_reasons(tree, reasons, has_null=False), times).root
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, "unicode")}\n'


class _Document:
    def __init__(self, outputs: Outputs, times: Times) -> None:
        tree = outputs.tree
        self.nodes, self.questions = tree.nodes, Questions(tree)
        self.scored, *self.further = outputs.predictions  # A TreeModel scores one target itself.
        self.counts, self.extras = tree.parts[0].nodes.counts, outputs.extras(times)
        self.nested = len(tree.nodes.tiers) <= _DEEPEST_NESTED
        fields = self.questions.fields.values()
        self.names = Identifiers(field.name for field in fields)
        self.inputs = {field.name: input_for(field, self.names) for field in fields}
        classes = self.scored.classes
        self.target_type = {
            "optype": "categorical" if classes else "continuous",
            "dataType": _data_type(np.array(classes or [0.0])),
        }

        self.root = Element("PMML", xmlns="http://www.dmg.org/PMML-4_4", version="4.4")
        add(self.root, "Header", element("Application", name="cleartree"))
        dictionary = add(self.root, "DataDictionary", numberOfFields=len(fields) + 1)
        model = add(
            self.root,
            "TreeModel",
            functionName="classification" if classes else "regression",
            missingValueStrategy="defaultChild" if self.nested else "none",
            splitCharacteristic="binarySplit" if self.nested else "multiSplit",
        )
        mining = add(model, "MiningSchema")
        self._outputs(add(model, "Output"))
        self._target(dictionary, mining)
        for name, column in self.inputs.items():
            dictionary.append(column.declaration())
            add(mining, "MiningField", name=name)
        if derived := [field for column in self.inputs.values() for field in column.derived]:
            add(model, "LocalTransformations", *derived)
        self._nodes(model)

    def _outputs(self, output: Element) -> None:
        def give(name: str, **attributes: Raw) -> Element:
            return add(output, "OutputField", name=self.names.fresh(name), **attributes)

        give(self.scored.name, **self.target_type, feature="predictedValue")
        for label in self.scored.classes:
            name = f"probability{self.scored.suffix}({label})"
            give(name, optype="continuous", dataType="double", feature="probability", value=label)
        leaf = give("leaf", optype="categorical", dataType="integer", feature="entityId").attrib["name"]

        looked_up: dict[str, Array] = {}
        for each in self.further:
            names = [f"probability{each.suffix}({label})" for label in each.classes]
            looked_up |= {each.name: each.values, **dict(zip(names, each.probabilities.T, strict=True))}
        for name, values in (looked_up | self.extras).items():
            data_type = _data_type(values)
            optype = "continuous" if data_type == "double" else "categorical"
            field = give(name, optype=optype, dataType=data_type, feature="transformedValue")
            pair = element("FieldColumnPair", field=leaf, column="leaf")
            add(field, "MapValues", pair, self._table(values), outputColumn="value", dataType=data_type)

    def _table(self, values: Array) -> Element:
        """A leaf that has no value is left out, and so gives a missing one."""
        table, leaves = element("InlineTable"), self.nodes.leaves
        pairs = zip(leaves.tolist(), values[leaves].tolist(), strict=True)
        known = [(leaf, value) for leaf, value in pairs if value == value and value != ""]
        for leaf, value in known or [(-1, 0)]:  # A table may not be empty, and no row reaches this leaf.
            row = add(table, "row")
            add(row, "leaf").text = str(leaf)
            add(row, "value").text = text_of(value)
        return table

    def _target(self, dictionary: Element, mining: Element) -> None:
        name = self.names.fresh(self.scored.target or "target")
        values = [element("Value", value=label) for label in self.scored.classes]
        add(dictionary, "DataField", *values, name=name, **self.target_type)
        add(mining, "MiningField", name=name, usageType="target")

    def _nodes(self, model: Element) -> None:
        nodes, scored = self.nodes, self.scored
        pending: list[tuple[Element, int, Branch | None]] = [(model, 0, None)]
        while pending:
            parent, node, question = pending.pop()
            predicate = self._predicate(question, under_root=parent.get("id") == "0")
            score, rows = scored.values[node].item(), int(nodes.rows[node])
            written = add(parent, "Node", predicate, id=node, score=score, recordCount=rows)
            if nodes.is_leaf[node]:
                counts, shares = self.counts[node].tolist(), scored.probabilities[node].tolist()
                for label, count, share in zip(scored.classes, counts, shares, strict=False):
                    add(written, "ScoreDistribution", value=label, recordCount=count, probability=share)
                continue
            if self.nested:
                asked = list(self.questions.at(node))
                written.set("defaultChild", next(str(side.child) for side in asked if side.or_missing))
            else:
                asked, last = self.questions.chain(node)
                pending.append((written, last, None))
            pending += [(written, side.child, side) for side in reversed(asked)]

    def _predicate(self, question: Branch | None, *, under_root: bool) -> Element:
        """A row with an unreadable cell enters none of the root's branches, and so gets no answer."""
        tests = [test for column in self.inputs.values() for test in column.readable] if under_root else []
        if question:
            tests.append(self.inputs[question.field.name].predicate(question, name_missing=not self.nested))
        return joined("and", *tests) if tests else element("True")


def _data_type(values: Array) -> str:
    if values.dtype.kind in "iu":
        return "integer" if (np.abs(values) < 2**31).all() else "string"
    return {"b": "boolean", "f": "double"}.get(values.dtype.kind, "string")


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
        is_ordered = data_type == "double" and (field.ranges or not field.column.has_levels)
        optype = "continuous" if is_ordered else "categorical"
        declared = element("DataField", name=field.name, optype=optype, dataType=data_type)
        for marker in self._markers():
            add(declared, "Value", value=marker, property="missing")
        return declared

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
        if field.storage == "number":
            for level in field.levels:
                field.as_double(level)  # Raises if a double cannot hold it.
        if field.ranges:
            known = cell = reference(field.name)
            for low, high in field.ranges:
                outside = call(
                    "or", call("lessThan", cell, float(low)), call("greaterThan", cell, float(high))
                )
                known = call("if", outside, known)
            return self._derive("known", if_present(field.name, known), "double")
        if not field.trimmed:
            return field.name
        # trimBlanks would take tabs and line breaks too.
        trimmed = call("replace", reference(field.name), r"(?s)^ *(.*?) *\z", "$1")
        markers = [str(marker) for marker in field.markers]
        return self._derive("trimmed", if_present(field.name, _unless_among(trimmed, markers)))

    def _derive(self, role: str, expression: Element, data_type: str = "string") -> str:
        name = self._names.fresh(f"{role}({self.field.name})")
        optype = "continuous" if data_type == "double" else "categorical"
        self.derived.append(element("DerivedField", expression, name=name, optype=optype, dataType=data_type))
        return name

    def _ordered(self, operator: str, limit: Raw) -> Element:
        return compare(self.value, operator, limit)

    def _among(self, levels: Sequence[Raw], *, inside: bool) -> Element:
        if any(level == "" or re.search(r'[\\\r"]', str(level)) for level in levels):
            # An Array has no sure way to write these, so each level gets a comparison of its own.
            joiner, operator = ("or", "equal") if inside else ("and", "notEqual")
            return joined(joiner, *(compare(self.value, operator, level) for level in levels))
        numbers = self.field.storage == "number"
        array = element("Array", n=len(levels), type="real" if numbers else "string")
        array.text = " ".join(text_of(level) if numbers else f'"{text_of(level)}"' for level in levels)
        operator = "isIn" if inside else "isNotIn"
        return element("SimpleSetPredicate", array, field=self.value, booleanOperator=operator)


class DateInput(Input):
    """A date as ISO text, compared by its digits. PyPMML reads any value of PMML's date types as missing."""

    def _markers(self) -> list[Raw]:
        return list(dict.fromkeys(["", "NaT", *self.field.column.missing_markers]))

    def _read(self) -> str:
        name, has_time = self.field.name, self.field.storage == "datetime"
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
        if has_time and not self.field.column.has_levels:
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


def input_for(field: Field, names: Identifiers) -> Input:
    return (DateInput if field.storage in ("date", "datetime") else Input)(field, names)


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


def add(parent: Element, tag: str, /, *children: Element, **attributes: Raw) -> Element:
    parent.append(child := element(tag, *children, **attributes))
    return child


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


def constant(value: str | int | float) -> Element:
    made = element("Constant", dataType={str: "string", int: "integer", float: "double"}[type(value)])
    made.text = text_of(value)
    return made


def call(function: str, *arguments: Element | str | int | float) -> Element:
    """An argument that is not an expression is a constant. PyPMML takes an empty constant for missing."""
    expressions = [each if isinstance(each, Element) else constant(each) for each in arguments]
    return element("Apply", *expressions, function=function)


def if_present(name: str, expression: Element) -> Element:
    """JPMML raises an error if a function is given a missing value. With no "else", `if` gives missing."""
    return call("if", call("isNotMissing", reference(name)), expression)


def compare(name: str, operator: str, value: Raw | None = None) -> Element:
    given = {} if value is None else {"value": value}
    return element("SimplePredicate", field=name, operator=operator, **given)


def joined(joiner: str, *predicates: Element) -> Element:
    if len(predicates) == 1:
        return predicates[0]
    return element("CompoundPredicate", *predicates, booleanOperator=joiner)
