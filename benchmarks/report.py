"""The whole report against dtreeviz's picture of a like tree, and a report of 2,000 leaves in Chromium."""

import logging
import shutil
import tempfile
import time
import warnings
from pathlib import Path

import pandas as pd

import cleartree
from benchmarks.harness import best_time, main, print_table

TABLES = (("spambase", "class"), ("concrete", "compressive_strength"), ("letter", "class"))
LEAVES, MANY_LEAVES = 30, 2000
# dtreeviz has colours for ten classes at most.
MOST_CLASSES = 10


def read(shared: Path, name: str) -> pd.DataFrame:
    return pd.read_parquet(shared / "data" / "suite" / f"{name}.parquet")


def draw_with_dtreeviz(frame: pd.DataFrame, target: str, task: str, path: Path) -> float:
    import dtreeviz
    from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

    features, classify = frame.drop(columns=target), task == "classification"
    values, names = pd.factorize(frame[target]) if classify else (frame[target].to_numpy(), None)
    tree = (DecisionTreeClassifier if classify else DecisionTreeRegressor)(max_leaf_nodes=LEAVES)
    tree.fit(features.to_numpy(), values)
    labels = {"feature_names": list(features), "class_names": [*map(str, names)] if classify else None}
    logging.getLogger("matplotlib.font_manager").disabled = True
    with warnings.catch_warnings(action="ignore"):
        drawer = dtreeviz.model(tree, features.to_numpy(), values, target_name=target, **labels)
        return best_time(lambda: drawer.view().save(str(path)), repeats=2)


def against_dtreeviz(shared: Path, name: str, target: str, folder: Path) -> list[str]:
    frame = read(shared, name)
    if not pd.api.types.is_float_dtype(frame[target]):
        frame = frame[frame[target].isin(frame[target].unique()[:MOST_CLASSES])]
    result = cleartree.fit(frame, target, max_leaf_nodes=LEAVES, prune="best")
    ours = best_time(lambda: result.report(folder / "report.html"))
    theirs = draw_with_dtreeviz(frame, target, result.model.task, folder / "peer.svg")
    size = (folder / "report.html").stat().st_size
    return [
        name,
        str(result.model.n_leaves),
        f"{size / 1e6:.2f} MB",
        f"{ours:.2f} s",
        f"{theirs:.1f} s",
        f"{theirs / ours:.0f}×",
    ]


def large_report(shared: Path, folder: Path) -> list[str]:
    from playwright.sync_api import sync_playwright

    result = cleartree.fit(read(shared, "adult"), "income", max_leaf_nodes=MANY_LEAVES, prune="none")
    path = folder / "large.html"
    writing = best_time(lambda: result.report(path), repeats=1)
    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update", "--disable-gpu"]
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet).new_page()
        steps = []
        for step in (
            # The page goes on unpacking after the browser calls it loaded.
            lambda: (page.goto(path.as_uri()), page.wait_for_function("viewer.matches('.live')")),
            lambda: page.locator("#viewer .cut").first.press("Space"),
            lambda: page.locator("#slider").press("End"),
            lambda: page.get_by_role("button", name="Training rows").press("Enter"),
        ):
            start = time.perf_counter()
            step()
            page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
            steps.append(f"{time.perf_counter() - start:.2f} s")
    return [f"{result.model.n_leaves:,}", f"{path.stat().st_size / 1e6:.1f} MB", f"{writing:.1f} s", *steps]


def run(shared: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        print_table(
            ["Table", "Leaves", "Report size", "Report", "dtreeviz picture", "Sooner by"],
            (against_dtreeviz(shared, name, target, Path(scratch)) for name, target in TABLES),
        )
        print_table(
            ["Leaves", "Report size", "Write", "Load", "Open a branch", "Move the slider", "Sort the rules"],
            [large_report(shared, Path(scratch))],
        )


if __name__ == "__main__":
    main(run)
