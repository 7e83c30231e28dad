"""The steps that test a signature's guards."""

from __future__ import annotations

import functools

from oarlock.runtime.plans.table import TableWriter
from oarlock.runtime.signatures import (
    Guard,
    has_keys,
    same_constant,
)

_FUNCTION_PARTS = {"__code__": "code_is", "__globals__": "globals_are"}


def add_guard(table: TableWriter, guard: Guard) -> None:
    test, source, expected = guard.test, guard.source, guard.expected
    holder = source if test == "lacks" else source.parent if source.step == "item" else None
    if test in ("identical", "lacks") and holder and holder.step == "root" and type(holder.key) is dict:
        name, found = (expected, 0) if test == "lacks" else (source.key, table.keep(expected))
        table.step("entry_is", table.keep(holder.key), table.keep(name), found)
    elif test == "identical" and source.step == "attribute" and source.key in _FUNCTION_PARTS:
        assert source.parent is not None
        table.step(_FUNCTION_PARTS[source.key], table.register(source.parent), table.keep(expected))
    elif test in ("same", "distinct"):
        table.step("same", table.register(source), table.register(expected), test == "same")
    elif test == "equal":
        check = functools.partial(same_constant, expected)
        table.step("alike", table.register(source), table.keep(expected), table.keep(check))
    elif test == "has_keys":
        check = functools.partial(has_keys, expected)
        table.step("has_keys", table.register(source), table.keep(expected), table.keep(check))
    else:
        table.step(test, table.register(source), expected if test == "has_length" else table.keep(expected))
