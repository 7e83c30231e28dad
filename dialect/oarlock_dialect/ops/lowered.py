"""The ops that remain once kernels are formed: flat buffers, kernel bodies and calls to the runtime.

Their scalars are machine values, not Python numbers, and their creator gives their result types.
"""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from oarlock_dialect.schema import Effect, Op, Sizes, register


class Lowered(Op):
    lowered = True

    def __init__(
        self, name: str, operands: str, effect: Effect, has_result: bool, attributes: Mapping[str, type]
    ) -> None:
        self.name, self.operands, self.attributes = name, tuple(operands.split()), attributes
        self.effect, self.has_result = effect, has_result


def _value(name: str, operands: str = "", effect: Effect = Effect.PURE, **attributes: type) -> Op:
    return register(Lowered(name, operands, effect, True, attributes))


def _action(name: str, operands: str = "", **attributes: type) -> Op:
    return register(Lowered(name, operands, Effect.WRITES, False, attributes))


# Buffers. Whoever defines a buffer value owns one count of it.
alloc = _value("alloc", "count", Effect.ALLOCATES)
stack_alloc = _value("stack_alloc", effect=Effect.ALLOCATES, count=int)
literal = _value("literal", value=np.ndarray)
no_buffer = _value("no_buffer")
reinterpret = _value("reinterpret", "buffer", Effect.ALLOCATES)
address = _value("address", "buffer")
retain = _action("retain", "buffer")
release = _action("release", "buffer")
load = _value("load", "buffer offset", Effect.READS)
store = _action("store", "buffer offset value")

# Lists, as buffers of fixed-size records. A `counted` record starts with a buffer.
records_new = _value("records_new", effect=Effect.ALLOCATES, words=int, counted=int)
records_length = _value("records_length", "records", Effect.READS)
records_get = _value("records_get", "records position", Effect.READS, word=int)
records_set = _action("records_set", "records position value", word=int)
records_insert = _action("records_insert", "records position")
records_remove = _action("records_remove", "records position")

# Kernel bodies. A value stands for itself at every point of the axes that it depends on.
axis = _value("axis", "extent", Effect.ALLOCATES)
polynomial = _value("polynomial", terms=tuple, variables=Sizes)
fold = _value("fold", "value", reduction=str, axes=Sizes)
product = _value("product", "left right axis")
also = _value("also", "buffer offset stored value", Effect.WRITES)  # `value`, and a store after every load.
output = _action("output", "buffer offset value", axes=Sizes)

# Calls to libraries. `foreign` takes its work, and then integers and (buffer, offset) pairs.
foreign = _value("foreign", "*argument", Effect.WRITES, routine=str)
routine_address = _value("routine_address", routine=str)
# NumPy's inner loops get their buffers in a table, and return no status. This holds those, and fails if one raised.
after_loops = _action("after_loops", "*buffer")

# Calls to the interpreter: `stage` each word, then `callback`. `exit` returns from any depth.
stage = _action("stage", "value", word=int)
callback = _action("callback", site=str)
answer = _value(
    "answer", effect=Effect.WRITES
)  # The first staged word, which the callback may have replaced.
poll_turns = _action("poll_turns", "turns")  # One poll for so many turns of the loop that follows.
exit_ = _action("exit", "result")
