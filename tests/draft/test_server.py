"""Whom the editor's server answers, and what a session replies for each kind of outcome and column."""

import json
import re
from http.client import HTTPConnection
from threading import Thread
from urllib.parse import urlsplit

import pytest

from cleartree.cli import run
from cleartree.draft.editor.server import Server, listening
from cleartree.draft.editor.session import Session
from cleartree.draft.history import History
from tests.draft.tables import COLUMNS, FEATURES, OUTCOMES, loans

TABLE = loans()


@pytest.fixture(scope="module")
def address():
    with listening(0) as listener:
        server = Server(listener, "the page")
        assert listener.getsockname()[0] == "127.0.0.1"
        (answering := Thread(target=server.answer, args=(lambda request: {"heard": str(request)},))).start()
        yield urlsplit(server.address)
        server.stop()
        answering.join()


def status(address, path, body=None, **headers):
    connection = HTTPConnection(address.hostname, address.port, timeout=60)
    connection.request("GET" if body is None else "POST", path, body, headers)
    with connection.getresponse() as response:
        connection.close()
        return response.status


@pytest.mark.parametrize(("path", "body"), [("/", None), ("/requests", "{}"), ("/upload", "a,b")])
def test_only_its_own_page_with_the_token_is_answered(address, path, body):
    own = f"{path}?{address.query}"
    assert status(address, own, body) == status(address, own, body, Origin=f"http://{address.netloc}") == 200
    assert status(address, path, body) == status(address, own[:-1], body) == 403
    assert status(address, own, body, Host=f"elsewhere.invalid:{address.port}") == 403
    for origin in ("http://elsewhere.invalid", "null", f"http://127.0.0.1:{address.port + 1}"):
        assert status(address, own, body, Origin=origin) == 403


def test_it_serves_no_file_and_survives_nonsense(address):
    assert status(address, f"/pyproject.toml?{address.query}") == 404
    assert [status(address, f"/requests?{address.query}", body) for body in ("{", "3", "{}")] == [
        400,
        400,
        200,
    ]


def test_the_command_will_not_write_over_its_table_or_take_a_busy_port(
    address, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    TABLE.to_csv("loans.csv", index=False)
    edit = ["edit", "loans.csv", "--target", "default", "--no-browser"]
    assert run([*edit, "--recipe", "loans.csv"]) == 2 and "would be overwritten" in capsys.readouterr().err
    assert run([*edit, "--port", str(address.port)]) == 1 and "Cannot listen" in capsys.readouterr().err


def asker(history):
    session = Session(history)

    def ask(do, **request):
        reply = session.respond({"do": do, "revision": history.revision, **request})
        return json.loads(json.dumps(reply, allow_nan=False))

    return ask


@pytest.mark.parametrize("name", OUTCOMES)
def test_every_column_can_be_opened_and_split_for_every_outcome(name):
    ask = asker(History(TABLE, {**COLUMNS, **OUTCOMES[name], "cv": 2, "test_size": 0.2}))
    assert sorted(each["column"] for each in ask("node", node=0)["candidates"]) == sorted(FEATURES)
    for column in FEATURES:
        opened = ask("column", node=0, column=column)
        assert len(opened["preview"]["branches"]) == 2 and (opened.get("bins") or opened["levels"])
        assert ask("split", node=0, column=column)["view"]["about"].startswith("2 leaves")
    assert "error" not in ask("grow", node=0)


def test_a_bad_request_becomes_a_sentence_and_names_no_file(tmp_path):
    ask = asker(History(TABLE, {**COLUMNS, "target": "default", "test_size": 0}, file=tmp_path / "r.json"))
    assert "no action" in ask("save")["error"] and "no node 7" in ask("lock", node=7)["error"]
    assert "error" not in ask("finish", path=str(tmp_path / "other"), model=str(tmp_path / "other"))
    assert {path.name for path in tmp_path.iterdir()} == {"r.json", "r.model.json", "r.report.html"}


def test_a_finish_that_fails_leaves_the_test_rows_sealed(tmp_path):
    history = History(TABLE, {**COLUMNS, "target": "default", "test_size": 0.2}, file=tmp_path / "r.json")
    asker(history)("split", node=0, column="age")
    (tmp_path / "r.model.json").mkdir()
    assert "error" in asker(history)("finish") and history.about_test[0] == "test rows sealed"
    assert "tested" not in (tmp_path / "r.json").read_text("utf-8")


def test_the_page_shows_the_models_numbers_the_cut_in_use_and_the_targets_units():
    history = History(TABLE, {**COLUMNS, "target": "loss", "test_size": 0, "cv": 2})
    ask = asker(history)
    ask("split", node=0, column="age", at=60)
    view = ask("split", node=1, column="insured")["view"]
    old = history.tree.nodes.right[0]
    assert f"#{old} · {sum(TABLE.age > 60)} rows" in view["picture"] and view["measure"] == "RMSE"
    assert ask("node", node=2)["heading"].startswith(f"Leaf {old} ")
    [in_use] = [each for each in ask("node", node=0)["candidates"] if each["is_current"]]
    errors = TABLE.loss - TABLE.loss.groupby(TABLE.age > 60).transform("mean")
    fall = TABLE.loss.std(ddof=0) - errors.std(ddof=0)
    assert (in_use["question"], in_use["gain"]) == ("≤ 60", f"RMSE −{fall:.3g}")


@pytest.mark.parametrize(
    ("options", "step", "reason"),
    [
        ({}, {"do": "lock"}, "is locked"),
        ({}, {"do": "grow", "max_depth": 0, "drop": FEATURES}, "no column is ticked"),
        ({"max_depth": 1}, {"do": "split", "column": "age"}, "max_depth=1"),
        ({"max_leaf_nodes": 2}, {"do": "split", "column": "age"}, "max_leaf_nodes=2"),
        ({"min_samples_leaf": 150}, {"do": "split", "column": "age"}, "within the limits"),
    ],
)
def test_growing_nothing_gives_the_true_reason(options, step, reason):
    ask = asker(History(TABLE, {**COLUMNS, "target": "default", "test_size": 0, "cv": 2, **options}))
    ask(**step, node=0)
    assert reason in ask("grow", node=0)["said"]


def test_a_large_tree_is_drawn_in_part_around_the_chosen_node():
    history = History(TABLE, {**COLUMNS, "target": "loss", "test_size": 0, "prune": "none", "cv": 2})
    view = asker(history)("grow", node=0)["view"]
    stage = history.stage
    assert len(view["nodes"]) < 30 < len(stage.nodes)
    deepest = stage.numbers[stage.nodes.depth.argmax()]
    view = asker(history)("show", chosen=deepest)["view"]
    assert view["chosen"] == deepest and f"#{deepest} " in view["picture"] and view["above"] is not None


@pytest.mark.parametrize("room", [[860, 580], [1500, 850], "wide"])
def test_a_large_tree_is_drawn_to_fit_the_page(room):
    history = History(TABLE, {**COLUMNS, "target": "loss", "test_size": 0, "prune": "none", "cv": 2})
    picture = asker(history)("grow", node=0, room=room)["view"]["picture"]
    width, height = map(float, re.search(r'viewBox="0 0 (\S+) ([^"]+)"', picture).groups())
    most = [760, 520] if room == "wide" else room
    assert most[0] / 2 < width <= most[0] and height <= most[1]
