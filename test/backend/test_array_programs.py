from array_programs import program
from hypothesis import given, note, settings
from hypothesis import strategies as st

from oracle import check


@settings(max_examples=20)
@given(st.integers(0, 2**32))
def test_random_array_programs_agree_with_numpy(seed):
    source, function, calls = program(seed)
    note(source)
    check(function, *calls)
