"""Whether a reshape is a view depends on the order in memory, and NumPy's may not be ours."""

from __future__ import annotations

from mlir import ir

from oarlock_dialect.builder import definition
from oarlock_dialect.locations import from_location
from oarlock_dialect.ops import effects
from oarlock_dialect.regions import producer
from oarlock_dialect.schema import Unsupported
from oarlock_transforms.aliasing import AliasClass, is_reference
from oarlock_transforms.fusion.lowering import Lowering
from oarlock_transforms.fusion.memory import Strided


def refuse_unknown_order(lowering: Lowering, x: Strided) -> None:
    """Refuse the reshape of `x` that is being lowered, if a later write could tell a view from a copy."""
    aliases = x.memory.aliases
    if not (x.memory.order_differs and aliases and sum(size != 1 for size in x.shape) > 1):
        return
    earlier = {value for value in aliases.members if value in lowering.values}
    if _returns_both(lowering, aliases, earlier) or _writes_later(lowering, aliases, earlier):
        raise Unsupported(
            "this array was computed from transposed or strided ones, so NumPy may lay it out in another "
            "order, and a write may or may not show through its reshaped form",
            "call `.copy()` on it where it is computed, which gives C order",
            from_location(ir.Location.current),
        )


def _returns_both(lowering: Lowering, aliases: AliasClass, earlier: set[ir.Value]) -> bool:
    """Whether the caller, who may write, gets both the reshaped array and a reference from before it."""

    def is_returned(value: ir.Value) -> bool:
        return any(use.owner.name == "func.return" for use in value.uses)

    reshaped = lowering.operation.result
    # A test of the order chooses between the array and its copy, further on.
    later = [reshaped] if is_reference(reshaped) else [x for x in aliases.members if x not in earlier]
    return any(map(is_returned, later)) and any(map(is_returned, earlier))


def _writes_later(lowering: Lowering, aliases: AliasClass, earlier: set[ir.Value]) -> bool:
    if not aliases.written:
        return False
    now, positions = lowering.scheduler.now, lowering.positions
    loops, enclosing = [], lowering.operation
    while (enclosing := enclosing.parent).name != "func.func":
        loops += [positions[enclosing]] * (enclosing.name != "scf.if")

    def repeats_from(value: ir.Value) -> float:
        """The earliest position that can run after the reshape, while `value` is still the same array."""
        made = positions[producer(value) or value.owner.owner.operation]
        return min([now + 1, *(loop for loop in loops if loop > made)])

    writes = (
        positions[use.owner.operation]
        for value in aliases.members
        for use in value.uses
        if definition(use.owner.operation) is effects.write
    )
    return max(writes, default=-1) > min([now, *loops]) and any(
        lowering.last_uses.get(value, -1) > repeats_from(value) for value in earlier
    )
