"""The tree as an ONNX graph: columns become numbers, TreeEnsemble finds the leaf, and Gather its answers."""

import math

import numpy as np
from numpy.typing import ArrayLike
from onnx import ModelProto, NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

from cleartree._support.errors import DataError
from cleartree.explain.reasons import outputs_with_reasons
from cleartree.export.questions import Field, Identifiers, Raw
from cleartree.outcomes.outputs import Times
from cleartree.tree.fitted import FittedTree

_ML = "ai.onnx.ml"
_AT_MOST, _MEMBER = 0, 6  # TreeEnsemble's BRANCH_LEQ and BRANCH_MEMBER
_FIRST_CODE = 100  # onnxruntime 1.22 packs sets of small numbers into bit masks, and some come out wrong.
# A tensor of strings has no null. The last three are what onnxruntime makes of Python's missing values.
_MISSING_TEXTS = ("", "nan", "None", "<NA>")
_PADDING = " " * 64
_MEANINGS = {
    "number": "A number",
    "boolean": "1 for true and 0 for false",
    "time": "Seconds since midnight",
    "duration": "Seconds",
    "date": "Days since 1970",
    "datetime": "Microseconds since 1970 (UTC)",
}


def to_onnx(tree: FittedTree, *, times: Times = (), reasons: int = 0) -> ModelProto:
    fields = [Field(column) for column in tree.schema.features]
    if not fields or not all(field.name for field in fields):
        raise DataError("ONNX needs a named input for each column. Name the columns and fit again.")
    graph, used = _Graph([field.name for field in fields]), tree.used_features or (0,)
    columns = [graph.add("Unsqueeze", _encoded(graph, fields[feature]), [1]) for feature in used]
    found = _find_leaves(graph, graph.add("Concat", *columns, axis=1), tree, used)
    leaf = graph.add("Cast", graph.add("Reshape", found, [-1]), to=TensorProto.INT64, named="leaf")

    answers = outputs_with_reasons(tree, reasons, has_null=False)
    tables = {each.name: each.values for each in answers.predictions}
    tables |= {
        f"probabilities{each.suffix}": each.probabilities for each in answers.predictions if each.classes
    }
    tables |= answers.extras(times)
    inputs = [_described(f.name, ["" if f.storage == "text" else 0.0], _meaning(f)) for f in fields]
    outputs = [
        _described(graph.add("Gather", table, leaf, named=name), table) for name, table in tables.items()
    ]
    return helper.make_model(
        helper.make_graph(graph.steps, "tree", inputs, [*outputs, _described(leaf, [0])], graph.constants),
        opset_imports=[helper.make_opsetid("", 21), helper.make_opsetid(_ML, 5)],
        ir_version=10,  # The first with these opsets; runtimes refuse one that is newer than they are.
        producer_name="cleartree",
    )


class _Graph:
    def __init__(self, input_names: list[str]) -> None:
        self.names = Identifiers(input_names)
        self.steps: list[NodeProto] = []
        self.constants: list[TensorProto] = []

    def add(self, operator: str, *inputs: ArrayLike, named: str = "", **attributes: object) -> str:
        """Gives the name of the step's result. An input is such a name, or else a constant."""
        sources = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        output = self.names.fresh(named or f"{operator}_{len(self.steps)}")
        outputs = [output, self.names.fresh(f"{output}_sizes")] if operator == "StringSplit" else [output]
        attributes = {k: _tensor(v) if isinstance(v, np.ndarray) else v for k, v in attributes.items()}
        domain = _ML if operator in ("TreeEnsemble", "LabelEncoder") else ""
        self.steps.append(
            helper.make_node(operator, sources, outputs, None, None, domain, None, **attributes)
        )
        return output

    def _constant(self, values: ArrayLike) -> str:
        self.constants.append(_tensor(values, self.names.fresh(f"constant_{len(self.constants)}")))
        return self.constants[-1].name


def _tensor(values: ArrayLike, name: str | None = None) -> TensorProto:
    array = np.asarray(values)
    return numpy_helper.from_array(array.astype(object) if array.dtype.kind == "U" else array, name)


def _described(name: str, like: ArrayLike, meaning: str = "") -> ValueInfoProto:
    """An input or output with any number of rows, each of the type and shape of those of `like`."""
    row = _tensor(np.asarray(like)[:1])
    return helper.make_tensor_value_info(name, row.data_type, ["rows", *row.dims[1:]], doc_string=meaning)


def _missing_texts(field: Field) -> list[str]:
    return [text for text in _MISSING_TEXTS if text not in field.column.levels]


def _meaning(field: Field) -> str:
    if field.storage == "text":
        return f"Text; any of {_missing_texts(field)} is missing."
    return f"{_MEANINGS[field.column.clock or field.storage]}; NaN is missing."


def _encoded(graph: _Graph, field: Field) -> str:
    """A column as doubles. Levels are numbered, and the next two numbers are for missing and unseen."""
    value = field.name
    for low, high in field.ranges:
        from_low = graph.add("GreaterOrEqual", value, float(low))
        marked = graph.add("And", from_low, graph.add("LessOrEqual", value, float(high)))
        value = graph.add("Where", marked, math.nan, value)
    if not field.column.has_levels:
        for marker in field.markers:
            value = graph.add("Where", graph.add("Equal", value, field.as_double(marker)), math.nan, value)
        return value
    if field.trimmed:
        blank = graph.add("Expand", [""], graph.add("Shape", value))
        blanks = graph.add("Unsqueeze", blank, [1])
        # With a long run of spaces added, the first such run starts where the text ends.
        padded = graph.add("StringConcat", value, [_PADDING])
        pieces = graph.add("StringSplit", padded, delimiter=_PADDING, maxsplit=1)
        value = graph.add("Gather", graph.add("Concat", pieces, blanks, axis=1), 0, axis=1)
        # Splitting into one piece trims its start. If every cell is blank there is no piece, so one is added.
        pieces = graph.add("Concat", graph.add("StringSplit", value, maxsplit=0), blanks, axis=1)
        value = graph.add("Gather", pieces, 0, axis=1)
    missing = len(field.levels)
    codes: dict[Raw, int] = {level: code for code, level in enumerate(field.levels)}
    codes |= dict.fromkeys(field.markers, missing)
    if field.storage == "text":
        codes |= dict.fromkeys(_missing_texts(field), missing)
    else:
        codes = {field.as_double(key): code for key, code in codes.items()}
        codes[math.nan] = missing
    keys = np.array(list(codes), object if field.storage == "text" else float)
    values, unseen = np.array(list(codes.values())) + _FIRST_CODE, np.array([missing + 1]) + _FIRST_CODE
    code = graph.add("LabelEncoder", value, keys_tensor=keys, values_tensor=values, default_tensor=unseen)
    return graph.add("Cast", code, to=TensorProto.DOUBLE)


def _find_leaves(graph: _Graph, columns: str, tree: FittedTree, used: tuple[int, ...]) -> str:
    """Splits and leaves are numbered apart. A lone leaf is written as a split that leads to it both ways."""
    nodes = tree.nodes
    splits = np.flatnonzero(~nodes.is_leaf) if len(nodes) > 1 else np.zeros(1, int)
    number = np.where(nodes.is_leaf, np.cumsum(nodes.is_leaf), np.cumsum(~nodes.is_leaf)) - 1
    true, false = nodes.left[splits], nodes.right[splits]
    by_levels = np.isin(nodes.feature[splits], [at for at in used if tree.schema.features[at].has_levels])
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
