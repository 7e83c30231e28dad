import traceback
import types

import numpy as np
import pytest

import oarlock
from programs import MIXED, RISING, agrees


@agrees((1, 1), (9, 1), (1, 0), (-1, 1))
def test_every_clause(i, n):
    try:
        assert i >= 0
        value = RISING[i] + 1 // n
    except IndexError as error:
        print("index:", error)
        return None
    except (ZeroDivisionError, KeyError) as error:
        print(type(error).__name__, repr(error))
        raise
    else:
        print("fine")
    finally:
        print("finally")
    return value


@agrees(MIXED)
def test_finally_with_jumps(x):
    total = 0
    for value in x:
        try:
            if value < -1:
                continue
            if value < 0:
                break
            total += value
        finally:
            total *= 2
    try:
        return total
    finally:
        if total > 10:
            return -total  # noqa: B012


@agrees((RISING, RISING), (RISING, MIXED), (MIXED, RISING[:2]), (MIXED[:3], RISING[:0]))
def test_errors_of_numpy_are_caught(a, b):
    try:
        return a + b
    except ValueError as error:
        print(error)
    try:
        return a.reshape(2, -1), b.max()
    except Exception:
        return "neither"


class Diverged(RuntimeError):
    def __init__(self, step, *, size):
        super().__init__(f"diverged at step {step}")
        self.step, self.size = step, size


def grow(x):
    for step in range(10):
        x = x * x
        if x > 100:
            raise Diverged(step, size=x)
    return x


@agrees(0.5, 2.0, 200.0)
def test_exception_with_attributes(x):
    try:
        return grow(x)
    except RuntimeError as error:
        print(error, error.args)
        if error.step == 0:
            raise ValueError("at once") from error
        return error.step, error.size


def test_exception_leaves_with_its_attributes():
    with pytest.raises(Diverged, match="at step 2") as caught:
        oarlock.jit.to_static(grow)(2.0)
    assert (caught.value.step, caught.value.size) == (2, 256.0)


@agrees(lambda: (types.SimpleNamespace(n=0), {}, [], RISING.copy(), 9))
def test_writes_before_an_error_have_happened(state, entries, items, x, n):
    for i in range(n):
        state.n += 1
        entries["last"] = i
        items.append(i)
        print(i)
        x[i] = 0


@agrees(1, 0)
def test_deleted_and_unbound_names(n):
    value = 1
    if n:
        del value
    try:
        print(value)
    except NameError as error:
        print(error)
    return missing  # noqa: F821


@agrees(1.5)
def test_errors_of_python(x):
    attempts = [
        lambda: x + "a",
        lambda: x[0],
        lambda: len(x),
        lambda: x(),
        lambda: x.shape,
        lambda: {}["k"],
        lambda: [].pop(),
        lambda: int(x * np.inf),
        lambda: int(x * np.nan),
        lambda: range(x),
        lambda: f"{x:d}",
        lambda: "%d %d" % (x,),  # noqa: F507, UP031
        lambda: None < x,
        lambda: x / 0,
        lambda: (x * 1e300) ** 2,
        lambda: max(x),
        lambda: [a for a, b in [(x, x, x)]],
    ]
    for attempt in attempts:
        try:
            attempt()
            print("no error")
        except Exception as error:
            print(type(error).__name__)


@agrees(MIXED)
def test_errors_are_collected(x):
    errors = []
    for i in range(len(x) + 2):
        try:
            if x[i] < 0:
                raise ValueError(f"{x[i]} is negative")
        except (ValueError, IndexError) as error:
            errors.append(str(error))
    return errors


def test_run_time_int_does_not_wrap():
    with pytest.raises(OverflowError):
        oarlock.jit.to_static(lambda n: n * n)(2**40)


@pytest.mark.parametrize("i, error, line", [(9, IndexError, "x[i]"), (1, ValueError, "raise ValueError")])
def test_traceback_has_the_users_lines(i, error, line):
    def inner(x, i):
        if x[i] > 1:
            raise ValueError(f"{x[i]:.2f} is too large")

    def outer(x, i):
        inner(x, i)

    with pytest.raises(error) as caught:
        oarlock.jit.to_static(outer)(RISING, i)
    *_, first, second = traceback.extract_tb(caught.tb)
    assert (first.filename, first.name, first.line) == (__file__, "outer", "inner(x, i)")
    assert second.name == "inner" and line in second.line


@agrees(MIXED)
def test_a_caught_error_outlasts_later_ones(x):
    first = None
    for i in range(len(x) + 3):
        try:
            x[i] += 1
        except IndexError as error:
            first = first or error
    print(first)


def give_up():
    raise


@agrees(RISING, MIXED)
def test_bare_raise_in_a_helper_and_stop_iteration_in_a_generator(x):
    items = iter(x)
    try:
        return list((next(items), next(items)) for _ in x[::2])  # noqa: C400
    except RuntimeError:
        give_up()


@agrees(RISING, -RISING)
def test_errors_of_formatting_are_caught_and_their_name_is_deleted(x):
    best = x[0] if x[0] > 0 else None
    for make in (lambda: f"{best:.2f}", lambda: ",".join([f"{best}", x[0]])):
        try:
            print(make())
        except TypeError as error:
            print(error)
            continue
    return error  # noqa: F821


@agrees(MIXED)
def test_bare_raise_in_finally(x):
    try:
        raise KeyError(x[0])
    finally:
        try:
            raise
        except KeyError:
            print("the same one")


@agrees(MIXED)
def test_an_exception_holds_its_arguments_themselves(x):
    found = [1]
    try:
        raise ValueError(found, x)
    except ValueError as error:
        found.append(2)
        error.args[1][0] = 9
        return len(error.args[0])


@agrees((12,))
def test_errors_that_outlast_others_are_counted_under_a_handler_of_overflow(n):
    total, errors = 0, []
    for k in range(n):
        try:
            total += RISING[k]
        except (IndexError, OverflowError) as error:
            errors.append(error)
    return total, [str(error) for error in errors]
