"""The tree as a PMML 4.4 TreeModel."""

from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from cleartree._support.arrays import Array
from cleartree.export.pmml_elements import add, element, joined, text_of
from cleartree.export.pmml_inputs import input_for
from cleartree.export.questions import Identifiers, Question, Questions, Raw, outputs_of
from cleartree.outcomes.protocol.outputs import Times
from cleartree.tree.fitted import FittedTree

_DEEPEST_NESTED = 90  # Java's XML parser stops at 100 elements deep. A deeper tree is written as chains.


def to_pmml(tree: FittedTree, *, times: Times = ()) -> str:
    root = _Document(tree, times).root
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, "unicode")}\n'


class _Document:
    def __init__(self, tree: FittedTree, times: Times) -> None:
        self.nodes, self.questions, outputs = tree.nodes, Questions(tree), outputs_of(tree)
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
        for leaf, value in zip(leaves.tolist(), values[leaves].tolist(), strict=True):
            if value == value and value != "":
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
        pending: list[tuple[Element, int, Question | None]] = [(model, 0, None)]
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

    def _predicate(self, question: Question | None, *, under_root: bool) -> Element:
        """A row with an unreadable cell enters none of the root's branches, and so gets no answer."""
        tests = [test for column in self.inputs.values() for test in column.readable] if under_root else []
        if question:
            tests.append(self.inputs[question.field.name].predicate(question, name_missing=not self.nested))
        return joined("and", *tests) if tests else element("True")


def _data_type(values: Array) -> str:
    if values.dtype.kind in "iu":
        return "integer" if (np.abs(values) < 2**31).all() else "string"
    return {"b": "boolean", "f": "double"}.get(values.dtype.kind, "string")
