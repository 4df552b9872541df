"""The tree as an ONNX graph: columns become numbers, TreeEnsemble finds the leaf, and Gather its answers."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from cleartree._support.arrays import Array
from cleartree._support.errors import DataError, import_extra
from cleartree.explain.reasons import outputs_with_reasons
from cleartree.export.questions import Field, Identifiers, Raw
from cleartree.outcomes.outputs import Times
from cleartree.tree.fitted import FittedTree

if TYPE_CHECKING:
    from onnx import ModelProto, NodeProto, TensorProto, ValueInfoProto

_ML = "ai.onnx.ml"
_AT_MOST, _MEMBER = 0, 6  # TreeEnsemble's BRANCH_LEQ and BRANCH_MEMBER
_FIRST_CODE = 100  # onnxruntime 1.22 packs sets of small numbers into bit masks, and some come out wrong.
# A tensor of strings has no null. The last three are what onnxruntime makes of Python's missing values.
_MISSING_TEXTS = ("", "nan", "None", "<NA>")
_PADDING = " " * 64
_MEANINGS = {
    "number": "A number; NaN is missing.",
    "boolean": "1 for true and 0 for false; NaN is missing.",
    "time": "Seconds since midnight; NaN is missing.",
    "duration": "Seconds; NaN is missing.",
    "date": "Days since 1970; NaN is missing.",
    "datetime": "Microseconds since 1970 (UTC); NaN is missing.",
}


def to_onnx(tree: FittedTree, *, times: Times = (), reasons: int = 0) -> "ModelProto":
    fields = [Field(column) for column in tree.schema.features]
    if not fields or not all(field.name for field in fields):
        raise DataError("ONNX needs a named input for each column. Name the columns and fit again.")
    graph = _Graph([field.name for field in fields])
    inputs = [
        graph.describe(field.name, np.array("" if field.storage == "text" else 0.0), [], _meaning(field))
        for field in fields
    ]
    used = tree.used_features or (0,)
    columns = [
        graph.add("Unsqueeze", _encoded(graph, fields[feature]), graph.constant([1])) for feature in used
    ]
    found = _find_leaves(graph, graph.add("Concat", *columns, axis=1), tree, used)
    number = graph.add("Reshape", found, graph.constant([-1]))
    leaf = graph.add("Cast", number, to=graph.onnx.TensorProto.INT64, named="leaf")

    answers = outputs_with_reasons(tree, reasons, has_null=False)
    tables = {each.name: each.values for each in answers.predictions}
    for each in answers.predictions:
        if each.classes:
            tables[f"probabilities{each.suffix}"] = each.probabilities
    tables |= answers.extras(times)
    outputs = [
        graph.describe(graph.add("Gather", graph.constant(table), leaf, named=name), table, table.shape[1:])
        for name, table in tables.items()
    ]
    helper = graph.onnx.helper
    model: ModelProto = helper.make_model(
        helper.make_graph(
            graph.steps, "tree", inputs, [*outputs, graph.describe(leaf, np.array(0), [])], graph.constants
        ),
        opset_imports=[helper.make_opsetid("", 21), helper.make_opsetid(_ML, 5)],
        ir_version=10,  # The first with these opsets; runtimes refuse one that is newer than they are.
        producer_name="cleartree",
    )
    return model


class _Graph:
    def __init__(self, input_names: list[str]) -> None:
        self.onnx = import_extra("onnx", "onnx", "Exporting to ONNX")
        self.names = Identifiers(input_names)
        self.steps: list[NodeProto] = []
        self.constants: list[TensorProto] = []

    def add(self, operator: str, *inputs: str, named: str = "", **attributes: object) -> str:
        output = self.names.fresh(named or f"{operator}_{len(self.steps)}")
        outputs = [output, self.names.fresh(f"{output}_sizes")] if operator == "StringSplit" else [output]
        attributes = {k: self._tensor(v) if isinstance(v, np.ndarray) else v for k, v in attributes.items()}
        domain = _ML if operator in ("TreeEnsemble", "LabelEncoder") else ""
        self.steps.append(self.onnx.helper.make_node(operator, inputs, outputs, domain=domain, **attributes))
        return output

    def constant(self, values: ArrayLike) -> str:
        self.constants.append(self._tensor(values, self.names.fresh(f"constant_{len(self.constants)}")))
        return str(self.constants[-1].name)

    def describe(self, name: str, like: Array, shape: Sequence[int], meaning: str = "") -> "ValueInfoProto":
        kind = self._tensor(like.ravel()[:1]).data_type
        described: ValueInfoProto = self.onnx.helper.make_tensor_value_info(
            name, kind, ["rows", *shape], doc_string=meaning
        )
        return described

    def _tensor(self, values: ArrayLike, name: str | None = None) -> "TensorProto":
        array = np.asarray(values)
        array = array.astype(object) if array.dtype.kind == "U" else array
        tensor: TensorProto = self.onnx.numpy_helper.from_array(array, name)
        return tensor


def _missing_texts(field: Field) -> list[str]:
    return [text for text in _MISSING_TEXTS if text not in field.column.levels]


def _meaning(field: Field) -> str:
    return (
        _MEANINGS.get(field.column.clock or field.storage)
        or f"Text; any of {_missing_texts(field)} is missing."
    )


def _encoded(graph: _Graph, field: Field) -> str:
    """A column as doubles. Levels are numbered, and the next two numbers are for missing and unseen."""
    value = field.name
    for low, high in field.ranges:
        from_low = graph.add("GreaterOrEqual", value, graph.constant(float(low)))
        marked = graph.add("And", from_low, graph.add("LessOrEqual", value, graph.constant(float(high))))
        value = graph.add("Where", marked, graph.constant(math.nan), value)
    if not field.column.has_levels:
        for marker in field.markers:
            marked = graph.add("Equal", value, graph.constant(field.as_double(marker)))
            value = graph.add("Where", marked, graph.constant(math.nan), value)
        return value
    if field.trimmed:
        blank = graph.add("Expand", graph.constant([""]), graph.add("Shape", value))
        blanks = graph.add("Unsqueeze", blank, graph.constant([1]))
        # With a long run of spaces added, the first such run starts where the text ends.
        padded = graph.add("StringConcat", value, graph.constant([_PADDING]))
        pieces = graph.add("StringSplit", padded, delimiter=_PADDING, maxsplit=1)
        value = graph.add("Gather", graph.add("Concat", pieces, blanks, axis=1), graph.constant(0), axis=1)
        # Splitting into one piece trims its start. If every cell is blank there is no piece, so one is added.
        pieces = graph.add("Concat", graph.add("StringSplit", value, maxsplit=0), blanks, axis=1)
        value = graph.add("Gather", pieces, graph.constant(0), axis=1)
    missing = len(field.levels)
    codes: dict[Raw, int] = {level: code for code, level in enumerate(field.levels)}
    codes |= dict.fromkeys(field.markers, missing)
    if field.storage == "text":
        codes |= dict.fromkeys(_missing_texts(field), missing)
        keys = np.array(list(codes), object)
    else:
        codes = {field.as_double(key): code for key, code in codes.items()}
        codes[math.nan] = missing
        keys = np.array(list(codes))
    code = graph.add(
        "LabelEncoder",
        value,
        keys_tensor=keys,
        values_tensor=np.array(list(codes.values())) + _FIRST_CODE,
        default_tensor=np.array([missing + 1]) + _FIRST_CODE,
    )
    return graph.add("Cast", code, to=graph.onnx.TensorProto.DOUBLE)


def _find_leaves(graph: _Graph, columns: str, tree: FittedTree, used: tuple[int, ...]) -> str:
    """Splits and leaves are numbered apart. A lone leaf is written as a split that leads to it both ways."""
    nodes = tree.nodes
    splits = np.flatnonzero(~nodes.is_leaf) if len(nodes) > 1 else np.zeros(1, int)
    number = np.where(nodes.is_leaf, np.cumsum(nodes.is_leaf), np.cumsum(~nodes.is_leaf)) - 1
    true, false = nodes.left[splits], nodes.right[splits]
    by_levels = (
        ~nodes.is_leaf[splits] & np.array([c.has_levels for c in tree.schema.features])[nodes.feature[splits]]
    )
    members: list[float] = []
    for position in np.flatnonzero(by_levels).tolist():
        node = splits[position]
        # The set is that of the side which unseen levels do not take.
        set_goes_right = nodes.others_left[node] or nodes.threshold[node] == np.inf
        if set_goes_right:
            true[position], false[position] = false[position], true[position]
        members += nodes.levels(node).tolist()
        if nodes.missing_left[node] != set_goes_right:
            members.append(len(tree.schema.features[nodes.feature[node]].levels))
        members.append(math.nan)
    return graph.add(
        "TreeEnsemble",
        columns,
        n_targets=1,
        tree_roots=[0],
        nodes_featureids=np.searchsorted(used, nodes.feature[splits]).tolist(),
        nodes_modes=np.where(by_levels, _MEMBER, _AT_MOST).astype(np.uint8),
        nodes_splits=np.where(by_levels | nodes.is_leaf[splits], 0.0, nodes.threshold[splits]),
        nodes_missing_value_tracks_true=(nodes.missing_left[splits] & ~by_levels).astype(int).tolist(),
        nodes_truenodeids=number[true].tolist(),
        nodes_trueleafs=nodes.is_leaf[true].astype(int).tolist(),
        nodes_falsenodeids=number[false].tolist(),
        nodes_falseleafs=nodes.is_leaf[false].astype(int).tolist(),
        leaf_targetids=[0] * len(nodes.leaves),
        leaf_weights=nodes.leaves.astype(float),
        membership_values=np.array(members) + _FIRST_CODE if members else None,
    )
