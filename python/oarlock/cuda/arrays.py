"""`DeviceArray`: an array in the GPU's memory."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from oarlock import eager
from oarlock.cuda import dlpack
from oarlock.cuda.device import Allocation, the_device
from oarlock.cuda.driver import CU_STREAM_LEGACY
from oarlock.cuda.views import View


class DeviceArray(NDArrayOperatorsMixin):
    """No work on it is ever pending. Operators, NumPy's functions and methods run as compiled programs."""

    __module__ = "oarlock"
    __slots__ = ("memory", "owner")

    def __init__(self, view: View, owner: object) -> None:
        self.memory, self.owner = view, owner

    @property
    def shape(self) -> tuple[int, ...]:
        return self.memory.shape

    @property
    def dtype(self) -> np.dtype:
        return self.memory.dtype

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def numpy(self) -> np.ndarray:
        """A copy in the host's memory."""
        view, (low, high) = self.memory, self.memory.bounds
        copy = np.empty(view.shape, view.dtype) if view.is_packed else np.empty(high - low, np.uint8)
        with the_device() as device:
            device.copy_out(start := View.of(copy).address, low, high - low)
        return copy if view.is_packed else view.moved(start - low).as_array(copy).copy()

    def tolist(self) -> Any:
        return self.numpy().tolist()

    def item(self, *position: Any) -> Any:
        return self.numpy().item(*position)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        raise TypeError(
            'this array is on CUDAPlace(0): copy it to the host with `.numpy()`, or compile with `device="cuda"`'
        )

    def __dlpack_device__(self) -> tuple[int, int]:
        return dlpack.CUDA, 0

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        if dl_device is not None and tuple(dl_device) != self.__dlpack_device__():
            if dl_device[0] != dlpack.CPU or copy is False:
                raise BufferError(f"an array on CUDAPlace(0) cannot be shared with the device {dl_device}")
            return self.numpy().__dlpack__(max_version=max_version)
        if stream is not None and (not isinstance(stream, int) or stream == 0 or stream < -1):
            raise ValueError(f"`stream` must be None, -1, 1, 2 or a stream's address, not {stream!r}")
        if min(self.memory.strides, default=0) < 0:
            return dlpack.give_copy(self, stream=stream, max_version=max_version, copy=copy)
        given = self.copy() if copy else self
        if stream not in (None, CU_STREAM_LEGACY) and isinstance(given.owner, Allocation):
            given.owner.is_on_other_streams = True
        return dlpack.give(given.memory, given.owner, max_version)

    def __reduce__(self) -> tuple[Any, ...]:
        return to_device, (self.numpy(),)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **kwargs: Any) -> Any:
        if len(kwargs.get("out", ())) == 1:
            (kwargs["out"],) = kwargs["out"]
        return run(ufunc if method == "__call__" else getattr(ufunc, method), *args, **kwargs)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        return run(function, *args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(f"'DeviceArray' object has no attribute '{name}'")
        if callable(getattr(np.ndarray, name)):
            return functools.partial(run, _call_method, self, name)
        return run(getattr, self, name)

    def __getitem__(self, index: Any) -> Any:
        return run(_get_item, self, index)

    def __setitem__(self, index: Any, value: Any) -> None:
        run(_set_item, self, index, value)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("len() of unsized object")
        return self.shape[0]

    def __iter__(self) -> Iterator[Any]:
        return (self[position] for position in range(len(self)))

    def __contains__(self, value: Any) -> bool:
        return bool((self == value).any())

    def __format__(self, specification: str) -> str:
        return format(self.numpy(), specification)


def _on_a_copy(conversion: Callable[[np.ndarray], Any]) -> Callable[[DeviceArray], Any]:
    return lambda array: conversion(array.numpy())


for _conversion in (bool, int, float, complex, operator.index, str, repr):
    setattr(DeviceArray, f"__{_conversion.__name__}__", _on_a_copy(_conversion))


def _call_method(array: Any, name: str, /, *args: Any, **kwargs: Any) -> Any:
    return getattr(array, name)(*args, **kwargs)


def _get_item(array: Any, index: Any) -> Any:
    return array[index]


def _set_item(array: Any, index: Any, value: Any) -> None:
    array[index] = value


def run(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """One eager call, on the GPU."""
    return _compiled(function)(args, kwargs)


@functools.cache
def _compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    def call(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        return function(*args, **kwargs)

    return eager.compiler.for_gpu(call)


def to_device(array: np.ndarray) -> DeviceArray:
    """A copy of `array` in C order."""
    if array.dtype.kind not in "biufc":
        raise TypeError(f"an array of {array.dtype} cannot be on CUDAPlace(0)")
    packed = np.asarray(array, array.dtype.newbyteorder("="), order="C")
    view = View.of(packed)
    with the_device() as device:
        memory = Allocation(device, packed.nbytes)
        device.copy_in(memory.address, view.address, packed.nbytes)
        device.finish()
    return DeviceArray(view._replace(address=memory.address, writable=True), memory)


def from_dlpack(producer: Any) -> DeviceArray:
    """An array that shares the memory of one of CuPy's, PyTorch's or any other on the GPU."""
    shared = DeviceArray(*dlpack.take(producer))
    with the_device() as device:
        device.finish()
    return shared
