"""The teacher's additive model, against a known truth."""

import numpy as np

from cleartree.learn.additive import additive_answers
from cleartree.learn.ranking import Order

ORDERS = [Order(0, np.append(np.linspace(-1, 1, 99), np.nan), False), Order(1, np.arange(6.0), True)]


def draw(rows):
    random = np.random.default_rng(0)
    ranks = np.stack([random.integers(100, size=rows), random.integers(6, size=rows)])
    truth = np.nan_to_num(2 * np.abs(ORDERS[0].values), nan=-1)[ranks[0]] + ranks[1] % 3
    return ranks, truth, truth + random.normal(size=rows)


def test_it_finds_a_bend_a_missing_value_and_levels_and_answers_for_new_rows():
    ranks, truth, noisy = draw(6000)
    [answers] = additive_answers(ORDERS, ranks, noisy[None, :5000], np.ones(5000), lambda: None)
    assert np.square(answers - truth)[5000:].mean() < 0.01 * truth.var()


def test_a_weight_of_two_is_the_row_twice():
    ranks, _, noisy = draw(200)
    weight = 1 + np.arange(200) % 2
    rows = np.append(np.arange(200), np.flatnonzero(weight == 2))
    weighted = additive_answers(ORDERS, ranks, noisy[None], weight * 1.0, lambda: None)
    repeated = additive_answers(ORDERS, ranks[:, rows], noisy[None, rows], np.ones(300), lambda: None)
    np.testing.assert_allclose(weighted, repeated[:, :200], atol=1e-9)
