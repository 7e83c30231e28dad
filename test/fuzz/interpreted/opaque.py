"""What dropped statements call. Each function lies behind one with no source, so the compiler cannot see it.

`site` numbers the dropped statement. Changes keep numbers exact, so that they add no rounding.
"""

import collections
import logging
import sys
import types

import numpy as np
from objects.snapshots import MODULE

from interpreted import events

LONGEST = 6
"""A list grows no further, or a loop that extends the list it walks would never end."""
CAUGHT = (IndexError, KeyError, ValueError)


def _hidden(function):
    return eval("lambda *args, **kwargs: function(*args, **kwargs)", {"function": function})


def _log(kind, site, values=None):
    events.current().add(f"{kind}{site}", values or {})


def _is_due(site, period):
    visits = events.current().visits
    visits[site] += 1
    return visits[site] % period == 0


def _mutate(x):
    if isinstance(x, np.ndarray):
        if x.size and x.flags.writeable:
            x[...] = np.flip(x).copy()
            x.flat[0] = 1
    elif type(x) in (list, collections.deque):
        x.reverse()
        if 0 < len(x) < LONGEST:
            x.append(x[0])
    elif type(x) in (dict, collections.OrderedDict, collections.defaultdict):
        for key in list(x)[:1] if len(x) else ():
            x[key] = _changed(x[key])
    elif type(x).__module__ == MODULE or type(x) is types.SimpleNamespace:
        attributes = object.__getattribute__(x, "__dict__") if type(x).__dictoffset__ else {}
        for name in sorted(attributes) if type(attributes) is dict else ():
            if not name.startswith("_"):
                attributes[name] = _changed(attributes[name])


def _changed(x):
    if type(x) in (int, float):
        return x + 1
    if type(x) in (np.ndarray, list):
        _mutate(x)
    return x


@_hidden
def note(site, /, **values):
    _log("note", site, values)


@_hidden
def note_locals(site, names):
    _log("locals", site, {name: names[name] for name in sorted(names) if name != "started"})


@_hidden
def mutate(site, *values):
    _log("mutate", site)
    for value in values:
        _mutate(value)


@_hidden
def same(site, value):
    _log("same", site, {"value": value})
    return value


@_hidden
def retyped(site, period, x):
    """On every `period`th visit, a value of another type that most of the same code accepts."""
    _log("retyped", site)
    if not _is_due(site, period):
        return x
    if type(x) is np.ndarray:
        return x.astype({"f": "f4" if x.itemsize == 8 else "f8", "c": "c16"}.get(x.dtype.kind, "i8"))
    if isinstance(x, np.generic):
        return x.item()
    return {bool: int, int: np.int64, float: np.float64, tuple: list}.get(type(x), lambda x: x)(x)


def _callers_globals():
    return sys._getframe(3).f_globals


@_hidden
def assign_global(site, name, value):
    _log("assign", site)
    _callers_globals()[name] = value


@_hidden
def change_global(site, name):
    _log("change", site)
    if name in (names := _callers_globals()):
        if type(names[name]) in (int, float):
            names[name] += 1
        else:
            _mutate(names[name])


@_hidden
def truth(site, value):
    _log("truth", site, {"value": (answer := bool(value))})
    return answer


@_hidden
def due(site, period):
    _log("due", site)
    return _is_due(site, period)


@_hidden
def each(site, iterable):
    for item in iterable:
        _log("next", site, {"item": item})
        yield item
    _log("end", site)


@_hidden
def fail(site, period, kind):
    _log("fail", site)
    if _is_due(site, period):
        raise kind(site)


@_hidden
def call(site, function):
    _log("call", site, {"result": function()})


class _Manager:
    def __init__(self, site, swallows):
        self.site, self.swallows = site, swallows

    @_hidden
    def __enter__(self):
        _log("enter", self.site)

    @_hidden
    def __exit__(self, kind, error, trace):
        _log("exit" if kind is None else "unwind", self.site)
        return self.swallows and isinstance(error, CAUGHT)


managed = _hidden(_Manager)


class Notice(UserWarning):
    """`warnings.warn` makes one whatever the filters say, so it is logged without a change to them."""

    def __init__(self, message):
        _log("warning", message, {"line": sys._getframe(1).f_lineno})


class _Handler(logging.Handler):
    def emit(self, record):
        site, *values = record.args
        _log("log", site, {"line": record.lineno, "function": record.funcName, "values": tuple(values)})


logger = logging.Logger("generated", logging.INFO)
logger.addHandler(_Handler())
