"""How an array lies in memory: `view`, `strides`, `as_strided`, `flags`, and assignment to `shape`."""

from __future__ import annotations

import json
from typing import Any

import numpy as np
from mlir import ir

from oarlock.frontend.library.common import is_array
from oarlock.frontend.library.primitives import known, refuse
from oarlock.frontend.model import values as v
from oarlock.frontend.model.diagnostics import USE_OUTSIDE
from oarlock.frontend.model.table import implements, intrinsic, primitive, stands_in
from oarlock.frontend.objects import operands
from oarlock.frontend.state.tracer import Tracer
from oarlock_dialect.builder import definition
from oarlock_dialect.ops import arrays, effects, text, views
from oarlock_dialect.regions import blocks, operations, producer
from oarlock_dialect.schema import Unsupported, supported

ndarray: Any = np.ndarray

_WARNS_OF_SETTING_SHAPE = np.lib.NumpyVersion(np.__version__) >= "2.5.0.dev0"


@primitive
def bitcast(t: Tracer, a: Any, dtype: Any) -> v.Array:
    """A view of an array's bytes, or for a scalar another scalar."""
    x = operands.array(t, a)
    return operands.derived(t.emit(views.bitcast, x.value, dtype=supported(dtype)), [x])


@implements(ndarray.view)
def _view(a: Any, dtype: Any = ..., type: Any = ndarray) -> Any:
    if type is not ndarray:
        refuse("`view` can give only a plain `ndarray`", USE_OUTSIDE)
    if dtype is ... or dtype is ndarray or np.dtype(dtype) == a.dtype:
        return a[...] if is_array(a) else a
    return bitcast(a, np.dtype(dtype))


@intrinsic(ndarray.strides)
def _strides(t: Tracer, a: Any) -> tuple[v.Number, ...]:
    x = operands.array(t, a)
    return tuple(v.Number(t.emit(views.stride, x.value, axis=axis)) for axis in range(x.rank))


@primitive
def _with_strides(t: Tracer, x: v.Array, shape: Any, strides: Any) -> v.Array:
    given = tuple(t.items(shape))
    sizes, steps = (tuple(operands.entry(t, n) for n in entries) for entries in (given, t.items(strides)))
    return operands.view(t, views.as_strided, x, given, shape=sizes, strides=steps)


@implements(np.lib.stride_tricks.as_strided)
def _as_strided(
    x: Any, shape: Any = None, strides: Any = None, subok: Any = False, writeable: Any = True
) -> Any:
    a = np.asarray(x)
    sizes = a.shape if shape is None else tuple(shape)
    if strides is None:
        if len(sizes) != a.ndim and not a.flags.c_contiguous:
            raise ValueError("mismatch in length of strides and shape")
        strides = _c_strides(sizes, a.itemsize)
        if len(sizes) == a.ndim and not a.flags.c_contiguous:
            strides = a.strides
    view = _with_strides(a, sizes, strides)
    return view if writeable else _read_only(view)


def _read_only(a: Any) -> Any:
    return np.broadcast_to(a, a.shape)


def _c_strides(shape: tuple[Any, ...], itemsize: int) -> tuple[Any, ...]:
    return (*_c_strides(shape[:-1], itemsize * int(shape[-1])), itemsize) if shape else ()


def _is_in_c_order(a: Any, axes: Any) -> bool:
    """With the axes taken in that order, the innermost first."""
    in_line, expected, strides = True, a.itemsize, a.strides
    for axis in axes:
        in_line &= (a.shape[axis] == 1) | (strides[axis] == expected)
        expected *= a.shape[axis]
    return in_line | (expected == 0)


@primitive
def _is_writable(t: Tracer, x: v.Array) -> v.Number:
    return v.Number(t.emit(views.is_writable, x.value))


@primitive
def _as_it_is_now(t: Tracer, x: v.Array) -> v.Array:
    """The array, under a name that `_become` does not change."""
    return v.Array(x.value, x.hints)


@primitive
def _become(t: Tracer, array: v.Array, view: v.Array, what: str) -> None:
    """Make `view` what every name of `array` refers to. That is refused unless all of those are known."""
    if not _is_unshared(array.value, t.emitter.block):
        raise Unsupported(
            f"{what} changes the array for all that refer to it, so it compiles only for one that was made "
            "in the same block, and has not been passed on",
            "make a view with `reshape` or `view`, and change or use that",
        )
    array.become(view)
    t.note_lasting_change()


_LOOK_ONLY = (effects.read, effects.write, arrays.dim, arrays.is_packed, views.stride, views.is_writable)


def _is_unshared(array: ir.Value, block: ir.Block, handed_on: int = 0) -> bool:
    """Whether the object was made in `block`, and no other value may be that object, apart from those `handed_on`."""
    if (maker := producer(array)) is None or maker.block != block:
        return False
    if sum(not _only_looks(use.owner.operation) for use in array.uses) != handed_on:
        return False
    if maker.name == "scf.if":
        position = ir.OpResult(array).result_number
        return all(_is_unshared(operations(arm)[-1].operands[position], arm, 1) for arm in blocks(maker))
    if (op := definition(maker)) is views.relax:
        return _is_unshared(maker.operands[0], block, 1)
    return op in (effects.new, arrays.undefined) or isinstance(op, views.View)


def _only_looks(user: ir.Operation) -> bool:
    if (op := definition(user)) is effects.host:
        return bool(json.loads(user.attributes["action"].value)[0] == "print")
    return op is text.interpret or op in _LOOK_ONLY or (isinstance(op, views.View) and op is not views.relax)


@implements("ndarray.shape.setter")
def _set_shape(a: Any, shape: Any) -> None:
    if _WARNS_OF_SETTING_SHAPE:
        refuse("this release of NumPy warns of an assignment to `shape`", "call `reshape`")
    view = a.reshape(shape)
    # A view of scattered elements is scattered too, so only a copy can be contiguous.
    if a.ndim > 1 and view.flags.c_contiguous and not a.flags.c_contiguous:
        raise AttributeError(
            "Incompatible shape for in-place modification. Use `.reshape()` to make a copy with the desired shape."
        )
    _become(a, view, "an assignment to `shape`")


@primitive
def _owns_its_data(t: Tracer, x: v.Array) -> bool:
    return (maker := producer(x.value)) is not None and definition(maker) is effects.new


@implements(ndarray.setflags)
def _set_flags(a: Any, write: Any = None, align: Any = None, uic: Any = None) -> None:
    if align is not None or uic is not None or not is_array(a):
        refuse("of an array's flags, only `writeable` can be changed in compiled code", USE_OUTSIDE)
    if write is None:
        return
    if not known(write, "`writeable`"):
        _become(a, _read_only(a), "clearing `writeable`")
    elif not _owns_its_data(a):
        refuse("compiled code cannot tell whether this array may be made writeable", "write to a copy")


_FLAG_KEYS = {
    **dict.fromkeys(("C", "C_CONTIGUOUS", "CONTIGUOUS"), "c_contiguous"),
    **dict.fromkeys(("F", "F_CONTIGUOUS", "FORTRAN"), "f_contiguous"),
    **dict.fromkeys(("W", "WRITEABLE"), "writeable"),
    "FORC": "forc",
    "FNC": "fnc",
}


@primitive
def _flag_named(t: Tracer, key: Any) -> str:
    if (key := t.constant(key, "the name of a flag")) not in _FLAG_KEYS:
        raise Unsupported(f"the flag {key!r} is not supported", USE_OUTSIDE)
    return _FLAG_KEYS[key]


@stands_in("numpy._core.multiarray.flagsobj")
class _Flags:
    """Like NumPy's, it describes the array as it was when the flags were asked for."""

    def __init__(self, array: Any) -> None:
        self._array, self._described = array, _as_it_is_now(array)

    @staticmethod
    def __parts__(found: v.Unread) -> dict[str, Any]:
        raise Unsupported(
            f"the flags in `{found.source}` cannot be read in compiled code", "pass their array in"
        )

    @property
    def c_contiguous(self) -> bool:
        return _is_in_c_order(self._described, tuple(range(self._described.ndim))[::-1])

    @property
    def f_contiguous(self) -> bool:
        return _is_in_c_order(self._described, tuple(range(self._described.ndim)))

    contiguous, fortran = c_contiguous, f_contiguous

    @property
    def forc(self) -> bool:
        return self.f_contiguous | self.c_contiguous

    @property
    def fnc(self) -> bool:
        return self.f_contiguous & (not self.c_contiguous)

    @property
    def writeable(self) -> bool:
        return _is_writable(self._described)

    @writeable.setter
    def writeable(self, value: Any) -> None:
        self._array.setflags(write=bool(value))
        self._described = _as_it_is_now(self._array)

    def __getitem__(self, key: Any) -> bool:
        return getattr(self, _flag_named(key))

    def __setitem__(self, key: Any, value: Any) -> None:
        if _flag_named(key) != "writeable":
            raise KeyError("Unknown flag")
        self.writeable = value


@implements(ndarray.flags)
def _flags(a: Any) -> _Flags:
    if not is_array(a):
        refuse("the flags of a scalar cannot be read in compiled code", USE_OUTSIDE)
    return _Flags(a)
