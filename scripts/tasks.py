"""What scripts/setup, scripts/demo and scripts/test do, on any system. It needs only the standard library."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def setup(extras: str = "") -> None:
    """Install this checkout into .venv, unless nothing has changed since that was done."""
    stamp = VENV / f"installed-{extras}"
    sources = [
        ROOT / "pyproject.toml",
        ROOT / "CMakeLists.txt",
        *ROOT.glob("src/**/*"),
        *ROOT.glob("native/**/*"),
    ]
    changed = max(path.stat().st_mtime for path in sources if path.is_file() and path.suffix != ".pyc")
    if stamp.exists() and changed <= stamp.stat().st_mtime:
        return
    if not PYTHON.exists():
        if sys.version_info < (3, 11):  # noqa: UP036
            sys.exit("cleartree needs Python 3.11 or later. Set PYTHON to one that is.")
        _run(sys.executable, "-m", "venv", VENV)
    print("Installing cleartree into .venv. Compiling takes a minute or two.", file=sys.stderr)
    _run(PYTHON, "-m", "pip", "install", "--quiet", "--no-compile", f".[{extras}]" if extras else ".")
    stamp.touch()
    (VENV / "installed-").touch()


def demo(*arguments: str) -> None:
    setup()
    sample = ["examples/breast_cancer.csv", "--target", "diagnosis", "--positive", "malignant"]
    _hand_over("cleartree", "fit", *sample, *arguments)


def test(*arguments: str) -> None:
    setup("test")
    # Every core has a worker of its own, so the threads of linear algebra would only wait on each other.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    _hand_over("pytest", "--quiet", "--numprocesses", "auto", "--dist", "loadfile", *arguments)


def _run(*command: object) -> None:
    if status := subprocess.call(list(map(str, command))):
        sys.exit(status)


def _hand_over(*module: str) -> None:
    if os.name == "nt":  # There, exec would give the prompt back while the program still ran.
        _run(PYTHON, "-m", *module)
    else:
        os.execv(PYTHON, [PYTHON, "-m", *module])


if __name__ == "__main__":
    os.chdir(ROOT)
    {"setup": setup, "demo": demo, "test": test}[sys.argv[1]](*sys.argv[2:])
