"""The native recipes build what `Filler` builds, and what CPython does, with no Python of ours."""

import collections
import dataclasses
import gc
import random
import sys
import types

import numpy as np
import pytest

import oarlock
from oarlock.runtime.plans import recipes

Pair = collections.namedtuple("Pair", "left right")


@dataclasses.dataclass
class Point:
    x: object
    y: object


@dataclasses.dataclass(slots=True)
class Slotted:
    x: object
    y: object


class Token:
    pass


TOKEN = Token()


def picture(thing, seen):
    """Types, values, the order of keys, and which mutable parts are one object."""
    kind = type(thing)
    if isinstance(thing, tuple):
        return kind, [picture(item, seen) for item in thing]
    if isinstance(thing, np.generic) or kind in (int, float, complex, bool, str, range, slice, type(None)):
        return kind, repr(thing)
    if thing is TOKEN:
        return "token"
    if id(thing) in seen:
        return seen[id(thing)]
    seen[id(thing)] = len(seen)
    if kind is np.ndarray:
        return thing.dtype, thing.tolist(), thing.flags.writeable
    if isinstance(thing, list | collections.deque):
        return kind, [picture(item, seen) for item in thing]
    if kind is ValueError:
        return kind, picture(thing.args, seen)
    entries = thing if kind is dict else {"x": thing.x, "y": thing.y} if kind is Slotted else vars(thing)
    return kind, [(key, picture(value, seen)) for key, value in entries.items()]


def choices(x, n, token):
    best = 0.0
    if n > 1:
        best = x[1]
    return 3, x if n > 2 else None, best, token, (x * 2 if n > 3 else "few" if n else 1j)


def constants(x, n, token):
    return np.float32(2), (1, (None, "a")), range(3), range(n), slice(n, None), complex(n, x[0]), n > 1


def rows(x, n, token):
    return [[i, i + 1, x[i], i > 1, complex(i, 1)] for i in range(n)]


def ragged(x, n, token):
    out = []
    for i in range(n):
        row = []
        for j in range(i % 3):
            row.append((j, x[j]))
        out.append(row)
    return out


def rows_of_arrays(x, n, token):
    return [(x * i, None if i % 2 else x[i], token) for i in range(n)]


def twice(x, n, token):
    y = x + n
    view = y[1:]
    items = [y, view, 1]
    return y, y, view, view, items, {"a": items, 2: x}, x


def instances(x, n, token):
    first = Point(x * 2, [n])
    return first, Slotted(first, n), Pair(first.y, x[0]), types.SimpleNamespace(a=n, b=first)


def rows_of_instances(x, n, token):
    return [Point(i, Pair(x[i], i)) for i in range(n)], [{"i": i} for i in range(n)]


def identified(x, n, token):
    points = [Point(i, x[i]) for i in range(n)]
    return points, [points[i // 2] for i in range(n)]


def text_beside_arrays(x, n, token):
    y = x * 2
    return f"{n} of {y}", y, collections.deque([y, y], 5), [f"{i}" for i in range(n)]


def shared_with_a_deque(x, n, token):
    items = [n]
    return items, collections.deque([items], 5)


def shared_with_an_exception(x, n, token):
    items = [n]
    return items, ValueError(items)


def one_column_twice(x, n, token):
    views = [x[i:] for i in range(n)]
    return views, list(views)


NATIVE = [choices, constants, rows, ragged, rows_of_arrays, twice, instances, rows_of_instances, identified]
PARTLY_NATIVE = [text_beside_arrays, shared_with_a_deque, shared_with_an_exception]


def calls():
    return [(np.arange(6.0), n, TOKEN) for n in (5, 4, 3, 2, 1, 0)]


def compiled(function):
    made = oarlock.jit.to_static(function, full_graph=True)
    for arguments in calls():
        made(*arguments)
    return made


def refuse(*_):
    raise recipes.Inseparable


@pytest.mark.parametrize("function", NATIVE + PARTLY_NATIVE + [one_column_twice])
def test_recipes_build_what_the_filler_builds(function, monkeypatch):
    native = compiled(function)
    monkeypatch.setattr(recipes.Translator, "recipe", refuse)
    filled = compiled(function)
    for arguments in calls():
        assert picture((native(*arguments), arguments), {}) == picture((filled(*arguments), arguments), {})


@pytest.mark.parametrize("function", NATIVE + PARTLY_NATIVE)
def test_recipes_build_what_cpython_builds(function):
    native = compiled(function)
    for arguments in calls():
        assert picture((native(*arguments), arguments), {}) == picture((function(*arguments), arguments), {})


@pytest.mark.parametrize("function", NATIVE)
def test_no_python_runs(function):
    native, events = compiled(function), []
    for arguments in calls():
        sys.setprofile(lambda frame, event, _: event == "call" and events.append(frame.f_code.co_name))
        try:
            native(*arguments)
        finally:
            sys.setprofile(None)
    assert events == []


@pytest.mark.parametrize("function", NATIVE + PARTLY_NATIVE)
def test_nothing_leaks(function):
    native, arguments = compiled(function), calls()[0]

    def counts():
        for _ in range(500):
            native(*arguments)
        gc.collect()
        return sys.getallocatedblocks(), [*map(sys.getrefcount, (arguments[0], TOKEN, Point, Slotted, Pair))]

    (blocks, references), (blocks_later, references_later) = counts(), counts()
    assert references_later == references
    assert blocks_later - blocks < 400  # Caches take a few, and a leak takes one in each call.


def expression(rng, depth, index="0"):
    atoms = ["n", "x", "y", "kept", "token", "None", "1.5", f"x[{index}]", f"{index} + n", "n > 2"]
    if index != "0":  # The items of a run-time list hold copies.
        atoms = atoms[4:]
    if not depth:
        return rng.choice(atoms)
    a, b = (expression(rng, rng.randrange(depth), index) for _ in range(2))
    forms = [f"({a}, {b})", f"[{a}, {b}]", f"{{'k': {a}, 1: {b}}}", f"({a} if n % {depth + 1} else {b})"]
    forms += [f"{kind}({a}, {b})" for kind in ("Point", "Slotted", "Pair")]
    forms.append(f"[{expression(rng, depth - 1, f'i{depth}')} for i{depth} in range(n)]")
    return rng.choice(forms)


@pytest.mark.parametrize("seed", range(20))
def test_random_results(seed, tmp_path):
    rng, path, namespace = random.Random(seed), tmp_path / "made.py", dict(globals())
    parts = ", ".join(expression(rng, 3) for _ in range(2))
    path.write_text(f"def f(x, n, token):\n    y = x * n\n    kept = [y, n]\n    return {parts}\n")
    exec(compile(path.read_text(), path, "exec"), namespace)
    function = namespace["f"]
    native = compiled(function)
    for arguments in calls():
        assert picture((native(*arguments), arguments), {}) == picture((function(*arguments), arguments), {})
