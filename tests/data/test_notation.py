import math
from datetime import UTC, datetime

import pytest

from cleartree.data.notation import date_formats_of, read_moment, read_number, respell_number


@pytest.mark.parametrize(
    ("text", "decimal", "number"),
    [
        (" 12.5 ", ".", 12.5),
        ("1,234", ".", 1234),
        ("1,234", ",", 1.234),
        ("1.234", ",", 1234),
        ("0,123", ".", 0.123),
        ("1,234,567.25", ",", 1234567.25),
        ("1.234.567,25", ".", 1234567.25),
        ("1\u00a0234,5", ",", 1234.5),
        ("1'234.5", ".", 1234.5),
        ("12,34,567", ".", 1234567),
        ("1,5E-03", ",", 0.0015),
        ("−3", ".", -3),
        ("($1,200.50)", ".", -1200.5),
        ("1.25-", ".", -1.25),
        ("-€5", ".", -5),
        ("12,50 €", ",", 12.5),
        ("14.3%", ".", 0.143),
        ("-inf", ".", -math.inf),
    ],
)
def test_numbers_as_people_type_them(text, decimal, number):
    assert read_number(text, decimal) == number


@pytest.mark.parametrize(
    "text", ["", "-", "$", "1_000", "1,2,3", "10.12.100", "3+", "<5", "(5", "12 13", "e5"]
)
def test_what_is_no_number(text):
    assert math.isnan(read_number(text)) and math.isnan(read_number(text, ","))


def test_long_codes_keep_their_digits():
    assert respell_number("09007199254740993") == "9007199254740993"
    assert respell_number("1.0") == "1"


@pytest.mark.parametrize(
    ("text", "date_format", "moment"),
    [
        ("2020-04-03", "%d/%m/%Y", (2020, 4, 3)),
        ("2020-04-03T10:30:00+02:00", "", (2020, 4, 3, 8, 30)),
        ("3/4/2020", "%d/%m/%Y", (2020, 4, 3)),
        ("3/4/2020 12:05 AM", "%m/%d/%Y", (2020, 3, 4, 0, 5)),
        ("03.04.2020 23:59:01", "%d.%m.%Y", (2020, 4, 3, 23, 59, 1)),
        ("3-Apr-20", "%d-%b-%y", (2020, 4, 3)),
        ("20200403", "%Y%m%d", (2020, 4, 3)),
    ],
)
def test_dates_as_people_type_them(text, date_format, moment):
    assert read_moment(text, date_format) == datetime(*moment, tzinfo=UTC).timestamp() * 1e6


def test_formats_that_could_have_given_a_date():
    assert date_formats_of("03/04/2020") == ("%m/%d/%Y", "%d/%m/%Y")
    assert date_formats_of("13/04/2020") == ("%d/%m/%Y",)
    assert date_formats_of("2020-02-30") == date_formats_of("12-14 years") == ()
