"""`Tensor`: a NumPy array with a name, which prints in one format wherever it is printed."""

from __future__ import annotations

import collections
import copy
import functools
import itertools
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from oarlock.cuda import arrays as cuda
from oarlock.cuda.arrays import DeviceArray
from oarlock.cuda.dlpack import give_copy, is_on_gpu, take, take_from_host
from oarlock.places import CPUPlace, CUDAPlace, Device, device_name
from oarlock.tensor import kernels
from oarlock.tensor.overrides import overridable

Name = str | None
"""PaddlePaddle's functions take a `name` for the op, which has no effect on the result."""

STORAGE_SLOT = "_array"
"""Where a native entry finds a tensor's memory."""

_generated_names = map("generated_tensor_{}".format, itertools.count())


class Tensor(NDArrayOperatorsMixin):
    """Operators, NumPy's functions and `ndarray`'s methods all work on it, and give tensors.

    `oarlock.tensor.methods` adds PaddlePaddle's methods.
    """

    __module__ = "oarlock.tensor"
    __slots__ = ("_array", "_name", "is_parameter", "lod")
    COMPILED_MEMBERS: ClassVar[dict[str, Any]] = {}
    """The members that compiled code takes from here, and not from `ndarray`."""

    def __init__(
        self, array: Any, name: str | None = None, lod: Sequence[Sequence[int]] | None = None
    ) -> None:
        array = _unwrapped(array) if isinstance(array, Tensor) else array
        self._array: Any = array if isinstance(array, DeviceArray) else np.asarray(array)
        self._name = name
        self.lod = lod and [list(level) for level in lod]
        self.is_parameter = False

    @property
    def name(self) -> str:
        """Unless it was given, it is generated when it is first read."""
        self._name = self._name or next(_generated_names)
        return self._name

    @name.setter
    def name(self, name: str) -> None:
        self._name = name

    def numpy(self) -> np.ndarray:
        """The tensor's own memory as an array, or a copy of it if that is on the GPU."""
        return self._array.numpy() if isinstance(self._array, DeviceArray) else self._array

    @property
    def place(self) -> CPUPlace | CUDAPlace:
        return CUDAPlace(0) if isinstance(self._array, DeviceArray) else CPUPlace()

    def cpu(self) -> Tensor:
        """Itself if it is on the host, and otherwise a copy that is."""
        return self if self.place == CPUPlace() else Tensor(self.numpy(), self.name, self.lod)

    def cuda(self) -> Tensor:
        """Itself if it is on the GPU, and otherwise a copy that is."""
        return self if self.place != CPUPlace() else Tensor(cuda.to_device(self._array), self.name, self.lod)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self._array, dtype, copy=copy)

    def __dlpack__(self, **options: Any) -> Any:
        if type(self._array) is np.ndarray and min(self._array.strides, default=0) < 0:
            return give_copy(self._array, **options)
        return self._array.__dlpack__(**options)

    def __dlpack_device__(self) -> Any:
        return self._array.__dlpack_device__()

    def __copy__(self) -> Tensor:
        """As for an array, the elements are copied too."""
        return copy.deepcopy(self)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **kwargs: Any) -> Any:
        operands = [x._array if type(x) is Tensor else _unwrapped(x) for x in args]
        if DeviceArray in map(type, operands):
            return _through(getattr(ufunc, method), args, kwargs)
        if method == "__call__" and not kwargs:
            return _wrapped(kernels.for_ufunc(ufunc, operands)(*operands))
        if method == "__call__" and kwargs.keys() <= {"out", "where", "dtype"}:
            if (dtype := kwargs.get("dtype")) is not None and np.dtype(dtype).kind in "fc":
                operands = [np.asarray(x).astype(dtype, casting="same_kind", copy=False) for x in operands]
            if (kernel := kernels.for_ufunc(ufunc, operands)) is not ufunc:
                ufunc, args = np.positive, (kernel(*operands),)  # NumPy stores it, with its own checks.
                kwargs.pop("dtype", None)
        return _through(getattr(ufunc, method), args, kwargs)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        return _through(function, args, kwargs)

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...

    def __getitem__(self, index: Any) -> Any:
        return _wrapped(self._array[_unwrapped(index)])

    def __setitem__(self, index: Any, value: Any) -> None:
        self._array[_unwrapped(index)] = _unwrapped(value)

    def __len__(self) -> int:
        return len(self._array)

    def __iter__(self) -> Iterator[Tensor]:
        return map(Tensor, self._array)

    def __contains__(self, value: Any) -> bool:
        return _unwrapped(value) in self._array

    def __complex__(self) -> complex:
        return complex(self._array)

    def __bool__(self) -> bool:
        return bool(self._array)

    def __int__(self) -> int:
        return int(self._array)

    def __float__(self) -> float:
        return float(self._array)

    def __index__(self) -> int:
        return self._array.__index__()

    def __format__(self, specification: str) -> str:
        return format(self._array, specification) if specification else str(self)

    def __repr__(self) -> str:
        return describe_tensor(self)


def _own_memory(tensor: Tensor) -> np.ndarray:
    return np.asarray(tensor)


Tensor.COMPILED_MEMBERS["numpy"] = _own_memory


def storage_of(thing: Any) -> np.ndarray | DeviceArray | None:
    """The memory of what a compiled function takes as an array, or `None` for anything else."""
    thing = thing._array if type(thing) is Tensor else thing
    if type(thing) in (np.ndarray, DeviceArray):
        return thing
    return DeviceArray(*take(thing)) if is_on_gpu(thing) else None


def set_storage(tensor: Tensor, source: Tensor) -> None:
    """From now on, `tensor` has the memory of `source`."""
    tensor._array = source._array


def _any_on_gpu(operands: Sequence[Any]) -> bool:
    return DeviceArray in [type(x._array if type(x) is Tensor else x) for x in operands]


def _forwarded(name: str) -> Any:
    """A method or an attribute of `ndarray`, as one of `Tensor`."""
    read = operator.attrgetter(f"_array.{name}")
    if callable(getattr(np.ndarray, name)):
        return lambda self, *args, **kwargs: _through(read(self), args, kwargs)
    return property(read if name in ("shape", "dtype", "ndim", "size") else lambda self: _wrapped(read(self)))


for _name in dir(np.ndarray):
    if not _name.startswith("_"):
        setattr(Tensor, _name, _forwarded(_name))


def _shortcut(name: str, ufunc: np.ufunc, is_reflected: bool = False) -> None:
    """Spare an operator the way through NumPy's dispatch, which costs several times a small op."""
    general = getattr(Tensor, name)

    def method(self: Tensor, other: Any) -> Any:
        left, right = self._array, other._array if type(other) is Tensor else other
        if type(left) is not np.ndarray or type(right) not in (np.ndarray, float, int):
            return general(self, other)
        operands = (right, left) if is_reflected else (left, right)
        return _wrapped(kernels.for_ufunc(ufunc, operands)(*operands))

    setattr(Tensor, name, functools.wraps(general)(method))


for _name, _ufunc in {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "truediv": np.divide,
    "pow": np.power,
    "matmul": np.matmul,
}.items():
    _shortcut(f"__{_name}__", _ufunc)
    _shortcut(f"__r{_name}__", _ufunc, is_reflected=True)
for _name, _ufunc in {"lt": np.less, "le": np.less_equal, "gt": np.greater, "ge": np.greater_equal}.items():
    _shortcut(f"__{_name}__", _ufunc)


def _unwrapped(value: Any) -> Any:
    if isinstance(value, Tensor):
        return value._array
    return type(value)(map(_unwrapped, value)) if type(value) in (list, tuple, collections.deque) else value


def _wrapped(value: Any) -> Any:
    if type(value) is np.ndarray:  # As `Tensor(value)`, in half the time.
        made = object.__new__(Tensor)
        made._array, made._name, made.lod, made.is_parameter = value, None, None, False
        return made
    if type(value) in (list, tuple):
        return type(value)(map(_wrapped, value))
    return Tensor(value) if isinstance(value, (np.ndarray, np.generic, DeviceArray)) else value


def _through(function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    """Call a NumPy function on the arrays inside tensors."""
    if not kwargs:
        return _wrapped(function(*map(_unwrapped, args)))
    target = kwargs.get("out")
    target = target[0] if isinstance(target, tuple) and len(target) == 1 else target
    result = function(*map(_unwrapped, args), **{name: _unwrapped(value) for name, value in kwargs.items()})
    return _wrapped(result) if target is None or isinstance(target, tuple) else target


def to_tensor(
    data: Any,
    dtype: Any = None,
    name: str | None = None,
    lod: Sequence[Sequence[int]] | None = None,
    place: Device = None,
) -> Tensor:
    """A tensor with a copy of `data`. Without `dtype`, Python floats and lists of floats give float32."""
    if place is not None:
        eager_only(
            "a tensor cannot be given a `place` in compiled code", "make the tensor outside, and pass it in"
        )
        on_host = to_tensor(data.cpu() if isinstance(data, Tensor) else data, dtype, name, lod)
        return on_host.cuda() if device_name(place, "place") == "cuda" else on_host
    array = np.array(data, dtype)
    if dtype is None and array.dtype.kind in "fc" and not isinstance(data, (np.ndarray, np.generic, Tensor)):
        array = array.astype(np.float32 if array.dtype.kind == "f" else np.complex64)
    return tensor_over(array, name, lod)


def to_variable(value: Any, name: str | None = None) -> Tensor:
    """`value` if it is a tensor already, and otherwise a tensor with a copy of it."""
    return value if isinstance(value, Tensor) else to_tensor(value, name=name)


def tensor_over(array: Any, name: str | None = None, lod: Any = None) -> Tensor:
    """A tensor that shares the memory of `array`. Unlike the class, this can be compiled."""
    return Tensor(array, name, lod)


def from_dlpack(dlpack: Any) -> Tensor:
    """A tensor that shares the memory of any object with `__dlpack__`."""
    eager_only("`oarlock.from_dlpack` cannot be compiled", "call it outside, and pass the tensor in")
    if isinstance(dlpack, (Tensor, DeviceArray)):  # A capsule would hold a copy of a reversed one.
        return tensor_over(dlpack)
    return tensor_over(cuda.from_dlpack(dlpack) if is_on_gpu(dlpack) else take_from_host(dlpack))


def elementwise(formula: Callable[..., Any], *operands: Any) -> Any:
    """`formula(*operands)`. On tensors it runs as one kernel, and so rounds as it does in compiled code."""
    if not any(isinstance(x, Tensor) for x in operands):
        return formula(*operands)
    if _any_on_gpu(operands):
        return Tensor(cuda.run(formula, *_unwrapped(operands)))
    return Tensor(kernels.run(formula, _unwrapped(operands)))


@overridable
def erf(x: Any, name: Name = None) -> Any:
    """The error function. NumPy has none, so arrays too go through the compiled kernel."""
    if _any_on_gpu([x]):
        return cuda.run(erf, x)
    with np.errstate(all="ignore"):  # It signals nothing, and NumPy could not take it over.
        result = kernels.run(erf, [np.asarray(x)])
    return Tensor(result) if isinstance(x, Tensor) else result[()]


def eager_only(cause: str, fix: str) -> None:
    """Does nothing. Compiled code that reaches it is refused, with `cause` and `fix`."""


def describe_tensor(
    tensor: Any, message: str | None = None, summarize: int = -1, hidden: Sequence[str] = ()
) -> str:
    """The one format of a tensor. With `summarize` not negative, only that many elements are shown."""
    tensor = tensor if isinstance(tensor, Tensor) else Tensor(tensor)
    array = tensor.numpy()
    data = array.reshape(-1) if summarize < 0 else array.flat[:summarize]
    fields = {
        "lod": tensor.lod or None,
        "message": message,
        "place": tensor.place,
        "shape": list(array.shape),
        "layout": "NCHW",
        "dtype": array.dtype,
        "data": np.array2string(data, max_line_width=2**31),
    }
    lines = [
        f"  - {field}: {value}"
        for field, value in fields.items()
        if value is not None and field not in hidden
    ]
    return "\n".join([f"Variable: {tensor.name}"] * ("name" not in hidden) + lines)
