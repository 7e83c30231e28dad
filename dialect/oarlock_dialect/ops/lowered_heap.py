"""The ops of the heap once kernels are formed. A handle is then an address, and `code` is an object's layout."""

from __future__ import annotations

from oarlock_dialect.ops.lowered import action_op, value_op
from oarlock_dialect.schema import Effect

object_new = value_op(
    "object_new", "A new object of zeros, or an empty vector. It may collect.", Effect.ALLOCATES, code=int
)
object_expect = action_op(
    "object_expect object", "Raises `RuntimeError` unless `object` has the layout `code`.", code=int
)
heap_check = action_op("heap_check failed", "Raises the same error if `failed` is true.")
row_check = action_op(
    "row_check vector position", "Raises the same error unless the vector has a row there.", code=int
)
object_load = value_op(
    "object_load object", "The value `offset` bytes into the object.", Effect.READS, code=int, offset=int
)
object_store = action_op("object_store value object", "Sets what `object_load` finds.", code=int, offset=int)
row_load = value_op(
    "row_load first row",
    "The value `offset` bytes into the row of a vector that lies `row` bytes after the `first`.",
    Effect.READS,
    code=int,
    offset=int,
)
row_store = action_op("row_store value first row", "Sets what `row_load` finds.", code=int, offset=int)
rows_insert = action_op(
    "rows_insert vector position count", "As `vector_insert`, without checks. It may collect.", code=int
)
rows_remove = action_op("rows_remove vector position count", "As `vector_remove`, without checks.", code=int)
move_bytes = action_op("move_bytes target source count", "Copies bytes between two addresses.")
slots_probe, slots_vacancy, slots_next = (
    value_op(
        f"slots_{name} table {operands}",
        f"As `table_{name}`, without checks.",
        Effect.READS,
        code=int,
        offset=int,
    )
    for name, operands in (("probe", "mark after"), ("vacancy", "mark"), ("next", "slot"))
)
slots_spread = action_op(
    "slots_spread target source", "As `table_spread`, without checks.", code=int, offset=int
)
text_call = value_op(
    "text_call *operand",
    "What the support library's `function` for an op on text gives. It may collect.",
    Effect.WRITES,
    function=str,
)
box_hold = action_op("box_hold box buffer", "Gives a new box its buffer, and a count of that.", code=int)
box_buffer = value_op("box_buffer box", "The buffer that a box holds.", Effect.READS, code=int)
box_borrow = value_op(
    "box_borrow box",
    "The same without a count, so nothing may collect while it is in use.",
    Effect.READS,
    code=int,
)
