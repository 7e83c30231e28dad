"""Repeats a program's calls, to see whether they leave references, Python objects or native blocks behind."""

import collections
import contextlib
import gc
import itertools
import sys

from guard_pages import live_blocks

from objects.cases import is_call
from objects.snapshots import MODULE, Observer
from oracle import observe

REPEATS = 3


def leak_in(compiled, interpreted, steps):
    """A summary and details, or None. Both sessions have taken the steps. A global may keep what it is given."""
    if "STATE" in compiled.names:
        return None
    gc.freeze()  # Collections then look only at what is made from here on.
    try:
        for step in filter(is_call, steps):
            if (got := _references(compiled, step)) != (want := _references(interpreted, step)):
                differing = [(x, y) for x, y in zip(got, want, strict=True) if x != y]
                return "references to the arguments", f"{step}\n{differing[0][0]}, not {differing[0][1]}"
        totals = [_totals_after(compiled, steps[-1]) for _ in range(REPEATS + 1)]
    finally:
        gc.unfreeze()
    # The record of the totals is itself a few objects.
    for name, slack in (("native blocks", 0), ("references to classes", 0), ("Python objects", 4)):
        if all(later[name] > earlier[name] + slack for earlier, later in itertools.pairwise(totals)):
            return name, f"{steps[-1]}\n{[x[name] for x in totals]}"
    return None


def _call(session, step, look=lambda arguments: None):
    with session.imported():
        arguments = eval(step, session.names, {"call": lambda *args: args})
        seen = look(arguments)
        observe(session.function, arguments)
    return seen


def _mutable_objects(arguments):
    (observer := Observer()).snapshot({}, arguments=arguments)
    return observer.kept


def _references(session, step):
    """The count of each of the arguments' objects, once none holds another and the result is gone."""
    kept = _call(session, step, _mutable_objects)
    for target in kept:
        if isinstance(target, list | dict | set | collections.deque):
            target.clear()
        for name in getattr(target, "__slots__", ()):
            with contextlib.suppress(AttributeError):
                delattr(target, name)
    gc.collect()
    return [f"{sys.getrefcount(x)} to a {type(x).__name__}" for x in kept if not isinstance(x, type)]


def _totals_after(session, step):
    _call(session, step)
    gc.collect()
    (getattr(sys, "_clear_internal_caches", None) or sys._clear_type_cache)()  # They keep attributes' names.
    classes = [x for x in session.names.values() if isinstance(x, type) and x.__module__ == MODULE]
    return {
        "native blocks": live_blocks(),
        "references to classes": sum(map(sys.getrefcount, classes)),
        "Python objects": sys.getallocatedblocks(),
    }
