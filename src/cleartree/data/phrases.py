"""A condition in the data's own words."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cleartree._support.runtime import stored_fields
from cleartree._support.text import distinct, exact, printable
from cleartree.data.scales import Bands
from cleartree.tree.column import Column
from cleartree.tree.question import Condition

# Text is quoted only where it could be read as part of the rule around it.
_ODD = r'^$|^[\s"]|\s$|\s\s'
_UNCLEAR_IN_A_SET = re.compile(rf"{_ODD}|[,{{}}…]|^(missing|unseen)$")
_UNCLEAR_ALONE = re.compile(rf"{_UNCLEAR_IN_A_SET.pattern}|(^| )(and|or|is|[<>]=?)( |$)|^(not\b|\()")
_UNCLEAR_NAME = re.compile(rf"{_ODD}|[{{}}]|(^| )(and|or|is|=|[<>]=?)( |$)|^\(|^not | not$")
_UNCLEAR_END = re.compile(rf"{_UNCLEAR_ALONE.pattern}|(^| )to( |$)")
_ALREADY_A_CLAIM = re.compile(r"(?i:is|has|was|had)(?=[_ .]|(?<=[a-z])[A-Z])")
_A_DENIAL = re.compile(r"(no|not|none|never|non)\b", re.IGNORECASE)
_WORTH_REPEATING = 20  # The letters of a level that two branches may both name.
_SHORT_LIST = 6
_LATEST_INSTANT = 2.0**62  # NumPy's dates are 64-bit counts.


def exact_cell(column: Column, number: float) -> str:
    """A value or threshold of a numeric or date column. Rounding a date down keeps `<=` true."""
    if column.kind != "date":
        return printable(column.written(number))
    if not abs(number) < _LATEST_INSTANT:
        return exact(number)
    whole = math.floor(number)
    if column.storage != "datetime":
        return str(np.datetime64(whole, "D"))
    return str(np.datetime64(whole, "us")).replace("T", " ").removesuffix(".000000")


def _quoted(text: str, unclear: re.Pattern[str]) -> str:
    if printable(text) == text and not unclear.search(text):
        return text
    return '"' + printable(text.replace("\\", "\\\\").replace('"', '\\"')) + '"'


@dataclass(frozen=True)
class Phrase:
    statement: str  # "30 < age <= 45 or missing"
    answer: str  # The same for a branch, which stands under the column's name and beside its sibling.
    has_or: bool = False
    levels: str = ""  # The list in braces, if the statement has one.
    is_negative: bool = False
    names_the_rest: bool = False  # Whether it spends many words on levels that fail.
    is_the_rest: bool = False  # Whether it says only "any other".
    is_cut_short: bool = False  # Whether it leaves some of its levels out.


def joined_by_and(phrases: Iterable[Phrase]) -> str:
    return " and ".join(phrase.statement for phrase in phrases) or "all rows"


@dataclass(frozen=True)
class ColumnWords:
    column: Column
    title: str
    tells_missing: bool  # Whether conditions say where missing values go.
    tells_unseen: bool
    pools: bool = False  # Whether the levels that are not listed may include rare ones of the training rows.

    __getstate__ = stored_fields

    @property
    def unlisted(self) -> str:
        return "rare or unseen" if self.pools else "unseen"

    @cached_property
    def level_names(self) -> list[str]:
        return distinct(self.column.level_names, self.column.levels)

    @cached_property
    def bands(self) -> Bands:
        return Bands(self.level_names)

    @cached_property
    def name(self) -> str:
        return _quoted(self.title, _UNCLEAR_NAME)

    def cell(self, value: float) -> str:
        """A row's own value."""
        if math.isnan(value):
            return "missing"
        if not self.column.has_levels:
            return exact_cell(self.column, value)
        known = 0 <= value < len(self.level_names)
        other = f"a {self.unlisted} level" if self.pools else "a level not seen in training"
        return self._level(int(value)) if known else other

    def phrase(
        self,
        condition: Condition,
        most: int | None = None,
        among: Condition | None = None,
        *,
        by_name: bool = False,
    ) -> Phrase:
        """At most `most` levels are listed. Levels that fail `among` are taken as already ruled out.

        With `by_name`, it lists the levels that pass, however many they are.
        """
        if not condition.admits_values:
            return self._is("missing" if condition.missing else "not possible")
        if condition.admits_every_value:
            return self._is("not ruled out" if condition.missing else "not missing")
        if not self.column.has_levels:
            return self._or_missing(self._interval(condition), condition)
        passing = condition.levels(len(self.level_names))
        if not passing and condition.missing and self.tells_missing and not self.tells_unseen:
            return self._is("missing")
        if not passing:
            return self._or_missing(self._is(self.unlisted), condition)
        possible = among.levels(len(self.level_names)) if among else range(len(self.level_names))
        items, barred = self._items(passing), self._items(sorted({*possible} - {*passing}))
        # Two ranges are plainer than the gap between them, and a short list is plainer than "not No".
        is_plain = len(items) == 2 and any(len(item) > 1 for item in items + barred)
        is_plain |= len(items) <= 3 and any(_A_DENIAL.match(self.level_names[run[0]]) for run in barred)
        # "Not red" is read as taking unseen levels too, so a short list is plainer where it does not.
        bars_unseen = not condition.others and (among is None or among.others)
        is_plain |= bars_unseen and len(items) <= _SHORT_LIST
        if not barred or len(barred) >= len(items) or is_plain or by_name:
            phrase = self._or_missing(self._passing(items, most), condition)
            return _or(phrase, self.unlisted) if condition.others and self.tells_unseen else phrase
        unseen_too = bars_unseen or (self.tells_unseen and not condition.others)
        return self._or_missing(self._barred(barred, most, unseen_too), condition)

    def place(self, condition: Condition) -> float:
        """The order of branches: bands and ordinal levels from the lowest, and the rest as grown."""
        order = range(len(self.level_names)) if self.column.kind == "ordinal" else self.bands.order
        passing = set(condition.levels(len(self.level_names)))
        return next((at for at, level in enumerate(order) if level in passing), math.inf)

    def rest(self, condition: Condition) -> Phrase:
        """For the branch that takes every level that its siblings do not name."""
        known = " common in training" if self.pools else " seen in training"
        seen = "" if condition.others else known
        rest = Phrase(f"any other {self.name}{seen}", f"any other{seen}", is_negative=True, is_the_rest=True)
        return self._or_missing(rest, condition)

    def _is(self, word: str) -> Phrase:
        return Phrase(f"{self.name} is {word}", word)

    def _or_missing(self, phrase: Phrase, condition: Condition) -> Phrase:
        return _or(phrase, "missing") if condition.missing and self.tells_missing else phrase

    def _level(self, level: int, unclear: re.Pattern[str] = _UNCLEAR_ALONE) -> str:
        return _quoted(self.level_names[level], unclear)

    def _interval(self, condition: Condition) -> Phrase:
        passing = [value for value in (0, 1) if condition.low < value <= condition.high]
        # Only the threshold says where a number goes that training never saw.
        if self.column.zero_one and len(passing) == 1 and not self.tells_unseen:
            value = exact_cell(self.column, passing[0])
            return Phrase(f"{self.name} = {value}", f"= {value}")
        low, high = exact_cell(self.column, condition.low), exact_cell(self.column, condition.high)
        if condition.low == -math.inf:
            return Phrase(f"{self.name} <= {high}", f"<= {high}")
        if condition.high == math.inf:
            return Phrase(f"{self.name} > {low}", f"> {low}")
        return Phrase(f"{low} < {self.name} <= {high}", f"> {low}, <= {high}")

    def _items(self, levels: list[int]) -> list[list[int]]:
        """The levels, with neighbours that read as one range kept together."""
        runs = self.bands.runs(set(levels))
        in_runs = {level for run in runs for level in run}
        items = [*runs, *([level] for level in levels if level not in in_runs)]
        if self.column.kind != "ordinal":
            return items
        by_order = np.split(levels, np.flatnonzero(np.diff(levels) > 1) + 1)
        return min(items, [run.tolist() for run in by_order], key=len)

    def _item(self, run: list[int]) -> str:
        if len(run) == 1:
            return self._level(run[0], _UNCLEAR_IN_A_SET)
        if self.bands.runs(set(run)) == [run]:
            return printable(self.bands.range(run))
        return f"{self._level(run[0], _UNCLEAR_END)} to {self._level(run[-1], _UNCLEAR_END)}"

    def _listed(self, items: list[list[int]], most: int | None) -> str:
        shown = items[:most] if _are_too_many(items, most) else items
        more = sum(map(len, items[len(shown) :]))
        return ", ".join([*map(self._item, shown), *([f"… {more:,} more"] if more else [])])

    def _passing(self, items: list[list[int]], most: int | None) -> Phrase:
        words, (first, *run) = self._listed(items, most), items[0]
        if len(items) > 1:
            levels, is_cut_short = f"{{{words}}}", _are_too_many(items, most)
            return Phrase(f"{self.name} in {levels}", words, levels=levels, is_cut_short=is_cut_short)
        if run:
            return Phrase(f"{self.name} {words}", words)
        if self.column.storage == "boolean" and self.level_names[first] in ("true", "false"):
            if self.level_names[first] == "false":
                return Phrase(f"not {self.name}", "no", is_negative=True)
            return Phrase(self.name if _ALREADY_A_CLAIM.match(self.name) else f"is {self.name}", "yes")
        return Phrase(f"{self.name} is {self._level(first)}", words)

    def _barred(self, items: list[list[int]], most: int | None, unseen_too: bool) -> Phrase:
        words = self._listed(items, most) + (f", {self.unlisted}" if unseen_too else "")
        if len(items) == 1 and len(items[0]) == 1 and not unseen_too:
            statement, levels = f"{self.name} is not {self._level(items[0][0])}", ""
        else:
            statement, levels = f"{self.name} not in {{{words}}}", f"{{{words}}}"
        return Phrase(
            statement,
            f"not {words}",
            levels=levels,
            is_negative=True,
            names_the_rest=bool(levels) or len(words) > _WORTH_REPEATING,
            is_cut_short=_are_too_many(items, most),
        )


def _are_too_many(items: list[list[int]], most: int | None) -> bool:
    """Leaving out just one would save no room."""
    return most is not None and len(items) > most + 1


def _or(phrase: Phrase, word: str) -> Phrase:
    """The comma keeps "not red or missing" from being read as "neither"."""
    statement = phrase.statement + (f", or is {word}" if phrase.is_negative else f" or {word}")
    answer = phrase.answer + (f", or {word}" if phrase.is_negative else f" or {word}")
    return replace(phrase, statement=statement, answer=answer, has_or=True)
