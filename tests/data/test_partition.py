import numpy as np
import pytest

from cleartree.data.partition import partition, partition_in_time
from cleartree.data.rows import TIME, MemoryParts, Rows


def piles_of(target, shares, seed=0, group=None, cuts=(), stratify=lambda rows: rows.target):
    rows = Rows([np.arange(len(target))], np.asarray(target, np.int32), None, group)
    parts = MemoryParts([rows.take(piece) for piece in np.split(np.arange(len(rows)), cuts)])
    return np.concatenate(partition(parts, shares, seed, stratify=stratify).collect(lambda dealt: dealt[1]))


def test_a_fifth_of_569_rows_is_114():
    assert np.bincount(piles_of([0] * 357 + [1] * 212, [0.8, 0.2])).tolist() == [455, 114]


@pytest.mark.parametrize("shares", [[0.8, 0.2], [0.5, 0.5], [1] * 3, [0.1] * 10, [1] * 7])
@pytest.mark.parametrize("rows", [3, 41, 1000, 150_000])
def test_piles_are_within_a_row_of_their_share_in_every_class_and_overall(shares, rows):
    target = np.random.default_rng(rows).choice(5, rows, p=[0.6, 0.2, 0.1, 0.09, 0.01])
    piles, fractions = piles_of(target, shares), np.array(shares) / sum(shares)
    for chosen in [target >= 0, *(target == label for label in range(5))]:
        assert np.abs(np.bincount(piles[chosen], minlength=len(shares)) - fractions * chosen.sum()).max() < 1


@pytest.mark.parametrize("rows", [200, 150_000])
@pytest.mark.parametrize("grouped", [False, True])
def test_piles_follow_the_seed_and_never_the_parts(rows, grouped):
    random = np.random.default_rng(0)
    target, group = random.integers(2, size=rows), random.integers(rows // 5, size=rows) if grouped else None
    whole = piles_of(target, [0.8, 0.2], group=group)
    renamed = None if group is None else -7 * group
    cuts = [0, 0, 17, 17, rows // 2, rows]
    assert np.array_equal(whole, piles_of(target, [0.8, 0.2], group=renamed, cuts=cuts))
    assert 0.2 < np.mean(whole != piles_of(target, [0.8, 0.2], seed=1, group=group)) < 0.45


def test_a_long_deal_shows_no_pattern_by_position():
    held = piles_of(np.zeros(300_001), [0.5, 0.5], stratify=lambda rows: 0 * rows.target) - 0.5
    for lag in (1, 2, 3, 7, 256, 512, 4096, 65_536):
        assert abs(np.corrcoef(held[lag:], held[:-lag])[0, 1]) < 0.01
    assert np.abs(held[:300_000].reshape(100, -1).mean(axis=1)).max() < 0.04


@pytest.mark.parametrize("groups", [60, 9000])
def test_groups_stay_whole_and_piles_stay_balanced(groups):
    random = np.random.default_rng(1)
    group = np.repeat(np.arange(groups), random.integers(1, 12, groups))
    target = (random.random(groups) < 0.3)[group]
    piles = piles_of(target, [1] * 5, group=group)
    assert len(set(zip(group, piles, strict=True))) == groups
    for label in (0, 1):
        assert np.bincount(piles[target == label]) / np.sum(target == label) == pytest.approx(0.2, abs=0.04)


def test_no_pile_is_empty_while_there_are_groups_enough():
    group = np.repeat([5, 6], [50, 50])
    assert set(piles_of(np.arange(100) % 2, [0.95, 0.05], group=group)) == {0, 1}


def people_by_row_and_pile(rows, shares, cuts=()):
    parts = MemoryParts([rows.take(piece) for piece in np.split(np.arange(len(rows)), cuts)])
    table = np.zeros((rows.carried["row"].max() + 1, len(shares)), np.int64)
    for dealt, piles in partition(parts, shares, 3, stratify=lambda rows: rows.target).collect(
        lambda dealt: dealt
    ):
        np.add.at(table, (dealt.carried["row"], piles), 1 if dealt.frequency is None else dealt.frequency)
    return table


@pytest.mark.parametrize(("largest", "grouped"), [(9, False), (9, True), (3_000, False)])
def test_a_row_of_several_people_is_divided_as_its_copies_are(largest, grouped):
    random, row = np.random.default_rng(0), np.arange(200)
    target, frequency = random.integers(3, size=200, dtype=np.int32), random.integers(1, largest, 200)
    group = random.integers(40, size=200) if grouped else None
    counted = Rows([], target, None, group, frequency, {"row": row})
    copies = Rows([], target, None, group, None, {"row": row}).take(np.repeat(row, frequency))
    expected = people_by_row_and_pile(copies, [1] * 5)
    assert np.array_equal(people_by_row_and_pile(counted, [1] * 5, cuts=[0, 70, 71]), expected)


def test_trillions_of_people_are_divided_with_the_spread_of_chance():
    frequency = np.full(2_000, 10**9)
    rows = Rows([], np.zeros(2_000, np.int32), None, None, frequency, {"row": np.arange(2_000)})
    people = people_by_row_and_pile(rows, [0.8, 0.2])
    assert np.array_equal(people, people_by_row_and_pile(rows, [0.8, 0.2], cuts=[777]))
    assert np.array_equal(people.sum(axis=1), frequency)
    scores = (people[:, 1] - 0.2e9) / np.sqrt(0.16e9)
    assert abs(scores.mean()) < 0.1 and scores.std() == pytest.approx(1, abs=0.06)


@pytest.mark.parametrize(
    ("times", "frequency", "expected"),
    [
        ([9, 1, 5, 3, 7, 2, 8, 4, 6, 0], None, [1, 0, 0, 0, 0, 0, 1, 0, 0, 0]),
        ([1, 1, 1, 1, 1, 1, 1, 2, 2, 2], None, [0] * 7 + [1] * 3),
        ([1] * 30 + [2], None, [0] * 30 + [1]),
        ([np.nan, 2, 2, 2, 2], None, [0, 1, 1, 1, 1]),
        ([4, 4, 4], None, [0, 0, 0]),
        ([1, 2, 3, 4], [80, 10, 5, 5], [0, 1, 1, 1]),
    ],
)
def test_the_latest_rows_are_the_last_pile_and_equal_times_stay_together(times, frequency, expected):
    frequency = None if frequency is None else np.array(frequency)
    rows = Rows([], np.zeros(len(times)), frequency=frequency, carried={TIME: np.array(times, float)})
    parts = MemoryParts([rows.take(piece) for piece in np.split(np.arange(len(rows)), [2, 2])])
    piles = partition_in_time(parts, [0.8, 0.2]).collect(lambda dealt: dealt[1])
    assert np.concatenate(piles).tolist() == expected
