"""`PassDesc.OP`: any op by name, for a pattern or a replacement."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from oarlock.rewrite.errors import RewriteError
from oarlock.rewrite.patterns.graph import Node
from oarlock.rewrite.patterns.paddle_names import PaddleOp, paddle_op_named
from oarlock.rewrite.patterns.values import Value, new_node
from oarlock_dialect.ops import arrays
from oarlock_dialect.schema import Effect


class _Ops:
    """`OP.name(Slot=value, ..., attribute=value, ...)`. Operands may also be given in order."""

    def __getattr__(self, name: str) -> Callable[..., Value]:
        if name.startswith("_"):
            raise AttributeError(name)
        return functools.partial(_create, name, paddle_op_named(name))


class PassDesc:
    OP = _Ops()


def _create(name: str, paddle_op: PaddleOp, /, *args: Any, **kwargs: Any) -> Value:
    op = paddle_op.op
    assert op is not None
    if op.effect is not Effect.PURE:
        raise RewriteError(f"`{name}` {op.effect.value}, and a pass can match and make only pure ops")
    own = [operand.lstrip("*") for operand in op.operands]
    slots = dict(enumerate(args))
    for names in (paddle_op.slots, own):
        for position, slot in enumerate(names):
            if slot in kwargs and position not in slots:
                slots[position] = kwargs.pop(slot)
    given = [slots.get(position) for position in range(max(slots, default=-1) + 1)]
    operands = [x for slot in given for x in (slot if isinstance(slot, list | tuple) else [slot])]
    if paddle_op.constant:
        operands.append(Value(Node("constant", arrays.constant)))
    fixed = sum(not operand.startswith("*") for operand in op.operands)
    count_fits = len(operands) == fixed if fixed == len(own) else len(operands) >= max(fixed, 1)
    if not count_fits or any(x is None for x in operands) or any(key[0].isupper() for key in kwargs):
        wanted = ", ".join(
            paddle_op.slots
            if len(paddle_op.slots) >= len(own) and fixed != len(own)
            else _names(paddle_op, own)
        )
        extra = "".join(f", and has no `{key}`" for key in kwargs if key[0].isupper())
        raise RewriteError(f"`{name}` takes the operands {wanted or '(none)'}{extra}")
    value = Value(new_node(op, operands, {}), paddle_op)
    for key, attribute in kwargs.items():
        value.SetAttr(key, attribute)
    return value


def _names(paddle_op: PaddleOp, own: list[str]) -> list[str]:
    return [*paddle_op.slots[: len(own)], *own[len(paddle_op.slots) :]]
