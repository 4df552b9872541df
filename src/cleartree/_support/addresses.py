"""The address of a database server, and keeping its password out of everything that is shown or saved."""

import os
import re
from urllib.parse import unquote

# By address, those that were taken off the command line before anything could repeat them.
held_passwords: dict[str, dict[str, str]] = {}

_ADDRESS = re.compile(r"[\w+:]{2,}:/|(?=\s*\w+\s*=)(.*\s)?(host|hostaddr|dbname|service)\s*=", re.DOTALL)
# People seldom escape a password, so it ends only at an @ after which the rest is well formed.
_AFTER_USER = re.compile(
    r"([\w+:]+:/+[^:/\[]*):(?!\d+(?:/[^?@]*)?\?\w+=)(.*?)(@[^@/?]*(?:/[^@?]*)?(?:\?\w+=.*)?)", re.DOTALL
)
_PARAMETER = re.compile(r"(?<=[?&])(\w*password)=(.*?)(?:&(?=\w+=)|$)", re.DOTALL | re.IGNORECASE)
_KEYWORD = re.compile(
    r"\b(\w*password)\s*=\s*(?:'((?:\\.|[^\\'])*)'|(.*?))(?:\s+(?=\w+\s*=)|\s*$)", re.DOTALL
)


def is_address(data: object) -> bool:
    """Whether this is a URL, or PostgreSQL's other form, as in "host=db.example.org dbname=clinic"."""
    return isinstance(data, str) and bool(_ADDRESS.match(data)) and not os.path.exists(data)  # noqa: PTH110


def is_url(address: str) -> bool:
    return "=" not in address.partition(":/")[0]


def split_passwords(text: str) -> tuple[str, dict[str, str]]:
    """An address without its passwords, and those by their keyword. Any other text stays as it is."""
    if not is_address(text):
        return text, {}
    if not is_url(text):
        pairs = _KEYWORD.findall(text)
        passwords = {key: re.sub(r"\\(.)", r"\1", quoted or bare) for key, quoted, bare in pairs}
        return _KEYWORD.sub("", text).strip(), passwords
    passwords = {}
    if found := _AFTER_USER.fullmatch(text):
        text, passwords = found[1] + found[3], {"password": unquote(found[2])}
    passwords |= {key: unquote(value) for key, value in _PARAMETER.findall(text)}
    return _PARAMETER.sub("", text).rstrip("?&"), passwords


def without_password(text: str) -> str:
    return split_passwords(text)[0]
