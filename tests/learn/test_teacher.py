"""The teacher comes near the truth, knows its own noise, and owes nothing to the order of the rows."""

import numpy as np
import pandas as pd
import pytest

from cleartree.learn.plan import make_plan
from cleartree.learn.teacher import teach
from cleartree.workflow.fit import prepare
from tests import matrix


def lesson_of(table, target="y", **options):
    with prepare(table, target, {"test_size": 0, **options}) as ready:
        return teach(make_plan(ready.training, ready.schema, ready.settings))


def test_its_answers_are_near_the_truth_and_its_noise_is_the_real_one():
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.random((600, 5))).add_prefix("x")

    def risk(first, second):
        return 0.1 + 0.5 * first + 0.3 * (second > 0.5)

    truth = risk(table.x0, table.x1)
    lesson = lesson_of(table.assign(y=random.random(600) < truth))
    errors = (lesson.answers[:, 0] - risk(*lesson.features[:2]))[600:]
    assert np.mean(errors**2) < 0.25 * truth.var()
    assert lesson.noise == pytest.approx((truth * (1 - truth)).mean(), rel=0.1)


@pytest.mark.parametrize("outcome", sorted(matrix.OUTCOMES.keys() - {"effect"}))
def test_every_outcome_shows_its_signal_in_any_order_of_rows(outcome):
    options = matrix.OUTCOMES[outcome] | {"features": matrix.FEATURES, "weight": "w", "group": "clinic"}
    table = matrix.table()
    first, second = (lesson_of(each, **options) for each in (table, table[::-1].assign(w=table.w * 8)))
    assert first.has_signal and first.noise < first.variance
    assert np.array_equal(first.answers, second.answers) and np.array_equal(first.weight, second.weight)


def test_a_frequency_is_so_many_copies():
    # On coarse columns, rows that agree are different people.
    table, options = matrix.table(), {"target": "ill", "features": ["age", "region", "smoker"]}
    copies = table.loc[table.index.repeat(table.people), [*options["features"], "ill"]]
    counted, copied = lesson_of(table, frequency="people", **options), lesson_of(copies, **options)
    assert np.array_equal(counted.answers, copied.answers)


def test_only_real_rows_fill_a_leaf():
    lesson = lesson_of(matrix.table(), "cost", features=matrix.FEATURES)
    rules = lesson.plan.rules._replace(min_leaf=60)
    assert 1 < len(lesson.grow(lesson.answers, lesson.weight, rules, lesson.weight > 0)) < 2 * 400 / 60


def test_a_large_table_is_sampled(monkeypatch):
    monkeypatch.setattr("cleartree.learn.teacher.MOST_PEOPLE", 150)
    lesson = lesson_of(matrix.table(), "cost", features=matrix.FEATURES, frequency="people")
    assert len(lesson.real) == lesson.rows == 150 and lesson.has_signal
