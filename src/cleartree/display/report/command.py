"""The command that made a report, as far as the report may quote it."""

import ast
import os
import re
import shlex

_STRING = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\"""")
_ROOTED = re.compile(r"[/\\~]|[A-Za-z]:[/\\]|\w+://")
_JOINED_FLAG = re.compile(r"(--[a-z-]+=|-[a-z]|)(.*)", re.DOTALL)
_SEPARATOR = re.compile(r"[/\\]")


def without_folders(command: str) -> str:
    """A shell command or a Python call, with each path cut down to its last part."""
    if not command.startswith("cleartree "):
        return _STRING.sub(lambda found: repr(last_part(ast.literal_eval(found[0]))), command)
    arguments = shlex.split(command)
    return shlex.join(
        _JOINED_FLAG.sub(lambda found: found[1] + last_part(found[2]), each) for each in arguments
    )


def last_part(text: str) -> str:
    """A label such as "N/A" is no path, since it starts at no root and in no folder."""
    parts = [part for part in _SEPARATOR.split(text) if part]
    return parts[-1] if parts and (_ROOTED.match(text) or os.access(parts[0], os.F_OK)) else text
