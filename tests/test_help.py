"""`help()` is a manual: all that is public explains itself, and all but a property has an example."""

import doctest
import inspect
import re
import shutil
import sys
from functools import cached_property
from pathlib import Path

import pytest

import cleartree

ROOT = Path(__file__).parent.parent


def public_members():
    """Each export, and the methods and properties that cleartree itself gives to those that are classes."""
    found = {}
    for name in cleartree.__all__:
        exported = found[name] = getattr(cleartree, name)
        for base in exported.__mro__ if inspect.isclass(exported) else ():
            for member, value in vars(base).items() if base.__module__.startswith("cleartree") else ():
                value = getattr(value, "__func__", value)
                is_code = inspect.isfunction(value) or isinstance(value, property | cached_property)
                ours = getattr(value, "__module__", "cleartree").startswith(("cleartree", "functools"))
                if is_code and ours and not member.startswith("_") and value not in found.values():
                    found.setdefault(f"{name}.{member}", value)
    return found


MEMBERS = public_members()


def gaps(member):
    text = inspect.cleandoc(member.__doc__ or "")
    if isinstance(member, property | cached_property):
        return [] if text.partition("\n\n")[0].endswith(".") else ["a sentence"]
    found = [] if ">>>" in text else ["an example"]
    if inspect.isfunction(member):
        signature = inspect.signature(member)
        prose = text.partition("Examples\n")[0]
        names = [name for name in signature.parameters if name not in ("self", "cls")]
        found += [name for name in names if not re.search(rf"\b{name}\b", prose)]
        found += ["Parameters"] * (bool(names) and "Parameters\n" not in text)
        found += ["Returns"] * (signature.return_annotation not in (None, "None") and "Returns\n" not in text)
    return found


def test_everything_public_has_parameters_returns_and_an_example():
    lacking = [f"{name} lacks {', '.join(gaps(each))}" for name, each in MEMBERS.items() if gaps(each)]
    assert not lacking, "\n".join(lacking)


def examples():
    """All in the source, since what a public member returns has help too."""
    for path in sorted(Path(cleartree.__file__).parent.rglob("*.py")):
        if ">>>" in path.read_text(encoding="utf-8"):
            parts = path.relative_to(Path(cleartree.__file__).parent.parent).with_suffix("").parts
            yield ".".join(parts).removesuffix(".__init__")


@pytest.mark.parametrize("module", list(examples()))
def test_examples_run(module, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    __import__(module)
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    failed, tried = doctest.testmod(sys.modules[module], globs={"cleartree": cleartree}, optionflags=flags)
    assert tried and not failed
