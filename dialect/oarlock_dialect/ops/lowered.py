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


def _value(signature: str, description: str, effect: Effect = Effect.PURE, **attributes: type) -> Op:
    """`signature` is the op's name, and then those of its operands."""
    name, _, operands = signature.partition(" ")
    return register(Lowered(name, operands, effect, True, attributes, description))


def _action(signature: str, description: str, **attributes: type) -> Op:
    name, _, operands = signature.partition(" ")
    return register(Lowered(name, operands, Effect.WRITES, False, attributes, description))


# Buffers. Whoever defines a buffer value owns one count of it.
alloc = _value("alloc count", "A new buffer of `count` elements, which are not set.", Effect.ALLOCATES)
stack_alloc = _value(
    "stack_alloc", "A buffer on the stack. Its references are not counted.", Effect.ALLOCATES, count=int
)
literal = _value("literal", "A constant buffer that holds `value`.", value=np.ndarray)
no_buffer = _value("no_buffer", "A null buffer, for a path that never uses it.")
reinterpret = _value(
    "reinterpret buffer", "The same memory, as elements of the result's type.", Effect.ALLOCATES
)
advance = _value(
    "advance buffer offset", "The same memory, from the element at `offset` on.", Effect.ALLOCATES
)
address = _value("address buffer", "The address of the first element, as an `i64`.")
retain = _action("retain buffer", "Adds one to the buffer's reference count.")
release = _action("release buffer", "Takes one from the buffer's reference count, and frees it at zero.")
load = _value(
    "load buffer offset",
    "The element at `offset`. Accesses with different `alias_class` numbers never meet, "
    f"class {UNWRITTEN} is no longer written, and an access with no class may meet any other. "
    "With `element`, the buffer holds bytes, and a value of that dtype begins at `offset`.",
    Effect.READS,
)
store = _action("store buffer offset value", "Sets the element at `offset`, as `load` finds it.")
load.optional = store.optional = {"alias_class": int, "element": np.dtype}

# Checks, and what the loop passes need to reason about them. `expand-scalars` removes all of these.
check = _action(
    "check failed",
    "Raises `error` if `failed` is true. `values` fill the `{}` fields of `message`.",
    error=str,
    message=str,
    values=Sizes,
)
check_index = _value(
    "check_index index size",
    "The position that `index` names along `axis`, or else an `IndexError`. "
    "If `wraps` is 1, a negative index counts from the end.",
    Effect.WRITES,
    axis=int,
    wraps=int,
)
fails = _value(
    "fails first second third",
    "Whether the Python operator `op` fails in its way number `test`, such as by overflow. "
    "A test that takes fewer than three values ignores the rest.",
    op=str,
    test=int,
)
size = _value("size value", "`value`, which is known from here on to be the length of an axis.")

# Lists, as buffers of fixed-size records.
records_new = _value(
    "records_new",
    "An empty list of records that have `words` words each. A `counted` record starts with a buffer.",
    Effect.ALLOCATES,
    words=int,
    counted=int,
)
records_length = _value("records_length records", "The number of records.", Effect.READS)
records_get = _value(
    "records_get records position", "The value that starts at `word` of one record.", Effect.READS, word=int
)
records_set = _action(
    "records_set records position value", "Sets the value that starts at `word` of one record.", word=int
)
records_insert = _action("records_insert records position", "Makes room for a record at `position`.")
records_remove = _action("records_remove records position", "Removes the record at `position`.")

# Kernel bodies. A value stands for itself at every point of the axes that it depends on.
axis = _value("axis extent", "A kernel's loop index, which runs from 0 up to `extent`.", Effect.ALLOCATES)
polynomial = _value(
    "polynomial",
    "An integer polynomial in `variables`. "
    "Each of `terms` is a coefficient, a degree, and the positions of that many variables.",
    terms=tuple,
    variables=Sizes,
)
fold = _value("fold value", "`value` reduced over `axes` by the op `reduction`.", reduction=str, axes=Sizes)
product = _value(
    "product left right axis", "The sum of `left * right` over `axis`, to be tiled as a matrix product."
)
also = _value(
    "also buffer offset stored value",
    "`value`. It also stores `stored`, after all the loads at that point of the kernel.",
    Effect.WRITES,
)
output = _action(
    "output buffer offset value",
    "Ends a kernel: stores `value` at every point of `axes`, in any order.",
    axes=Sizes,
)

# Calls to libraries.
foreign = _value(
    "foreign *argument",
    "Calls `routine`, and gives its status. "
    "The operands are an estimate of its work, and then integers and pairs of a buffer and an offset.",
    Effect.WRITES,
    routine=str,
)
routine_address = _value("routine_address", "The address of `routine`, as an `i64`.", routine=str)
call_address = _value(
    "call_address address *argument",
    "Calls the C function at `address`, with scalars of any type, and a pointer for each pair of a buffer and an offset. "
    "The result of a function that has none must not be used.",
    Effect.WRITES,
)
inner_loop = _value(
    "inner_loop work tables *buffer",
    "Runs the ufunc loop `routine`. `tables` holds an address in each buffer, then that many `sizes`, and then the "
    "steps. An exception fails the call or, with `holds`, waits for the next callback and gives the result 1.",
    Effect.WRITES,
    routine=str,
    sizes=int,
    holds=int,
)
after_loops = _action(
    "after_loops *buffer",
    "Takes the GIL, and fails if a routine has raised. It keeps alive the buffers that were given by address.",
)
keep_alive = _action("keep_alive buffer", "Does nothing, but the buffer is not released before it.")
release_gil = _action("release_gil", "Lets other Python threads run, until the interpreter is next needed.")

# Calls to the interpreter.
stage = _action("stage value", "Puts `value` at `word` of the next callback's arguments.", word=int)
callback = _action(
    "callback", "Has the interpreter print, raise or do what else the JSON in `site` describes.", site=str
)
set_checkpoint = _action(
    "set_checkpoint *value",
    "Keeps the values, for the callback that `site` describes, which is made if the call fails.",
    site=str,
)
answer = _value("answer", "The first staged word, which the callback may have replaced.", Effect.WRITES)
poll_iterations = _action(
    "poll_iterations count", "One poll for Ctrl-C on behalf of `count` iterations of the loop that follows."
)
exit_ = _action("exit result", "Returns the status `result` from the function, at any depth.")
