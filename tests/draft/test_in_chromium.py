"""The page of `cleartree edit`, in a real browser."""

import json

import pytest
from playwright.sync_api import expect

import cleartree
from tests.draft.editing import edit_command, expect_branch_rows, expect_leaves, open_column, press
from tests.draft.tables import loans

MARKUP = "<img src=x onerror=alert(1)>"
TABLE = loans()[["age", "income", "home", "default"]].replace({"other": MARKUP})
ARGUMENTS = ["loans.csv", "--target", "default", "--test-data", "later.csv", "--cv", "3"]
RECIPE = "loans-default.recipe.json"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("editing")
    TABLE.to_csv(folder / "loans.csv", index=False)
    loans(100, seed=1).to_csv(folder / "later.csv", index=False)
    return folder


@pytest.fixture(scope="module")
def address(folder):
    with edit_command(folder, *ARGUMENTS) as address:
        yield address


@pytest.fixture
def page(tabs, address, folder):
    """Emptying the recipe, as a person may in a text editor, starts the draft afresh."""
    (folder / RECIPE).write_text("[]")
    page = tabs(address)
    expect_leaves(page, 1)
    return page


def steps(folder):
    return json.loads((folder / RECIPE).read_text(encoding="utf-8"))["steps"]


def test_a_tree_is_built_and_finished_with_the_mouse(page, folder, monkeypatch):
    open_column(page, "age")
    box = page.locator(".along").bounding_box()
    page.mouse.move(box["x"] + box["width"] * 0.3, box["y"] + 40)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] * 0.6, box["y"] + 40, steps=4)
    page.mouse.up()
    cut = int(page.locator(".cut input").input_value())
    assert (TABLE.age <= cut).mean() == pytest.approx(0.6, abs=0.02)
    expect_branch_rows(page, sum(TABLE.age <= cut), sum(TABLE.age > cut))
    page.locator(".cut input").fill("99")
    expect(page.locator(".branches")).to_contain_text("would be empty")
    page.locator(".cut input").fill("30")
    press(page, "Split")
    expect_leaves(page, 2)

    old = TABLE[TABLE.age > 30]
    open_column(page, "home")
    page.get_by_label(f"{MARKUP} to branch C").check()
    page.get_by_label("Missing values").select_option("a branch of their own")
    expect(page.locator(".branches .branch").nth(2)).to_contain_text(f"{sum(old.home == MARKUP)} rows")
    expect(page.locator(".branches .branch").nth(3)).to_contain_text(f"{old.home.isna().sum()} rows")
    press(page, "Split")
    expect_leaves(page, 5)
    press(page, "Undo")
    expect_leaves(page, 2)
    press(page, "Redo")
    expect_leaves(page, 5)

    page.get_by_role("treeitem", name="Node 1,").click()
    expect(page.get_by_role("heading", name="Leaf 1")).to_be_visible()
    page.get_by_label("Label", exact=True).fill(MARKUP)
    page.keyboard.press("Enter")
    expect(page.get_by_role("treeitem", name="Node 1,")).to_contain_text("<img")
    page.get_by_label("Let Grow use income").uncheck()
    page.get_by_label("How far to grow").select_option("one level, unpruned")
    press(page, "Grow")
    expect_leaves(page, 6)
    assert [step["do"] for step in steps(folder)] == ["split", "split", "label", "grow", "grow"]
    assert page.locator("img").count() == 0

    press(page, "Finish")
    page.get_by_role("dialog").get_by_role("button", name="Finish").click()
    report = page.frame_locator("iframe").locator("body")
    expect(report).to_contain_text("chosen by hand")
    monkeypatch.chdir(folder)
    exec(page.locator(".python pre").text_content(), names := {})
    result, saved = names["draft"].finish(), cleartree.load("loans-default.model.json")
    assert str(saved) == str(result.model) and "income" not in str(saved)
    expect(report).to_contain_text(f"{result.evaluation.accuracy:.2%}")
    written = {path.name for path in folder.iterdir()} - {"loans.csv", "later.csv"}
    assert written == {RECIPE, "loans-default.model.json", "loans-default.report.html"}


def test_every_action_has_a_key(page, folder):
    def keys(*names, leaves):
        for name in names:
            page.keyboard.press(name)
            expect(page.locator('[aria-busy="true"]')).to_have_count(0)
        expect_leaves(page, leaves)

    keys("Enter", "Enter", leaves=1)
    expect(page.locator(".splitter")).to_be_visible()
    before = int(page.locator(".cut input").input_value())
    keys("Tab", "ArrowRight", "ArrowRight", "Enter", leaves=2)
    keys("l", "ArrowLeft", "s", leaves=3)
    keys("ArrowUp", "c", leaves=2)
    keys("Control+z", leaves=3)
    keys("Control+y", "n", "A", "Enter", leaves=2)
    keys("ArrowUp", "g", leaves="")
    young = {"age": f"<= {before + 2}"}
    assert [(step["do"], step.get("where")) for step in steps(folder)] == [
        ("split", None),
        ("lock", {"age": f"> {before + 2}"}),
        ("split", young),
        ("collapse", young),
        ("label", young),
        ("grow", None),
    ]


def test_no_click_or_label_is_lost_or_doubled(page, folder):
    open_column(page, "age")
    page.locator(".cut input").fill("30")
    page.get_by_role("button", name="Split", exact=True).dblclick(delay=80)
    expect_leaves(page, 2)
    label = page.get_by_label("Label", exact=True)
    for node, text in ((1, "Decline"), (2, "Approve"), (1, "Never mind")):
        box = page.get_by_role("treeitem", name=f"Node {node},").bounding_box()
        page.mouse.click(box["x"] + 20, box["y"] + 10, delay=150)  # The last label is saved meanwhile.
        label.fill(text)
    page.keyboard.press("Escape")
    expect(label).to_have_value("Decline")

    page.get_by_role("treeitem", name="Node 0,").click()
    expect(page.get_by_role("heading", name="Node 0")).to_be_visible()
    open_column(page, "home")
    expect(page.locator(".apply")).to_contain_text("takes away the labels “Decline” and “Approve”")
    press(page, "Collapse")
    press(page, "Cancel")
    expect_leaves(page, 2)
    assert steps(folder) == [
        {"do": "split", "column": "age", "at": 30},
        {"do": "label", "where": {"age": "<= 30"}, "text": "Decline"},
        {"do": "label", "where": {"age": "> 30"}, "text": "Approve"},
    ]
    press(page, "Collapse")
    press(page, "Go ahead")
    expect_leaves(page, 1)


def test_the_cards_of_a_wide_tree_can_be_read(page):
    page.get_by_label("How far to grow").select_option("one level, unpruned")
    page.set_viewport_size({"width": 800, "height": 600})
    for leaves in (2, 4, 7):  # One of the four cannot be split.
        press(page, "Grow")
        expect_leaves(page, leaves)
    sizes = "all => all.map(text => parseFloat(getComputedStyle(text).fontSize) * text.getScreenCTM().a)"
    assert min(page.locator(".frame text").evaluate_all(sizes)) >= 10


def test_a_second_tab_cannot_overwrite_the_first(page, tabs, address, folder):
    other = tabs(address)
    expect_leaves(other, 1)
    page.keyboard.press("s")
    expect_leaves(page, 2)
    other.get_by_role("button", name="Lock").dispatch_event("click")  # With no focus, which would catch up.
    expect(other.get_by_role("alert")).to_contain_text("changed elsewhere")
    expect_leaves(other, 2)
    assert [step["do"] for step in steps(folder)] == ["split"]


@pytest.mark.slow
def test_a_reload_and_a_restart_resume(tabs, folder, tmp_path):
    arguments = [*ARGUMENTS, "--recipe", str(tmp_path / "steps.json")]
    with edit_command(folder, *arguments) as address:
        page = tabs(address)
        expect_leaves(page, 1)
        page.keyboard.press("s")
        expect_leaves(page, 2)
        page.reload()
        expect_leaves(page, 2)
    press(page, "Undo")
    expect(page.get_by_role("alert")).to_contain_text("The editor has stopped")
    with edit_command(folder, *arguments) as address:
        page.goto(address)
        expect_leaves(page, 2)
        press(page, "Undo")
        expect_leaves(page, 1)
