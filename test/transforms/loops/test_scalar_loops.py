"""Loops over single numbers, which run between kernels."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import oarlock
from oracle import check, normal, observe


def ricker(x, steps):
    for _ in range(steps):
        x = x * math.exp(3.0 * (1 - x))
    return x


def kicked_rotor(angle, steps):
    momentum = 0.0
    for _ in range(steps):
        momentum += 5.0 * math.sin(angle)
        angle += momentum
    return angle


def folded_power(x, steps):
    for _ in range(steps):
        x = abs(math.log(x**2.7)) + 0.01
    return x


@pytest.mark.parametrize("recurrence", [ricker, kicked_rotor, folded_power])
def test_a_chaotic_recurrence_keeps_the_bits_of_cpython(recurrence):
    assert oarlock.jit.to_static(recurrence)(0.3, 5000) == recurrence(0.3, 5000)


def test_a_ufunc_of_one_element_agrees_with_that_of_the_array():
    def mismatches(x):
        count, whole = 0, np.exp(x) + np.log(x) + np.sin(x)
        for i in range(len(x)):
            count += int(whole[i] != np.exp(x[i]) + np.log(x[i]) + np.sin(x[i]))
        return count

    assert oarlock.jit.to_static(mismatches)(abs(normal(2000))) == 0


def best_run(x, zero):
    best = current = zero
    for item in x:
        current = max(zero, current + item)
        best = max(best, current)
    return best, current, [type(best) is type(zero), current]


compiled_best_run = oarlock.jit.to_static(best_run)


@given(
    st.lists(st.integers(-5, 5), max_size=6),
    st.sampled_from([np.float64, np.float32, np.int64, np.bool_]),
    st.sampled_from([0.0, 0, False]),
)
def test_a_number_that_may_become_a_numpy_scalar_keeps_its_type(items, dtype, zero):
    check(best_run, (np.array(items, dtype), zero), compiled=compiled_best_run)


def test_only_the_python_number_raises_on_division_by_zero():
    def inverse(x):
        last = 0.0
        for item in x:
            if item >= 0:
                last = item
        return 1.0 / last

    check(inverse, (np.array([-1.0, -2.0]),), (np.array([0.0, -2.0]),), (np.array([4.0, -2.0]),))


def chase(links, weights):
    totals, at = np.zeros(len(weights)), 0
    for _ in range(len(links)):
        at = links[at]
        totals[at] += weights[at]
        totals[0] += totals[at]
    return totals


compiled_chase = oarlock.jit.to_static(chase)


@given(st.lists(st.integers(-6, 5), min_size=5, max_size=5))
def test_indices_from_the_data_count_from_either_end(links):
    check(chase, (np.array(links), normal(5)), compiled=compiled_chase)


def test_a_sum_that_is_kept_in_an_element_is_stored_before_an_error():
    def gather_into(x, positions):
        total = np.zeros(1)
        try:
            for position in positions:
                total[0] += x[position]
        except IndexError:
            print(total)
            raise

    arguments = np.arange(4.0), np.array([1, -1, 2, 9, 3])
    assert observe(check(gather_into, arguments), arguments)[2] == "[6.]\n"


def test_the_side_that_is_not_taken_raises_nothing():
    def step(n, x):
        n = n // 2 if n % 2 == 0 else 3 * n + 1
        return n, (n << x if x > -5 else n - x)

    check(step, (2**62, 0), (7, -9), (7, -1), (-6, 3))
    with pytest.raises(OverflowError):
        oarlock.jit.to_static(step)(2**62 + 1, 0)


def counts_from(start, x):
    for item in x:
        if item > 0:
            start += 1
    return start


def takes_over(start, x):
    count = 0
    for item in x:
        count = start if item < 0 else count + 1
    return count


def doubles(start, x):
    count = 1
    for _ in range(len(x) * 30):
        count += count
    return count


def counts_iterations(start, x):
    for i in range(start - 1, start):
        last = i + 2
    return last


@pytest.mark.parametrize("function", [counts_from, takes_over, doubles, counts_iterations])
def test_an_int_that_only_looks_like_a_counter_still_overflows(function):
    compiled = check(function, (5, np.array([-1, 1])))
    with pytest.raises(OverflowError):
        compiled(2**63 - 1, np.array([-1, 1, 1]))


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int64])
def test_division_by_a_power_of_two_rounds_down(dtype):
    def divided(x):
        return x // 1, x % 1, x // 64, x % 64, divmod(int(x[3]), 4), divmod(x[5], 2)

    check(divided, (np.arange(-128, 128).astype(dtype),))


def test_an_index_that_wraps_back_into_range_is_still_checked():
    def strided_sum(x, stride, count):
        total = 0.0
        for i in range(count):
            total += x[i * stride]
        return total

    check(strided_sum, (normal(40), 2, 17), (normal(40), -2, 17), (normal(40), 2**60, 17))


def test_a_complex_product_of_one_element_needs_no_kernel():
    check(lambda z, w: z * w, (np.array([1 + 2j]), np.array([3 - 1j])))
