import numpy as np
import pytest

from cleartree.data.infer.leaks import FIRST_LEVEL, LeakCheck
from cleartree.data.raw import RawColumn
from cleartree.data.values import distinct_cells, occurring


@pytest.mark.parametrize("dtype", [np.int8, np.int16, np.int64])
@pytest.mark.parametrize(("low", "high"), [(-9, 5), (-128, -1), (-128, 127), (0, 127), (-1, 127)])
def test_whole_numbers_of_any_width_keep_their_values_as_levels(dtype, low, high):
    values = np.resize(np.arange(low, high + 1), 2000).astype(dtype)
    codes, texts = distinct_cells(RawColumn("number", values))
    assert [texts[code] for code in codes] == [str(value) for value in values]


@pytest.mark.parametrize("texts", [2, 3, 4])
@pytest.mark.parametrize("last", [-1, 1])
def test_a_code_that_only_the_last_row_has_is_seen(texts, last):
    codes = np.append(np.resize([0, 1 if last < 0 or texts > 2 else 0], 200_000), last).astype(np.int8)
    assert occurring(codes, texts).tolist() == [code in codes for code in [*range(texts), -1]]


@pytest.mark.parametrize(("levels", "classes"), [(61, 2), (62, 2), (126, 2), (127, 3), (120, 300)])
def test_counts_by_level_and_class_do_not_wrap_round(levels, classes):
    random = np.random.default_rng(0)
    codes, target = random.integers(-1, levels, 5000).astype(np.int8), random.integers(classes, size=5000)
    expected = np.zeros((levels + FIRST_LEVEL, classes), int)
    np.add.at(expected, (codes.astype(int) + FIRST_LEVEL, target), 1)
    [table] = LeakCheck((levels,), classes, merged=False).summarise([codes], target, target).tables
    assert table.tolist() == expected.tolist()
