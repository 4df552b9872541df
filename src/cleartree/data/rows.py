"""Encoded rows, which learners and evaluation take, and the consecutive parts in which a table is held.

Every step of a job is a map or a reduction over the parts. Whatever is drawn at random goes by a row's place
in the order of content, so that neither the table's own order nor its parts make any difference.
"""

from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from itertools import chain
from typing import Generic, Protocol, TypeVar

import numpy as np

from cleartree._support.arrays import Array
from cleartree.tree.nodes import Features, SparseFeatures, columns_of, take_rows

TIME = "time"  # The key in `Rows.carried` of the column that `test_latest` names, as floats.
COSTS = "costs"  # That of the cells of `Schema.costs`, by row and column.
POSITION = "position"  # In `Rows.carried`: the row's place in the table, from 0.
EXPOSURE = "exposure of a rate"  # In `Rows.carried`, where the target does not hold it.
COPIES = "copies"  # In `Rows.carried`, where the groups are copies of a row: their mean size.
AS_GIVEN = "as given"  # The same, where it is to take the place of the order of content.

_MOST_CELLS_COMPARED, _MOST_COLUMNS_COMPARED = 2_000_000, 1_000
_BYTES_TO_SORT_A_ROW = 80
_SMALL_BYTES = 16 << 20  # May be gathered under any limit. It holds any table that gets a teacher.
_MOST_SLICES = 64
_THIN_SAMPLE, _BITS_COUNTED = 0.03, 20
_ROWS_IN_CACHE = 1 << 15
_ODD = np.int64(0x2545F4914F6CDD1D)

T_co = TypeVar("T_co", covariant=True)
U = TypeVar("U")


@dataclass(frozen=True, eq=False)
class Rows:
    """Rows that have a target and, if there are weights, a finite weight above zero."""

    features: Features  # In the schema's order. Floats are 32 or 64 bits; levels are 8, 16 or 32.
    target: Array  # int32 indices of classes, or finite float64. By row, then by column if it has several.
    weight: Array | None = None  # float64: the sampling weight of each person that a row stands for.
    group: Array | None = None  # int64, equal within a group in every part, and otherwise arbitrary.
    frequency: Array | None = None  # int64, at least 1: how many people each row stands for.
    carried: Mapping[str, Array] = field(default_factory=dict)  # Other columns that travel with the rows.

    def __len__(self) -> int:
        return len(self.target)

    @property
    def people(self) -> int:
        return len(self) if self.frequency is None else int(self.frequency.sum())

    @property
    def total_weight(self) -> Array | None:
        """The weight of all the people in each row, or None if that is 1 throughout."""
        if self.frequency is None:
            return self.weight
        return np.asarray(self.frequency * (1.0 if self.weight is None else self.weight))

    def count(self, codes: Array, length: int = 0) -> Array:
        """How many people have each code, given each row's."""
        return np.bincount(codes, self.frequency, length).astype(np.int64, copy=False)

    def carrying(self, key: str, values: Array) -> "Rows":
        return replace(self, carried={**self.carried, key: values})

    def take(self, which: Array) -> "Rows":
        return Rows(
            take_rows(self.features, which),
            self.target[which],
            _take(self.weight, which),
            _take(self.group, which),
            _take(self.frequency, which),
            {name: values[which] for name, values in self.carried.items()},
        )

    @staticmethod
    def join(parts: Sequence["Rows"]) -> "Rows":
        if len(parts) == 1:
            return parts[0]
        columns = [columns_of(part.features) for part in parts]
        return Rows(
            [_join(pieces) for pieces in zip(*columns, strict=True)],
            np.concatenate([part.target for part in parts]),
            _join([part.weight for part in parts]),
            _join([part.group for part in parts]),
            _join([part.frequency for part in parts]),
            {name: np.concatenate([part.carried[name] for part in parts]) for name in parts[0].carried},
        )


def people_of(rows: Rows) -> Array:
    """How many people each row stands for."""
    return np.ones(len(rows), np.int64) if rows.frequency is None else rows.frequency


def weights_of(rows: Rows) -> Array:
    """The weight of one person in each row."""
    return np.ones(len(rows)) if rows.weight is None else rows.weight


def mass_of(rows: Rows) -> Array:
    """The weight of all the people in each row."""
    return np.ones(len(rows)) if rows.total_weight is None else rows.total_weight.astype(float)


def people_in(mask: Array, frequency: Array | None) -> int:
    return int(np.count_nonzero(mask) if frequency is None else frequency[mask].sum())


def one_target(at: int, rows: Rows) -> Rows:
    """The rows with only the target at one place among several."""
    return replace(rows, target=rows.target[:, at])


def _take(array: Array | None, which: Array) -> Array | None:
    return None if array is None else array[which]


def _join(pieces: Sequence[Array | None]) -> Array | None:
    present = [piece for piece in pieces if piece is not None]
    return np.concatenate(present) if present else None


class Parts(Protocol[T_co]):
    """Parts may lie in memory, on disk or on a cluster, so a function should close over little.

    There is always at least one part, and any part may have no rows. Where `each` is given, a function is
    called with a part and that part's entry of `each`.
    """

    @property
    def in_memory(self) -> bool: ...

    @property
    def fetch_bytes(self) -> int:
        """How many bytes of rows the caller may hold at once."""

    def map(self, function: Callable[..., U], each: Sequence[object] | None = None) -> "Parts[U]":
        """Results stay where the parts are."""

    def collect(self, function: Callable[..., U], each: Sequence[object] | None = None) -> list[U]:
        """Results come to the caller, in order, so they should be small."""

    def reduce(self, function: Callable[..., U], merge: Callable[[U, U], U]) -> U:
        """Results are merged in order, with any bracketing. `merge` may reuse its first argument."""


class MemoryParts(Generic[T_co]):
    in_memory = True
    fetch_bytes = 1 << 30

    def __init__(self, parts: Sequence[T_co]) -> None:
        self._parts = parts

    def map(self, function: Callable[..., U], each: Sequence[object] | None = None) -> Parts[U]:
        return MemoryParts(self.collect(function, each))

    def collect(self, function: Callable[..., U], each: Sequence[object] | None = None) -> list[U]:
        return list(map(function, self._parts) if each is None else map(function, self._parts, each))

    def reduce(self, function: Callable[..., U], merge: Callable[[U, U], U]) -> U:
        return reduce(merge, map(function, self._parts))


def mean_copies(parts: Parts[Rows]) -> float:
    copies = parts.collect(lambda rows: rows.carried.get(COPIES, np.ones(0))[:1])
    return float(np.concatenate(copies).max(initial=1))


def heaviest_weight(parts: Parts[Rows]) -> float:
    """Of one person, or 0 if the rows have no weights."""
    return max(parts.collect(lambda rows: 0.0 if rows.weight is None else float(rows.weight.max(initial=0))))


def can_gather(parts: Parts[Rows]) -> bool:
    return parts.in_memory or sum(parts.collect(_bytes_of)) <= max(parts.fetch_bytes, _SMALL_BYTES)


def gathered(parts: Parts[Rows]) -> Rows:
    """All the rows, in the order of their content."""
    return in_order(Rows.join(parts.collect(lambda rows: rows)))


def _bytes_of(rows: Rows) -> int:
    arrays = [*columns_of(rows.features), rows.target, rows.weight, rows.group, rows.frequency]
    arrays += rows.carried.values()
    return sum(array.nbytes for array in arrays if array is not None)


# The order of content. Rows are sorted by their features, and then by all else that they hold. Rows that are
# alike in everything get consecutive places, so a draw treats them as the different people that they are.


def places_of(parts: Parts[Rows], strata_of: Callable[[Rows], Array] | None = None) -> list[Array]:
    """For each row of each part, how many people of its stratum come before it in the order of content.

    A small table is sorted by the features themselves, so that their units make no difference. A large one
    is sorted by a digest of them, a slice of the digests at a time, so that few bytes travel at once.
    """
    return _places(parts, strata_of, _is_large(parts))


def _is_large(parts: Parts[Rows]) -> bool:
    shapes = parts.collect(lambda rows: (rows.people, len(columns_of(rows.features))))
    people, columns = zip(*shapes, strict=True)
    return bool(sum(people) * columns[0] > _MOST_CELLS_COMPARED or columns[0] > _MOST_COLUMNS_COMPARED)


def _places(parts: Parts[Rows], strata_of: Callable[[Rows], Array] | None, is_large: bool) -> list[Array]:
    lengths, people = zip(*parts.collect(lambda rows: (len(rows), rows.people)), strict=True)
    keys = parts.map(partial(_sort_keys, strata_of=strata_of, is_large=is_large))
    slices = 1
    if is_large and not parts.in_memory:
        slices = min(sum(lengths) * _BYTES_TO_SORT_A_ROW // parts.fetch_bytes + 1, _MOST_SLICES)
    places = [np.empty(length, np.min_scalar_type(sum(people))) for length in lengths]
    earlier: dict[int, int] = {}  # By stratum: the people who have their places.
    for number in range(slices):
        whiches, pieces = zip(*keys.collect(partial(_slice, number, slices)), strict=True)
        rows = Rows.join(pieces)
        order, found = sorting_order(_present(rows.features), len(rows)), np.empty(len(rows), np.int64)
        for stratum, ranks in members_of(rows.target[order]).items():
            members = order[ranks]
            sizes = np.ones(len(members), np.int64) if rows.frequency is None else rows.frequency[members]
            found[members] = earlier.get(stratum, 0) + np.cumsum(sizes) - sizes
            earlier[stratum] = earlier.get(stratum, 0) + int(sizes.sum())
        ends = np.cumsum([len(piece) for piece in pieces])
        for own, which, piece in zip(places, whiches, np.split(found, ends[:-1]), strict=True):
            own[which] = piece
    return places


def members_of(codes: Array) -> dict[int, Array]:
    """The positions of each small whole number that occurs, in order."""
    order = np.argsort(codes.astype(np.min_scalar_type(codes.max(initial=0)), copy=False), kind="stable")
    runs = np.split(order, np.cumsum(np.bincount(codes))[:-1])
    return {code: run for code, run in enumerate(runs) if len(run)}


def in_order(rows: Rows) -> Rows:
    return rows.take(np.argsort(places_of(MemoryParts([rows]))[0]))


def sample_rows(parts: Parts[Rows], most: int, seed: int, features: Container[int] | None = None) -> Rows:
    """The rows of up to `most` people, with frequencies that count just those. Other features are None."""
    if features is not None:
        parts = parts.map(partial(_with_features, features))
    if (people := sum(parts.collect(lambda rows: rows.people))) <= most:
        return gathered(parts)
    chosen = np.sort(np.random.default_rng(seed).choice(people, most, replace=False))
    is_large = _is_large(parts)
    if is_large and parts.in_memory and most < _THIN_SAMPLE * people:
        parts, chosen = _near_places(parts, chosen)
    return in_order(Rows.join(parts.collect(partial(_people_at, chosen), _places(parts, None, is_large))))


def _near_places(parts: Parts[Rows], places: Array) -> tuple[Parts[Rows], Array]:
    """The rows around some places in the order of a large table, and what those places become among them.

    Counting the first bits of the digests shows where each place lies, so the other rows need no sorting.
    """

    def first_bits(rows: Rows) -> Array:
        digest = next(_present(_sort_keys(rows, None, True).features))
        return (digest >> np.uint64(64 - _BITS_COUNTED)).view(np.int64)

    bands = parts.collect(first_bits)
    people = reduce(np.add, parts.collect(partial(Rows.count, length=1 << _BITS_COUNTED), bands))
    wanted, is_near = np.searchsorted(np.cumsum(people), places, "right"), np.zeros(len(people), bool)
    is_near[wanted] = True
    near = parts.map(lambda rows, band: rows.take(np.flatnonzero(is_near[band])), bands)
    return near, places - np.cumsum(np.where(is_near, 0, people))[wanted]


def sorting_order(keys: Iterable[Array], count: int) -> Array:
    """As `np.lexsort` with the first key foremost, but each key is read only for the rows that still tie."""
    order, tied, run = np.arange(count), np.arange(count), np.zeros(count, np.intp)
    for key in chain(keys, [np.arange(count)]):
        if not len(tied):
            break
        members = order[tied]
        values = key[members]
        within = np.argsort(values)
        if run[0] != run[-1]:
            within = within[np.argsort(run[within], kind="stable")]
        order[tied], values = members[within], values[within]
        is_alike = (values[1:] == values[:-1]) | (np.isnan(values[1:]) & np.isnan(values[:-1]))
        follows = np.append(False, is_alike & (run[1:] == run[:-1]))
        still = follows | np.append(follows[1:], False)
        tied, run = tied[still], np.cumsum(~follows[still])
    return order


def digest_of(features: Features, count: int) -> Array:
    """64 bits for each row, which are equal where its cells are, however those are stored.

    It is a polynomial in the cells' bits, so the zeros of a sparse table need not be read.
    """
    if isinstance(features, SparseFeatures):
        powers = np.cumprod(np.full(len(features), _ODD))[::-1]
        sums = np.cumsum(np.append(0, _bits(features.values) * powers[features.columns]))
        return np.diff(sums[features.row_starts]).view(np.uint64)
    digest, columns = np.zeros(count, np.int64), list(_present(features))
    for start in range(0, count, _ROWS_IN_CACHE):
        own = digest[start : start + _ROWS_IN_CACHE]
        for values in columns:
            own += _bits(values[start : start + _ROWS_IN_CACHE])
            own *= _ODD
    return digest.view(np.uint64)


def _bits(cells: Array) -> Array:
    if cells.dtype.kind != "f":
        return cells
    # NaN has many forms and 0 has two. A round number has only high bits, which a product would push out.
    plain = np.fmin(cells, np.finfo(float).max, dtype=np.float64)
    plain += 0.0
    return np.asarray(plain.view(np.int64).byteswap(inplace=True))


def _present(features: Features) -> Iterator[Array]:
    return (values for values in columns_of(features) if values is not None)


def _sort_keys(rows: Rows, strata_of: Callable[[Rows], Array] | None, is_large: bool) -> Rows:
    """Rows whose features are what to sort by, and whose target is the stratum."""
    features: Iterable[Array]
    if AS_GIVEN in rows.carried:
        features = [rows.carried[AS_GIVEN].astype(np.uint64)]
    else:
        features = [digest_of(rows.features, len(rows))] if is_large else _present(rows.features)
    carried = [values for name, values in rows.carried.items() if name != POSITION]
    others = [rows.target, rows.weight, *carried, rows.group, rows.frequency]
    keys = chain(features, *(np.atleast_2d(values.T) for values in others if values is not None))
    strata = np.zeros(len(rows), np.int8) if strata_of is None else strata_of(rows)
    return Rows(
        list(keys), strata.astype(np.min_scalar_type(strata.max(initial=0))), frequency=rows.frequency
    )


def _slice(number: int, slices: int, keys: Rows) -> tuple[Array | slice, Rows]:
    if slices == 1:
        return slice(None), keys
    which = np.flatnonzero(next(_present(keys.features)) // np.uint64(2**64 // slices + 1) == number)
    return which, keys.take(which)


def _with_features(features: Container[int], rows: Rows) -> Rows:
    kept = [column if at in features else None for at, column in enumerate(columns_of(rows.features))]
    return replace(rows, features=kept)


def _people_at(chosen: Array, rows: Rows, places: Array) -> Rows:
    if rows.frequency is None:
        return rows.take(np.flatnonzero(np.isin(places, chosen)))
    first = places.astype(np.int64)
    people = np.searchsorted(chosen, first + rows.frequency) - np.searchsorted(chosen, first)
    return replace(rows, frequency=people).take(np.flatnonzero(people))
