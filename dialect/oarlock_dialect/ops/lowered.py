"""The ops that remain once kernels are formed: flat buffers, checks, kernel bodies and calls to the runtime.

Their scalars are machine values, not Python numbers, and their creator gives their result types.
"""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from oarlock_dialect.schema import Effect, Op, Sizes, register

UNWRITTEN = 0
"""The alias class of memory that nothing writes once it has been filled."""


class Lowered(Op):
    lowered = True

    def __init__(
        self,
        name: str,
        operands: str,
        effect: Effect,
        has_result: bool,
        attributes: Mapping[str, type],
        description: str = "",
    ) -> None:
        self.name, self.operands, self.attributes = name, tuple(operands.split()), attributes
        self.effect, self.has_result, self.description = effect, has_result, description


def value_op(signature: str, description: str, effect: Effect = Effect.PURE, **attributes: type) -> Op:
    """`signature` is the op's name, and then those of its operands."""
    name, _, operands = signature.partition(" ")
    return register(Lowered(name, operands, effect, True, attributes, description))


def action_op(signature: str, description: str, **attributes: type) -> Op:
    name, _, operands = signature.partition(" ")
    return register(Lowered(name, operands, Effect.WRITES, False, attributes, description))


# Buffers. Whoever defines a buffer value owns one count of it.
alloc = value_op("alloc count", "A new buffer of `count` elements, which are not set.", Effect.ALLOCATES)
stack_alloc = value_op(
    "stack_alloc", "A buffer on the stack. Its references are not counted.", Effect.ALLOCATES, count=int
)
literal = value_op("literal", "A constant buffer that holds `value`.", value=np.ndarray)
no_buffer = value_op("no_buffer", "A null buffer, for a path that never uses it.")
reinterpret = value_op(
    "reinterpret buffer", "The same memory, as elements of the result's type.", Effect.ALLOCATES
)
advance = value_op(
    "advance buffer offset", "The same memory, from the element at `offset` on.", Effect.ALLOCATES
)
address = value_op("address buffer", "The address of the first element, as an `i64`.")
retain = action_op("retain buffer", "Adds one to the buffer's reference count.")
release = action_op("release buffer", "Takes one from the buffer's reference count, and frees it at zero.")
load = value_op(
    "load buffer offset",
    "The element at `offset`. Accesses with different `alias_class` numbers never meet, "
    f"class {UNWRITTEN} is no longer written, and an access with no class may meet any other. "
    "With `element`, the buffer holds bytes, and a value of that dtype begins at `offset`.",
    Effect.READS,
)
store = action_op("store buffer offset value", "Sets the element at `offset`, as `load` finds it.")
load.optional = store.optional = {"alias_class": int, "element": np.dtype}

# Checks, and what the loop passes need to reason about them. `expand-scalars` removes all of these.
check = action_op(
    "check failed",
    "Raises `error` if `failed` is true. `values` fill the `{}` fields of `message`.",
    error=str,
    message=str,
    values=Sizes,
)
check_index = value_op(
    "check_index index size",
    "The position that `index` names along `axis`, or else an `IndexError`. "
    "If `wraps` is 1, a negative index counts from the end. A `message` replaces NumPy's.",
    Effect.WRITES,
    axis=int,
    wraps=int,
)
check_index.optional = {"message": str}
fails = value_op(
    "fails first second third",
    "Whether the Python operator `op` fails in its way number `test`, such as by overflow. "
    "A test that takes fewer than three values ignores the rest.",
    op=str,
    test=int,
)
size = value_op("size value", "`value`, which is known from here on to be the length of an axis.")

# Lists, as buffers of fixed-size records.
records_new = value_op(
    "records_new",
    "An empty list of records that have `words` words each. A `counted` record starts with a buffer.",
    Effect.ALLOCATES,
    words=int,
    counted=int,
)
records_length = value_op("records_length records", "The number of records.", Effect.READS)
records_get = value_op(
    "records_get records position", "The value that starts at `word` of one record.", Effect.READS, word=int
)
records_set = action_op(
    "records_set records position value", "Sets the value that starts at `word` of one record.", word=int
)
records_insert = action_op("records_insert records position", "Makes room for a record at `position`.")
records_remove = action_op("records_remove records position", "Removes the record at `position`.")

# Kernel bodies. A value stands for itself at every point of the axes that it depends on.
axis = value_op("axis extent", "A kernel's loop index, which runs from 0 up to `extent`.", Effect.ALLOCATES)
polynomial = value_op(
    "polynomial",
    "An integer polynomial in `variables`. "
    "Each of `terms` is a coefficient, a degree, and the positions of that many variables.",
    terms=tuple,
    variables=Sizes,
)
fold = value_op("fold value", "`value` reduced over `axes` by the op `reduction`.", reduction=str, axes=Sizes)
product = value_op(
    "product left right axis", "The sum of `left * right` over `axis`, to be tiled as a matrix product."
)
also = value_op(
    "also buffer offset stored value",
    "`value`. It also stores `stored`, after all the loads at that point of the kernel.",
    Effect.WRITES,
)
output = action_op(
    "output buffer offset value",
    "Ends a kernel: stores `value` at every point of `axes`, in any order.",
    axes=Sizes,
)

# Calls to libraries.
foreign = value_op(
    "foreign *argument",
    "Calls `routine`, and gives its status. "
    "The operands are an estimate of its work, and then integers and pairs of a buffer and an offset.",
    Effect.WRITES,
    routine=str,
)
routine_address = value_op("routine_address", "The address of `routine`, as an `i64`.", routine=str)
call_address = value_op(
    "call_address address *argument",
    "Calls the C function at `address`, with scalars of any type, and a pointer for each pair of a buffer and an offset. "
    "The result of a function that has none must not be used.",
    Effect.WRITES,
)
inner_loop = value_op(
    "inner_loop work tables *buffer",
    "Runs the ufunc loop `routine`. `tables` holds an address in each buffer, then that many `sizes`, and then the "
    "steps. An exception fails the call or, with `holds`, waits for the next callback and gives the result 1.",
    Effect.WRITES,
    routine=str,
    sizes=int,
    holds=int,
)
after_loops = action_op(
    "after_loops *buffer",
    "Takes the GIL, and fails if a routine has raised. It keeps alive the buffers that were given by address.",
)
keep_alive = action_op("keep_alive buffer", "Does nothing, but the buffer is not released before it.")
release_gil = action_op("release_gil", "Lets other Python threads run, until the interpreter is next needed.")

# Calls to the interpreter.
stage = action_op("stage value", "Puts `value` at `word` of the next callback's arguments.", word=int)
callback = action_op(
    "callback", "Has the interpreter print, raise or do what else the JSON in `site` describes.", site=str
)
set_checkpoint = action_op(
    "set_checkpoint *value",
    "Keeps the values, for the callback that `site` describes, which is made if the call fails.",
    site=str,
)
answer = value_op("answer", "The first staged word, which the callback may have replaced.", Effect.WRITES)
poll_iterations = action_op(
    "poll_iterations count", "One poll for Ctrl-C on behalf of `count` iterations of the loop that follows."
)
exit_ = action_op("exit result", "Returns the status `result` from the function, at any depth.")
