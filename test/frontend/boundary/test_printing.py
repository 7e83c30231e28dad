import sys
import types

import numpy as np

import oarlock
from oarlock.static import Print
from oracle import check
from programs import LABELS, MIXED, RISING, agrees


@agrees((MIXED, 3), (MIXED.astype(np.float32), 12))
def test_formats(x, n):
    print(x, x[0], n, n / 7, n > 4, None, [x[1], n], (x,), {"n": n}, x.shape, x.dtype, sep=" | ", end="!\n")
    print(f"{n:04d} {x[0]:>{n}.3e} {x[1]!r} {n=} {{}} {x.sum():.1%}")
    print("%5.2f %s %d%%" % (x[2], x, n), "{0} {v:+.1f} {0}".format(n, v=x[0]))  # noqa: UP031, UP032
    print(", ".join(f"{y:.1f}" for y in x), "=" * n, str(n).rjust(4), *x[:2])
    print()


@agrees(RISING)
def test_text_holds_the_values_of_its_moment(x):
    items = [1]
    text = f"{x} {items}"
    x += 1
    items.append(2)
    print(text, x)
    return text


@agrees(lambda: ({"inner": {"n": 1}}, types.SimpleNamespace(part=types.SimpleNamespace(n=1))))
def test_outside_objects_print_with_their_changes(config, model):
    before = f"{model}"
    config["inner"]["n"] += 1
    model.part.n += 1
    print(config, model, before)


@agrees(LABELS, LABELS[:0])
def test_text_grows_in_a_loop(x):
    line, previous = "", None
    for value in x:
        previous = line
        line += "#" if value > 2 else f"{value},"
    print(line, previous)
    return line


@agrees(MIXED)
def test_run_time_count_of_values(x):
    print("positive:", *[value for value in x if value > 0], sep=",")
    print(*x[x < 0])


def test_standard_error(capsys):
    oarlock.jit.to_static(lambda n: print("n is", n, file=sys.stderr, flush=True))(3)
    assert capsys.readouterr() == ("", "n is 3\n")


def test_tensor_prints_alike_eager_and_compiled(capsys):
    def show(x):
        print(x)
        Print(x, message="given", summarize=2, print_tensor_layout=False)
        return Print(oarlock.to_variable(x.numpy()) * 2, print_tensor_name=False)

    x = oarlock.to_tensor(RISING, name="x")
    show(x)
    eager = capsys.readouterr().out
    assert isinstance(oarlock.jit.to_static(show)(x), oarlock.Tensor)
    assert capsys.readouterr().out == eager and "Variable: x" in eager


def test_first_n(capsys):
    def show(x, n):
        for _ in range(n):
            Print(x, first_n=2, message="seen")

    oarlock.jit.to_static(show)(oarlock.to_tensor(RISING), 5)
    assert capsys.readouterr().out.count("seen") == 2


@agrees(MIXED, RISING, RISING / 100)
def test_text_is_tested_and_compared(x):
    problems, status = [], "ok"
    for i in np.flatnonzero(x < 0):
        problems.append(f"{x[i]}")
        status = f"bad at {i}"
    if x.max() > 1:
        problems.append("too large")
    if message := "; ".join(problems):
        print(message, np.array2string(x, precision=1, separator=", "))
    return status != "ok", status is None


@agrees((np.arange(70), 2))
def test_more_values_than_one_op_can_take(x, n):
    print({f"k{i}": n + i for i in range(len(x))}, tuple(x))


@agrees(MIXED)
def test_text_of_lists_is_kept_from_turn_to_turn(x):
    lines, last = [], ""
    for i in np.flatnonzero(x > 0):
        lines.append(" ".join(f"{value:.1f}" for value in x[:i]))
        last = f"{[i, x[i]]}"
    return lines, last


@agrees(lambda: (types.SimpleNamespace(n=0), MIXED))
def test_a_changed_argument_prints_from_a_run_time_list(state, x):
    seen = [state for value in x if value > 0]
    state.n += x[0]
    print(seen)


def test_a_whole_number_format_of_nan_raises_where_it_is_written():
    def label(x):
        try:
            text = "%5.1f%% of %*d" % (x, 3, x)  # noqa: UP031
        except (ValueError, OverflowError) as error:
            text = type(error).__name__
        print(text)

    check(label, (2.5,), (float("nan"),), (float("inf"),), (1e300,), (np.float32("nan"),))


@agrees(MIXED)
def test_writing_to_the_stream(x):
    sys.stdout.write(f"{x[0]}\n")
    sys.stdout.flush()
    return sys.stdout.write("done")


@agrees(MIXED, -MIXED)
def test_text_from_one_method_or_another(x):
    return f"{x[1]}".rjust(9) if x[0] > 0 else "{}!".format(x[1])  # noqa: UP032
