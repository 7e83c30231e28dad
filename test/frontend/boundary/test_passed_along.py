"""What a function only passes along or overwrites may be anything, and another object on each call."""

import decimal
import io
import logging
import types
import weakref

import numpy as np
import pytest

import oarlock
from oracle import observe
from programs import outcome

MAKERS = {
    "generator": np.random.default_rng,
    "logger": lambda n: logging.Logger(str(n)),
    "file": lambda n: io.StringIO(),
    "masked array": lambda n: np.ma.masked_less(np.arange(n + 2.0), 1),
    "object array": lambda n: np.array([None] * (n + 1)),
    "swapped array": lambda n: np.arange(n + 1, dtype=">f8"),
    "long int": lambda n: 3**50 + n,
    "string": lambda n: f"label {n}",
    "bytes": lambda n: b"%d" % n,
}


def compiled(function):
    return oarlock.jit.to_static(function, full_graph=True)


def passing(thing, holder, log):
    previous, holder.thing = holder.thing, thing
    log.append(thing)
    return (thing if thing is not None else previous), isinstance(thing, float), [previous]


@pytest.mark.parametrize("kind", MAKERS)
def test_a_new_object_on_each_call(kind):
    function, holder, log = compiled(passing), types.SimpleNamespace(thing=MAKERS[kind](99)), []
    for n in range(20):
        before, thing = holder.thing, MAKERS[kind](n)
        result, is_float, (previous,) = function(thing, holder, log)
        assert is_float is False and len(log) == n + 1
        for got, want in ((result, thing), (previous, before), (holder.thing, thing), (log[-1], thing)):
            assert got is want or (type(got) is type(want) in (str, bytes, int) and got == want)
    assert len(function.signatures) <= 2


def test_identity_is_guarded_where_it_is_tested():
    same = compiled(lambda a, b: a is b)
    for _ in range(5):
        a, b = decimal.Decimal(1), decimal.Decimal(1)
        assert (same(a, a), same(a, b), same(b, b)) == (True, False, True)
    assert len(same.signatures) == 2


def test_a_proxy_is_not_taken_for_its_own_type():
    class Thing:
        pass

    thing = Thing()
    with pytest.raises(oarlock.CompileError):
        compiled(lambda x: isinstance(x, Thing))(weakref.proxy(thing))


USES = [
    lambda x: x + 1,
    lambda x: np.ones(2) * x,
    lambda x: np.float64(2) == x,
    lambda x: x == "label 2",
    lambda x: "label 2" != x,
    lambda x: x in ("label 1", 3),
    lambda x: {"label 2": 1}.get(x),
    lambda x: np.sum(x),
    lambda x: np.array([x, x]).shape,
    lambda x: np.ones(3)[x],
    lambda x: np.isscalar(x),
    lambda x: len(x),
    lambda x: x[0],
    lambda x: [y for y in x],  # noqa: C416
    lambda x: 1 if x else 2,
    lambda x: float(x),
    lambda x: max(x, x),
    lambda x: x.shape,
    lambda x: x.upper(),
    lambda x: hasattr(x, "mask"),
    lambda x: x % 1,
]


@pytest.mark.parametrize("kind", ["masked array", "object array", "long int", "string"])
def test_looking_into_it_is_right_or_refused(kind):
    for number, use in enumerate(USES):
        function = compiled(use)
        for calls, thing in enumerate(map(MAKERS[kind], range(3))):
            try:
                got, want = outcome(function, thing), outcome(use, thing)
            except oarlock.CompileError as refusal:
                assert "fault in Oarlock" not in str(refusal), number
                assert calls == 0, number
                break
            if isinstance(got, type):
                assert (kind, got) == ("long int", OverflowError) or issubclass(want, got), number
            else:
                assert repr(got) == repr(want), number


def labelled(label, x):
    print(label, f"{label:>12}|{label!r}", "%s %d" % (label, x), "{}".format(label), label + ":")  # noqa: UP031, UP032
    if x < 0:
        raise ValueError("bad " + label)
    return ", ".join([label, "end"])


def test_a_string_that_is_only_shown():
    function = compiled(labelled)
    for n in range(20):
        assert repr(observe(function, (f"run {n}", 15 - n))) == repr(observe(labelled, (f"run {n}", 15 - n)))
    assert len(function.signatures) == 2


def test_a_string_that_is_a_pattern_fails_where_it_is_used():
    def tried(pattern, label):
        try:
            return pattern % 1.5, f"{1:{label}}"
        except (TypeError, ValueError):
            return None

    function = compiled(tried)
    for call in (("%d", "d"), ("%f", "3"), ("none", "d"), ("%s", "s")):
        assert function(*call) == tried(*call)


def test_a_saved_program_passes_any_string_along(tmp_path):
    function = compiled(lambda label, x: (label, x + 1))
    function("a", 1), function("b", 1)
    oarlock.jit.save(function, tmp_path / "labelled")
    assert oarlock.jit.load(tmp_path / "labelled")("c", 2) == ("c", 3)


LAST = None


def overwriting(holder, table, n):
    global LAST
    holder.always = n
    if n % 2:
        holder.sometimes = table["best"] = LAST = n / 2
    for i in range(n % 3):
        holder.looped = np.ones(2) * i


def test_what_is_only_overwritten_has_no_guard():
    global LAST
    function = compiled(overwriting)
    olds = [None, 1, 2.5, "a", np.ones(3), [1], {}, (1, 2), print, *(make(0) for make in MAKERS.values())]
    for n, old in enumerate(olds * 2):
        holder, table, LAST = types.SimpleNamespace(always=old, sometimes=old, looped=old), {"best": old}, old
        function(holder, table, n)
        assert holder.always == n
        assert all(x == n / 2 if n % 2 else x is old for x in (holder.sometimes, table["best"], LAST))
        assert holder.looped.tolist() == [n % 3 - 1] * 2 if n % 3 else holder.looped is old
    assert len(function.signatures) == 1


def test_an_old_value_is_read_on_the_paths_that_keep_it():
    def clipped(holder, n):
        if n > 0:
            holder.a = holder.b = holder.c = holder.d = holder.e = n
        return holder.a + holder.b + holder.c + holder.d + holder.e

    function = compiled(clipped)
    for old, n in ((1, 0), (2, 3), (2.5, 0), (7, -1)):
        assert function(types.SimpleNamespace(**dict.fromkeys("abcde", old)), n) == 5 * (n if n > 0 else old)
    assert function(types.SimpleNamespace(), 1) == 5
