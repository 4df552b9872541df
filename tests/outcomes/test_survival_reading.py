"""Which code of a status is the event, and the tables that would give wrong curves."""

import numpy as np
import pandas as pd
import pytest

import cleartree
from cleartree._support.errors import AmbiguityError
from tests.outcomes.tables import UNPRUNED, as_registered, example, simulated_times
from tests.workflow.tables import said


def coded(name, codes):
    """`codes` are those of censoring, of a relapse and, if there are three, of death."""
    table = as_registered()
    which = (
        table["end"].map({"censored": 0, "relapse": 1, "death": 2}) if len(codes) > 2 else table["relapsed"]
    )
    return table[["stage", "months"]].assign(**{name: [codes[each] for each in which]})


def fitted(name, codes, **options):
    return cleartree.fit(coded(name, codes), "months", event=name, **UNPRUNED, **options)


def curves(result):
    return result.model.predict_survival(example("relapse").head(20), [12, 24]).tolist()


@pytest.mark.parametrize(
    ("name", "codes", "options", "words"),
    [
        ("status", (1, 2), {}, "'2' is the event"),
        ("status", (2, 1), {"positive": 1}, ""),
        ("status", ("alive", "dead"), {}, "'dead' is the event"),
        ("status", ("censored", "moved"), {}, "'moved' is the event"),
        ("status", ("a", "b"), {"negative": "a"}, ""),
        ("status", (False, True), {}, ""),
        ("status", ("0:LIVING", "1:DECEASED"), {}, "'1:DECEASED' is the event"),
        ("status", ("1 - Alive", "0 - Dead"), {}, "'0 - Dead' is the event"),
        ("status", ("0:DiseaseFree", "1:Recurred/Progressed"), {}, "is the event"),
        ("Relapse Free Status", ("Not Recurred", "Recurred"), {}, "'Recurred' is the event"),
        ("died", ("2: No", "1: Yes"), {}, "'1: Yes' is the event"),
        ("censored", (1, 0), {}, "'0' is the event"),
        ("CNSR", (1, 0), {}, "'0' is the event"),
        ("isAlive", ("Y", "N"), {}, "'N' is the event"),
        ("event_free", (True, False), {}, "'false' is the event"),
        ("alive", ("alive", "dead"), {}, "'dead' is the event"),
        ("not_censored", (0, 1), {}, ""),
        ("uncensored", (0, 1), {}, ""),
        ("survival_status", (0, 1), {}, ""),
        ("censored", (0, 1), {"positive": 1}, ""),
        ("died", (None, "yes"), {}, "a blank is censored"),
        ("died", (None, 1), {}, "a blank is censored"),
    ],
)
def test_other_codes_of_the_event_give_the_same_curves(name, codes, options, words):
    result = fitted(name, codes, **options)
    assert curves(result) == curves(fitted("status", (0, 1)))
    assert said(result, words) if words else not said(result, "is the event")
    assert result.model.evaluate(coded(name, codes)).rows == 600


@pytest.mark.parametrize(
    ("codes", "options"),
    [
        ((0, 2, 1), {"positive": 2}),
        (("alive", "relapse", "transplant"), {"positive": "relapse"}),
        (("lost to follow-up", "Died of disease", "Died of other causes"), {"positive": "Died of disease"}),
        ((None, "relapse", "death"), {"positive": "relapse"}),
        ((0, 1, 2), {"competing": 2}),
        (("a", "b", "c"), {"positive": "b", "negative": "a"}),
        (("a", "b", "c"), {"positive": "b", "competing": "c"}),
    ],
)
def test_competing_events_are_found_or_named(codes, options, tmp_path):
    result = fitted("status", codes, **options)
    assert curves(result) == curves(fitted("status", ("censored", "relapse", "death"), positive="relapse"))
    assert said(result, f"'{codes[2]}' is a competing event")
    result.model.save(tmp_path / "model.json")
    assert "incidence at" in str(cleartree.load(tmp_path / "model.json").rules())


@pytest.mark.parametrize(
    ("codes", "options"),
    [
        (("alive", "dead", "lost to follow-up"), {}),
        (("alive", "dead", "emigrated"), {"positive": "dead"}),
        ((0, 1, 2), {"positive": 1, "competing": []}),
        ((0, 1, 2), {"negative": [0, 2]}),
    ],
)
def test_other_ways_of_being_censored_do_not_compete(codes, options):
    assert curves(fitted("status", codes, **options)) == curves(fitted("status", (0, 1, 0)))


@pytest.mark.parametrize(
    ("name", "codes", "options"),
    [
        ("cens", (0, 1), {}),
        ("overall_survival", (0, 1), {}),
        ("dead_or_alive", (0, 1), {}),
        ("alive", (1, 2), {}),
        ("status", (0, 1, 2), {}),
        ("status", (2, 1, 3), {"positive": 1}),
        ("status", ("alive", "dead", "operated"), {"positive": "dead"}),
    ],
)
def test_codes_that_read_two_ways_are_asked_about_and_each_answer_works(name, codes, options):
    with pytest.raises(AmbiguityError, match=name) as stop:
        fitted(name, codes, **options)
    answers = [curves(fitted(name, codes, **choice.added_to(options))) for choice in stop.value.choices]
    assert answers[0] != answers[1]


@pytest.mark.parametrize(
    ("side", "share", "words"), [(0, 1, "censored"), (0, 0.6, "censored"), (1, 1, "with the event")]
)
def test_times_that_are_blank_on_one_side_are_refused(side, share, words):
    table, chance = coded("died", (0, 1)), np.random.default_rng(0).random(600)
    with pytest.raises(cleartree.DataError, match=f"has no time for .*{words}"):
        cleartree.fit(
            table.assign(months=table["months"].mask((table["died"] == side) & (chance < share))),
            "months",
            event="died",
        )


def test_blanks_that_fall_anywhere_are_skipped():
    table, chance = coded("died", (0, 1)), np.random.default_rng(0).random(600)
    table = table.assign(months=table["months"].mask(chance < 0.3), died=table["died"].mask(chance > 0.9))
    assert cleartree.fit(table, "months", event="died", **UNPRUNED).rows["train"] == len(table.dropna())


@pytest.mark.parametrize(
    ("time", "status", "codes", "stops"),
    [
        ("time", "status", (0, 1), True),
        ("OS_MONTHS", "OS_STATUS", ("0:LIVING", "1:DECEASED"), True),
        ("rfstime", "event", (False, True), True),
        ("tenure", "Churn", ("No", "Yes"), True),
        ("days_to_end", "outcome", ("alive", "dead"), True),
        ("weeks", "died", (None, "yes"), True),
        ("delivery_time", "status", ("basic", "gold"), False),
        ("response_time", "status", ("ok", "failed"), False),
        ("years", "marital_status", (0, 1), False),
        ("recovery_time", "heart_failure", (0, 1), False),
        ("lap_time", "event", ("sprint", "relay"), False),
        ("lifetime_value", "churned", (0, 1), False),
        ("survey_score", "churned", (0, 1), False),
        ("price", "status", (0, 1), False),
    ],
)
def test_a_time_with_a_status_beside_it_is_not_fitted_as_an_amount(time, status, codes, stops):
    rows = simulated_times(0, 100)
    table = pd.DataFrame(
        {"group": rows["group"], time: rows["time"], status: [codes[each] for each in rows["event"]]}
    )
    if stops:
        with pytest.raises(AmbiguityError, match=f"event='{status}'.*task='regression'"):
            cleartree.fit(table, time)
    result = cleartree.fit(table, time, task="regression" if stops else None, **UNPRUNED)
    assert result.model.task == "regression" and not said(result, "censored")


@pytest.mark.parametrize("option", [{"times": 12}, {"entry": "age"}, {"competing": 2}])
def test_the_options_of_survival_need_an_event(option):
    with pytest.raises(cleartree.OptionError, match="is for a time to an event"):
        cleartree.fit(example("relapse"), "marker", **option)
