"""The model file: versioned JSON under a checksum. docs/model-format.md describes it."""

import hashlib
import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

from cleartree._support.errors import DataError
from cleartree._support.files import PathLike, write_whole
from cleartree._support.text import printable
from cleartree.tree.file.checks import check_tree
from cleartree.tree.file.members import MIGRATIONS, TREE, Document
from cleartree.tree.file.values import Damage, require
from cleartree.tree.fitted import FittedTree
from cleartree.tree.schema import Target

FORMAT = "cleartree"
VERSION = 2
MOST_BYTES = 256 * 2**20

_TOO_LARGE = f"is larger than the {MOST_BYTES >> 20} MiB that a model file may be"
_WAY_OUT = "Use an intact copy, or make the model again with `cleartree fit DATA --target COLUMN -o MODEL`."


def save(tree: FittedTree, path: PathLike) -> None:
    try:
        check_tree(tree)  # A file that would not load is better refused while the model is still at hand.
        document = {"format": FORMAT, "version": VERSION, **cast(Document, TREE.write(tree))}
        content = (_laid_out(document | {"checksum": checksum(document)}) + "\n").encode()
    except (Damage, UnicodeEncodeError) as error:
        raise DataError(f"Cannot save {os.fspath(path)}: {printable(str(error))}.") from error
    if len(content) > MOST_BYTES:
        raise DataError(f"Cannot save {os.fspath(path)}: it {_TOO_LARGE}. Prune the tree first.")
    write_whole(path, content)


def load(path: PathLike, check_outcome: Callable[[Target], None] | None = None) -> FittedTree:
    name = printable(os.fspath(path))
    try:
        with Path(path).expanduser().open("rb") as file:
            too_large = os.fstat(file.fileno()).st_size > MOST_BYTES
            content = b"" if too_large else file.read(MOST_BYTES + 1)  # A pipe does not tell its size.
    except OSError as error:
        raise DataError(f"Cannot read the model {name}: {error.strerror or error}.") from error
    if too_large or len(content) > MOST_BYTES:
        raise DataError(f"{name} {_TOO_LARGE}. Check that it is the model and not the data.")
    try:
        check_tree(tree := _tree_in(_parsed(content, name), name), check_outcome)
    except Damage as error:
        raise DataError(f"The model {name} is damaged: {printable(str(error))}. {_WAY_OUT}") from error
    return tree


def checksum(document: Document) -> str:
    """Of the content and not the bytes, so that new line endings or indentation do no harm."""
    content = {key: value for key, value in document.items() if key != "checksum"}
    text = json.dumps(content, sort_keys=True, separators=(",", ":"), allow_nan=False)
    return hashlib.sha256(text.encode()).hexdigest()


def _parsed(content: bytes, name: str) -> Document:
    try:
        document = json.loads(content, object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError) as error:
        require(f'"{FORMAT}"'.encode() not in content[:100], "it is cut short, or is no longer JSON")
        raise _not_a_model(name) from error
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise _not_a_model(name)
    return document


def _tree_in(document: Document, name: str) -> FittedTree:
    version = document.get("version")
    if type(version) is int and version > VERSION:
        raise DataError(
            f"{name} is in a newer version of the model format than this cleartree reads, which is "
            f"version {VERSION}. Upgrade cleartree."
        )
    if type(version) is not int or version < 1:
        raise Damage(f"its version is not a number from 1 to {VERSION}")
    try:
        intact = document.get("checksum") == checksum(document)
    except (ValueError, RecursionError):  # NaN, infinity or deep nesting, none of which `save` writes.
        intact = False
    require(intact, "it was edited after it was saved, for its checksum does not match")
    fields = {key: value for key, value in document.items() if key not in ("format", "version", "checksum")}
    for earlier in range(version, VERSION):
        fields = MIGRATIONS[earlier](fields)
    tree: FittedTree = TREE.read(fields, "model")
    return tree


def _not_a_model(name: str) -> DataError:
    return DataError(f"{name} is not a cleartree model. Give a file that `cleartree fit -o` or `save` wrote.")


def _without_repeats(pairs: list[tuple[str, Any]]) -> Document:
    require(len(members := dict(pairs)) == len(pairs), "an object names one member twice")
    return members


def _laid_out(value: Any, depth: int = 0) -> str:
    """A line for each array of nodes, column and setting, which reads well and makes short diffs."""
    if isinstance(value, dict) and value and depth < 3:
        lines, brackets = [f'"{key}": {_laid_out(item, depth + 1)}' for key, item in value.items()], "{}"
    elif isinstance(value, list) and value and isinstance(value[0], dict):
        lines, brackets = [_laid_out(item, 3) for item in value], "[]"
    else:
        return json.dumps(value, ensure_ascii=False, allow_nan=False)
    margin = "\n" + "  " * depth
    return f"{brackets[0]}{margin}  " + f",{margin}  ".join(lines) + margin + brackets[1]
