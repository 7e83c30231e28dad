"""What a function reads from around it is never stale, and what it writes there arrives."""

import types

import numpy as np
import pytest

import oarlock
from call_modes import without_heap
from oarlock.frontend.control import merging
from oarlock.static import InputSpec
from oracle import assert_same, check, observe
from programs import MIXED, RISING, module_from

SOURCE = """
import enum
import math
import numpy as np

SCALE, TABLE, NAMES, OPTIONS = 2.0, np.ones(3), ["a"], {"shift": 1}

class Config:
    power = 1
    def apply(self, x):
        return x**self.power

class Gear(enum.Enum):
    LOW = 2
    @property
    def ratio(self):
        return self.value * SCALE

config = Config()

def helper(x, by=1):
    return x + by

def make():
    offset = 0
    def get():
        return offset
    def put(value):
        nonlocal offset
        offset = value
    return get, put

get, put = make()

def read(x):
    extra = OPTIONS.get("extra", 0) + OPTIONS["shift"] + get() + abs(-1)
    return config.apply(helper(x)) * Gear.LOW.ratio + TABLE.sum() + extra, NAMES[-1], len(NAMES)
"""
CHANGES = """
SCALE = 3.0
SCALE = 4
TABLE[0] = 5
TABLE = np.arange(4)
NAMES.append("b")
OPTIONS["shift"] = 7
OPTIONS["extra"] = 2.5
put(9)
Config.power = 2
config.power = 3
Config.apply = lambda self, x: -x
config.apply = math.sqrt
helper.__defaults__ = (10,)
helper.__code__ = (lambda x, by: x * by).__code__
abs = lambda x: 100
del abs
del SCALE
"""


def test_every_change_between_calls_is_seen(tmp_path):
    steps = "".join(f"    {line}\n    yield\n" for line in CHANGES.strip().split("\n"))
    module = module_from(
        tmp_path, f"{SOURCE}\ndef changes():\n    global SCALE, TABLE, abs\n    yield\n{steps}"
    )
    compiled = oarlock.jit.to_static(module.read)
    for _ in module.changes():
        check(module.read, (1.5,), compiled=compiled)


STATEFUL = """
import numpy as np

CALLS, LOG = 0, []

class Momentum:
    steps = 0
    def __init__(self):
        self.weights, self.speed = {"w": np.ones(2)}, None
    def step(self, x):
        Momentum.steps += 1
        if self.speed is None:
            self.speed = {name: w * 0 for name, w in self.weights.items()}
        for name, w in self.weights.items():
            self.speed[name] = 0.5 * self.speed[name] + x
            w -= self.speed[name]

optimiser = Momentum()

def train(n, seen=[]):
    global CALLS
    CALLS += 1
    seen.append(n)
    for i in range(n):
        optimiser.step(i)
    LOG.append(optimiser.weights["w"][0])

def state():
    return CALLS, LOG, vars(optimiser), optimiser.steps, train.__defaults__
"""


def test_writes_reach_globals_classes_and_defaults(tmp_path):
    plain, other = (module_from(tmp_path, STATEFUL, name) for name in ("plain", "other"))
    compiled = oarlock.jit.to_static(other.train)
    for n in (0, 2, 3, 1):
        plain.train(n)
        compiled(n)
        assert_same(other.state(), plain.state())


def test_updating_an_attributes_array_in_place_leaves_nothing_to_hand_back():
    def step(model):
        model.w += 1

    assert check(step, (types.SimpleNamespace(w=RISING),)).signatures[0].result is None


def limited(x, n):
    kept, errors = [], []
    for i in range(n):
        try:
            kept.append(x[i] * 2)
        except IndexError as error:
            errors.append(str(error))
    print(len(kept), errors)
    if n > 6:
        raise ValueError(f"{n} is too many")
    return {"kept": kept, "first": x[:1] if n else None}


@pytest.mark.parametrize("n", [0, 6, 7])
def test_a_loaded_function_can_be_called_from_a_compiled_one(tmp_path, n):
    with without_heap():
        oarlock.jit.save(limited, tmp_path / "limited", input_spec=[InputSpec([None], "float64"), int])

    def caller(inner):
        def outer(x, n):
            try:
                return inner(np.abs(x), n)
            except ValueError as error:
                return str(error)

        return outer

    compiled = oarlock.jit.to_static(caller(oarlock.jit.load(tmp_path / "limited")))
    assert_same(observe(compiled, (MIXED[:4], n)), observe(caller(limited), (MIXED[:4], n)))


def test_more_ops_that_may_fail_after_a_change_than_a_value_has_options(monkeypatch):
    def divided(state, divisor):
        state["iterations"] += 1
        for _ in (abs, float) * 6:
            divisor = 1 // divisor
        return divisor

    monkeypatch.setattr(merging, "MAX_PROBES", 4)
    monkeypatch.setattr(merging, "MAX_OPTIONS", 8)
    check(divided, ({"iterations": 0}, 1), ({"iterations": 0}, 0))
