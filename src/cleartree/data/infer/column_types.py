"""Deciding a column's type, unit, decimal mark and date format. What is only assumed is said."""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property, partial
from itertools import compress
from unicodedata import normalize

from cleartree._support.errors import AmbiguityError, Choice, DataError, Notices, flag, quoted
from cleartree._support.text import listed
from cleartree.data.infer.profile import MAX_LEVELS, Profile
from cleartree.data.infer.roles import Entry, Roles, code_key, ordered_levels, sorted_levels
from cleartree.data.notation import (
    DATE_FORMATS,
    EPOCH,
    MARKERS,
    Amount,
    folded,
    read_moment,
    read_number,
    respell_number,
    spell_number,
    split_amount,
    unit_key,
)
from cleartree.data.raw import RawColumn, TableInfo
from cleartree.data.scales import natural_order
from cleartree.data.values import distinct_cells, occurring
from cleartree.options import ReadOptions
from cleartree.tree.column import Column, Kind, Storage

STRAY_SHARE = 0.1
FEW_NUMBERS = 20
_FEWEST_VALUES = 3
_MOMENTS = {"date", "datetime"}
_LETTERS = {*"ABCDEFXabcdefx"}  # As in the names 2A and 4x.
_MULTIPLES = {"k", "m", "b", "bn", "mn", "million", "thousand", "billion", "lakh", "crore", "cr"}
_BESIDE_MONTHS = {"d", "day", "w", "wk", "week", "m", "y", "yr"}  # With no hours, 3m need not be minutes.
_RANKS = {"st", "nd", "rd", "th"}


class Conventions:
    """How a table writes numbers and dates. What one column proves settles those that are in doubt."""

    def __init__(
        self, profiles: Collection[Profile], separator: str, given: ReadOptions, notices: Notices
    ) -> None:
        self._separator, self._given, self._notices = separator, given, notices
        numeric = (profile for profile in profiles if profile.numbers.count >= profile.words)
        self._proved_marks = {mark for profile in numeric for mark in profile.proved_marks}
        self._proved_formats = {
            formats[0] for formats in map(_likeliest_formats, profiles) if len(formats) == 1
        }

    def decimal(self, name: str, profile: Profile, trained: Column | None = None) -> str:
        """`trained` is the column as a model knows it."""
        before, unit = (trained.decimal, trained.unit) if trained else (None, "")
        about, given = partial(self._notices.about, name), self._given.decimal
        for sign in sorted(profile.signs - {unit}):
            cell = profile.examples[sign]
            read = f"{quoted(cell)} as {spell_number(read_number(cell, given or '.'))}"
            if sign == "%":
                about("Percentages were divided by 100", cell=read)
            else:
                about("Read as plain numbers, without their signs", cell=read)
        if "%" in profile.examples and profile.unsigned:
            what = "Some cells have no percent sign, and were read as shares, so that 5 is 500%"
            about(what, "If they are percentages, give each its sign.")
        own = profile.proved_marks
        if len(own) == 2:
            both = f"{quoted(profile.examples['.'])} and {quoted(profile.examples[','])}"
            about("Both a point and a comma were read as decimal marks", cell=both)
        if given or len(own) == 1:
            return given or own.pop()
        doubtful = profile.examples.get("?", "")
        proved = next(iter(self._proved_marks)) if len(self._proved_marks) == 1 else None
        mark = proved or before or ("," if self._separator == ";" and "," in doubtful else ".")
        if self._separator == ";" and "." in doubtful and not (proved or before):
            raise AmbiguityError(
                f"Numbers in {name!r}, such as {quoted(doubtful)}, can be read two ways.",
                Choice("read the point as a decimal mark", {"decimal": "."}),
                Choice("read it as a mark of thousands", {"decimal": ","}),
            )
        ordinary = mark == "." and "," not in doubtful and (proved or self._separator != ";")
        is_price = mark == "." and doubtful.startswith(("$", "£")) and "," in doubtful
        if doubtful and not (ordinary or is_price):
            about(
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
        formats, given = _likeliest_formats(profile), self._given.date_format
        for settled in (given, before):
            if settled and (settled in formats or not formats):
                return settled
        if given and profile.dates[given]:
            return given  # The cells that it cannot read are reported.
        if not formats:
            return ""
        if len(formats) == 1 or len(formats) >= len(DATE_FORMATS):  # An ISO date fits them all.
            return formats[0]
        cells = list(profile.counts or profile.some_words)
        if len({tuple(_days(cells, form)) for form in formats}) == 1 and profile.counts:
            return formats[0]  # As with 01/01/2020.

        def evidence(form: str) -> tuple[bool, ...]:
            """From the strongest: another column, the first of each month, and a country's punctuation."""
            is_monthly = profile.distinct > 2 and {day.day for day in _days(cells, form)} == {1}
            is_european = form.startswith("%d") and (self._separator == ";" or "." in form)
            return form in self._proved_formats, is_monthly, is_european

        formats.sort(key=evidence, reverse=True)
        best, other, *_ = formats
        if "%m" not in best:
            return best
        if evidence(best) == evidence(other):
            firsts = {form: "day" if form.startswith("%d") else "month" for form in (best, other)}
            raise AmbiguityError(
                f"Dates in {name!r}, such as {quoted(cells[0])}, can be read two ways.",
                *(Choice(f"read the {first} first", {"date_format": form}) for form, first in firsts.items()),
            )
        example = datetime(2020, 4, 3).strftime(best)
        what = f"Dates that can be read two ways were read as {best}, so that {example} is 3 April"
        self._notices.about(name, what, f"If that is wrong, use {flag('date_format', other)}.")
        return best


def _days(cells: Iterable[str], date_format: str) -> list[datetime]:
    moments = (read_moment(cell, date_format) for cell in cells)
    return [EPOCH + timedelta(microseconds=moment) for moment in moments if not math.isnan(moment)]


def _likeliest_formats(profile: Profile) -> list[str]:
    most = max(profile.dates.values(), default=0)
    forms = dict.fromkeys([*DATE_FORMATS, *profile.dates])
    return [form for form in forms if most and profile.dates[form] == most]


def frame_column(name: str, raw: RawColumn, *, categorical: bool) -> Column:
    """A column with the type that its frame gives it. Plain text and booleans are always categorical."""
    if not categorical and (raw.clock or raw.storage not in ("text", "boolean")):
        column = Column(
            name, had_missing=bool(raw.is_null().any()), clock=raw.clock, formatted=bool(raw.clock)
        )
        return replace(column, kind="date", storage=raw.storage) if raw.storage in _MOMENTS else column
    codes, texts = distinct_cells(raw)
    *occurs, had_missing = occurring(codes, len(texts)).tolist()
    storage = "number" if raw.category_of_numbers else raw.storage
    if raw.declared == "ordinal":
        return Column(name, "ordinal", storage, tuple(texts), had_missing=had_missing)
    levels = sorted_levels(compress(texts, occurs))
    return Column(name, "categorical", storage, levels, had_missing=had_missing)


@dataclass(frozen=True)
class TypeInference:
    """Decides each column's type from its whole profile, and says what it assumed."""

    info: TableInfo
    roles: Roles
    codebook: Mapping[str, Entry]
    options: ReadOptions
    profiles: dict[str, Profile]
    amounts: dict[str, Column]  # The columns whose cells have units, limits or times.
    notices: Notices

    @cached_property
    def conventions(self) -> Conventions:
        return Conventions(self.profiles.values(), self.info.separator, self.options, self.notices)

    def entry(self, name: str) -> Entry:
        return self.codebook.get(name, Entry())

    def is_declared(self, name: str, profile: Profile) -> bool:
        """Whether the user, the frame or a codebook says that the column has levels."""
        if name in self.roles.categorical or name in self.roles.ordinal or profile.declared:
            return True
        markers = set(map(code_key, self.roles.given_markers(name)))
        return any(code_key(code) not in markers for code in self.entry(name).labels)

    def kind(self, name: str, profile: Profile) -> Kind:
        has_no_numbers = profile.present and not profile.numbers.count and profile.storages != {"boolean"}
        if name in self.roles.numeric and has_no_numbers:
            raise DataError(
                f"{flag('numeric')} names {name!r}, which holds no numbers. Take it off that list."
            )
        if name in self.roles.numeric or name == self.roles.weight or name in self.amounts:
            return "numeric"
        has_levels = self.is_declared(name, profile)
        has_order = profile.declared == "ordinal" or (has_levels and name in self.info.ordered)
        if name in self.roles.ordinal or (has_order and name not in self.roles.categorical):
            return "ordinal"
        if has_levels or "boolean" in profile.storages:
            return "categorical"
        dates = max(profile.dates.values(), default=0)
        others = profile.words + profile.numbers.count - dates
        if profile.storages & _MOMENTS or (dates and others <= STRAY_SHARE * (dates + others)):
            return "date"
        return "numeric" if self._is_numeric(profile) else "categorical"

    def _is_numeric(self, profile: Profile) -> bool:
        numbers, words = profile.numbers.count, profile.words
        if "text" not in profile.storages:
            return True
        if not numbers or (profile.padded and (len(profile.widths) == 1 or 5 * profile.padded > numbers)):
            return False
        few = profile.has_at_most(FEW_NUMBERS)
        if not words:
            # In a frame, a few whole numbers held as text were made text on purpose.
            # The label of a total, though, makes text of any column.
            is_typed = not (self.info.typed_by_hand or self.info.totals)
            return not (is_typed and few and profile.numbers.whole and not profile.marked)
        if words == 1:
            return numbers >= 3
        if few:
            return words <= 0.02 * numbers  # Beyond that, "3+" or "unknown" is one of the answers.
        return words <= (numbers if profile.has_few_words else STRAY_SHARE * (numbers + words))

    def column(self, name: str, profile: Profile, kind: Kind) -> Column:
        """The column with every level that the table has."""
        description = self.entry(name).description
        ranges = () if name == self.roles.weight else self.info.missing_ranges.get(name, ())
        column = self.amounts.get(name, Column(name))
        column = replace(column, kind=kind, had_missing=True, description=description, missing_ranges=ranges)
        given = self.roles.given_markers(name)
        if kind == "date":
            is_timed = "datetime" in profile.storages if profile.storages & _MOMENTS else profile.timed
            form = self.conventions.date_format(name, profile)
            column = replace(column, storage="datetime" if is_timed else "date", date_format=form)
            dates = (
                text for text in given if text in profile.marked or not math.isnan(read_moment(text, form))
            )
            return replace(column, missing_markers=tuple(dates))
        if kind == "numeric" or self._has_number_levels(profile):
            numbers = (respell_number(text) or (text if text in profile.marked else "") for text in given)
            markers = tuple(dict.fromkeys(filter(None, numbers)))
            column = replace(column, missing_markers=markers, decimal=self.conventions.decimal(name, profile))
        else:
            storage: Storage = next(iter(profile.storages)) if len(profile.storages) == 1 else "text"
            markers = tuple(dict.fromkeys([*given, *sorted(profile.marked)])) if storage == "text" else ()
            column = replace(
                column, storage=storage, missing_markers=markers, trimmed=self.info.typed_by_hand
            )
        if kind == "numeric":
            self._note_amounts(column, profile)
            if "text" in profile.storages and not self.info.typed_by_hand:
                column = replace(column, trimmed=True)  # The source types it as text, so SQL must cast it.
            return _with_signs(column, profile)
        return self.with_levels(column, profile)

    def _has_number_levels(self, profile: Profile) -> bool:
        if profile.category_of_numbers or profile.storages == {"number"}:
            return True
        if not self.info.typed_by_hand or profile.padded or not 0 < profile.numbers.count == profile.present:
            return False
        # A code such as 250.10 is not 250.1, so only spellings that lose nothing become numbers.
        respelled = {respell_number(text) for text in profile.counts or ()}
        return profile.numbers.whole or len(respelled) == len(profile.counts or ())

    def with_levels(self, column: Column, profile: Profile) -> Column:
        name, entry = column.name, self.entry(column.name)
        if profile.counts is None:
            raise DataError(
                f"Column {name!r} has more than {MAX_LEVELS:,} levels, which is the limit. "
                f"Merge its levels, or leave it out with {flag('drop')}."
            )
        levels = sorted_levels(level_counts(column, profile))
        lacking = [level for level, label in zip(levels, entry.label_of(levels), strict=True) if not label]
        if entry.labels and lacking:
            self.notices.about(
                name, "Codes that have no label are shown as they are", cell=listed(lacking, 4)
            )
        if column.kind == "ordinal":
            levels = self._in_order(replace(column, levels=levels), profile)
        column = replace(column, levels=levels, labels=entry.names_for(levels))
        self._note_levels(column, profile)
        return column

    def with_whole_scale(self, target: Column, profile: Profile) -> Column:
        """Ordered classes with those that are declared but that no row has, which keep their places."""
        unused = set(self._in_order(target, profile)).difference(target.missing_markers)
        if target.storage != "text":
            unused = {
                level for level in unused if target.storage == "number" and respell_number(level) == level
            }
        levels = sorted_levels({*target.levels, *unused})
        return replace(target, levels=levels, labels=self.entry(target.name).names_for(levels))

    def with_order(self, target: Column, profile: Profile) -> Column:
        """A target's classes stay sorted, so the order in which to show them is kept beside them."""
        levels = target.levels
        if self.kind(target.name, profile) == "ordinal":
            ordered = self._in_order(target, profile)
        else:
            ordered = natural_order(levels) if target.storage == "text" and len(levels) > 2 else ()
        places = {level: at for at, level in enumerate(levels)}
        return replace(target, order=tuple(places[level] for level in ordered if level in places))

    def _in_order(self, column: Column, profile: Profile) -> tuple[str, ...]:
        given = self.roles.ordinal.get(column.name, [])
        return ordered_levels(column, given, profile.declared_order, self.entry(column.name), self.notices)

    def _note_amounts(self, column: Column, profile: Profile) -> None:
        about = partial(self.notices.about, column.name)
        advice = f"If they are names, list the column in {flag('categorical')}."
        if column.clock:
            advice = f"If 12:30 means minutes and seconds, use {flag('date_format', '%M:%S')}."
            is_doubtful = "text" in profile.storages and not (profile.clock or column.date_format)
            about("Times and durations are cut in order, and held as seconds", advice if is_doubtful else "")
        elif column.unit:
            about("Read as numbers with a unit", advice, quoted(column.unit))
        if column.limits:
            about("Cells such as '<25' and '>90' were read as limits, and placed just beyond their number")
        if unplaced := sorted(word for word in profile.some_words if word[0] in "<>≤≥"):
            advice = "Write each limit's number, as in '<0.5'."
            about("Limits that name no number were read as missing", advice, cell=quoted(unplaced[0]))
        if profile.blanks:
            what = "Among numbers, cells such as '-' and 'None' were read as missing"
            about(what, detail=self.notices.rows(profile.blanks))
        numbers = profile.numbers
        if numbers.count and numbers.whole and 2**53 <= max(-numbers.low, numbers.high) < 1e20:
            advice = f"If they are codes, name them in {flag('categorical')}, which keeps every digit."
            about("Whole numbers were rounded to about 16 digits", advice)

    def _note_levels(self, column: Column, profile: Profile) -> None:
        name, about = column.name, partial(self.notices.about, column.name)
        words = MARKERS.intersection(map(str.strip, profile.marked)) - {"", *self.roles.given_markers(name)}
        if words and column.storage == "text":
            advice = f"If one is a real level, as NA is for Namibia, keep it with {flag('keep_na')}."
            about("These words were read as missing", advice, listed([*map(quoted, sorted(words))]))
        twins = next((group[:2] for group in spelled_alike(column) if len(group) > 1), None)
        if twins and name not in self.roles.targets:
            what = "Levels that differ only in letter case or in how they were typed were kept apart"
            # An accent may be part of its letter or follow it, which only escapes can show.
            show = ascii if normalize("NFC", twins[0]) == normalize("NFC", twins[1]) else quoted
            about(what, "If they mean the same, spell them alike.", cell=listed([*map(show, twins)]))
        if (
            self.is_declared(name, profile)
            or not profile.numbers.count
            or self._is_numeric(profile)  # Then its name made codes of it, which has been said.
            or name in (*self.roles.targets, *self.roles.special.values())
        ):
            return
        advice = f"If they are amounts, name them in {flag('numeric')}."
        if profile.first_word and profile.numbers.count >= profile.words:
            row, word = profile.first_word
            cell = f"{quoted(word)} in row {self.info.row_number(row):,}"
            about("Numbers mixed with text were taken as categories", advice, cell=cell)
        elif not profile.words:
            how = "with leading zeros" if profile.padded else "held as text"
            about(f"Numbers {how} were taken as categories", advice)


def spelled_alike(column: Column) -> list[list[str]]:
    """The levels of text, in groups that differ only in letter case or in how they were typed."""
    groups: dict[str, list[str]] = {}
    for level in column.levels if column.storage == "text" else ():
        groups.setdefault(folded(level).rstrip(".,;") or level, []).append(level)
    return list(groups.values())


def _with_signs(column: Column, profile: Profile) -> Column:
    """A lone currency or percent sign is the column's unit, though any number may be read with one."""
    signs = profile.signs
    if len(signs) == 1 and not column.unit:
        sign = signs.pop()
        trails = sign != "%" and profile.examples[sign].rstrip("-)").endswith(sign)
        prefix, suffix = ("", sign) if sign == "%" else ("", f" {sign}") if trails else (sign, "")
        column = replace(column, prefix=prefix, suffix=suffix)
    has_affixes = bool(column.unit or column.clock or column.limits)
    has_marks = profile.formatted or (column.decimal == "," and not profile.numbers.whole)
    return replace(column, formatted=has_affixes or has_marks)


def level_counts(column: Column, profile: Profile) -> Counter[str]:
    """Rows of each level, under the spelling that the column's levels have."""
    if column.storage != "number":
        return Counter(profile.counts)
    counts: Counter[str] = Counter()
    decimal = column.decimal if "text" in profile.storages else "."
    for text, count in (profile.counts or {}).items():
        if (level := respell_number(text.strip(), decimal)) is not None:
            counts[level] += count
    return counts


def column_of_amounts(
    name: str, profile: Profile, date_format: str | None, notices: Notices, *, is_numeric: bool
) -> Column | None:
    """How to get a bare number from each cell, or None if the cells need no such help or hold no numbers.

    `is_numeric` says that the user wants numbers here.
    """
    if profile.clock:
        return Column(name, clock=profile.clock)
    cells, about = profile.numbers.count + profile.words, partial(notices.about, name)
    if_amounts = f"If they are amounts, name them in {flag('numeric')}."
    few = [*(profile.counts or ())] if not is_numeric and profile.has_at_most(FEW_NUMBERS) else []
    strays = cells / 2 if is_numeric else 0 if few else STRAY_SHARE * cells
    units, spellings = Counter[tuple[str, str]](), dict[tuple[str, str], tuple[str, str]]()
    for (prefix, suffix), rows in sorted(profile.affixes.items(), key=lambda item: (-item[1], item[0])):
        unit = unit_key(prefix), unit_key(suffix)
        units[unit] += rows
        spellings.setdefault(unit, (prefix, suffix))
    unit, rows = (units.most_common(1) or [(("", ""), 0)])[0]

    clocks, in_parts = profile.clocks.total(), profile.in_parts
    suffixes = {suffix for _, suffix in units}
    may_be_months = "m" in suffixes and suffixes <= _BESIDE_MONTHS and clocks <= units.total()
    if not 0 < len(few) < _FEWEST_VALUES:
        if clocks > rows and clocks >= cells - strays and not may_be_months:
            if date_format == "%M:%S":
                return Column(name, clock="duration", date_format=date_format)
            return Column(name, clock="duration" if profile.clocks["duration"] else "time")
        if in_parts > strays and 2 * (in_parts + max(clocks, units.total())) > cells:
            about("Measures in several parts were taken as text", "Convert each to one number.")
            return None
        if clocks > units.total() and 2 * clocks > cells:
            about("Times or durations, mixed with text, were taken as categories", if_amounts)
            return None

    amounts = list(filter(None, map(split_amount, few)))
    if not rows or _are_names(amounts):
        return None
    exact = [amount for amount in amounts if not amount.limit and unit_key(amount.suffix) == unit[1]]
    is_varied = not few or len(exact) >= _FEWEST_VALUES
    limited = units["", ""] if any(unit) else 0
    if not any(unit) and not few and profile.has_few_words:
        strays = cells / 2  # A few words such as "pending", as among plain numbers.
    has_multiples = unit[1] in _MULTIPLES and profile.numbers.count  # 900 beside 1.2k.
    if profile.words - rows - limited > strays or has_multiples:
        named = [quoted("".join(spellings[each]).strip()) for each, _ in units.most_common(4) if any(each)]
        if 2 * units.total() > profile.words and (len(named) > 1 or has_multiples):
            what = "Numbers that seem to be in several units were taken as text"
            about(what, "If they are amounts, convert them to one unit.", cell=listed(named))
        elif 2 * rows > cells and any(unit) and is_varied:
            about("Numbers with a unit, mixed with text, were taken as categories", if_amounts)
        return None
    prefix, suffix = spellings[unit]
    are_house_numbers = len(suffix) == 1 and suffix.isalpha() and profile.numbers.count > rows  # As 12a.
    if are_house_numbers or not is_varied:
        return None
    return Column(name, prefix=prefix, suffix=suffix, limits=profile.limits > 0)


def _are_names(amounts: list[Amount]) -> bool:
    """Whether a few cells with numbers in them name bands or kinds, as '3+', '2A' and '1st' do."""
    suffixes = {amount.suffix for amount in amounts if amount.suffix}
    is_numbering = suffixes and (suffixes <= _LETTERS or set(map(unit_key, suffixes)) <= _RANKS)
    return bool(is_numbering) or any(amount.limit == "+" for amount in amounts)
