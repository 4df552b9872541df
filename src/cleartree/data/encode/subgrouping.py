"""The levels of a column for which scores are also given. It need not be a feature."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import partial
from operator import or_

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.errors import DataError
from cleartree._support.flags import flag
from cleartree.data.infer.codebook import Entry, code_key, read_codebook
from cleartree.data.infer.levels import sorted_levels
from cleartree.data.infer.roles import named_by
from cleartree.data.names import Names
from cleartree.data.notation import MARKERS
from cleartree.data.parts import Parts
from cleartree.data.raw import Batch, TableInfo
from cleartree.data.values import distinct_cells
from cleartree.tree.column import Column
from cleartree.tree.schema import Schema

MISSING_LEVEL = "missing"
_MOST_LEVELS = 200


@dataclass(frozen=True)
class Subgrouping:
    """Calling it gives the index in `titles` of each row of a batch."""

    name: str
    levels: tuple[str, ...]  # As the table spells them.
    titles: tuple[str, ...]  # As a reader sees them. One more than `levels`, for missing values.

    @staticmethod
    def of(name: str, parts: Parts[Batch], markers: Collection[str], words: Entry) -> "Subgrouping":
        missing = {code_key(marker) for marker in markers}
        texts = parts.reduce(partial(_some_texts, name), or_)
        levels = sorted_levels(text for text in texts if text and code_key(text) not in missing)
        if len(texts) > _MOST_LEVELS:
            raise DataError(
                f"{flag('by')} names {name!r}, which has more than {_MOST_LEVELS} values. "
                "Put them in bands, in a column of their own."
            )
        titles = words.names_for(levels) or levels
        absent = f"({MISSING_LEVEL})" if MISSING_LEVEL in titles else MISSING_LEVEL
        return Subgrouping(name, levels, (*titles, absent))

    @property
    def key(self) -> str:
        """Where its codes are in `Rows.carried`."""
        return f"by {self.name}"

    @property
    def title_of(self) -> Mapping[str, str]:
        """By `code_key` of a level."""
        return {code_key(level): title for level, title in zip(self.levels, self.titles, strict=False)}

    def __call__(self, batch: Batch) -> Array:
        codes, texts = distinct_cells(batch.columns[self.name])
        place = {level: at for at, level in enumerate(self.levels)}
        return np.array([place.get(text.strip(), len(place)) for text in [*texts, ""]], np.uint8)[codes]


def later_subgroupings(
    given: object, schema: Schema, info: TableInfo, parts: Parts[Batch], codebook: Mapping[str, Entry]
) -> list[Subgrouping]:
    """For a table that a model is scored on. A feature keeps its labels and missing codes."""
    known, found = Names(info.names, info.origin), []
    features = {known.find(column.name): column for column in schema.features} if given else {}
    entries = {**read_codebook(None, info), **codebook}
    for name in named_by(given, info):
        column = features.get(name, Column(name))
        markers = {
            *MARKERS.difference(column.levels),
            *column.missing_markers,
            *info.missing_codes.get(name, ()),
        }
        own_words = Entry(dict(zip(column.levels, column.labels, strict=False)))
        found.append(Subgrouping.of(name, parts, markers, entries.get(name, own_words)))
    return found


def _some_texts(name: str, batch: Batch) -> set[str]:
    codes, texts = distinct_cells(batch.columns[name])
    return {texts[code].strip() for code in np.unique(codes[codes >= 0])[: 2 * _MOST_LEVELS].tolist()}
