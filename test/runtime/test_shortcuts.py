"""What the entry remembers of classes and dicts never outlasts a change to them."""

import random

import pytest

from oarlock import jit


def step(self, k):
    self.total += self.scale() * self.x * k
    return self.total


def classes():
    class Base:
        def scale(self):
            return 2.0

    class Derived(Base):
        def __init__(self):
            self.total, self.x = 0.5, 1.5

    return Base, Derived


def new_bases(base, derived, instance):
    derived.__bases__ = (type("Other", (), {"scale": lambda self: 7.0}),)


CHANGES = [
    lambda base, derived, instance: setattr(base, "scale", lambda self: 3.0),
    lambda base, derived, instance: setattr(derived, "scale", lambda self: 4.0),
    lambda base, derived, instance: setattr(base, "x", property(lambda self: 5.0)),
    lambda base, derived, instance: setattr(base, "unrelated", 1),
    lambda base, derived, instance: setattr(instance, "__dict__", {"x": 9.0, "total": 1.0}),
    lambda base, derived, instance: setattr(instance, "__dict__", {1: 2, "total": 1.0, "x": 9.0}),
    lambda base, derived, instance: (delattr(instance, "x"), setattr(base, "x", 6.0)),
    lambda base, derived, instance: setattr(instance, "x", 3),
    new_bases,
]


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_to_a_class_or_an_instance_is_seen(change):
    def totals(function):
        base, derived = classes()
        instance = derived()
        first = [function(instance, k) for k in range(5)]
        change(base, derived, instance)
        return first, [function(instance, k) for k in range(5)]

    assert totals(jit.to_static(step, full_graph=True)) == totals(step)


@pytest.mark.parametrize("slots", [{}, {"__slots__": ("total", "x")}])
def test_a_missing_attribute_raises(slots):
    instance = type("Plain", (), {"scale": lambda self: 2.0, **slots})()
    instance.total, instance.x, compiled = 0.5, 1.5, jit.to_static(step, full_graph=True)
    for k in range(5):
        compiled(instance, k)
    del instance.x
    with pytest.raises(AttributeError):
        compiled(instance, 1)


@pytest.mark.parametrize("seed", range(5))
def test_keys_that_move_are_found(seed):
    def add(table, k):
        table["first"] += k
        table["second"] = table["second"] * 0.5 + table["first"]

    rng, compiled, tables = random.Random(seed), jit.to_static(add, full_graph=True), ({}, {})
    for _ in range(200):
        key, k = (
            rng.choice(["first", "second", "".join(["fir", "st"]), f"k{rng.randrange(300)}"]),
            rng.randrange(9),
        )
        padding = [f"p{n}" for n in range(rng.choice([0, 0, 0, 300]))]
        for function, table in zip((compiled, add), tables, strict=True):
            table.setdefault("first", 5000), table.setdefault("second", 0.5)
            table |= dict.fromkeys(padding)
            table[key] = table.pop(key, None)
            function(table, k)
            for name in padding:
                del table[name]
        assert list(tables[0].items()) == list(tables[1].items())
