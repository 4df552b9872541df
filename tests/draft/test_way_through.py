"""From a spreadsheet to a finished tree on the page alone, in a real browser."""

import shlex
import sqlite3
import subprocess
import sys

import numpy as np
import openpyxl
import pandas as pd
import pytest
from playwright.sync_api import expect
from pptx import Presentation

import cleartree
from cleartree.cli import run
from tests.draft.editing import edit_command, expect_leaves, press
from tests.export.spreadsheets import paste, recalculated

MARKUP = "<img src=x onerror=alert(1)>"


def customers(rows, seed):
    rng = np.random.default_rng(seed)
    age, size = rng.integers(18, 80, rows), rng.choice(["tall", "grande", "venti"], rows)
    risk = 0.05 + 0.5 * (age < 35) + 0.35 * (size == "venti")
    return pd.DataFrame(
        {
            "customer id": np.arange(rows) + 1000,
            "age": age,
            "cup": size,
            "branch": rng.integers(1, 5, rows),
            MARKUP: rng.normal(size=rows).round(2),
            "joined": [f"{day:02}/{month:02}/2020" for day, month in rng.integers(1, 13, (rows, 2))],
            "w": rng.uniform(0.5, 2, rows).round(2),
            "left": np.where(rng.random(rows) < risk, "yes", "no"),
        }
    )


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("way")


@pytest.fixture(scope="module")
def address(folder):
    with edit_command(folder) as address:
        yield address


@pytest.fixture
def page(tabs, address):
    page = tabs(address)
    press(page, "1. Table")
    return page


def settle(page):
    expect(page.locator('[aria-busy="true"]')).to_have_count(0)


def choose(page, key, words):
    settle(page)
    page.locator(f'select[data-key="{key}"]').select_option(label=words)
    settle(page)


def give(page, screen, path):
    with page.expect_file_chooser() as chooser:
        page.locator(screen).get_by_role("button", name="Choose a file").click()
    chooser.value.set_files(path)


def downloaded(page, name, folder):
    with page.expect_download() as download:
        page.locator(".results .tile").filter(has=page.get_by_text(name, exact=True)).click()
    download.value.save_as(path := folder / download.value.suggested_filename)
    return path


def finish(page):
    press(page, "Finish")
    page.get_by_role("dialog").get_by_role("button", name="Finish").click()
    expect(page.get_by_role("heading", name="Download")).to_be_visible()
    return page.frame_locator("iframe").locator("body")


def test_from_a_workbook_to_a_recalculated_workbook(page, folder, tmp_path, monkeypatch):
    table, later = customers(600, 0), customers(80, 1)
    with pd.ExcelWriter(book := tmp_path / "our customers.xlsx") as sheets:
        pd.DataFrame({"a": [1, 2], "b": [3, 4]}).to_excel(sheets, sheet_name="Totals", index=False)
        table.to_excel(sheets, sheet_name="Rows", index=False)
    give(page, ".start", book)
    expect(page.get_by_role("heading", name=book.name)).to_be_visible()
    choose(page, "Sheet", "Rows")
    expect(page.get_by_role("alert")).to_contain_text("can be read two ways")
    press(page, "Read the day first")
    expect(page.get_by_role("row", name="customer id")).to_contain_text("Left out: identifiers")
    expect(page.get_by_role("button", name="Start from one leaf")).to_be_disabled()
    choose(page, "Target", "left")
    choose(page, "Weights", "w")
    choose(page, "Type of branch", "Categories")
    page.get_by_label(f"Use {MARKUP}").uncheck()
    choose(page, "Type of cup", "Ordered")
    for level in ("venti", "venti", "grande", "grande", "venti"):
        press(page, f"Move {level} down")
    press(page, "Use this order")
    expect(page.get_by_role("row", name="cup")).to_contain_text("tall, grande and venti")
    page.get_by_label("Find nine cases in ten").check()
    press(page, "Start from the automatic tree")

    options = {"sheet": "Rows", "date_format": "%d/%m/%Y", "weight": "w", "categorical": "branch"}
    options |= {"drop": MARKUP, "ordinal": {"cup": ["tall", "grande", "venti"]}, "min_sensitivity": 0.9}
    expected = cleartree.fit(book, "left", **options)
    assert expected.model.n_leaves > 2
    expect_leaves(page, expected.model.n_leaves)
    report = finish(page)
    expect(report).to_contain_text(f"{expected.evaluation.sensitivity:.2%}")
    expect(page.locator(".folder")).to_contain_text(str(folder / "cleartree-work"))
    assert page.locator("img").count() == 0

    later = later.assign(joined="25/12/2021")
    answers = expected.model.predict(later).tolist()
    assert len(set(answers)) == 2
    model = cleartree.load(downloaded(page, "Model", tmp_path))
    assert model.predict(later).tolist() == answers
    workbook = openpyxl.load_workbook(downloaded(page, "Workbook", tmp_path))
    del workbook["Picture"]
    rows = workbook["Rows"]
    paste(rows, later.to_dict("list"), rows[rows.sheet_view.selection[-1].activeCell].column)
    (tmp_path / "pasted").mkdir()
    workbook.save(pasted := tmp_path / "pasted" / "rows.xlsx")
    assert [row[0] for row in recalculated(pasted)["Rows"][1 : len(later) + 1]] == answers
    later.to_sql("data", database := sqlite3.connect(":memory:"))
    assert pd.read_sql(downloaded(page, "SQL", tmp_path).read_text(), database).prediction.tolist() == answers
    assert (
        downloaded(page, "Rules", tmp_path).read_text(encoding="utf-8").split() == str(model.rules()).split()
    )
    assert downloaded(page, "Card", tmp_path).read_bytes().startswith(b"%PDF")
    assert downloaded(page, "Picture", tmp_path).read_bytes().startswith(b"\x89PNG")
    assert len(Presentation(downloaded(page, "Slide", tmp_path)).slides[0].shapes) > model.n_leaves
    assert "Tree for left" in downloaded(page, "Report", tmp_path).read_text(encoding="utf-8")

    later.drop(columns="left").to_excel(tmp_path / "new.xlsx", index=False)
    give(page, ".results", tmp_path / "new.xlsx")
    scored = pd.read_excel(downloaded(page, "Download new.scored.xlsx", tmp_path), engine="openpyxl")
    assert scored.prediction.tolist() == answers and scored["customer id"].equals(later["customer id"])
    expect(page.locator(".report .message")).to_be_empty()
    later.to_csv(tmp_path / "known.csv", index=False)
    give(page, ".results", tmp_path / "known.csv")
    expect(page.locator(".report .message")).to_contain_text("known.csv")
    expect(report).to_contain_text(f"{np.average(later.left == answers, weights=later.w):.2%}")

    command, python = page.locator(".code pre").all_text_contents()
    monkeypatch.chdir(tmp_path)
    (saved,) = (folder / "cleartree-work").glob("our*.model.json")
    saved.unlink()
    assert run(shlex.split(command)[1:]) == 0 and str(cleartree.load(saved)) == str(model)
    exec(python, names := {})
    assert str(names["result"].model) == str(model)


def test_starting_again_keeps_the_earlier_work_and_knows_that_its_scores_were_seen(page):
    page.get_by_role("button", name="Which tumours are malignant?").click()
    press(page, "Start from one leaf")
    expect_leaves(page, 1)
    page.keyboard.press("s")
    expect_leaves(page, 2)
    finish(page)
    press(page, "2. Columns")
    page.get_by_label("Describe segments").check()
    press(page, "Start from the automatic tree")
    expect(page.locator(".editor .title small")).to_contain_text("test scores seen")
    expect(page.locator(".python pre")).to_contain_text("algorithm='chaid'")
    press(page, "1. Table")
    expect(recent := page.get_by_role("button", name="diagnosis in breast_cancer.csv")).to_have_count(2)
    recent.last.click()
    expect_leaves(page, 2)
    page.reload()
    expect_leaves(page, 2)


def test_a_time_to_an_event_is_asked_about_and_another_tab_is_refused(page, tabs, address):
    page.get_by_role("button", name="How long until a relapse?").click()
    expect(page.get_by_role("row", name="relapsed")).to_contain_text("the status")
    page.get_by_label("Predict it").check()
    expect(page.get_by_role("alert")).to_contain_text("looks like a time to an event")
    press(page, "Allow for censoring")
    expect(page.get_by_label("Time to an event")).to_be_checked()
    other = tabs(address)
    expect(other.get_by_role("row", name="relapsed")).to_be_visible()
    press(page, "Start from one leaf")
    expect(page.locator(".python pre")).to_contain_text("event='relapsed'")
    press(other, "Start from one leaf")
    expect(other.get_by_role("alert")).to_contain_text("Another tab")


def test_the_page_asks_where_the_command_would_stop_and_can_quit(tabs, tmp_path):
    customers(100, 0).to_csv(tmp_path / "t.csv", index=False)
    command = [sys.executable, "-m", "cleartree", "edit", "t.csv", "-t", "left", "--cv", "2", "--no-browser"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as process:
        try:
            page = tabs(process.stdout.readline().strip())
            press(page, "Read the month first")
            press(page, "Start from one leaf")
            expect(page.locator(".python pre")).to_contain_text("cv=2")
            press(page, "Quit")
            expect(page.get_by_role("heading", name="The editor has stopped")).to_be_visible()
            assert process.wait(60) == 0
        finally:
            process.kill()
