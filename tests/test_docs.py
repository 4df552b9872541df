"""The manual's examples run, and its links lead somewhere."""

import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest

import cleartree
from cleartree.cli import run
from cleartree.outcomes import registry

ROOT = Path(__file__).parent.parent
PAGES = [page for folder in (".", "docs", "examples") for page in sorted((ROOT / folder).glob("*.md"))]


def examples(page):
    for language, body in re.findall(
        r"^```(python|sh)\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S
    ):
        if language == "python":
            yield language, body
        else:
            lines = body.replace("\\\n", " ").splitlines()
            yield from ((language, line) for line in lines if line.startswith("cleartree "))


@pytest.mark.parametrize("page", [page for page in PAGES if any(examples(page))], ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    namespace = {}
    for language, source in examples(page):
        if language == "python":
            exec(compile(source, page.name, "exec"), namespace)
        else:
            assert run(shlex.split(source, comments=True)[1:]) == 0, source


def test_the_worked_example_of_an_outcome_gives_a_whole_one(tmp_path, monkeypatch):
    exec(dict(examples(ROOT / "docs/contributing.md"))["python"], made := {})
    monkeypatch.setattr(registry, "OUTCOMES", {"share": made["SHARES"], **registry.OUTCOMES})
    x = np.arange(600) % 10
    table = {"x": x, "won_share": np.where(x > 4, 0.75, 0.25)}
    result = cleartree.fit(table, "won_share")
    result.report(tmp_path / "report.html")
    result.model.save(tmp_path / "model.json")
    model, draft = cleartree.load(tmp_path / "model.json"), cleartree.Draft(table, "won_share")
    draft.split(0, "x")
    for shown in (result, model.rules(), draft.model, (tmp_path / "report.html").read_text("utf-8")):
        assert "75.0%" in str(shown)
    assert model.task == "share" and "0.75" in model.to_sql()
    # One leaf says about a half, from which both shares diverge by this much.
    one_leaf = 0.75 * np.log(1.5) + 0.25 * np.log(0.5)
    assert model._tree.training.sizes[0].loss == pytest.approx(one_leaf, rel=0.02)
    assert model.collapse(0).evaluate(table).divergence == pytest.approx(one_leaf, rel=0.02)
    with pytest.raises(cleartree.OptionError, match="does not work with objective='divergence'"):
        cleartree.fit(table, "won_share", search="lookahead")
    with pytest.raises(cleartree.DataError, match="from 0 to 1"):
        cleartree.fit(table | {"won_share": x}, "won_share")


def prose_of(page):
    return re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.S)


def anchors_in(page):
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.M)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)", prose_of(page)):
        target = page.parent / name if name else page
        assert target.exists() and (not anchor or anchor in anchors_in(target)), f"{name}#{anchor}"
