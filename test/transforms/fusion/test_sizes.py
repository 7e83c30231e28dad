"""Builds that assume sizes, equal sizes or unit strides serve only the calls that they fit."""

import oarlock
from oarlock.static import InputSpec
from oracle import check, normal


def blend(a, b):
    return (a * b + 1).sum(axis=0), a - b


def builds(compiled):
    return [build.layout for version in compiled.report().signatures for build in version.builds]


def pair(first, second):
    return normal(*first), normal(*second, seed=1)


def test_the_first_sizes_get_code_of_their_own_and_the_rest_share():
    compiled = check(blend, *(pair((n, 5), (n, 5)) for n in (3, 40, 7, 9, 11, 0, 1, 40)))
    assert builds(compiled) == [
        "contiguous arrays",
        "contiguous arrays, where a.shape[0] is 40 and b.shape[0] is 40",
        "contiguous arrays, where a.shape[0] is 7 and b.shape[0] is 7",
        "contiguous arrays, where b.shape[0] is a.shape[0]",
    ]


def test_sizes_that_were_equal_may_later_broadcast_or_clash():
    compiled = oarlock.jit.to_static(blend, [InputSpec([None, None], "float64")] * 2)
    shapes = [((4, 4), (4, 4)), ((3, 9), (3, 9)), ((3, 9), (1, 9)), ((3, 1), (3, 20)), ((3, 9), (2, 9))]
    check(blend, *(pair(*both) for both in shapes * 2), compiled=compiled)
    assert len(builds(compiled)) == 4
    assert builds(compiled)[-1] == "contiguous arrays"


def test_a_unit_stride_is_assumed_until_it_is_not_one():
    whole = normal(40, 60)
    views = [whole[:20, :20], whole[:20, :20].T, whole[::2, ::3], whole[19::-1, :20]]
    compiled = check(blend, *(lambda view=view: (view, normal(20, 20)) for view in views))
    assert builds(compiled) == ["strided `a`, where step 1 of a is 1", "strided `a`"]


def test_an_error_at_exact_sizes_is_raised_when_the_program_runs():
    def joined(a, b):
        print("before")
        return (a @ b).reshape(-1, 4)

    check(joined, pair((2, 3), (3, 2)), pair((3, 4), (5, 3)), pair((3, 5), (5, 3)), pair((4, 2), (2, 4)))
