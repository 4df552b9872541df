"""Deciding a column's type."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from unicodedata import normalize

from cleartree._support.errors import DataError
from cleartree._support.flags import flag
from cleartree._support.text import listed
from cleartree.data.infer.codebook import Entry, code_key
from cleartree.data.infer.conventions import Conventions
from cleartree.data.infer.identifiers import MAX_LEVELS
from cleartree.data.infer.levels import ordered_levels, sorted_levels
from cleartree.data.infer.profile import Profile
from cleartree.data.infer.roles import Roles
from cleartree.data.infer.scales import natural_order
from cleartree.data.infer.units import FEW_NUMBERS, STRAY_SHARE
from cleartree.data.names import folded
from cleartree.data.notation import MARKERS, read_moment, respell_number
from cleartree.data.notices import Notices, quoted
from cleartree.data.raw import RawColumn, TableInfo
from cleartree.data.values import distinct_cells, occurring
from cleartree.tree.column import Column, Kind, Storage


def frame_column(name: str, raw: RawColumn, *, categorical: bool) -> Column:
    """A column with the type that its frame gives it. Plain text and booleans are always categorical."""
    if raw.clock and not categorical:
        return Column(name, had_missing=bool(raw.is_null().any()), clock=raw.clock, formatted=True)
    if not categorical and raw.storage not in ("text", "boolean"):
        had_missing = bool(raw.is_null().any())
        return Column(
            name, "numeric" if raw.storage == "number" else "date", raw.storage, had_missing=had_missing
        )
    codes, texts = distinct_cells(raw)
    *occurs, had_missing = occurring(codes, len(texts)).tolist()
    storage = "number" if raw.category_of_numbers else raw.storage
    if raw.declared == "ordinal":
        return Column(name, "ordinal", storage, tuple(texts), had_missing=had_missing)
    levels = sorted_levels(compress(texts, occurs))
    return Column(name, "categorical", storage, levels, had_missing=had_missing)


def is_declared(name: str, profile: Profile, roles: Roles, codebook: Mapping[str, Entry]) -> bool:
    """Whether the user, the frame or a codebook says that the column has levels."""
    if name in roles.categorical or name in roles.ordinal or profile.declared:
        return True
    markers = set(map(code_key, roles.given_markers(name)))
    return any(code_key(code) not in markers for code in codebook.get(name, Entry()).labels)


@dataclass(frozen=True)
class TypeInference:
    """Decides each column's type from its whole profile, and says what it assumed."""

    roles: Roles
    codebook: Mapping[str, Entry]
    conventions: Conventions
    info: TableInfo
    notices: Notices
    amounts: Mapping[str, Column]  # The columns whose cells have units, limits or times.

    def kind(self, name: str, profile: Profile) -> Kind:
        if (
            name in self.roles.numeric
            and profile.present
            and not profile.numbers.count
            and profile.storages != {"boolean"}
        ):
            raise DataError(
                f"{flag('numeric')} names {name!r}, which holds no numbers. Take it off that list."
            )
        if name in self.roles.numeric or name == self.roles.weight or name in self.amounts:
            return "numeric"
        if name in self.roles.ordinal or (
            profile.declared == "ordinal" and name not in self.roles.categorical
        ):
            return "ordinal"
        if is_declared(name, profile, self.roles, self.codebook) or "boolean" in profile.storages:
            return "categorical"
        dates = max(profile.dates.values(), default=0)
        others = profile.words + profile.numbers.count - dates
        if profile.storages & {"date", "datetime"} or (dates and others <= STRAY_SHARE * (dates + others)):
            return "date"
        return "numeric" if self._is_numeric(profile) else "categorical"

    def _is_numeric(self, profile: Profile) -> bool:
        numbers, words = profile.numbers.count, profile.words
        if "text" not in profile.storages:
            return True
        if not numbers or (profile.padded and (len(profile.widths) == 1 or 5 * profile.padded > numbers)):
            return False
        few = profile.counts is not None and len(profile.counts) <= FEW_NUMBERS
        if not words:
            # In a frame, a few whole numbers held as text were made text on purpose.
            return self.info.typed_by_hand or not (few and profile.numbers.whole and not profile.marked)
        if words == 1:
            return numbers >= 3
        if few:
            return words <= 0.02 * numbers  # Beyond that, "3+" or "unknown" is one of the answers.
        return words <= (numbers if profile.has_few_words else STRAY_SHARE * (numbers + words))

    def column(self, name: str, profile: Profile, kind: Kind) -> Column:
        """The column with every level that the table has."""
        description = self.codebook.get(name, Entry()).description
        ranges = () if name == self.roles.weight else self.info.missing_ranges.get(name, ())
        column = self.amounts.get(name, Column(name))
        column = replace(column, kind=kind, had_missing=True, description=description, missing_ranges=ranges)
        given = self.roles.given_markers(name)
        if kind == "date":
            if profile.storages & {"date", "datetime"}:
                column = replace(column, storage="datetime" if "datetime" in profile.storages else "date")
            else:
                column = replace(column, storage="datetime" if profile.timed else "date")
            date_format = self.conventions.date_format(name, profile)
            markers = tuple(
                text
                for text in given
                if text in profile.marked or not math.isnan(read_moment(text, date_format))
            )
            return replace(column, date_format=date_format, missing_markers=markers)
        if kind == "numeric" or self._has_number_levels(profile):
            numbers = (
                respell_number(marker) or (marker if marker in profile.marked else None) for marker in given
            )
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
        name, entry = column.name, self.codebook.get(column.name, Entry())
        if profile.counts is None:
            raise DataError(
                f"Column {name!r} has more than {MAX_LEVELS:,} levels, which is the limit. "
                f"Merge its levels, or leave it out with {flag('drop')}."
            )
        levels = sorted_levels(level_counts(column, profile))
        if lacking := [
            level
            for level, label in zip(levels, entry.label_of(levels), strict=True)
            if entry.labels and not label
        ]:
            what = "Codes that have no label are shown as they are"
            self.notices.about(name, what, detail=listed(lacking, 4))
        if column.kind == "ordinal":
            levels = ordered_levels(
                column, levels, self.roles.ordinal.get(name, []), profile.declared_order, entry, self.notices
            )
        column = replace(column, levels=levels, labels=entry.names_for(levels))
        self._note_levels(column, profile)
        return column

    def with_order(self, target: Column, profile: Profile) -> Column:
        """A target's classes stay sorted, so the order in which to show them is kept beside them."""
        name, levels = target.name, target.levels
        if self.kind(name, profile) == "ordinal":
            entry, given = self.codebook.get(name, Entry()), self.roles.ordinal.get(name, [])
            ordered = ordered_levels(target, levels, given, profile.declared_order, entry, self.notices)
        else:
            ordered = natural_order(levels) if target.storage == "text" and len(levels) > 2 else ()
        places = {level: at for at, level in enumerate(levels)}
        return replace(target, order=tuple(places[level] for level in ordered if level in places))

    def _note_amounts(self, column: Column, profile: Profile) -> None:
        about = partial(self.notices.about, column.name)
        advice = f"If they are names, list the column in {flag('categorical')}."
        if column.clock:
            advice = f"If 12:30 means minutes and seconds, use {flag('date_format', '%M:%S')}."
            is_doubtful = "text" in profile.storages and not (profile.clock or column.date_format)
            about("Times and durations are cut in order, and held as seconds", advice * is_doubtful)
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
        name, about = column.name, self.notices.about
        given = set(self.roles.given_markers(name))
        words = sorted(
            {marker.strip() for marker in profile.marked if marker.strip() in MARKERS} - given - {""}
        )
        if words and column.storage == "text":
            advice = f"If one is a real level, as NA is for Namibia, keep it with {flag('keep_na')}."
            about(name, "These words were read as missing", advice, listed([*map(quoted, words)]))
        if column.storage == "text":
            first_spelling: dict[str, str] = {}
            for level in column.levels:
                if (other := first_spelling.setdefault(folded(level).rstrip(".,;") or level, level)) != level:
                    what = "Levels that differ only in letter case or in how they were typed were kept apart"
                    merge = ""
                    if name in self.roles.targets:
                        merge = f", or merge them with {flag('positive')} or {flag('negative')}"
                    # An accent may be part of its letter or follow it, which only escapes can show.
                    show = ascii if normalize("NFC", other) == normalize("NFC", level) else quoted
                    advice = f"If they mean the same, spell them alike{merge}."
                    about(name, what, advice, f"{show(other)} and {show(level)}")
                    break
        if (
            is_declared(name, profile, self.roles, self.codebook)
            or not profile.numbers.count
            or name in (*self.roles.targets, *self.roles.special.values())
        ):
            return
        advice = f"If they are amounts, name them in {flag('numeric')}."
        if profile.first_word and profile.numbers.count >= profile.words:
            row, word = profile.first_word
            about(
                name,
                "Numbers mixed with text were taken as categories",
                advice,
                cell=f"{quoted(word)} in row {row:,}",
            )
        elif not profile.words:
            how = "with leading zeros" if profile.padded else "held as text"
            about(name, f"Numbers {how} were taken as categories", advice)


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
