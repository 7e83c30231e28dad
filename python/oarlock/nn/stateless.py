"""The layers without parameters: each calls one function, with the options that it was made with."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any, ClassVar

from oarlock.nn import functional as F
from oarlock.nn.layer import Layer
from oarlock.tensor import manipulation
from oarlock.tensor.core import Name


class _Function(Layer):
    """The constructor takes the arguments of `function`, after the first."""

    _function: ClassVar[Any]

    def __init_subclass__(cls, function: Callable[..., Any] | None = None) -> None:
        if function is not None:
            cls._function = staticmethod(function)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__()
        try:
            given = inspect.signature(self._function).bind(None, *args, **kwargs)
        except TypeError as error:
            raise TypeError(f"{type(self).__name__}(): {error}") from None
        self._options = dict(list(given.arguments.items())[1:])

    def forward(self, x: Any) -> Any:
        return self._function(x, **self._options)


class ReLU(_Function, function=F.relu): ...


class ReLU6(_Function, function=F.relu6): ...


class LeakyReLU(_Function, function=F.leaky_relu): ...


class ELU(_Function, function=F.elu): ...


class GELU(_Function, function=F.gelu): ...


class Silu(_Function, function=F.silu): ...


class Swish(_Function, function=F.swish): ...


class Sigmoid(_Function, function=F.sigmoid): ...


class Tanh(_Function, function=F.tanh): ...


class Softplus(_Function, function=F.softplus): ...


class Hardsigmoid(_Function, function=F.hardsigmoid): ...


class Hardswish(_Function, function=F.hardswish): ...


class Softmax(_Function, function=F.softmax): ...


class LogSoftmax(_Function, function=F.log_softmax): ...


class MaxPool2D(_Function, function=F.max_pool2d): ...


class AvgPool2D(_Function, function=F.avg_pool2d): ...


class AdaptiveAvgPool2D(_Function, function=F.adaptive_avg_pool2d): ...


class AdaptiveMaxPool2D(_Function, function=F.adaptive_max_pool2d): ...


class Flatten(_Function, function=manipulation.flatten):
    def __init__(self, start_axis: int = 1, stop_axis: int = -1) -> None:
        super().__init__(start_axis, stop_axis)


class Identity(Layer):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__()

    def forward(self, input: Any) -> Any:
        return input


class Dropout(Layer):
    """For inference. After `train()` it raises."""

    def __init__(
        self, p: float = 0.5, axis: Any = None, mode: str = "upscale_in_train", name: Name = None
    ) -> None:
        super().__init__()
        self.p, self.axis, self.mode = p, axis, mode

    def forward(self, input: Any) -> Any:
        return F.dropout(input, self.p, self.axis, self.training, self.mode)
