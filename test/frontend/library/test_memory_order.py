"""Our arrays are in C order where NumPy's may not be. A program that could tell is refused, and no other."""

import time

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import oarlock
from oracle import check

SQUARE = np.arange(16.0).reshape(4, 4)


def poked(a):
    a.ravel()[0] = 77
    return a


def through_a_list(a):
    kept = []
    for iteration in range(int(a[0, 2])):
        kept.append(a.T * iteration)
    return poked(kept[-1])


def on_the_second_turn(a):
    b = a * 1
    for _ in range(3):
        b.reshape(-1)[0] += 5
        b = b.T * 2
    return b


def written_on_an_earlier_turn(a):
    b, total = a.T * 2, 0.0
    for _ in range(3):
        flat = b.reshape(-1)
        flat[0] += 1
        total += flat[0]
    return total


def read_after_the_original_is_written(a):
    b = a.T * 2
    flat = b.reshape(-1)
    b[0] = 1
    return flat.sum()


def carried_past_a_write(a):
    b, flat, total = a.T * 2, np.zeros(16), 0.0
    for _ in range(3):
        b += 1
        total += flat[0]
        flat = b.reshape(-1)
    return total


def both_returned(a):
    square = a.T * a.T
    return square, square.ravel()


def chosen_columns(a):
    columns = a[:, [1, 0, 1]]
    return columns, np.ascontiguousarray(columns)


@pytest.mark.parametrize(
    "program",
    [
        through_a_list,
        on_the_second_turn,
        written_on_an_earlier_turn,
        read_after_the_original_is_written,
        carried_past_a_write,
        both_returned,
        chosen_columns,
        lambda a: poked(np.concatenate([a.T, a.T])),
        lambda a: poked(sliding_window_view(a, (2, 2)) * 2),
        lambda a: poked(np.array(np.broadcast_to(a[0], (3, 4)))),
        lambda a: poked((a.T * 2)[0]),
        lambda a: poked(np.asfortranarray(a) * 2),
    ],
)
def test_a_program_that_could_tell_is_refused(program):
    with pytest.raises(oarlock.CompileError, match="another order"):
        oarlock.jit.to_static(program)(SQUARE)


def written_before(a):
    b = a.T * 2
    b[0] = 1
    return b.reshape(-1) + 1, b.sum()


def measured_between_writes(a):
    b, total = a.T * 2, 0.0
    for _ in range(3):
        b -= 1
        total += b.ravel() @ b.ravel()
    return b, total


@pytest.mark.parametrize(
    "program",
    [
        written_before,
        measured_between_writes,
        lambda a: both_returned(a)[1],
        lambda a: chosen_columns(a)[1],
        lambda a: poked(np.ascontiguousarray(a.T * 2)),
        lambda a: poked((a.T * 2).copy()),
        lambda a: poked(a.T @ a.T),
        lambda a: poked(np.broadcast_to(a[0], (3, 4)) + 1),
        lambda a: poked(a.copy("F")),
    ],
)
def test_a_program_that_cannot_tell_compiles(program):
    check(program, (SQUARE,))


def written_through_a_ravel(x):
    a = np.exp(x.T) + 1
    a.ravel()[0] = 77
    return a


def looked_at_after_a_step(x):
    a, b = np.exp(x.T) + 1, np.exp(x)
    time.sleep(0)
    return a.strides, b.strides


@pytest.mark.interpreter
@pytest.mark.filterwarnings("ignore::oarlock.InterpreterWarning")
@pytest.mark.parametrize("program", [written_through_a_ravel, looked_at_after_a_step])
def test_a_piece_hands_over_no_array_whose_order_the_interpreter_could_tell(program):
    x = np.random.default_rng(0).random((200, 300))
    check(program, (x,), (x,), lambda: (x.T,))
