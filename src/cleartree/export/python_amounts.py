"""Reading units and clocks. All below this docstring is copied into each export with such a column."""

import re
from datetime import time, timedelta
from decimal import Decimal

_SECONDS_IN = {"w|wk|week": 604800, "d|day": 86400, "h|hr|hour": 3600, "m|min|minute": 60, "s|sec|second": 1}


def _amount(cell: object, unit: tuple[str, str], decimal: str) -> object:
    """A number such as $1,200, 12%, 74 bhp or <25. Any other cell stays as it is."""
    prefix, suffix = (re.escape(affix.strip().removesuffix("s")) + "s?" if affix else "" for affix in unit)
    gap = "[.'’ \xa0\u202f]" if decimal == "," else "[,'’ \xa0\u202f]"
    form = (
        rf"(?P<limit>[<>]=?|[≤≥])? *(?P<open>\()?(?P<sign>[-−]?)(?:{prefix}|[$€£¥₹])?\s?(?P<late>[-−]?)"
        rf"(?=[{decimal}]?\d)(?P<whole>[1-9]\d{{0,2}}(?:(?:,\d\d)*{gap}\d{{3}})+|\d*)"
        rf"(?:[{decimal}](?P<part>\d*))?\s?(?P<percent>%)?\+?(?:{suffix}|[$€£¥₹])?(?(open)\))"
    )
    if not isinstance(cell, str) or not (found := re.fullmatch(form, cell, re.IGNORECASE)):
        return cell
    number = Decimal(f"0{''.join(filter(str.isdecimal, found['whole']))}.{found['part'] or 0}")
    number = number.scaleb(-2 if found["percent"] else 0)
    if found["open"] or found["sign"] or found["late"]:
        number = -number
    if found["limit"] in ("<", ">"):  # Beyond the limit by a hundredth of its last digit.
        step = Decimal(1).scaleb(min(int(number.normalize().as_tuple().exponent), 0) - 2)
        number += step if found["limit"] == ">" else -step
    return float(number)


def _seconds(cell: object, minutes_first: bool) -> object:
    """A time of day or a duration, such as 8:30 pm, 2 days 01:00:00 or 1h 30m, in seconds."""
    if isinstance(cell, timedelta):
        return cell.total_seconds()
    text = cell.strftime("%H:%M:%S.%f") if isinstance(cell, time) else str(cell).lower()
    clock = r"(?:(\d+) days?,? )?(\d+):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))? ?(?:([ap])\.?m\.?)?"
    if found := re.fullmatch(clock, text):
        days, hours, minutes, seconds = (float(part or 0) for part in found.groups()[:4])
        if found[5]:
            hours = hours % 12 + (12 if found[5] == "p" else 0)
        elif minutes_first and not found[4]:
            hours, minutes, seconds = 0, hours, minutes
        return round(days * 86400 + hours * 3600 + minutes * 60 + seconds, 6)
    total, rest = 0.0, text
    for names, size in _SECONDS_IN.items():
        if found := re.match(rf"(\d+(?:\.\d+)?) ?(?:{names})(?:(?<=[a-z]{{2}})s)?(?![a-z])[, ]*", rest):
            total, rest = total + float(found[1]) * size, rest[found.end() :]
    return cell if rest else round(total, 6)
