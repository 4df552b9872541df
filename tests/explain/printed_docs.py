"""Pages whose Python blocks are followed by what they print, and the manual's pictures. To refresh:

python -m tests.explain.printed_docs
"""

import io
import os
import re
import shutil
from contextlib import chdir, redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import cleartree
from tests.outcomes.tables import fit

ROOT = Path(__file__).parents[2]
OUTCOME_PAGES = {"rates": "claims", "survival": "relapse", "effects": "trial", "ordered": "recovery"}
PAGES = [
    ROOT / f"docs/{name}.md" for name in ("how-trees-work", "reading-a-tree", "by-hand", "rates", "survival")
]
PICTURE = ROOT / "docs" / "tree.svg"
_EXAMPLE = re.compile(r"(```python\n(.*?)```\n)(\n```text\n.*?```\n)?", re.DOTALL)


def run_page(page):
    """The page as it should be, and the variables that its examples leave."""
    variables = {}

    def run(example):
        with redirect_stdout(io.StringIO()) as printed:
            exec(example[2], variables)
        return example[1] + (f"\n```text\n{printed.getvalue()}```\n" if printed.getvalue() else "")

    with TemporaryDirectory() as scratch, chdir(scratch), patch.dict(os.environ, COLUMNS="100"):
        shutil.copytree(ROOT / "examples", "examples")
        return _EXAMPLE.sub(run, page.read_text("utf-8")), variables


def default_model():
    return cleartree.fit(ROOT / "examples" / "breast_cancer.csv", "diagnosis").model


if __name__ == "__main__":
    default_model().plot(PICTURE)
    for name, table in OUTCOME_PAGES.items():
        fit(table, better="lower" if table == "trial" else None).model.plot(ROOT / f"docs/{name}.svg")
    for page in PAGES:
        page.write_text(run_page(page)[0], "utf-8")
