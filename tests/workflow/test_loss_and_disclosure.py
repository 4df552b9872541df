"""No file of another kind is replaced, and under `min_cell` no rare level is named."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import cleartree
from cleartree.cli import run
from tests.export.runtimes import predicted, run_onnx, run_python, run_sqlite
from tests.workflow.tables import cycled, noise, said

pytestmark = pytest.mark.filterwarnings("ignore::cleartree.DataWarning")

TABLE = pd.DataFrame({"x": noise(), "z": noise(seed=1), "y": noise() > 0})


@pytest.mark.parametrize("name", ["t.csv", "t.txt", "t.dat", "t", "t.json", "t.parquet", "t.xlsx", "t.html"])
def test_no_output_replaces_a_table(tmp_path, name):
    path, model = tmp_path / name, str(tmp_path / "model.json")
    writers = {".json": lambda to: TABLE.to_json(to, orient="records"), ".parquet": TABLE.to_parquet}
    (writers | {".xlsx": TABLE.to_excel}).get(path.suffix, TABLE.to_csv)(path)
    before, result = path.read_bytes(), cleartree.fit(TABLE, "y", test_size=0.3)
    for write in (result.model.save, result.report, result.model.plot):
        with pytest.raises(cleartree.DataError):
            write(path)
    result.model.save(model)
    TABLE.to_csv(other := str(tmp_path / "other.csv"))
    for command in (
        ["fit", other, "-t", "y"],
        ["predict", model, other, "--keep", "x"],
        ["show", model],
        ["export", model, "--to", "excel" if path.suffix == ".xlsx" else "sql"],
    ):
        assert run([*command, "-o", str(path)]) != 0
    assert path.read_bytes() == before


def test_each_output_replaces_its_own_kind_and_no_other(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TABLE.assign(y=TABLE.x + TABLE.z > 0).to_csv("t.csv", index=False)
    commands = ["fit t.csv -t y -o m.json --report r.html", "predict m.json t.csv -o p.csv"]
    commands += [
        f"export m.json -o e.{suffix}" for suffix in ("sql", "py", "xlsx", "onnx", "pmml", "dot", "svg")
    ]
    views = ("", "--rules", "--importance")
    commands += [
        f"show m.json {view} -o s{at}.{end}" for at, view in enumerate(views) for end in ("txt", "md", "csv")
    ]
    for command in commands * 2:
        assert run(command.split()) == 0, command
    (tmp_path / "notes.json").write_text('{"mine": 1}')
    for name in ("r.html", "e.sql", "e.svg", "notes.json", "new.csv"):
        with pytest.raises(cleartree.DataError, match="Cannot write the model"):
            cleartree.load("m.json").save(name)


def towns(rows=1200):
    """Those in the hamlets, each of three people, are mostly ill."""
    town = np.array(cycled(["Ash", "Birch", "Cedar"], rows), object)
    town[:150] = [f"hamlet{at // 3}" for at in range(150)]
    town[150:152] = "ASH"
    risk = np.where(np.arange(rows) < 152, 0.8, np.where(town == "Cedar", 0.35, 0.15))
    return pd.DataFrame(
        {"town": town, "x": noise(rows), "y": (np.random.default_rng(2).random(rows) < risk) * 1}
    )


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"task": "regression"},
        {"validation": "cv"},
        {"search": "lookahead", "max_depth": 2},
        {"memory_limit": "64MB"},
        {"weight": "w"},
        {"recipe": [{"do": "split", "column": "town"}, {"do": "grow"}]},
    ],
    ids=str,
)
def test_rare_levels_are_pooled_and_never_named(tmp_path, options):
    table = towns().assign(w=cycled([1.5, 2.0], 1200))
    result = cleartree.fit(table, "y", min_cell=11, by="town", **options)
    result.model.save(tmp_path / "m.json")
    result.report(tmp_path / "r.html")
    model = cleartree.load(tmp_path / "m.json")
    outputs = [
        str(result),
        json.dumps(result.to_dict()),
        model.to_sql(),
        str(model.evaluate(table, by="town")),
    ]
    outputs += [path.read_text(encoding="utf-8") for path in tmp_path.iterdir()]
    assert not any("hamlet" in text or "'ASH'" in text for text in outputs)
    assert said(result, "pooled", "'town'") and "rare or unseen" in str(result.model)
    # The leaves' counts are those of the rows that reach them, and the pool has a leaf of its own.
    training = table.drop(index=result.test_index)
    leaves, nodes = model.apply(training), model._tree.nodes
    assert (
        np.bincount(leaves, minlength=len(nodes))[nodes.leaves].tolist() == nodes.rows[nodes.leaves].tolist()
    )
    assert training.y[leaves == leaves[0]].mean() > 0.7


@pytest.mark.parametrize("runner", [run_python, run_sqlite, run_onnx])
def test_exports_send_the_pool_where_the_model_does(runner):
    model, table = cleartree.fit(towns(), "y", min_cell=11).model, pa.table(towns()[["town", "x"]])
    assert runner(model._tree, table).leaves == predicted(model, table).leaves


def test_no_rare_level_of_a_scale_or_of_a_merged_target_is_named(tmp_path):
    table = towns().assign(band=["top"] * 3 + cycled(["low", "mid"], 1197), name=lambda t: t.town[:150])
    table["y"] = ["odd"] * 3 + cycled(["ill", "well", "gone"], 1197)
    for sides in ({"positive": "ill"}, {"positive": "ill", "negative": "well"}):
        options = {"ordinal": {"band": ["low", "mid", "top"]}, "categorical": "name", **sides}
        result = cleartree.fit(table, "y", min_cell=11, **options)
        result.model.save(path := tmp_path / "m.json")
        text = path.read_text() + " ".join(result.notices)
        assert not any(word in text for word in ("odd", '"top"', "hamlet"))
        assert cleartree.load(path).evaluate(table).rows


def test_a_draft_under_min_cell_offers_and_names_only_common_levels():
    draft = cleartree.Draft(towns(), "y", min_cell=11)
    shown = f"{draft.candidates(0)}{draft.candidates(0, 'town')}"
    draft.split(0, "town", at=[["Ash", "Birch"], ["Cedar"]])
    assert "town" in shown and "hamlet" not in f"{shown}{draft}{draft.finish()}"
