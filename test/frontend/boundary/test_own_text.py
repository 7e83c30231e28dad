"""The user's `__repr__`, `__str__` and `__format__` run at their place in the program."""

import collections
import dataclasses
import enum
import pathlib
import textwrap
import types

import pytest

import oarlock
from oracle import check
from programs import MIXED, agrees, refusal, same_as_cpython


@dataclasses.dataclass
class Holder:
    item: object
    hidden: object = dataclasses.field(default=None, repr=False)


Pair = collections.namedtuple("Pair", "a b")
SHOWN = [
    lambda x: print(1, x, [x], {"k": (x,)}, sep="|"),
    lambda x: f"{x} {x!r} {x!a} {[x]}",
    lambda x: "%s %r %5s" % (x, x, x) + "%(k)r" % {"k": x},  # noqa: UP031
    lambda x: "{} {!r:>9} {x.unit}".format(x, x, x=x),  # noqa: UP032
    lambda x: repr(Holder(x, x)) + str(Pair(x, 1)) + str(collections.deque([x])),
    lambda x: str([x for value in MIXED[MIXED > 0]]),
    lambda x: str(ValueError(x)) + str(KeyError(x)),
    lambda x: print(*[x for value in MIXED[MIXED > 0]]),
]


@pytest.mark.parametrize("show", SHOWN)
def test_it_sees_and_makes_changes(show):
    @same_as_cpython
    def scenario(jit):
        state, calls = types.SimpleNamespace(digits=0), []

        class Reading:
            unit = "é"

            def __repr__(self):
                calls.append(state.digits)
                return f"{0.5:.{state.digits}f}{self.unit}"

        def run(given, n):
            state.digits = n
            texts = show(given), show(Reading()), len(calls)
            state.digits += 1
            return texts

        compiled = jit(run)
        return compiled(Reading(), 2), compiled(Reading(), 3), calls

    scenario()


@pytest.mark.parametrize("pattern", ["{} {0}", "{!z}", "{1}", "{0[0]:{0[1]}}", "no field"])
def test_patterns_that_are_taken_apart(pattern):
    check(lambda n: pattern.format([n, 4]), (1,))
    check(lambda n: pattern % [n], (1,))


class Unit(enum.Enum):
    METRE = 1

    def __str__(self):
        print("asked")
        return "m"


class Angle:
    def __init__(self, degrees):
        self.degrees = degrees

    def __format__(self, specification):
        if self.degrees < 0:
            raise ValueError("negative")
        return format(self.degrees, specification) + "°"


@agrees(([], 1.0), ([], -1.0))
def test_effects_and_errors_come_in_order(log, degrees):
    log.append(f"{Unit.METRE:>3} {Unit.METRE!r}")
    f"{Angle(degrees):.1f}"
    log.append("formatted")
    format(Holder(1), "d")


class Wrapped:
    """Its text cannot be compiled."""

    def __init__(self, state):
        self.state = state

    def __repr__(self):
        return textwrap.shorten(f"{self.state} steps", 40)


@same_as_cpython
def test_the_interpreter_sees_the_changes_so_far(jit):
    state, log = {"n": 0}, []
    outside, proxy = Wrapped(state), types.MappingProxyType(state)

    def run(n):
        for _ in range(n):
            state["n"] += 1
            state["scratch"] = [state["n"]]
            log.append(state["scratch"])
            print(outside, proxy, f"{Wrapped(log)}")
            del state["scratch"]

    jit(run)(3)
    return state, log


def test_such_text_is_refused_if_it_is_used_after_a_change():
    def run(state, path):
        text = f"{path} {Wrapped(state)}"
        state["n"] = 1
        return text

    assert "the text of a Wrapped needs the interpreter" in refusal(run, {}, pathlib.Path("a"))


def test_an_address_is_the_real_objects(capsys):
    class Plain:
        pass

    def show(thing):
        thing.n = 1
        print(thing)
        return f"{[thing]}"

    thing = Plain()
    assert oarlock.jit.to_static(show)(thing) == f"{[thing]}" and capsys.readouterr().out == f"{thing}\n"
