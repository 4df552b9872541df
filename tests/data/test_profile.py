from functools import reduce

import pytest

from cleartree._support.errors import Notices
from cleartree.data.infer.plan import note_odd_rows
from cleartree.data.infer.profile import Profile, ProfileRequest, TableProfile, profile_column
from cleartree.data.raw import python_column


@pytest.mark.parametrize("rows", [1, 3, 5, 20])
def test_the_words_that_notices_draw_on_are_the_first_however_the_rows_are_divided(rows):
    cells = ["1", "<LOD", "lost", "<LOD", "pending", "void", *"abcdefghijklmn"]
    parts = (python_column(cells[start : start + rows]) for start in range(0, len(cells), rows))
    profile = reduce(Profile.merge, (profile_column(part, ProfileRequest(), True) for part in parts))
    assert profile.some_words == ("<LOD", "lost", "pending", "void")


@pytest.mark.parametrize(
    ("min_cell", "start"),
    [
        (None, "Some rows may be totals: 'c' ('Smith total')."),
        (11, "Some rows may be totals: 'c'."),
    ],
)
def test_a_last_row_of_totals_is_not_quoted_under_disclosure_control(min_cell, start):
    profile = profile_column(python_column(["North", "South"] * 20 + ["Smith total"]), ProfileRequest(), True)
    notices = Notices(min_cell)
    note_odd_rows(TableProfile({"c": profile}, [41]), notices)
    assert " ".join(notices).startswith(start)


@pytest.mark.parametrize(("first_row", "is_said"), [(["kg", "m", "s"], True), (["about 5", 1, 2], False)])
def test_one_stray_word_among_typed_numbers_is_no_second_header(first_row, is_said):
    columns = (python_column([first, *range(40)]) for first in first_row)
    profiles = [profile_column(column, ProfileRequest(), True) for column in columns]
    notices = Notices()
    note_odd_rows(TableProfile(dict(zip("abc", profiles, strict=True)), [41]), notices)
    assert ("extra header row" in " ".join(notices)) == is_said
