"""The assertions of `numpy.testing`."""

import numpy as np
import pytest
from numpy import testing

from oarlock import jit
from oarlock.static import InputSpec
from oracle import check

VALUES = np.array([0.0, -0.0, 1.0, 1 + 1e-9, 1 + 1e-6, 2.0, np.nan, np.inf, -np.inf])
ON_ARRAYS = (
    testing.assert_allclose,
    testing.assert_array_equal,
    testing.assert_equal,
    testing.assert_almost_equal,
    testing.assert_array_almost_equal,
    testing.assert_array_less,
)


def report(assertion, *args, **options):
    try:
        assertion(*args, **options)
    except AssertionError as error:
        print(error)
    else:
        print("passed")


def test_arrays_pass_and_fail_as_in_numpy():
    def every(x, y):
        for assertion in ON_ARRAYS:
            report(assertion, x, y, err_msg=f"of {len(x)}")
        report(testing.assert_allclose, x, y[:1].sum(), 1e-5, equal_nan=False)

    compiled = jit.to_static(every, [InputSpec([None], "float64")] * 2)
    pairs = [(np.array([a, a]), np.array([b, b])) for a in VALUES for b in VALUES]
    check(every, *pairs, (VALUES, VALUES), (VALUES, VALUES[:1]), (VALUES[:0], VALUES[:0]), compiled=compiled)


def test_scalars_and_containers():
    def every(a, b):
        report(testing.assert_equal, a, b)
        report(testing.assert_equal, {"x": (a, "s")}, {"x": [b, "s"]})
        report(testing.assert_almost_equal, complex(1, a), complex(1, b), 8)
        report(testing.assert_array_equal, [a], np.float32([b]), strict=True)
        report(testing.assert_, a < b, "not less")

    check(every, *[(float(a), float(b)) for a in VALUES for b in VALUES])


def test_a_saved_program_raises_numpys_message(tmp_path):
    def conserved(x):
        for step in range(len(x)):
            testing.assert_allclose(x[step], 1.0, atol=0.1, err_msg=f"at step {step}")

    jit.save(conserved, tmp_path / "conserved", [InputSpec([None, 2], "float64")])
    assert b"oarlock-format-4" in (tmp_path / "conserved.mlirbc").read_bytes()
    messages = []
    for function in (conserved, jit.load(tmp_path / "conserved")):
        function(np.ones((3, 2)))
        with pytest.raises(AssertionError, match="at step 1") as raised:
            function(np.array([[1, 1], [1, 1.5]]))
        messages.append(str(raised.value))
    assert messages[0] == messages[1]
