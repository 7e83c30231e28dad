"""Says how the table of a set or a frozenset lies on the heap."""

from __future__ import annotations

from typing import Any

from oarlock.runtime.plans.shape_records import TWIN_WORDS, VECTOR, functions, layout_code
from oarlock.runtime.plans.table import TableWriter
from oarlock.runtime.shared_state.rewriting import rewrite_set


def set_fields(table: TableWriter, shape: Any, member: int, is_made: bool) -> dict[str, int]:
    """Those of a native `Shape`. `member` is the address of a cell."""
    is_frozen, row = shape["type"] == "frozenset", shape["row"]
    offsets = (shape[name] for name in ("table", "used", "filled", "finger"))
    code = layout_code(VECTOR, row["handles"], row["size"])
    return {
        **functions(table, fill="set", blank="set", renew="set"),
        "type": id(frozenset if is_frozen else set),
        "twin_words": TWIN_WORDS + 2,
        "is_written": not is_frozen and (is_made or shape["written"]),
        "is_shareable": is_frozen,
        "size": row["size"],
        "item": member,
        "first": table.address(*offsets, code, row["mark"], shape["rehashed"]),
        "rewrite": id(rewrite_set),
    }
