"""A split function cannot be told from the plain one."""

import contextlib
import functools
import gc
import signal
import sys
import traceback
import warnings
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from split_checks import MARKS, check_split, pieces, unseen

import oarlock
from oracle import normal

pytestmark = MARKS
SCALE = 1.0


def sum_to(x, n):
    unseen()
    total = 0.0
    for i in range(n):
        total += x[i]
    return total


def through_a_helper(x, n):
    unseen()
    return sum_to(x, n) + int(unseen("not a number"))


@pytest.mark.parametrize("n", [2, 9])
def test_the_traceback_is_cpythons(n):
    def lines(function):
        with pytest.raises((IndexError, ValueError)) as raised:
            function(np.ones(3), n)
        return [(x.name, x.lineno) for x in traceback.extract_tb(raised.tb)]

    compiled = oarlock.jit.to_static(through_a_helper)
    assert lines(compiled) == lines(compiled) == lines(through_a_helper)


def test_the_traceback_of_a_whole_function_is_cpythons():
    def fails(x, k, seen):
        seen.append(k)
        if k < 0:
            raise ValueError(k)
        return x[k]

    def lines(function, k):
        with pytest.raises((IndexError, ValueError)) as raised:
            function(np.ones(3), k, [])
        return [(x.name, x.lineno) for x in traceback.extract_tb(raised.tb)]

    compiled = oarlock.jit.to_static(fails)
    assert [lines(compiled, k) for k in (-1, 5)] == [lines(fails, k) for k in (-1, 5)]


def test_a_warning_names_the_caller():
    def old(x):
        warnings.warn("old", DeprecationWarning, stacklevel=2)
        return x * 2 + 1

    compiled = oarlock.jit.to_static(old)
    for _ in range(2):
        with pytest.warns(DeprecationWarning) as seen:
            line, _ = sys._getframe().f_lineno, compiled(np.ones(2))
        assert (seen[0].filename, seen[0].lineno) == (__file__, line)


def test_a_handler_sees_what_the_piece_had_assigned():
    def careful(x, n):
        total, i = 0.0, -1
        try:
            unseen()
            for i in range(n):
                total += x[i]
        except IndexError as error:
            return total, i, error.__traceback__.tb_lineno
        finally:
            unseen(print)(total, i)
        return total

    def swallowed(x, n):
        total = 0.0
        with unseen(contextlib.suppress(IndexError)):
            for i in range(n):
                total += x[i]
                if total > 100:
                    return total
        return total, i

    for function in (careful, swallowed):
        assert pieces(check_split(function, (normal(5), 3), (normal(5), 8), (np.full(5, 60.0), 5)))


def test_ctrl_c_keeps_the_variables_of_a_piece():
    def spin(progress):
        count = 0
        unseen(signal.setitimer)(signal.ITIMER_REAL, progress[1])
        try:
            unseen()
            while count != progress[2]:
                count += 1
                progress[0] = count
        except KeyboardInterrupt:
            pass
        return count

    compiled, before = oarlock.jit.to_static(spin), signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        compiled(np.array([0, 0, 5.0]))
        assert compiled(progress := np.array([0, 0.05, -1])) == progress[0] > 0
    finally:
        signal.signal(signal.SIGALRM, before)


def test_variables_that_may_be_unbound():
    def last(x):
        unseen()
        for item in x:
            if item > 0:
                best = item * 2
        unseen()
        for item in x:
            if item > 1:
                best = best + item
                del item
        return best, item

    check_split(last, (np.array([0.5, -1]),), (np.array([-1.0]),), (np.array([2.0]),), (np.zeros(0),))


def test_closures_and_globals_share_their_variables():
    def run(x):
        global SCALE
        SCALE, total = 1.0, 0.0

        def add(amount):
            nonlocal total
            total += amount * SCALE

        later = unseen(lambda: total)
        for item in x:
            add(item)
            SCALE *= 0.5
        unseen(add)(1.0)
        for item in x:
            total -= item
        return total, later(), SCALE, add.__qualname__

    assert len(pieces(check_split(run, (normal(9),)))) == 2


class Base:
    def total(self, x):
        return x.sum()


class Derived(Base):
    def __init__(self):
        self.__scale = 2.0

    def total(self, x, /, start=1, *rest, stop=4, **options):
        unseen(self.__scale)
        total = 0.0
        for i in range(start, stop):
            total += super().total(x[:i]) * self.__scale
        return total, super().total(unseen(x)), rest, options, Derived.__name__


def test_methods_with_super_private_names_and_every_kind_of_parameter():
    compiled = check_split(Derived.total, (Derived(), normal(5)), (Derived(), normal(5), 2, "a"))
    assert compiled(Derived(), np.ones(3), stop=2, x=1) == (2.0, 3.0, (), {"x": 1}, "Derived")
    assert pieces(compiled)
    assert oarlock.jit.to_static(Derived().total)(np.ones(3), stop=2)[0] == 2.0


def test_new_defaults_and_new_code_take_effect():
    def first(x, k=1):
        return unseen(x) + k

    def second(x, k=1):
        return unseen(x) - k

    compiled = oarlock.jit.to_static(first)
    assert compiled(1) == compiled(1) == 2
    first.__defaults__ = (5,)
    assert compiled(1) == 6
    first.__code__ = second.__code__
    assert compiled(1) == -4


def test_aliases_cross_the_boundary():
    def run(x):
        rows, y = [], x * 2 + 1
        for i in range(2):
            rows.append(y[i:])
        table = {"rows": rows, "y": y}
        unseen(table)["rows"][1][0] = 9.0
        for i in range(2):
            y[i] += 1
        return table["y"] is y, table["rows"] is rows, rows, x

    assert pieces(check_split(run, (normal(3),)))


def test_code_that_reads_its_own_frame():
    def query(frame, x):
        limit = 0.0
        for item in x:
            limit += item
        return len(frame.query("a > @limit"))

    def names(x):
        total = 0.0
        for item in x:
            total += item
        return sorted(locals()), eval("total")

    frame = pd.DataFrame({"a": [1.0, 2.0, 3.0]})
    compiled = oarlock.jit.to_static(query)
    assert [compiled(frame, np.full(2, k)) for k in (0.0, 0.75)] == [3, 2] and pieces(compiled)
    check_split(names, (normal(3),))


def test_a_test_is_taken_once():
    class Loud:
        def __bool__(self):
            unseen(print)("asked")
            return False

    def run(flag, x):
        if flag and unseen(x):
            return 1
        while unseen(flag) and x:
            pass
        return 0

    check_split(run, (Loud(), 1))


def test_statements_that_never_compile():
    def run(x, mode):
        import fractions

        class Local:
            x = fractions.Fraction(1, 3)

        match unseen(mode):
            case "sum":
                total = 0.0
                for item in x:
                    total += item
            case _:
                total = None
        try:
            raise ExceptionGroup("several", [KeyError(total)])
        except* KeyError as group:
            total = group.exceptions[0].args[0]
        return total, str(Local.x), Local.__qualname__

    assert pieces(check_split(run, (normal(4), "sum"), (normal(4), "other")))


def test_what_is_not_modelled():
    def spread(values):
        return (values * 2).max() - values.min()

    compiled = oarlock.jit.to_static(spread)
    for values in (
        np.ma.masked_less([1.0, -9.0, 3.0], 0),
        pd.Series([1, 5]),
        np.array([1, 2**70], object),
    ):
        assert compiled(values) == compiled(values) == spread(values)
    assert not compiled.signatures[1:]
    assert compiled(np.arange(3.0)) == 4.0 and compiled.signatures[-1].inputs[0].dtype == np.float64
    assert oarlock.jit.to_static(lambda n: n * 2 + 1)(2**80) == 2**81 + 1


def test_callables_of_every_kind():
    class Layer(oarlock.nn.Layer):
        def forward(self, x):
            return sum_to(x, 2)

    x = np.arange(3.0)
    for function in (Layer(), functools.partial(sum_to, n=2), eval("lambda x: x[1]"), lambda x: sum_to(x, 2)):
        compiled = oarlock.jit.to_static(function)
        assert compiled(x) == compiled(x) == 1.0 and compiled.report().interpreted
    assert oarlock.jit.to_static(functools.cache(unseen))(3) == 3


def test_deep_recursion_needs_no_more_stack_than_cpython():
    @oarlock.jit.to_static
    def depth(n):
        return 0 if unseen(n) == 0 else depth(n - 1) + 1

    @oarlock.jit.to_static
    def even(n):
        return 0 if unseen(n) == 0 else odd(n - 1) + 1

    @oarlock.jit.to_static
    def odd(n):
        return 0 if unseen(n) == 0 else even(n - 1) + 1

    assert depth(800) == depth(800) == even(800) == even(800) == 800
    with pytest.raises(RecursionError):
        depth(-1)


def test_threads_share_one_split():
    compiled = oarlock.jit.to_static(sum_to)
    with ThreadPoolExecutor(4) as pool:
        got = list(pool.map(lambda n: compiled(np.arange(500.0), n), range(500)))
    assert got == [n * (n - 1) / 2 for n in range(500)]


def test_nothing_outlives_its_use():
    def run(x, watch):
        y = x * 2 + 1
        for i in range(2):
            y[i] = 0
        watch.append(unseen(weakref.ref)(y))
        y = None

        def inner():
            return sum_to(x, 2)

        return watch[-1]() is None, inner()

    compiled, x = oarlock.jit.to_static(run), np.ones(3)
    assert compiled(x, []) == compiled(x, []) == (True, 2.0)
    argument, function = weakref.ref(x), weakref.ref(compiled)
    del x
    gc.collect()
    assert argument() is None
    del compiled
    gc.collect()
    assert function() is None
