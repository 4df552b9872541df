"""With no options, a test is not flattered by one person's rows, copies, time or leaks."""

import numpy as np
import pandas as pd
import pytest

import cleartree
from cleartree._support.errors import AmbiguityError
from cleartree.workflow.fit import prepare

QUICK = {"search": "greedy", "cv": 3}


def fit(table, target="y", **options):
    return cleartree.fit(table, target, **QUICK | options)


def said(result, words):
    return any(words in notice for notice in result.notices)


def visits(ids, name="patient_id", each=8):
    random, count = np.random.default_rng(0), len(ids)
    people = pd.DataFrame(
        {name: ids, "age": random.integers(20, 90, count), "y": random.integers(2, size=count)}
    )
    people["height"] = random.normal(170, 10, count).round(1)
    rows = people.loc[people.index.repeat(each)].reset_index(drop=True)
    return rows.assign(pulse=random.normal(size=len(rows)).round(2))


def noise(count, seed=0):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.normal(size=(count, 2)).round(3), columns=["a", "b"])
    return table.assign(y=random.integers(2, size=count))


SCATTERED = np.random.default_rng(1).permutation(9000)[:200] + 1000
WORDS = [f"k{number}" for number in SCATTERED]


@pytest.mark.parametrize(
    ("name", "ids", "is_feature"),
    [
        ("patient_id", SCATTERED, False),
        ("akte", WORDS, False),
        ("v1", np.arange(200), False),
        ("ref", SCATTERED, True),  # It might be an amount.
    ],
)
def test_one_persons_rows_stay_together_whatever_the_column_is_called(name, ids, is_feature):
    table = visits(ids, name)
    result = fit(table)
    assert said(result, f"same {name!r}") and not said(result, "identifiers")
    assert not set(table[name][result.test_index]) & set(table[name].drop(index=result.test_index))
    assert result.evaluation.accuracy < 0.7 and (name in result.columns) == is_feature
    assert f"same {name!r} were never divided" in result.methods()


def test_a_found_group_acts_as_a_named_one_in_any_order_and_when_streamed(tmp_path):
    table = visits(np.arange(2500), each=4)
    table["y"] = (table.y + (table.age > 50) > 1) * 1
    table.sample(frac=1, random_state=0).to_csv(tmp_path / "t.csv", index=False)
    named, found = (
        fit(table, group="patient_id"),
        fit(tmp_path / "t.csv", memory_limit="1MB"),
    )
    assert said(found, "Streaming") and found.evaluation.to_dict() == named.evaluation.to_dict()


@pytest.mark.parametrize(
    "options", [{"categorical": "akte"}, {"features": ["akte", "age"]}, {"group": "age"}]
)
def test_an_option_overrules_the_found_group(options):
    assert not said(fit(visits(WORDS, "akte"), **options), "same 'akte'")


def test_two_columns_of_groups_stop_the_fit_and_each_way_on_works():
    table, random = visits(SCATTERED), np.random.default_rng(2)
    doctor = random.integers(100, size=len(table))
    table = table.assign(doctor=[f"d{at}" for at in doctor], served=random.normal(size=100)[doctor])
    table["grade"] = random.integers(5, size=100)[doctor]
    with pytest.raises(AmbiguityError, match="'patient_id' and 'doctor'") as stop:
        fit(table)
    assert [fit(table, **choice.options).rows["test"] > 0 for choice in stop.value.choices] == [True] * 3


def test_a_persons_identifier_needs_no_constant_column():
    table = noise(800).assign(patient_id=np.arange(800) % 50)
    assert "patient_id" not in fit(table).columns


def test_two_names_for_the_same_people_are_no_ambiguity():
    table = visits(SCATTERED)
    assert said(fit(table.assign(surname="n" + table.patient_id.astype(str))), "same 'patient_id'")


def test_places_with_coarser_names_and_numbers_with_bands_are_no_groups():
    random = np.random.default_rng(0)
    town, size = random.integers(120, size=1500), random.integers(100, size=1500)
    table = noise(1500).assign(town=[f"t{at}" for at in town], county=town // 6, state=town // 30)
    result = fit(
        table.assign(size=size, band=size // 10, square=size**2, store_id=random.integers(40, size=1500))
    )
    assert not said(result, "as a group") and result.columns["town"] == "categorical"


def test_people_on_both_sides_of_a_given_test_open_the_verdict_if_their_outcome_is_fixed():
    table = visits(SCATTERED).assign(visit=np.arange(1600) % 8)
    assert fit(table, test_latest="visit").evaluation.verdict.startswith("Some groups of 'patient_id'")
    changing = fit(table.assign(y=table.pulse + table.age / 20 > 3), test_latest="visit")
    assert said(changing, "both sides") and "clearly beats" in changing.evaluation.verdict


def test_copies_stay_on_one_side_and_count_once():
    table = noise(600)
    table["y"] = (table.a + np.random.default_rng(1).normal(size=600) > 0) * 1
    copied = pd.concat([table] * 4, ignore_index=True)
    once, result = fit(table), fit(copied)
    assert said(result, "copies") and "copies" in result.methods()
    assert set(np.bincount(result.test_index % 600)) == {0, 4}
    assert result.model.n_leaves <= 2 * once.model.n_leaves + 2
    wide, own = (each.evaluation.metrics["accuracy"] for each in (once, result))
    assert own.high - own.low == pytest.approx(wide.high - wide.low, rel=0.2)
    assert not said(fit(copied.assign(n=1), frequency="n"), "copies")


def test_a_later_copy_of_a_training_row_is_not_among_the_latest_rows():
    table = pd.concat([noise(500)] * 4).sample(frac=1, random_state=0).assign(t=np.arange(2000))
    result = fit(table, test_latest="t", prune="none")
    assert set(np.bincount(table.index[result.test_index])) == {0, 4}
    assert said(result, "copies") and result.evaluation.accuracy < 0.6
    with pytest.raises(cleartree.DataError, match="copies of earlier rows"):
        fit(pd.concat([noise(500).assign(t=wave) for wave in (1, 2)]), test_latest="t", drop="t")


def slow_sensor(count=2400):
    """A third of the rows repeat the row before, and the machine is idle for seven hours of each day."""
    table, hour = noise(count), np.arange(count)
    table["y"] = (table.a + np.random.default_rng(1).normal(size=count) > 0) * 1
    is_repeat = np.random.default_rng(2).random(count) < 1 / 3
    table = table.iloc[np.maximum.accumulate(np.where(is_repeat, 0, hour))].reset_index(drop=True)
    table[hour % 24 < 7] = 0
    return table.assign(t=hour)


def test_the_idle_hours_of_a_slow_sensor_are_tested_like_any_others():
    table = slow_sensor()
    result = fit(table)
    assert said(result, "copies")
    assert (table.t[result.test_index] % 24 < 7).mean() == pytest.approx(7 / 24, abs=0.06)


def test_a_timestamp_does_not_hide_the_copies_of_a_slow_sensor():
    table = slow_sensor(600)
    stamped = fit(table.assign(t=pd.to_datetime(table.t, unit="h")))
    assert said(stamped, "copies") and stamped.test_index.tolist() == fit(table).test_index.tolist()
    at_any_time = pd.to_datetime(np.random.default_rng(0).permutation(600), unit="h")
    assert not said(fit(table.assign(t=at_any_time)), "copies")


def test_a_reading_that_recurs_after_a_gap_stays_among_the_latest_rows():
    table = slow_sensor()
    table.loc[2300:2309, ["a", "b", "y"]] = table.loc[106:115, ["a", "b", "y"]].to_numpy()
    result = fit(table, test_latest="t")
    first = result.test_index[0]
    assert said(result, "copies") and result.test_index.tolist() == list(range(first, 2400))
    assert abs(first - 1920) < 5


def test_an_oversampled_class_is_not_learned_by_heart():
    table = noise(1000).assign(y=(np.arange(1000) < 60) * 1)
    result = fit(pd.concat([table, table[:60].sample(880, replace=True, random_state=0)]))
    assert said(result, "copies") and result.evaluation.roc_auc < 0.65


def test_rows_that_agree_on_codes_coarse_numbers_and_popular_amounts_are_different_people():
    random = np.random.default_rng(0)
    age, wage = random.integers(18, 80, 3000), random.lognormal(2, 0.4, 3000)
    table = pd.DataFrame({"age": age, "born": 2020 - age, "sex": random.integers(2, size=3000)})
    table["y"] = random.random(3000) < age / 100
    wage = np.where(random.random(3000) < 0.7, wage.round(), wage) * 1.0371
    for each in (table, table.assign(wage=wage)[["wage", "sex", "y"]]):
        assert each.duplicated().mean() > 0.4 and not said(fit(each), "copies")


@pytest.mark.parametrize("seed", range(3))
def test_months_that_agree_because_prices_move_slowly_are_no_copies(seed):
    random = np.random.default_rng(seed)
    price = random.normal(60, 15, 150).round(1).repeat(4)
    index = (30 + np.arange(600) / 30 + random.normal(0, 0.1, 600)).round(1)
    table = pd.DataFrame({"price": price, "index": index, "y": (random.random(600) < 0.03) * 1})
    assert table.duplicated().mean() > 0.2 and not said(fit(table, test_size=0), "copies")
    assert said(fit(pd.concat([table] * 3), test_size=0), "copies")


def test_training_rows_in_a_test_table_are_not_scored():
    table, new = noise(500), noise(40, seed=1)
    result = fit(table, test_data=pd.concat([new, table[:60]]), prune="none")
    assert result.rows["test"] == 40 and result.evaluation.accuracy == result.model.evaluate(new).accuracy
    overlapping = fit(table, test_data=table[:60], prune="none")
    assert "optimistic" in overlapping.evaluation.verdict and "played no part" in result.methods()
    assert "optimistic" in overlapping.methods() and "played no part" not in overlapping.methods()
    assert "flatter" in overlapping.model._tree.training.notes["test_method"]
    assert not overlapping.model.evaluate(new).tested


def test_the_methods_speak_of_folds_in_time_only_where_there_were_some():
    table = slow_sensor(600)
    assert "Its folds ran forward" in fit(table, test_latest="t").methods()
    assert "pruned on the latest" in fit(table, test_latest="t", prune="holdout", cv=None).methods()
    assert "folds" not in cleartree.fit(table, "y", test_latest="t", min_sensitivity=0.8).methods()


@pytest.mark.parametrize(
    ("nothing", "others", "is_doubted"),
    [
        (np.nan, [0.5, 1.5, 7.25], True),
        (0, [0.5, 1.5, 7.25], True),
        (0, [1, 2, 9], True),
        (None, ["a", "b"], True),
        (0, [1], False),  # An answer of no, beside one of yes.
    ],
)
def test_a_column_that_is_blank_or_zero_for_nearly_all_of_a_class_is_doubted(nothing, others, is_doubted):
    table, random = noise(1000), np.random.default_rng(1)
    is_filled = (table.y == 1) != (random.random(1000) < 0.04)
    table["paid"] = [random.choice(others) if filled else nothing for filled in is_filled]
    verdict = fit(table.assign(copy=table.y)[["copy", "a", "paid", "y"]]).evaluation.verdict
    assert ("'paid' alone all but gives the target away, by being blank or zero" in verdict) == is_doubted


def test_the_methods_give_limits_in_the_unit_that_they_count():
    table = noise(300).assign(n=2)
    methods = fit(table, frequency="n", min_samples_leaf=20, min_samples_split=0.1, test_size=0).methods()
    assert "at least 20 people in a leaf and at least a share of 0.1 in a node that is split" in methods


@pytest.mark.parametrize("name", ["week", "SalesWeekNo", "when"])
def test_a_random_walk_is_first_scored_on_its_latest_rows(name):
    steps = np.arange(2000) // 7
    table = noise(2000).assign(y=np.cumsum(np.random.default_rng(0).normal(size=2000)))
    table[name] = pd.Timestamp("2020-01-01") + pd.to_timedelta(steps, "D") if name == "when" else steps
    verdict = fit(table).evaluation.verdict
    assert verdict.startswith(f"The tree leans on {name!r} and does clearly worse") and "latest" in verdict
    assert "beats" not in verdict and "overfitting" not in verdict
    assert "leans" not in fit(table, test_latest=name).evaluation.verdict


@pytest.mark.parametrize("name", ["hours_per_week", "birth_year", "month"])
def test_a_number_that_only_sounds_like_a_time_is_not_tested_forward(name):
    table = noise(800).assign(**{name: np.arange(800) % 12 + 1})
    assert "leans" not in fit(table.assign(y=table[name] + 2 * table.a)).evaluation.verdict


def test_a_group_that_may_be_an_amount_is_saved_and_read_in_both_of_its_parts(tmp_path):
    table = visits(SCATTERED, "ref")
    result = fit(table.assign(y=table.ref > 5000, age=table.age + 0.5), max_depth=1)
    result.model.save(tmp_path / "m.json")
    again = cleartree.load(tmp_path / "m.json").evaluate(
        table.assign(y=table.ref > 5000).iloc[result.test_index]
    )
    assert said(result, "same 'ref'") and again.metrics == result.evaluation.metrics


def test_a_change_that_lasts_is_scored_on_the_latest_rows_without_alarm():
    table = noise(2000).assign(year=1980 + np.arange(2000) // 50)
    table["y"] = (
        3.0 * (table.a > 0) + 1.2 * (table.year < 1990) + 0.5 * table.b.sample(frac=1, random_state=0).values
    )
    verdict = fit(table).evaluation.verdict
    assert "clearly beats" in verdict and verdict.endswith("which is not clearly worse.")


@pytest.mark.parametrize("nothing", [np.nan, 0.0, "none"])
def test_a_column_that_only_one_class_has_is_left_out(nothing):
    table = noise(400)
    table["refund"] = table.b.abs().add(1).where(table.y == 1, 0.0 if nothing == "none" else nothing)
    if nothing == "none":
        table["refund"] = np.where(table.y, np.where(table.b > 0, "late", "broken"), "none")
    assert fit(table).columns["refund"] == "ignored"
    assert fit(table, features=["a", "refund"]).evaluation.accuracy == 1
    assert fit(table[:120], test_size=0).columns["refund"] != "ignored"
    table.loc[table.index[table.y == 1][:10], "refund"] = nothing
    assert fit(table).columns["refund"] != "ignored"


def test_a_column_that_decides_alone_stays_and_opens_the_verdict():
    table = noise(800)
    price = np.exp(5 + table.a)
    for each in (table.assign(y=table.a > 0.3), table.assign(y=price, a=(price / 10).round())):
        verdict = fit(each).evaluation.verdict
        assert verdict.startswith("'a' alone") and "beats" not in verdict and "overfitting" not in verdict
    for y in (table.a + table.b, (table.a > 0) & (table.b > 0)):
        assert "alone" not in fit(table.assign(y=y)).evaluation.verdict


def test_leaks_are_checked_against_an_event_and_a_count():
    table = noise(600)
    table = table.assign(
        months=np.random.default_rng(1).exponential(20, 600), claims=table.y * (1 + (table.a > 0))
    )
    table["fate"] = np.where(table.y, np.where(table.b > 0, "died of it", "died otherwise"), "living")
    table["paid"] = table.y * table.b.abs().add(1)
    for target, options in (
        ("months", {"event": "y"}),
        ("claims", {"exposure": "months"}),
    ):
        columns = fit(table[["a", "fate", "paid", target, *options.values()]], target, **options).columns
        assert columns == {"a": "numeric", "fate": "ignored", "paid": "ignored"}


def test_a_dose_is_left_out_of_a_trial_but_a_site_that_decides_the_arm_is_not_hidden():
    table = noise(600).rename(columns={"y": "arm", "b": "y"})
    table["dose"] = table.arm * table.a.abs()
    assert fit(table, treatment="arm").columns["dose"] == "ignored"
    with prepare(table.assign(site=table.arm), "y", {"treatment": "arm"}) as prepared:
        assert prepared.columns["site"] == "numeric"


@pytest.mark.parametrize("options", [{}, {"min_cell": 11}])
@pytest.mark.parametrize("nothing", [None, 0.0])
def test_a_column_that_nearly_only_one_class_has_opens_the_verdict(nothing, options):
    table, random = noise(1200), np.random.default_rng(1)
    has_one = (table.y == 1) ^ (random.random(len(table)) < 0.03)
    cells = random.gamma(2, 40, len(table)) if nothing == 0 else random.choice(list("pqrs"), len(table))
    verdict = fit(table.assign(after=np.where(has_one, cells, nothing)), **options).evaluation.verdict
    assert verdict.startswith("'after' alone") and "beats" not in verdict


def test_a_good_test_and_gaps_that_only_inform_are_not_called_leaks():
    table, random = noise(1200), np.random.default_rng(1)
    result = table.y ^ (random.random(len(table)) < 0.05)
    lab = table.a.where(random.random(len(table)) < np.where(table.y, 0.8, 0.2))
    for each in (table.assign(result=result), table.assign(a=lab)):
        assert "clearly beats" in fit(each).evaluation.verdict


def test_a_time_is_tested_forward_only_if_it_tells_when_and_not_how_long():
    table = noise(800)
    for time, is_when in ((np.arange(800) // 4, True), (np.exp(table.b / 2).round(2), False)):
        verdict = fit(table.assign(time=time, y=time / time.std() + table.a / 2)).evaluation.verdict
        assert ("leans on 'time'" in verdict) == is_when


def test_999_among_prices_that_end_in_99_is_a_price():
    table = noise(400)
    prices, counts = (np.resize([*usual, 999], 400) for usual in ([199, 299, 399, 499], [190, 290, 390, 490]))
    assert fit(table.assign(y=prices), task="regression").rows["skipped"] == 0
    with pytest.raises(AmbiguityError, match="999"):
        fit(table.assign(y=counts), task="regression")


def test_numbers_that_their_name_makes_codes_are_not_said_to_be_text():
    result = fit(noise(400).assign(county=np.arange(400) % 7))
    assert said(result, "going by the column's name") and not said(result, "held as text")
