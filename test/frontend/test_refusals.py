"""What cannot be compiled is refused at the user's line, with a fix."""

import contextlib
import dataclasses
import datetime
import functools
import logging
import os
import random
import time
import uuid

import numpy as np
import pytest

import oarlock
from oarlock.frontend import limits
from oarlock.frontend.state import budget, tracer
from oracle import check
from programs import MIXED, module_from, refusal

GENERATOR, LOGGER, LINES = random.SystemRandom(), logging.getLogger(__name__), iter(range(9))


def test_the_message_shows_the_line_the_calls_and_a_fix(tmp_path):
    source = "import time\n\ndef stamp(x):\n    return x + time.time()\n\ndef main(x):\n    return stamp(x)\n"
    module = module_from(tmp_path, source)
    assert refusal(module.main, 1.0).replace(module.__file__, "FILE").split("\n") == [
        "FILE:4:16: error: `time.time` cannot be compiled: it may have effects, or give another result on each call",
        "    4 |     return x + time.time()",
        "      |                ^^^^^^^^^^^",
        "FILE:7:12: note: called from `main` here",
        "    7 |     return stamp(x)",
        "      |            ^",
        "help: call it outside the compiled function, and pass its result in",
    ]


def test_no_compiler_frames_are_shown():
    with pytest.raises(oarlock.CompileError) as raised:
        oarlock.jit.to_static(lambda: time.time())()
    assert not any("oarlock/frontend" in str(entry.path) for entry in raised.traceback)


@functools.cache
def cached(n):
    return n


@contextlib.contextmanager
def section():
    yield


def managed(x):
    with section():
        return x


def with_class(x):
    class Inner:
        pass


REFUSED = {
    "may have effects": [
        lambda x: time.perf_counter(),
        lambda x: os.urandom(3),
        lambda x: random.SystemRandom().random(),
        lambda x: datetime.datetime.now(),
        lambda x: uuid.uuid4(),
        lambda x: GENERATOR.gauss(),
        lambda x: LOGGER.info("step"),
        lambda x: os.environ["HOME"],
        lambda x: os.getpid(),
        lambda x: next(LINES),
        lambda x: open("file"),
        lambda x: input(),
        lambda x: id(x),
        lambda x: max((1, 2), key=time.sleep),
    ],
    "has a cache": [lambda x: cached(1)],
    "made from a generator": [managed],
    "`class` statement": [with_class],
    "must be known at compile time": [lambda x: x.sum(axis=int(x[0])), lambda x: np.zeros(1, f"{x}")],
    "cannot leave it": [lambda x: lambda: x],
    "cannot be kept in a list": [lambda x: [lambda: 1 for _ in x[x > 0]]],
}


@pytest.mark.parametrize("cause, function", [(cause, f) for cause in REFUSED for f in REFUSED[cause]])
def test_refused(cause, function):
    message = refusal(function, MIXED)
    assert message.startswith(f"{__file__}:") and cause in message
    assert "^" in message and "\nhelp: " in message


def test_instances_as_keys():
    class Key:
        size = 1

    assert "`a key of table.size` cannot" in refusal(lambda table: [key.size for key in table], {Key(): 1})


def test_nan_is_not_sorted_in_another_order_than_pythons():
    with pytest.raises(NotImplementedError, match="NaN"):
        oarlock.jit.to_static(lambda x: sorted(x))(np.array([2.0, np.nan, 1.0]))


@dataclasses.dataclass(order=True)
class Ranked:
    score: object
    noise: float = dataclasses.field(compare=False)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: sorted([Ranked(score, np.nan) for score in x]),
        lambda x: sorted(x, key=lambda score: (0, Ranked(Ranked(score, 0.0), 0.0)), reverse=True),
    ],
)
def test_nor_is_a_nan_in_a_dataclass(function):
    compiled = check(function, (np.array([2.0, 3.0, 1.0, 2.0]),))
    with pytest.raises(NotImplementedError, match="NaN"):
        compiled(np.array([2.0, np.nan, 1.0, 0.0]))


def test_a_nan_that_two_dataclasses_share_compares_as_this_python_has_it():
    def compare(x):
        a, b = Ranked(x, 0.0), Ranked(x, 1.0)
        return a == b, a != b, a == a, a == x, a == Ranked(2.0, 0.0)

    check(compare, (float("nan"),), (2.0,))


def test_endless_loop_over_a_growing_list():
    def grow(x):
        names = ["a"]
        for name in names:
            names.append(name)

    assert f"more than {limits.MAX_ITEMS} iterations" in refusal(grow, MIXED)


def test_a_type_that_never_settles():
    def wrap(x):
        while x.sum() > 0:
            x = x[None] - 1
        return x

    assert "the type of `x` keeps changing" in refusal(wrap, MIXED)


def test_unrolling_has_a_limit():
    def names(n):
        return sum(hasattr(n, f"w{i}") for i in range(n))

    check(names, (limits.MAX_UNROLLED,))
    assert f"at most {limits.MAX_UNROLLED} iterations" in refusal(names, limits.MAX_UNROLLED + 1)


def test_program_size_has_a_limit(monkeypatch):
    def repeated(x):
        for _ in (abs, float) * 1000:
            x = x + 1
        return x

    monkeypatch.setattr(budget, "MAX_STEPS", 3000)
    assert "more than 3000 steps" in refusal(repeated, 1)


def test_a_finaliser():
    class Handle:
        def __del__(self):
            print("closed")

    assert "`__del__`" in refusal(lambda: Handle() and None)


def test_a_hopeless_loop_is_refused_before_it_uses_up_the_steps(monkeypatch):
    def repeated(x):
        for _ in (abs, float) * 2000:
            for _ in (abs, float) * 300:
                x = x + 1
        return x

    emitted, emit = [], tracer.Tracer.emit
    monkeypatch.setattr(
        tracer.Tracer, "emit", lambda *args, **named: emitted.append(0) or emit(*args, **named)
    )
    assert f"more than {limits.MAX_STEPS} steps" in refusal(repeated, 1)
    assert len(emitted) < limits.MAX_STEPS // 10
