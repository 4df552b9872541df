from dataclasses import replace

import pytest

from cleartree.data.phrases import ColumnWords
from cleartree.tree.column import Column
from cleartree.tree.question import Condition

AGES = "12-14 years|15-17 years|18-20 years|21-24 years|25-39 years|40-64 years|65 years and older"


def said(levels, passing, *, kind="categorical", storage="text", name="age", missing=False, others=False):
    names = levels.split("|")
    condition = Condition(0, missing, listed=frozenset(passing), others=False)
    if others:
        condition = Condition(0, missing, listed=frozenset(range(len(names))) - condition.listed)
    words = ColumnWords(Column(name, kind, storage, tuple(names)), name, missing, False)
    return words.phrase(replace(condition, missing=missing)).statement


@pytest.mark.parametrize(
    ("levels", "passing", "expected"),
    [
        (AGES, [2, 3, 4], "age 18 to 39 years"),
        (AGES.replace("-", "–"), [4, 5, 6], "age 25 years or more"),
        (AGES, [0, 1, 5, 6], "age in {12 to 17 years, 40 years or more}"),
        (AGES, [3], "age is 21-24 years"),
        ("18-24|25-34|35+|Under 18|Unknown", [0, 3], "age up to 24"),
        ("18-24|25-34|35+|Under 18|Unknown", [1, 2, 4], "age in {25 or more, Unknown}"),
        ("0|1-7|15-30|31 or more|8-14", [0, 1, 4], "age 0 to 14"),
        ("<5|5 to under 10|10 to 20|over 20", [0, 1], "age under 10"),
        ("$0-$9,999|$10,000-$24,999|$25,000-$49,999|$50,000+", [1, 2], "age $10,000 to $49,999"),
        ("(0, 10]|(10, 20]|(20, 30]|(30, 40]", [1, 2], "age over 10 to 30"),
        ("0-5km|5-10km|10-20km|20km+", [0, 1], "age 0 to 10 km"),
        ("10-20k|20-30k|30-40k|40k+", [0, 1], "age 10k to 30k"),
        # A range must not take in numbers that no level holds, or levels that measure something else.
        ("10-19|30-39|40-49|50-59", [0, 1], "age in {10-19, 30-39}"),
        ("1-2 months|1-2 years|3-4 years|5-9 years", [0, 1], "age in {1-2 years, 1-2 months}"),
        ("1-5|3-8|9-12|13-20", [0, 1], "age in {1-5, 3-8}"),
        ("1|2|3|4", [0, 1], "age in {1, 2}"),
        ("2020-01|2020-02|2020-03|2020-04", [0, 1], "age in {2020-01, 2020-02}"),
    ],
)
def test_bands_read_as_ranges(levels, passing, expected):
    assert said(levels, passing) == expected


def test_ordinal_levels_read_as_ranges():
    assert said("XS|S|M|L|XL", [1, 2, 3], kind="ordinal", name="size") == "size S to L"


def test_the_shorter_of_a_set_and_its_complement_is_named():
    assert said("a|b|c|d|e", [0, 1]) == "age in {a, b}"
    assert said("a|b|c|d|e", [0, 1, 2], others=True) == "age not in {d, e}"
    assert said("a|b|c|d|e", [0, 1, 2]) == "age in {a, b, c}"  # An unseen level does not pass.
    assert said("a|b|c|d|e|f|g|h", range(7)) == "age not in {h, unseen}"
    assert said("a|b|c|d|e", [0, 1, 2, 3], missing=True, others=True) == "age is not e, or is missing"
    assert said("DSL|Fibre|No", [0, 1]) == "age in {DSL, Fibre}"


@pytest.mark.parametrize(
    ("name", "true", "false"),
    [
        ("smoker", "is smoker", "not smoker"),
        ("is_new", "is_new", "not is_new"),
        ("island", "is island", "not island"),
    ],
)
def test_booleans_read_as_claims(name, true, false):
    assert [said("false|true", [at], storage="boolean", name=name) for at in (1, 0)] == [true, false]
