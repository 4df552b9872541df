import numpy as np
import pytest

from cleartree._support.errors import Notices
from cleartree.data.infer.leaks import LeakCheck, note_skipped_levels
from cleartree.tree.column import Column
from cleartree.tree.schema import Target

SCREEN = LeakCheck((2,), 2, False)
COLUMN = Column("test", "categorical", "text", ("no", "yes"))
TARGET = Target(Column("ill", "categorical"), (0, 1), ("0", "1"), (0, 1), positive=1)


def suspicions(evidence, min_cell=0):
    notices = Notices()
    evidence.note_suspects(0, COLUMN, TARGET, False, min_cell, notices)
    return " ".join(notices)


@pytest.mark.parametrize(("rows", "most_dropped"), [(40, 0), (100, 0), (149, 0), (150, 0.08), (300, 0.01)])
def test_a_predictor_that_is_98_percent_right_is_seldom_taken_for_a_leak(rows, most_dropped):
    random, dropped = np.random.default_rng(0), []
    for _ in range(300):
        ill = random.integers(2, size=rows)
        dropped.append(SCREEN.summarise([ill ^ (random.random(rows) < 0.02)], ill, ill).leaks(0))
    assert np.mean(dropped) <= most_dropped


def test_an_exact_match_is_a_warning_in_few_rows_and_a_leak_in_many_people():
    ill = np.arange(40) % 2
    few = SCREEN.summarise([ill], ill, ill)
    assert not few.leaks(0) and "match the target exactly" in suspicions(few)
    assert SCREEN.summarise([ill], ill, ill, np.full(40, 10)).leaks(0)


def test_counted_rows_are_summarised_as_their_copies():
    random = np.random.default_rng(0)
    ill, level, frequency = random.integers(2, size=(3, 50)) + np.array([[0], [0], [2]])
    amount = np.where(random.random(50) < 0.3, np.nan, 1.5)
    screen, copies = LeakCheck((2, None), 2, False), np.repeat(np.arange(50), frequency)
    counted = screen.summarise([level, amount], ill, ill, frequency)
    expanded = screen.summarise([level[copies], amount[copies]], ill[copies], ill[copies])
    for mine, theirs in zip(counted.tables, expanded.tables, strict=True):
        assert np.array_equal(mine, theirs)
    assert counted.tables[1][1].sum() == frequency[np.isnan(amount)].sum()


def test_notices_give_away_no_small_count():
    ill = np.arange(100) % 2
    evidence = SCREEN.summarise([ill ^ (np.arange(100) < 3)], ill, ill)
    assert "97%" in suspicions(evidence) and "%" not in suspicions(evidence, min_cell=11)
    notices = Notices()
    note_skipped_levels([COLUMN], [np.array([0, 0, 3, 50])], [np.array([0, 0, 500, 60])], 11, notices)
    assert "is 'yes'. " in " ".join(notices)
