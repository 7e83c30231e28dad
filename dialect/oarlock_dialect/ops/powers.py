"""Powers."""

from __future__ import annotations

from oarlock_dialect.lanes import Lanes, instruction, repeat_while, select
from oarlock_dialect.ops.elementwise import Elementwise, Operand, elementwise
from oarlock_dialect.schema import Errors, errors_if


class Power(Elementwise):
    def raises(self, *operands: Operand) -> Errors:
        errors = super().raises(*operands)
        return errors + errors_if(
            self.loop(*operands)[1].kind == "i" and ValueError not in errors, ValueError
        )


def _power(base: Lanes, exponent: Lanes) -> Lanes:
    # Up to four factors, repeated multiplication stays within 2 ULP.
    match exponent.known:
        case 1:
            return base
        case 2:
            return base * base
        case 3:
            return base * base * base
        case 4:
            return (squared := base * base) * squared
        case 0.5:
            return instruction("math.sqrt", base)
        case -1 if base.dtype.kind == "f":
            return 1 / base
    if base.dtype.kind == "f":
        return instruction("math.powf", base, exponent)
    return repeat_while(
        lambda product, factor, bits: (bits > 0).any(),
        lambda product, factor, bits: (
            select((bits & 1).ne(0), product * factor, product),
            factor * factor,
            bits >> 1,
        ),
        base.like(1),
        base,
        exponent,
    )[0]


power = elementwise("power", _power, Power)
