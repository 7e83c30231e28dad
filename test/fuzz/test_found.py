"""The smallest case of each kind of fault that generated programs have found. See also test_memory_order.py."""

import collections
import copy
import types

import numpy as np
import pytest

import oarlock
from oracle import check


def test_a_float_product_meets_its_zero_before_it_overflows():
    def product(a):
        return a.prod()

    check(product, (np.array([0.0] + [1e30] * 100_000, np.float32),))


def test_an_update_that_cannot_be_cast_raises():
    def add_half(a, i):
        if i:
            a += 0.5

    check(add_half, (np.arange(3), 0), (np.arange(3), 1))


def test_booleans_squared_are_int8():
    def powers(a, i):
        return a**2, a**3, a**i, a[0] ** 2

    check(powers, *((np.array([True, False]), i) for i in (1, 2)))


def test_a_stride_that_splits_complex_elements_is_followed():
    compiled = oarlock.jit.to_static(lambda z: z * 2)
    assert compiled(np.arange(6, dtype=complex)[::2]).tolist() == [0, 4, 8]
    compiled(np.ones(9, complex)[::3])
    assert compiled(np.array([(1, 2), (3, 4), (5, 6)], "c16,f8")["f0"]).tolist() == [2, 6, 10]


def test_a_value_that_is_none_only_after_an_empty_loop(tmp_path):
    def largest(x):
        best = None
        for row in x:
            best = row if best is None else np.maximum(best, row)
        return best

    def clipped(x):
        return np.maximum(largest(x), 0)

    def total(x):
        return np.sum(largest(x))

    calls = [(np.arange(3.0 * rows).reshape(rows, 3),) for rows in (2, 3, 4, 5, 0)]
    check(clipped, *calls)
    oarlock.jit.save(compiled := check(total, *calls[:-1]), tmp_path / "total")
    check(total, *calls[:-1], compiled=oarlock.jit.load(tmp_path / "total"))
    with pytest.raises(TypeError, match="array from None"):
        compiled(*calls[-1])


def test_a_function_that_is_defined_in_nested_blocks():
    def program(a, count):
        if a.sum() > 0:
            for k in range(count):

                def step(x):
                    return x if k > 0 else x * 2  # noqa: B023

                a = step(a)
        return a

    check(program, (np.ones(3), 2), (np.ones(3), 0))


@pytest.mark.parametrize(
    "store",
    [
        lambda a, nothing: np.fill_diagonal(a, -2),
        lambda a, nothing: np.fill_diagonal(a, nothing),
        lambda a, nothing: np.putmask(a, a > 0, nothing),
        lambda a, nothing: np.copyto(a, 1.0, where=a > 0),
        lambda a, nothing: np.add(a, 1, out=a, where=False),
        lambda a, nothing: a.sort(),
        lambda a, nothing: a.flat.__setitem__(slice(0), nothing),
        lambda a, nothing: a.__setitem__(slice(0), []),
    ],
)
def test_a_read_only_array_raises_when_there_is_nothing_to_store(store):
    check(store, *[lambda n=n: (np.broadcast_to(0.0, (n, n)), np.zeros(0)) for n in (0, 2)])


def test_a_sum_of_one_negative_zero_is_positive():
    def signs(a, b):
        sums = a.T @ b, (a * b).sum(0), (a * b).mean(0), a[:, 0] @ b, np.einsum("i,j->ij", a[0], b[0]), a * b
        return [np.signbit(x) for x in sums]

    check(signs, (np.zeros((1, 3)), -np.ones((1, 3))))


def test_a_loop_does_not_flatten_a_strided_array_on_every_turn():
    def total(a):
        flat, result = a.ravel(), 0.0
        for item in flat:
            result += item
        return result, a[a > 0], flat

    a = np.arange(120.0).reshape(10, 12)[:, 3:]
    assert {kernel.runs for kernel in check(total, (a,), lambda: (a,)).profile(a).kernels} == {1}


@pytest.mark.parametrize("kind", [dict, collections.OrderedDict])
@pytest.mark.parametrize("keys", ["a", "ab"])
def test_a_key_that_is_added_at_the_last_item(kind, keys):
    def in_a_loop(table):
        for _ in table.items():
            table["z"] = 1

    def by_hand(table):
        next(walk := iter(table))
        table["z"] = 1
        return next(walk, None)

    for function in (in_a_loop, by_hand):
        check(function, (kind.fromkeys(keys, 0),))


def test_the_copy_of_a_named_tuple_that_takes_attributes_is_another_object():
    class Pair(collections.namedtuple("Fields", "a b")):
        pass

    copied = oarlock.jit.to_static(lambda pair: copy.copy(pair))(pair := Pair(1, 2))
    assert copied == pair and type(copied) is Pair and copied is not pair


def test_a_checkpoint_before_a_variable_has_a_number():
    def last(x, state):
        for item in x:
            state.level = 0.0 if item > 0 else item

    check(last, lambda: (np.array([1.0, -2.0]), types.SimpleNamespace()))


@pytest.mark.interpreter
@pytest.mark.filterwarnings("ignore::oarlock.InterpreterWarning")
def test_host_code_with_many_equal_blocks_compiles():
    unseen = eval("lambda: None")

    def merged(n):
        zero = 0.0
        items = [zero, zero]
        for i in range(n):
            unseen()
            items = items + [i]  # noqa: RUF005
        ordered = sorted(items)  # noqa: F841
        if zero:
            items.append(0.5)

    check(merged, (3,))


def test_a_deep_copy_of_a_queue_that_may_fail_half_way():
    def copied(left, right):
        left.append(right[-1])
        return copy.deepcopy(right)

    check(copied, lambda: (queue := collections.deque([1, 2]), queue))
