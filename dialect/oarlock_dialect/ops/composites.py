"""Ops that stand for a function of other ops, so that a rewrite pattern can match them at any rank."""

from __future__ import annotations

import builtins
from typing import Any

import numpy as np

from oarlock_dialect.ops.elementwise import is_value
from oarlock_dialect.schema import Errors, Op, register, require
from oarlock_dialect.types import Array


class Composite(Op):
    """What the private function `body` gives for the operands: a tensor of `type`, or one of `errors`.

    The body is already specialised for the `options`, which are there for patterns to read. An option
    of the kind `np.ndarray` is a Python int or float.
    """

    def __init__(self, name: str, operands: tuple[str, ...], **options: type) -> None:
        self.name, self.operands, self.options = name, operands, options
        self.attributes = {**options, "body": str, "type": object, "errors": str}

    def infer(self, *operands: Any, type: Array, **attributes: Any) -> Array:
        require(all(map(is_value, operands)), "operands must be tensors or numbers")
        require(isinstance(type, Array) and not type.ref, "the result must be a tensor")
        return type

    def raises(self, *operands: Any, errors: str, **attributes: Any) -> Errors:
        return tuple(getattr(builtins, name) for name in errors.split())


reduce_mean = register(Composite("reduce_mean", ("x",), axes=tuple, keepdims=int))
add_n = register(Composite("add_n", ("*term",)))
scale = register(Composite("scale", ("x",), scale=np.ndarray, bias=np.ndarray, bias_after_scale=int))
relu = register(Composite("relu", ("x",)))
softmax = register(Composite("softmax", ("x",), axis=int))
fc = register(Composite("fc", ("x", "weight", "*bias")))
conv2d = register(
    Composite("conv2d", ("x", "weight", "*bias"), stride=tuple, padding=tuple, dilation=tuple, groups=int)
)
batch_norm = register(Composite("batch_norm", ("x", "mean", "variance", "*affine"), epsilon=np.ndarray))
layer_norm = register(Composite("layer_norm", ("x", "*affine"), begin_norm_axis=int, epsilon=np.ndarray))
