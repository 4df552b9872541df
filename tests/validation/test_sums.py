import math
from functools import reduce

import numpy as np
import pytest

from cleartree import DataError
from cleartree.metrics.tally import Sums


@pytest.mark.parametrize("seed", range(8))
def test_sums_are_accurate_and_the_same_to_the_bit_for_any_parts(seed):
    random = np.random.default_rng(seed)
    keys = random.integers(5, size=500) * (10**12 if seed % 2 else 1)
    terms = [random.normal(size=500) * 10.0 ** random.integers(-span, span, 500) for span in (3, 100)]
    parts = np.split(random.permutation(500), [0, 1, 3, 200])
    merged = reduce(Sums.merge, [Sums.of(keys[part], [term[part] for term in terms]) for part in parts])
    assert np.array_equal(merged.totals(), Sums.of(keys, terms).totals())
    assert merged.rows.tolist() == np.unique(keys, return_counts=True)[1].tolist()
    assert merged.totals()[0] == pytest.approx(
        [math.fsum(terms[0][keys == key]) for key in merged.keys], rel=1e-15
    )


def test_an_overflow_is_refused():
    with pytest.raises(DataError, match="too large"):
        Sums.of(np.zeros(1, int), [np.array([np.inf])])
