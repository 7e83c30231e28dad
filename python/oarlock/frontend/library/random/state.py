"""What the generators need and Python has no spelling for."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from oarlock.frontend.library.primitives import take
from oarlock.frontend.model import values as v
from oarlock.frontend.model.diagnostics import USE_OUTSIDE
from oarlock.frontend.model.table import primitive
from oarlock.frontend.objects import operands
from oarlock.frontend.state.tracer import Tracer
from oarlock.runtime.generators import UnknownLayout
from oarlock_dialect import types
from oarlock_dialect.ops import arrays, random
from oarlock_dialect.schema import Unsupported


def state_in(found: v.Unread, view: Callable[[Any], np.ndarray]) -> v.Unread:
    try:
        return found.result_of(view)
    except UnknownLayout as error:
        raise Unsupported(str(error), USE_OUTSIDE) from None


@primitive
def twister_word(t: Tracer, words: v.Array, key: int) -> v.Array:
    return v.Array(t.emit(random.twister_word, words.value, key=key))


@primitive
def drawing(t: Tracer, active: bool) -> None:
    """Between `drawing(True)` and `drawing(False)`, no other thread draws from the call's generators."""
    t.emit(random.drawing, active=int(active))


@primitive
def unforeseeable(t: Tracer, drawn: Any) -> Any:
    """The same number, without the hints of its parameters: no unrolling of a loop would make it a constant."""
    return type(drawn)(drawn.value, tensor_info=drawn.tensor_info) if isinstance(drawn, v.Runtime) else drawn


@primitive
def entropy(t: Tracer) -> v.Array:
    """Four unpredictable uint32s."""
    return operands.result(t, t.emit(random.entropy), [])


@primitive
def draw(t: Tracer, state: v.Array, generator: str, distribution: str, count: Any, *given: Any) -> v.Array:
    parameters = (operands.tensor(t, x) for x in given)
    drawn = t.emit(
        random.draw, state.value, t.ssa(count), *parameters, generator=generator, distribution=distribution
    )
    return v.Array(operands.in_c_order(t, drawn))


@primitive
def compiled_in(t: Tracer, make_table: Callable[..., np.ndarray], *arguments: Any) -> v.Array:
    """A table that is computed now."""
    table = make_table(*arguments)
    constant = t.emit(arrays.constant, value=table, type=types.Array(table.shape, table.dtype))
    return operands.result(t, constant, [])


def looked_up(position: Any, make_table: Callable[..., np.ndarray], *arguments: Any) -> Any:
    return take(compiled_in(make_table, *arguments), position, 0, True)


@primitive
def low_words(t: Tracer, number: int) -> tuple[int, ...]:
    """The 32-bit words of a constant that is not negative, from the lowest. Zero has one."""
    return tuple(int(number) >> shift & 0xFFFFFFFF for shift in range(0, int(number).bit_length() or 1, 32))
