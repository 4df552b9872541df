"""A reader who knows nothing of the tree, and applies a printed rule to raw cells word for word."""

import ast
import re
from datetime import date, datetime

QUOTED = re.compile(r'(?<![^ ({])"(?:[^"\\]|\\.)*"')


def meets(rule, row, columns):
    """`row` maps column names to raw cells, with None for missing."""
    if rule == "all rows":
        return True
    texts = []

    def set_aside(match):
        texts.append(ast.literal_eval(match[0]))
        return f"\0{len(texts) - 1}"

    def word(token):
        return texts[int(token[1:])] if token.startswith("\0") else token

    by_title = {column.title: column for column in columns}
    # " and " inside a set of levels does not end a condition.
    conditions = re.split(r" and (?![^{]*})", QUOTED.sub(set_aside, rule))
    return all(_holds(condition, row, by_title, word) for condition in conditions)


def _holds(text, row, columns, word):
    text = text[1:-1] if text.startswith("(") else text
    text, or_unseen = re.subn(r"(, or is| or) unseen$", "", text)
    text, or_missing = re.subn(r"(, or is| or) missing$", "", text)
    name, verb, operand = _parsed(text, columns, word)
    column = columns[word(name)]
    cell = row[column.name]
    if operand == ["missing"]:
        return (cell is None) == (verb == "is")
    if cell is None:
        return bool(or_missing)
    if verb == "=":
        return cell == float(operand[0])
    if not column.has_levels:
        read = {"date": date.fromisoformat, "datetime": datetime.fromisoformat}.get(column.storage, float)
        return all(cell <= read(end) if sign == "<=" else cell > read(end) for sign, end in operand)
    code = str(cell).lower() if isinstance(cell, bool) else f"{cell:g}" if isinstance(cell, float) else cell
    if code not in column.levels:
        return bool(or_unseen) or ("unseen" in operand) != ("not" in verb)
    names, place = column.level_names, column.levels.index(code)
    ends = [[names.index(word(end)) for end in item.split(" to ")] for item in operand if item != "unseen"]
    return any(item[0] <= place <= item[-1] for item in ends) != ("not" in verb)


def _parsed(text, columns, word):
    """The column, the verb, and the levels or bounds."""
    if (match := re.fullmatch(r"(is|not) (.+)", text)) and word(match[2]) in columns:
        return match[2], "is", ["true" if match[1] == "is" else "false"]
    if match := re.fullmatch(r"(.+?) (not in|in) \{(.*)}", text) or re.fullmatch(
        r"(.+) (is not|is) (.+)", text
    ):
        return match[1], match[2], match[3].split(", ")
    if match := re.fullmatch(r"(.+) < (.+) <= (.+)", text):
        return match[2], "between", [(">", match[1]), ("<=", match[3])]
    if match := re.fullmatch(r"(.+) = ([01])", text):
        return match[1], "=", [match[2]]
    if match := re.fullmatch(r"(.+) (<=|>) (.+)", text):
        return match[1], "between", [(match[2], match[3])]
    name = re.match(r"\0\d+", text)[0] if text[0] == "\0" else max(filter(text.startswith, columns), key=len)
    return name, "in", [text.removeprefix(f"{name} ")]
