"""Wrong rewrites are caught, right ones are let through, and malformed passes are refused."""

import contextlib

import numpy as np
import pytest
from rewriting import OP, floats, make_pass, program_of, rewritten

import oarlock
from oarlock import ir
from oarlock.nn import functional as F
from oarlock.static import InputSpec

SQUARE, WIDE = (4, 4), (3, 5)


def split_late(x, u, v):
    both = x @ np.concatenate([u, v], axis=1)
    return both[:, :4], both[:, 3:7]


WRONG = {
    "swapped difference": (lambda a, b: -(a - b), lambda a, b: a - b, [WIDE] * 2),
    "swapped quotient": (lambda a, b: 1 / (a / b), lambda a, b: a / b, [WIDE] * 2),
    "swapped product": (lambda a, b: (a @ b).T, lambda a, b: a.T @ b.T, [SQUARE] * 2),
    "swapped choices": (lambda a, b: np.where(a > 0, a, b), lambda a, b: np.where(a <= 0, a, b), [WIDE] * 2),
    "axis of a sum": (lambda a: a.T.sum(axis=0), lambda a: a.sum(axis=0), [SQUARE]),
    "axis of a softmax": (lambda a: F.softmax(a.T, 0) * 2, lambda a: F.softmax(a, 0).T * 2, [SQUARE]),
    "axis of a join": (
        lambda a, b: np.concatenate([a.T, b.T], 0) * 2,
        lambda a, b: np.concatenate([a, b], 0).T * 2,
        [WIDE] * 2,
    ),
    "slice starts late": (lambda a: (a * 2)[1:3], lambda a: a[2:4] * 2, [SQUARE]),
    "view starts early": (lambda a: a[1:][1:3], lambda a: a[1:3], [SQUARE]),
    "slice ends early": (lambda a: np.exp(a)[:3].sum(), lambda a: np.exp(a[:2]).sum(), [SQUARE]),
    "split in the wrong place": (lambda x, u, v: (x @ u, x @ v), split_late, [SQUARE] * 3),
    "dropped term": (lambda a, b, c: a + b + c, lambda a, b, c: oarlock.add_n([a, b]), [WIDE] * 3),
    "dropped cross term": (lambda a, b: np.square(a + b), lambda a, b: a * a + b * b, [WIDE] * 2),
    "dropped bias": (lambda x, w, b: x @ w + b, lambda x, w, b: F.linear(x, w), [SQUARE, SQUARE, (4,)]),
    "wider dtype": (lambda a: a * 2, lambda a: a.astype(np.float64) * 2, [WIDE]),
    "through a narrower dtype": (
        lambda a: a + a,
        lambda a: (a.astype("float16") * 2).astype("float32"),
        [WIDE],
    ),
    "dropped rounding": (lambda a: a.astype("int32").astype("float32"), lambda a: a, [WIDE]),
    "root of a square": (lambda a: np.sqrt(a * a), lambda a: a, [WIDE]),
    "log of a product": (lambda a, b: np.log(a * b), lambda a, b: np.log(a) + np.log(b), [WIDE] * 2),
    "factor out of a maximum": (lambda a, b: F.relu(a * b), lambda a, b: F.relu(a) * b, [WIDE] * 2),
    "mean over the other size": (lambda a: a.mean(axis=0), lambda a: a.sum(axis=0) / a.shape[1], [WIDE]),
    "dropped far limit": (lambda a: np.clip(a, 0, 100), lambda a: F.relu(a), [WIDE]),
    "ties": (lambda a, b: np.logical_not(a < b), lambda a, b: a > b, [WIDE] * 2),
    "positive scalar": (lambda a: np.abs(a.sum()), lambda a: a.sum(), [(1,)]),
}


@pytest.mark.parametrize("name", WRONG)
def test_a_wrong_rewrite_is_caught(name):
    pattern, replace, shapes = WRONG[name]
    program = program_of(pattern, floats(*shapes))
    before = str(program)
    with pytest.raises(
        ir.RewriteError, match=r"(?s)test_rewrite_checking.py:\d+:\d+: the pass `under_test`.*given"
    ):
        make_pass(pattern, replace).apply(program)
    assert str(program) == before


@pytest.mark.parametrize(
    ("pattern", "replace"),
    [
        (lambda a: a.sum(axis=0).mean(), lambda a: a.sum(axis=1).mean()),
        (lambda a, b: (a + b).sum(), lambda a, b: a.sum() + b.sum()),
        (lambda a, b: (a + np.isnan(b) * np.float32(0)).max(), lambda a, b: a.max()),
    ],
    ids=["only if square", "only without broadcasting", "loses an error"],
)
def test_open_dimensions_are_tried_at_several_sizes(pattern, replace):
    count, rewrite = pattern.__code__.co_argcount, make_pass(pattern, replace)
    assert rewritten(rewrite, pattern, floats(*[SQUARE] * count))[0] == 1
    with pytest.raises(ir.RewriteError):
        rewrite.apply(program_of(pattern, floats(*[SQUARE] * count), [InputSpec([None, None])] * count))


@pytest.mark.parametrize("shape", [(1, 2), (40, 40), (None, None)])
@pytest.mark.parametrize(
    ("pattern", "replace", "holds"),
    [
        (lambda a, b: a * b + a * 2, lambda a, b: a * (b + 2), False),
        (lambda a, b: -(a - b), lambda a, b: b - a, False),
        (lambda a, b: a * -b, lambda a, b: -(a * b), True),
        (lambda a, b: (a + b).T.max(), lambda a, b: np.max(b + a), True),
    ],
)
def test_special_values_are_told_apart_on_request(pattern, replace, holds, shape):
    def program():
        return program_of(pattern, floats(*[tuple(size or 3 for size in shape)] * 2), [InputSpec(shape)] * 2)

    assert make_pass(pattern, replace).apply(program()) == 1
    with contextlib.nullcontext() if holds else pytest.raises(ir.RewriteError):
        assert make_pass(pattern, replace, special_values=True).apply(program()) == 1


CARELESS = {
    "logaddexp": (lambda a, b: np.logaddexp(a, b), lambda a, b: np.log(np.exp(a) + np.exp(b))),
    "hypot": (lambda a, b: np.hypot(a, b), lambda a, b: np.sqrt(a * a + b * b)),
    "softmax": (
        lambda a, b: F.softmax(a + b),
        lambda a, b: np.exp(a + b) / np.exp(a + b).sum(-1, keepdims=True),
    ),
    "sigmoid": (lambda a, b: b / (1 + np.exp(-a)), lambda a, b: b * np.exp(a) / (1 + np.exp(a))),
    "cancels near 0": (lambda a, b: np.expm1(a) / a * b, lambda a, b: (np.exp(a) - 1) / a * b),
    "makes a NaN": (lambda a, b: np.where(a > b, a, b), lambda a, b: np.maximum(a, b)),
    "makes a NaN in a sum": (lambda a, b: np.fmax(a, b).sum(), lambda a, b: np.maximum(a, b).sum()),
    "loses a NaN": (lambda a, b: a + b * 0, lambda a, b: a),
    "loses an infinity": (lambda a, b: np.log(np.exp(a)) + b, lambda a, b: a + b),
}
REASSOCIATED = {
    "sum": (lambda a, b, c: a + b + c, lambda a, b, c: a + (b + c)),
    "product": (lambda a, b, c: a * b * c, lambda a, b, c: a * (b * c)),
    "quotient": (lambda a, b, c: a * b / c, lambda a, b, c: a * (b / c)),
    "factor": (lambda a, b, c: a * b + a * c, lambda a, b, c: a * (b + c)),
    "matrix factor": (lambda a, b, c: a @ b + a @ c, lambda a, b, c: a @ (b + c)),
    "matrix chain": (lambda a, b, c: a @ b @ c, lambda a, b, c: a @ (b @ c)),
    "ill-conditioned": (lambda a, b, c: np.sin(a * b * c), lambda a, b, c: np.sin(a * (b * c))),
    "tanh": (lambda a: np.tanh(a), lambda a: 1 - 2 / (np.exp(2 * a) + 1)),
    "more accurate": (lambda a, b, c: (np.exp(a) - 1) * (b + c), lambda a, b, c: np.expm1(a) * (b + c)),
}
TYPES = [((1, 1), "float64"), ((9, 9), "float32"), ((80, 80), "float32"), ((None, None), "float64")]


def apply_at(shape, dtype, pattern, replace):
    count, example = pattern.__code__.co_argcount, np.ones([size or 3 for size in shape], dtype)
    program = program_of(pattern, [example.copy() for _ in range(count)], [InputSpec(shape, dtype)] * count)
    return make_pass(pattern, replace).apply(program)


@pytest.mark.parametrize(("shape", "dtype"), TYPES)
@pytest.mark.parametrize("name", CARELESS)
def test_a_rewrite_must_be_finite_where_its_pattern_is(name, shape, dtype):
    with pytest.raises(ir.RewriteError, match="is wrong here"):
        apply_at(shape, dtype, *CARELESS[name])


@pytest.mark.parametrize(("shape", "dtype"), TYPES[:-1])  # With open sizes, some would lose an error.
@pytest.mark.parametrize("name", REASSOCIATED)
def test_reassociations_are_accepted(name, shape, dtype):
    assert apply_at(shape, dtype, *REASSOCIATED[name]) == 1


def test_integer_overflow_is_tried():
    def halved(a):
        return a * 2 // 2

    with pytest.raises(ir.RewriteError, match="has the value"):
        make_pass(halved, lambda a: a).apply(program_of(halved, [np.arange(20, dtype=np.int32)]))


def test_tolerances_admit_an_approximation():
    def approximate(x):
        return 0.5 * x * (1 + np.tanh(0.7978845608 * (x + 0.044715 * x * x * x)))

    def exact(x):
        return 0.5 * x * (1 + oarlock.erf(x * 0.5**0.5))

    program = program_of(exact, [np.linspace(-3, 3, 50)])
    with pytest.raises(ir.RewriteError):
        make_pass(exact, approximate).apply(program)
    assert make_pass(exact, approximate, atol=1e-3).apply(program) == 1


def test_trials_that_are_all_nan_prove_nothing():
    def never(a):
        return np.sqrt(-1 - a * a)

    with pytest.raises(ir.RewriteError, match="could not be tested"):
        make_pass(never, lambda a: np.log(-1 - a * a)).apply(program_of(never, floats(WIDE)))


def test_without_the_check_only_types_are_compared():
    def double(a):
        return a * 2

    assert make_pass(double, lambda a: a * 3, check=False).apply(program_of(double, floats(WIDE))) == 1
    with pytest.raises(ir.RewriteError, match="shape"):
        make_pass(double, lambda a: a.T, check=False).apply(program_of(double, floats(WIDE)))


@pytest.mark.parametrize("replace", [lambda a, b: b + a, lambda a, b: (a + b) + 0])
def test_a_pass_that_never_settles_stops(replace):
    def total(a, b):
        return a + b

    with pytest.raises(ir.RewriteError, match="never settles"):
        make_pass(total, replace).apply(program_of(total, floats(WIDE, WIDE)))


def test_an_exception_in_a_callback_reaches_the_caller():
    def broken(shape):
        raise RuntimeError("from derive")

    def pattern(a):
        ir.derive(broken, a.shape).EQ(1)
        return -a

    with pytest.raises(RuntimeError, match="from derive"):
        make_pass(pattern, lambda a: 0 - a).apply(program_of(lambda a: -a, floats(WIDE)))


def circular(a):
    made = OP.reshape(a)
    made.SetAttr("shape", made.shape)
    return made


def mapped_from_nowhere(a):
    made = OP.transpose2(X=a)
    made.Attr("axis").MappedPattern(op="transpose2", index=1)
    return made


MALFORMED = {
    "nothing to match": (lambda a: a, lambda a: -a),
    "returns 1 values, but the replacement returns 2": (lambda a: -a, lambda a: (a, a)),
    "needs `b`, which the pattern does not use": (lambda a, b: -a, lambda a, b: a + b),
    r"takes \(a\), but the replacement takes \(x, y\)": (lambda a: -a, lambda x, y: x),
    "share no input": (lambda a, b: (-a, -b), lambda a, b: (a, b)),
    "did you mean `transpose2`": (lambda a: OP.transpose22(X=a), lambda a: a),
    "takes the operands X, Y": (lambda a: OP.matmul_v2(X=a), lambda a: a),
    "has no `Z`": (lambda a: OP.relu(X=a, Z=a), lambda a: a),
    "has no attribute 'axle'": (lambda a: OP.concat(X=[a], axle=0), lambda a: a),
    "`axis` of `concat` is not valid": (lambda a: OP.concat(X=[a], axis="last"), lambda a: a),
    "has no `axes`": (lambda a: -a, lambda a: OP.transpose2(X=a)),
    "only pure ops": (lambda a: OP.new(a), lambda a: a),
    "no elements": (lambda a: a if a > 0 else -a, lambda a: a),
    "has no value until": (lambda a: -a if a.shape[0] == 1 else a, lambda a: a),
    "`median` is not one op": (lambda a: np.median(a), lambda a: a),
    "must return arrays": (lambda a: -a, lambda a: None),
    "derived from its own result": (lambda a: -a, circular),
    "none has the index 1": (lambda a: a.T, mapped_from_nowhere),
    "the replacement raised ZeroDivisionError": (lambda a: -a, lambda a: a + 1 / 0),
    "cannot take 4 operands": (lambda a: OP.fc(a, a, a, a), lambda a: a),
    r"must return \(pattern, replace\)": (lambda a: -a, None),
}


@pytest.mark.parametrize("cause", MALFORMED)
def test_a_malformed_pass_is_refused_at_registration(cause):
    with pytest.raises(ir.RewriteError, match=f"`under_test` is malformed: .*{cause}"):
        make_pass(*MALFORMED[cause])


@pytest.mark.parametrize(
    "options",
    [{"input_specs": {"b": InputSpec([1])}}, {"input_specs": {"a": [1]}}, {"input_specs": [1]}, {"rtol": -1}],
)
def test_bad_options_are_refused(options):
    with pytest.raises(ir.RewriteError, match="malformed"):
        make_pass(lambda a: -a, lambda a: 0 - a, **options)
