from functools import reduce

import pytest

from cleartree.table.cells import python_column
from cleartree.table.infer.profile import Profile
from cleartree.table.infer.profiling import ProfileRequest, profile_column


@pytest.mark.parametrize("rows", [1, 3, 5, 20])
def test_the_words_that_notices_draw_on_are_the_first_however_the_rows_are_divided(rows):
    cells = ["1", "<LOD", "lost", "<LOD", "pending", "void", *"abcdefghijklmn"]
    parts = (python_column(cells[start : start + rows]) for start in range(0, len(cells), rows))
    profile = reduce(Profile.merge, (profile_column(part, ProfileRequest(), True) for part in parts))
    assert profile.some_words == ("<LOD", "lost", "pending", "void")
