"""A number that is stored in place is still seen by all that CPython tells of changes to dicts and classes."""

import contextlib
import ctypes
import sys
import types

import pytest

from oarlock import jit

has_watchers = pytest.mark.skipif(sys.version_info < (3, 12), reason="watchers came with Python 3.12")


def add_to_attribute(owner, step):
    owner.total += step


def add_to_entry(owner, step):
    owner["total"] += step


def an_instance():
    instance = type("Plain", (), {})()
    return add_to_attribute, instance, vars(instance)


def a_namespace():
    return add_to_attribute, (namespace := types.SimpleNamespace()), vars(namespace)


def a_dict():
    return add_to_entry, (entries := {}), entries


def warmed_up(make, step):
    """A compiled call that adds `step` to an entry, and the dict that has the entry."""
    function, owner, entries = make()
    entries["total"], compiled = step, jit.to_static(function, full_graph=True)
    for _ in range(3):
        compiled(owner, step)
    return lambda: compiled(owner, step), entries


@contextlib.contextmanager
def watching(kind, thing, parameter_count):
    """Gives a list that gets an item for each event."""
    events = []

    def api(name, *types):
        return ctypes.PYFUNCTYPE(ctypes.c_int, *types)((f"Py{kind}_{name}", ctypes.pythonapi))

    callback_type = ctypes.PYFUNCTYPE(ctypes.c_int, *[ctypes.c_void_p] * parameter_count)
    callback = callback_type(lambda *_: events.append(None) or 0)
    watcher = api("AddWatcher", callback_type)(callback)
    api("Watch", ctypes.c_int, ctypes.py_object)(watcher, thing)
    try:
        yield events
    finally:
        api("Unwatch", ctypes.c_int, ctypes.py_object)(watcher, thing)
        api("ClearWatcher", ctypes.c_int)(watcher)


@has_watchers
@pytest.mark.parametrize("step", [0.5, 1, 5000])
@pytest.mark.parametrize("make", [an_instance, a_namespace, a_dict])
def test_a_watcher_hears_of_each_change_to_a_dict(make, step):
    add, entries = warmed_up(make, step)
    with watching("Dict", entries, 4) as events:
        for _ in range(4):
            add()
    assert (len(events), entries["total"]) == (4, 8 * step)


@pytest.mark.skipif(sys.version_info >= (3, 14), reason="dicts have no version from Python 3.14")
@pytest.mark.parametrize("step", [0.5, 1, 5000])
@pytest.mark.parametrize("make", [an_instance, a_namespace, a_dict])
def test_each_change_gives_a_dict_a_new_version(make, step):
    add, entries = warmed_up(make, step)
    version, versions = ctypes.c_uint64.from_address(id(entries) + 24), set()
    for _ in range(4):
        versions.add(version.value)
        add()
    assert len(versions) == 4


class Counted:
    total = 0.5


@has_watchers
def test_a_watcher_hears_of_each_change_to_a_class():
    @jit.to_static(full_graph=True)
    def add(step):
        Counted.total += step

    for _ in range(3):
        add(0.5)
    with watching("Type", Counted, 1) as events:
        for count in range(4):
            assert Counted.total == 2 + count / 2  # Only a class that has been read since is reported again.
            add(0.5)
            assert len(events) > count


@pytest.mark.parametrize("step", [0.5, 5000])
@pytest.mark.parametrize("make", [an_instance, a_dict])
def test_a_number_is_reused_only_if_nothing_else_has_it(make, step):
    add, entries = warmed_up(make, step)
    address = id(entries["total"])
    add()
    assert id(entries["total"]) == address

    def on_the_stack(number):
        return number + (add() or 0)

    assert on_the_stack(entries["total"]) == 5 * step
    assert entries["total"] + (add() or 0) == 6 * step
