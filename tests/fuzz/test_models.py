import copy
import json
from contextlib import suppress

import numpy as np
import pytest

import cleartree
from cleartree import DataError
from cleartree.tree import file
from tests.fuzz.fuzzing import fuzz
from tests.tree.test_file import full_tree, write_sealed
from tests.trees import random_rows, raw_table, slow_leaves

ODD_VALUES = [
    *(None, True, False, 0, 1, -1, -2, 3, 2**31, 2**53 - 1, 2**63, 10**400, 0.5, 1e308, -1e308, 5e-324),
    *("", "inf", "-inf", "nan", "1", "a\0\n", "%", "%Y%Y", "9" * 5000, "2020-02-30", [], [[]], [""], {}),
    *("date", "datetime", "boolean", "number", "text", "ordinal", "categorical", "numeric", ","),
    *("entropy", "poisson", "absolute_error", "cost", "holdout", "optimal", "cutoff", "min_sensitivity"),
]


def mutated(document, chance):
    document = copy.deepcopy(document)
    for _ in range(chance.choice([1, 1, 2, 4])):
        holder, key = document, chance.choice(["nodes", "nodes", "schema", "schema", "training", "decision"])
        while isinstance(inner := holder.get(key) if holder is document else holder[key], dict | list):
            if not inner or chance.random() < 0.05:
                break
            holder, key = inner, chance.choice(list(inner) if isinstance(inner, dict) else range(len(inner)))
        siblings = list(holder.values()) if isinstance(holder, dict) else holder
        # A value of the same type gets past the grammar, to the checks and to whatever trusts them.
        alike = [value for value in ODD_VALUES + siblings if type(value) is type(holder[key])]
        if chance.random() < 0.1 and holder is not document:
            del holder[key]
        else:
            holder[key] = copy.deepcopy(chance.choice(chance.choice([alike, alike, ODD_VALUES])))
    return document


def uses(model, table, chance):
    node = chance.randrange(2 * model.n_leaves - 1)
    return [
        lambda: (str(model), model._repr_svg_(), model.to_dot()),
        lambda: (str(model.rules()), str(model.rules(exhaustive=True))),
        lambda: (str(model.nodes()), str(model.importance())),
        model.sizes,
        lambda: str(model.explain_split(node)),
        lambda: str(model.explain({name: cells[node] for name, cells in table.items()})),
        lambda: (model.predict(table), model.shap_values(table)),
        lambda: str(model.evaluate(table)),
        lambda: str(model.prune(max_leaf_nodes=2)),
        lambda: compile(model.to_python(), "export", "exec"),
        *(model.to_sql, model.to_pmml, model.to_onnx, model.to_sklearn),
    ]


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_a_model_that_loads_can_be_used(classes, tmp_path):
    path, starts = tmp_path / "model.json", []
    for seed in range(4):
        file.save(tree := full_tree(seed, classes=classes, leaves=6), path)
        rows = random_rows(tree, 40)
        table = raw_table(tree, rows.features)
        target = tree.schema.target
        table[target.column.name] = [target.classes[at] if classes else at for at in rows.target.tolist()]
        starts.append((json.loads(path.read_bytes()), rows.features, table))

    def case(chance):
        document, features, table = chance.choice(starts)
        write_sealed(path, mutated(document, chance))
        model = cleartree.load(path)
        if len(model.features) == len(features):
            np.testing.assert_array_equal(model._tree.apply(features, 40), slow_leaves(model._tree, features))
        model.save(path)
        assert repr(cleartree.load(path)) == repr(model)
        for use in chance.sample(uses(model, table, chance), 4):
            with suppress(DataError):
                use()

    fuzz(case, 60)
