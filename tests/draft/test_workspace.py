"""What the page may do before and after the tree: its files, its questions, its limits and cancelling."""

import json
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from importlib.resources import files
from pathlib import Path
from threading import Event, Thread
from urllib.parse import urlsplit

import numpy as np
import pandas as pd
import pytest

import cleartree
from cleartree._support.runtime import announce
from cleartree.draft.editor.folder import LARGEST_UPLOAD
from cleartree.draft.editor.server import Server, listening, own_hosts
from cleartree.draft.editor.workspace import EXAMPLES, Workspace

RNG = np.random.default_rng(0)
X = RNG.normal(size=200).round(2)
TABLE = pd.DataFrame({"x": X, "y": np.where(X + RNG.normal(size=200) > 0, "yes", "no")})
COIN = RNG.integers(0, 2, (2, 200))


@pytest.fixture
def ask(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "scratch").mkdir()
    workspace = Workspace(tmp_path / "work", tmp_path / "scratch", None, {"cv": 2})
    return lambda do, **request: workspace.respond({"do": do, **request})


def uploaded(ask, table, name="t.csv"):
    table.to_csv(file := Path("scratch/upload"), index=False)
    return ask("keep", upload=file, name=name)["upload"]


def finished(ask):
    return ask("finish", revision=ask("show")["view"]["revision"])


@pytest.mark.parametrize("name", EXAMPLES)
def test_each_example_is_in_the_package_and_gives_the_tree_of_fit(ask, name):
    original = Path(__file__).parents[2] / "examples" / name
    assert (files("cleartree.draft.editor") / "examples" / name).read_bytes() == original.read_bytes()
    options = ask("example", name=name)["options"]
    assert ask("start", options=options, grown=True)["has_work"]
    offered = [what for what, _ in finished(ask)["downloads"]]
    model, expected = (
        cleartree.load(ask("download", what="Model")["file"]),
        cleartree.fit(original, cv=2, **options),
    )
    assert model.n_leaves > 1 and (model.predict(original) == expected.model.predict(original)).all()
    assert ("Card" in offered) == (len(model.classes) == 2)


@pytest.mark.parametrize(
    ("table", "options", "count"),
    [
        (TABLE.assign(day=[f"0{1 + at % 9}/0{1 + at % 7}/2020" for at in range(200)]), {"target": "y"}, 2),
        (TABLE.assign(y=np.where(np.arange(200) % 20, X + 10, -999)), {"target": "y"}, 2),
        (TABLE.assign(y=TABLE.y.where(COIN[0] > 0, TABLE.y.str.upper())), {"target": "y"}, 2),
        (
            TABLE.assign(time=np.exp(X + COIN[0]).round(2), died=COIN[0], status=COIN[1]),
            {"target": "time"},
            3,
        ),
        (TABLE.assign(arm=np.where(COIN[0], "red", "blue")), {"target": "y", "treatment": "arm"}, 2),
    ],
    ids=["dates", "a code", "spellings", "two statuses", "the control"],
)
def test_a_stop_is_a_question_and_each_of_its_buttons_leads_on(ask, table, options, count):
    ask("open", upload=uploaded(ask, table))
    asked = ask("columns", options=options)
    assert asked["question"] == ask("start", options=options)["question"]
    assert len({choice["label"] for choice in asked["choices"]}) == count
    for choice in json.loads(json.dumps(asked["choices"])):
        assert "columns" in ask("columns", options=choice["options"])


def test_a_database_offers_its_tables_and_takes_no_other_query(ask):
    with closing(sqlite3.connect("scratch/upload")) as database:
        TABLE.to_sql("all", database, index=False)
        TABLE[:50].to_sql("some", database, index=False)
    ask("open", upload=ask("keep", upload=Path("scratch/upload"), name="two.db")["upload"])
    _, some = ask("columns")["choices"]
    assert ask("columns", options=some["options"])["about"].startswith("50 rows")
    assert "cannot set" in ask("columns", options={"query": "SELECT * FROM some"})["error"]


def test_the_page_names_no_path(ask, tmp_path):
    TABLE.to_csv(own := tmp_path / "own.csv", index=False)
    for do in ("keep", "open", "example", "resume"):
        assert "error" in ask(do, upload=str(own), name=str(own))
    ask("open", upload=uploaded(ask, TABLE, "../../up.csv"))
    for option in ("test_data", "codebook", "recipe", "scheduler"):
        assert "cannot set" in ask("start", options={"target": "y", option: str(own)})["error"]
    assert [path.relative_to(tmp_path).as_posix() for path in tmp_path.rglob("up.csv")] == [
        "work/tables/up.csv"
    ]


def test_a_table_of_the_same_name_replaces_no_work(ask, tmp_path):
    for table in (TABLE, TABLE[:150], TABLE):
        ask("open", upload=uploaded(ask, table))
        ask("start", options={"target": "y"}, grown=True)
    assert {path.name for path in (tmp_path / "work/tables").iterdir()} == {"t.csv", "t-2.csv"}
    (tmp_path / "work/broken.recipe.json").write_text("{")
    recent = ask("state")["recent"]
    assert sorted(title for _, title, _ in recent) == ["y in t-2.csv", "y in t.csv", "y in t.csv"]
    assert all(ask("resume", name=key)["options"] == {"target": "y"} for key, _, _ in recent)


def test_a_table_whose_outcome_is_still_blank_is_scored_all_the_same(ask):
    ask("open", upload=uploaded(ask, TABLE))
    ask("start", options={"target": "y"}, grown=True)
    finished(ask)
    reply = ask("score", upload=uploaded(ask, TABLE.assign(y=None), "new.csv"))
    assert "report" not in reply and "could not be evaluated" in reply["notices"][-1]
    assert pd.read_csv(reply["file"]).x.equals(TABLE.x)


@contextmanager
def serving(respond):
    """Gives a function that sends a request, and gives the status and the body of its response."""
    with listening(0) as listener:
        server = Server(listener, "the page")
        (answering := Thread(target=server.answer, args=(respond,))).start()
        address = urlsplit(server.address)

        def send(path, body=None, query=address.query, extra="", **headers):
            with closing(HTTPConnection(address.hostname, address.port, timeout=60)) as connection:
                connection.request("GET" if body is None else "POST", f"{path}?{query}{extra}", body, headers)
                response = connection.getresponse()
                return response.status, response.read()

        try:
            yield send
        finally:
            server.stop()
            answering.join()


def test_too_large_an_upload_is_refused_before_it_is_sent():
    heard = []
    with serving(lambda request: heard.append(request["upload"].read_bytes()) or {}) as send:
        status, words = send("/upload", b"", **{"Content-Length": str(LARGEST_UPLOAD + 1)})
        assert status == 413 and b"500 MB" in words
        assert send("/upload", b"0\r\n\r\n", **{"Transfer-Encoding": "chunked"})[0] == 411
        assert send("/upload", b"a,b")[0] == 200
    assert heard == [b"a,b"]


def test_only_a_file_that_was_offered_is_sent_and_only_with_the_token(tmp_path):
    (file := tmp_path / "tree.sql").write_text("SELECT 1")
    with serving(lambda _: {"file": file}) as send:
        offered = "&file=" + json.loads(send("/requests", "{}")[1])["file"]
        assert send("/download", extra=offered) == (200, b"SELECT 1")
        assert send("/download", query="", extra=offered)[0] == 403
        assert send("/download", extra=offered, Origin="null")[0] == 403
        assert send("/download", extra="&file=tree.sql")[0] == 404


def test_long_work_shows_its_step_and_can_be_cancelled():
    started, go_on = Event(), Event()

    def respond(_):
        announce("Growing")
        started.set()
        go_on.wait(60)
        announce("Pruning")
        return {"done": True}

    with serving(respond) as send, ThreadPoolExecutor() as pool:
        work = pool.submit(send, "/requests", "{}")
        started.wait(60)
        assert json.loads(send("/requests", '{"do": "progress"}')[1]) == {"step": "Growing"}
        send("/requests", '{"do": "cancel"}')
        go_on.set()
        assert json.loads(work.result()[1])["cancelled"]
        assert json.loads(send("/requests", "{}")[1]) == {"done": True}


def test_on_port_80_a_host_needs_no_port():
    assert "127.0.0.1" in own_hosts(80) and "127.0.0.1" not in own_hosts(8080)


def test_a_lack_of_memory_is_not_called_a_fault_of_the_program(ask, monkeypatch):
    def exhausted(*_):
        raise MemoryError

    monkeypatch.setattr(Workspace, "_answer", exhausted)
    assert ask("show")["error"] == "There is not enough memory. Use a sample of the table."
