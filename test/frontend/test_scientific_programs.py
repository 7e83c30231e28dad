import pytest
from scientific_programs import PROGRAMS

from oracle import check


@pytest.mark.parametrize("function", PROGRAMS, ids=lambda function: function.__name__)
def test_matches_numpy(function):
    check(function, PROGRAMS[function](13))
