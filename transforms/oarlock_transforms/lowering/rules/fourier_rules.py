"""Lowering of Fourier transforms, to the inner loops of NumPy's own."""

from __future__ import annotations

from dataclasses import dataclass, replace

from oarlock_dialect.ops import elementwise as ew
from oarlock_dialect.ops import routines
from oarlock_transforms.fusion.host_emitter import HostEmitter
from oarlock_transforms.fusion.memory import Strided
from oarlock_transforms.fusion.tensors import Tensor
from oarlock_transforms.kernel_ir import nodes
from oarlock_transforms.kernel_ir.nodes import ZERO, Index, Poly
from oarlock_transforms.lowering.lowering import Lowering, rule
from oarlock_transforms.lowering.rules.ufunc_rules import call_inner_loop


@rule(routines.Fourier)
def _fourier(lowering: Lowering, x: Tensor, scale: Tensor, axis: int, sizes: Index) -> Strided | None:
    host, op, (points,) = lowering.host, lowering.instruction.op, sizes
    host.check(points.below(1), ValueError, routines.Fourier.MESSAGE, points)
    if host.is_probe:
        return None
    length = nodes.quotient(points, 2) + 1 if op is routines.rfft else points
    shape = lowering.shapes.checked_sizes(
        (*x.shape[:axis], length, *x.shape[axis + 1 :]), lowering.result_type.dtype
    )
    given, result = lowering.scheduler.packed(x), host.allocate(shape, lowering.result_type.dtype)
    lowering.scheduler.write(factor := host.allocate((), scale.dtype), scale)
    before, after = Poly.product(shape[:axis]), Poly.product(shape[axis + 1 :])

    def run(ufunc: str) -> None:
        if after == 1:
            return _call_loop(
                host, ufunc, before, _Lines(given, x.shape[axis]), factor, _Lines(result, length)
            )
        with host.for_each(before) as block:
            source, target = (
                _Lines(replace(array, offset=array.offset + block * size * after), size, after)
                for array, size in ((given, x.shape[axis]), (result, length))
            )
            _call_loop(host, ufunc, after, source, factor, target)

    if op is routines.rfft:
        is_odd = Poly.of(nodes.apply(ew.bitwise_and, points, 1)).same(1)
        for parity, holds in (("odd", is_odd), ("even", nodes.negate(is_odd))):
            with host.when(holds):
                run(f"rfft_n_{parity}")
    else:
        run(op.name)
    return result


@dataclass(frozen=True)
class _Lines:
    """Lines of `length` elements from the start of `array`: one after another, or `abreast` side by side."""

    array: Strided
    length: Poly
    abreast: Poly | None = None

    @property
    def steps(self) -> tuple[Poly, Poly]:
        """In bytes, from one line to the next and along a line."""
        size = Poly.of(self.array.dtype.itemsize)
        return (size * self.length, size) if self.abreast is None else (size, size * self.abreast)


def _call_loop(
    host: HostEmitter, ufunc: str, count: Poly, source: _Lines, factor: Strided, target: _Lines
) -> None:
    steps = source.steps[0], ZERO, target.steps[0], source.steps[1], target.steps[1]
    call_inner_loop(
        host,
        f"numpy.fft._pocketfft_umath.{ufunc}",
        f"{source.array.dtype},{factor.dtype}->{target.array.dtype}",
        count * target.length * 32,
        (source.array, factor, target.array),
        (count, source.length, target.length),
        steps,
    )
