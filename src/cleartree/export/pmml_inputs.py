"""How a PMML document reads each column, and asks a question of it."""

import re
from collections.abc import Sequence
from xml.etree.ElementTree import Element

from cleartree.export.pmml_elements import add, call, compare, element, if_present, joined, reference, text_of
from cleartree.export.questions import Field, Identifiers, Question, Raw

_DATA_TYPES = {"number": "double", "boolean": "boolean"}
_ORDER = {"<=": "lessOrEqual", ">": "greaterThan"}
_ISO_MOMENT = r"^\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|\+00:?00)?)?$"
_DAY_DIGITS, _ALL_DIGITS = 8, 20  # 20240301, then 120000 for noon, then six for the microseconds.


class Input:
    """A column of numbers, booleans or text."""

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

    def predicate(self, question: Question, *, name_missing: bool) -> Element:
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
