import numpy as np
import pytest

from cleartree._support.text import cells_wide, exact, percent, rounded, wrapped
from cleartree.data.phrases import exact_cell
from cleartree.metrics.metric import Measure, Metric
from cleartree.tree.column import Column


def test_exact_numbers_read_back_bit_for_bit():
    numbers = np.random.default_rng(0).integers(0, 2**64, 2000, np.uint64).view(float)
    for number in [*numbers[np.isfinite(numbers)], *np.random.default_rng(0).normal(size=500)]:
        assert float(exact(number)) == number
    assert [exact(x) for x in (0.002, 1700000002.5, 5.0, -0.0, 1e300)] == [
        "0.002",
        "1700000002.5",
        "5",
        "0",
        "1e+300",
    ]


@pytest.mark.parametrize(
    ("storage", "number", "text"),
    [
        ("date", 18_000, "2019-04-14"),
        ("date", -0.5, "1969-12-31"),
        ("datetime", 86_400e6, "1970-01-02 00:00:00"),
        ("datetime", 1_500_000.5, "1970-01-01 00:00:01.500000"),
        ("date", 1e300, "1e+300"),
    ],
)
def test_dates_print_as_dates(storage, number, text):
    assert exact_cell(Column("when", "date", storage), number) == text


def test_rounding_keeps_what_sets_values_apart():
    assert [rounded(1e9 + y, spread=0.5) for y in (0, 1)] == ["1,000,000,000.000", "1,000,000,001.000"]
    assert [rounded(x) for x in (180796.4, 0.00123456, 2.0, 1.234e-300)] == [
        "180,796",
        "0.00123",
        "2",
        "1.23e-300",
    ]
    assert [percent(share) for share in (0, 0.001, 0.5, 0.999, 1)] == ["0%", "<1%", "50%", ">99%", "100%"]


def test_wrapping_loses_nothing_and_counts_wide_letters():
    text = "名前" * 12 + " and some short words " + "x" * 30
    lines = wrapped(text, 11)
    assert max(map(cells_wide, lines)) == 11 and "".join(lines).replace(" ", "") == text.replace(" ", "")


def test_a_long_name_wraps_between_its_words():
    assert wrapped("medication_assisted_therapy", 24) == ["medication_assisted_", "therapy"]
    assert wrapped("_abcdefg", 4) == ["_abc", "defg"]


@pytest.mark.parametrize(
    ("low", "high", "short"),
    [(0.1, 0.3, "0.100–0.300"), (-0.3, -0.1, "-0.300 to -0.100"), (-0.3, 0.1, "-0.300 to 0.100")],
)
def test_a_short_interval_has_no_dash_beside_a_minus_sign(low, high, short):
    assert Measure("kappa").tile("kappa", Metric((low + high) / 2, low, high)).interval.short == short
