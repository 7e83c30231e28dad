"""Arithmetic past 64 bits gives CPython's result or raises `OverflowError`, and the usual idioms never raise it."""

import functools
import itertools
import operator
import os
import random

import numpy as np
import pytest
from hypothesis import Phase, assume, given, settings
from hypothesis import strategies as st

import oarlock
from oarlock.frontend.library.primitives import apply
from oracle import check
from programs import module_from, outcome

MASK = 2**64 - 1
SIGNED = [0, 1, -1, 2, 63, 64, -7, 2**31, 2**53 + 1, 2**61 - 1, 2**62, 2**63 - 1, 1 - 2**63, -(2**63)]
UNSIGNED = [0, 1, 3, 2**32, 2**63 - 1, 2**63, 2**63 + 1024, 2**63 + 1025, 2**64 - 59, MASK]
MODULI = [1, 2, 10, -3, 1000000007, 2**32, 2**33 - 1, 2**61 - 1, 2**62 + 1, -(2**63), 2**64 - 59, 2**64]

whole = functools.partial(oarlock.jit.to_static, full_graph=True)


def samples(count):
    """Two signed operands, two unsigned ones and a count of places."""
    rng = random.Random(count)

    def operand(edges, bits, sign=1):
        return rng.choice(
            [rng.choice(edges), sign * rng.getrandbits(rng.choice([bits, rng.randint(1, bits)]))]
        )

    for _ in range(count):
        signed = [operand(SIGNED, 63, rng.choice([1, -1])) for _ in range(2)]
        yield *signed, *(np.uint64(operand(UNSIGNED, 64)) for _ in range(2)), rng.randint(-1, 130)


def pair(folder, *statements):
    header = "import numpy as np\ndef program(a, b, p, q, k):\n    x, y = int(p), int(q)\n"
    function = module_from(folder, header + "".join(f"    {line}\n" for line in statements)).program
    return function, whole(function)


def formatted(pattern, *parts):
    return st.tuples(*parts).map(lambda filled: pattern.format(*filled))


LEAVES = st.sampled_from([*"aabbxxyyk", "3", "-5", "(a > 0)", str(MASK), str(2**63), str(5 - 2**64)])
COUNTS = st.sampled_from(["k", "k", "(k & 63)", "1", "32", "64", "65"])
DIVISORS = st.sampled_from([*"aabxxy", *map(str, MODULI)])


def grown(inner):
    return st.one_of(
        formatted("({} {} {})", inner, st.sampled_from([*"++--***&|^"]), inner),
        formatted("({} {} {})", inner, st.sampled_from(["<<", ">>"]), COUNTS),
        formatted("({} {} {})", inner, st.sampled_from(["%", "%", "//"]), DIVISORS),
        formatted("({} & {})", inner, st.sampled_from([255, 2**32 - 1, 2**63 - 1, MASK, 2**128 - 1])),
        formatted("{}({})", st.sampled_from(["-", "~", "abs"]), inner),
        formatted("({}) ** 2", inner),
        formatted("({} if {} {} {} else {})", inner, inner, st.sampled_from(["<", "==", ">="]), inner, inner),
    )


EXPRESSIONS = grown(st.recursive(LEAVES, grown, max_leaves=4))


@settings(max_examples=int(os.environ.get("PROGRAM_COUNT", 20)), phases=[Phase.generate])
@given(EXPRESSIONS, EXPRESSIONS, st.sampled_from("axy"))
def test_a_result_is_exact_or_an_overflow(tmp_path_factory, step, result, name):
    statements = f"for _ in range(k % 3): {name} = {step}", f"return {result}, {name}"
    function, compiled = pair(tmp_path_factory.mktemp("wide"), *statements)
    for call in samples(150):
        try:
            got, want = outcome(compiled, *call), outcome(function, *call)
        except oarlock.CompileError as refusal:
            assume("this constant needs more" not in str(refusal))
            raise
        assert got == want or got is OverflowError, call


IDIOMS = [
    "a * b % k, (a * b + b) % b, (a * a - b * b * k) % 1000000007, -(a << 5) % b, a ** 3 % -(2**63)",
    "(a + b) % (2**63 - 25), (a - b) % (2**63 - 25), a * b % (2**61 - 1), ((a * b) ^ k) % 1000003",
    f"a * b & {MASK}, (a << k) % 2**64, (a * b + k) & 255, a * b >> 64, a * 3 & (b & 2**62 - 1), a * b // 2**70",
    "x * y % 2**64, x * y >> 64, x * y, x - y, a * x + b, -x, ~x, abs(a - x), x >> k, (x << k) % 2**128",
    "x * y % y, (x * y + a) % b, x * a // y, divmod(a, x), divmod(x, a), x * y % (2**61 - 1), x * y // 10",
    "x < a, x >= y, x - y == a, x * y > 2**100, x < 10**100, x > float(y), a + x <= float(y), min(x, a)",
    "float(x), float(x * y), float(a * x), x / 2**64, (x * y).bit_length(), (a - x).bit_count()",
    "pow(a, k, b), pow(x, y, 2**61 - 1)",
    "p == x - y, x * a < q, np.int64(a) >= x, x + b != np.int8(3), (np.array([p, q]) > a + y).tolist()",
    "float(x * y * (a >> 2)), x * a >= float(x * a), float(x * y) < x * y, x << 70 == float(x << 70), x != float(x)",
    "pow(x, a, y)",
    "pow(a, -1, b)",
]


@pytest.mark.parametrize("idioms", IDIOMS)
def test_an_idiom_never_overflows(tmp_path, idioms):
    function, compiled = pair(tmp_path, f"return {idioms}")
    for call in samples(1500):
        got, want = outcome(compiled, *call), outcome(function, *call)
        assert got == want, call


def test_the_ops_work_on_arrays():
    def divided(high, low, divisor):
        return apply("wide_quotient", high, low, divisor), apply("wide_remainder", high, low, divisor)

    def congruent(a, b, modulus):
        names = "congruent_add", "congruent_subtract", "congruent_multiply"
        return [apply(name, a, b, modulus) for name in names]

    rows = [*itertools.product(UNSIGNED, repeat=3)]
    quotients, remainders = whole(divided)(*np.array(rows, np.uint64).T.copy())
    wanted = [divmod(high << 64 | low, divisor or 1) for high, low, divisor in rows]
    assert [*zip(quotients.tolist(), remainders.tolist(), strict=True)] == [(q & MASK, r) for q, r in wanted]
    rows = [*itertools.product(SIGNED, SIGNED, SIGNED[1:])]
    results = whole(congruent)(*np.array(rows).T.copy())
    for function, result in zip((operator.add, operator.sub, operator.mul), results, strict=True):
        assert not any((function(a, b) - x) % m for (a, b, m), x in zip(rows, result.tolist(), strict=True))


def product_in_use(a, b):
    product = a * b
    return product % 7, product


def never_masked(x, count):
    for _ in range(count):
        x = x * MASK
    return x


def stored(x):
    out = np.zeros(1, np.uint64)
    out[0] = x + 1
    return out


@pytest.mark.parametrize(
    ("function", "fitting", "too_large"),
    [
        (product_in_use, (2**31, 2**31), (2**32, 2**32)),
        (never_masked, (1, 2), (1, 4)),
        (stored, (MASK - 1,), (MASK,)),
        (lambda a, b: a * 3 & b, (2**62, 2**62), (2**62, -1)),
        (lambda x: np.int64(x - 1), (2**63,), (2**63 + 1,)),
    ],
)
def test_what_does_not_fit_raises(function, fitting, too_large):
    compiled = check(function, fitting, compiled=whole(function))
    with pytest.raises(OverflowError):
        compiled(*too_large)


def test_a_negative_shift_raises_before_what_follows_it():
    def shifted(x, places):
        moved = x << places
        print("shifted")
        return moved & MASK

    check(shifted, (1, 70), (1, -1), compiled=whole(shifted))
