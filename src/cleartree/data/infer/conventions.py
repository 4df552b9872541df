"""Which decimal mark and date format a table's text follows. What is only assumed is said."""

from collections.abc import Iterable
from datetime import datetime

from cleartree._support.flags import flag
from cleartree.data.infer.profile import Profile
from cleartree.data.notation import DATE_FORMATS, read_number, spell_number
from cleartree.data.notices import Notices, quoted
from cleartree.tree.column import Column


class Conventions:
    def __init__(
        self,
        profiles: Iterable[Profile],
        separator: str,
        decimal: str | None,
        date_format: str | None,
        notices: Notices,
    ) -> None:
        self._separator = separator
        self._decimal = decimal
        self._date_format = date_format
        self._notices = notices
        self._proved_marks: set[str] = set()
        self._proved_formats: set[str] = set()
        for profile in profiles:
            if profile.numbers.count >= profile.words:
                self._proved_marks |= profile.proved_marks
            if len(formats := _likeliest_formats(profile)) == 1:
                self._proved_formats.update(formats)

    def decimal(self, name: str, profile: Profile, trained: Column | None = None) -> str:
        """`trained` is the column as a model knows it."""
        before, unit = (trained.decimal, trained.unit) if trained else (None, "")
        for sign in sorted(profile.signs - {unit}):
            cell = profile.examples[sign]
            read = f"{quoted(cell)} as {spell_number(read_number(cell, self._decimal or '.'))}"
            what = (
                "Percentages were divided by 100"
                if sign == "%"
                else "Read as plain numbers, without their signs"
            )
            self._notices.about(name, what, cell=read)
        if "%" in profile.examples and profile.unsigned:
            what = "Some cells have no percent sign, and were read as shares, so that 5 is 500%"
            self._notices.about(name, what, "If they are percentages, give each its sign.")
        own = profile.proved_marks
        if len(own) == 2:
            both = f"{quoted(profile.examples['.'])} and {quoted(profile.examples[','])}"
            self._notices.about(name, "Both a point and a comma were read as decimal marks", cell=both)
        if self._decimal or len(own) == 1:
            return self._decimal or own.pop()
        doubtful = profile.examples.get("?", "")
        proved = next(iter(self._proved_marks)) if len(self._proved_marks) == 1 else None
        mark = proved or before or ("," if self._separator == ";" and "," in doubtful else ".")
        ordinary = mark == "." and "," not in doubtful and (proved or self._separator != ";")
        is_price = mark == "." and doubtful.startswith(("$", "£")) and "," in doubtful
        if doubtful and not (ordinary or is_price):
            self._notices.about(
                name,
                f"Numbers that can be read two ways were read with {mark!r} as the decimal mark",
                f"If that is wrong, use {flag('decimal', ',' if mark == '.' else '.')}.",
                cell=f"{quoted(doubtful)} as {spell_number(read_number(doubtful, mark))}",
            )
        return mark

    def date_format(self, name: str, profile: Profile, before: str | None = None) -> str:
        """`before` is the format that the column had in training."""
        chosen = self._choose_date_format(name, profile, before)
        if "%y" in chosen and chosen != before:
            advice = "If some lie outside those years, as dates of birth may, save them with four digits."
            self._notices.about(name, "Years of two digits were read as 1969 to 2068", advice)
        return chosen

    def _choose_date_format(self, name: str, profile: Profile, before: str | None) -> str:
        formats = _likeliest_formats(profile)
        for settled in (self._date_format, before):
            if settled and (settled in formats or not formats):
                return settled
        if self._date_format and profile.dates[self._date_format]:
            return self._date_format  # The cells that it cannot read are reported.
        if not formats:
            return ""
        if len(formats) == 1 or len(formats) >= len(DATE_FORMATS):  # An ISO date fits them all.
            return formats[0]
        # Semicolons come from places that write the day first.
        formats.sort(
            key=lambda form: (
                form not in self._proved_formats,
                self._separator == ";" and "%d" not in form[:2],
            )
        )
        if "%m" in formats[0]:
            self._notices.about(
                name,
                f"Dates that can be read two ways were read as {formats[0]}, "
                f"so that {datetime(2020, 4, 3).strftime(formats[0])} is 3 April",
                f"If that is wrong, use {flag('date_format', formats[1])}.",
            )
        return formats[0]


def _likeliest_formats(profile: Profile) -> list[str]:
    most = max(profile.dates.values(), default=0)
    return [
        form
        for form in dict.fromkeys([*DATE_FORMATS, *profile.dates])
        if most and profile.dates[form] == most
    ]
