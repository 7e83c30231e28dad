"""Which call of which function each composite op stands for."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from oarlock.nn import functional
from oarlock.tensor.arithmetic import add_n, scale
from oarlock_dialect.ops import composites
from oarlock_dialect.ops.composites import Composite

_MEANINGLESS = ("name", "momentum")


@dataclass(frozen=True)
class Definition:
    op: Composite
    function: Callable[..., Any]
    operands: tuple[str, ...]
    """The parameters that take the operands. Trailing ones may be `None`."""
    renamed: Mapping[str, str] = field(default_factory=dict)
    """The parameter for each option that has another name."""
    harmless: Mapping[str, tuple[Any, ...]] = field(default_factory=dict)
    """The values besides its default that a parameter may have without being an option."""

    @property
    def parameters(self) -> inspect.Signature:
        return inspect.signature(self.function)

    @property
    def defaults(self) -> dict[str, Any]:
        """The options that may be left out."""
        found = {
            name: self.parameters.parameters.get(self.renamed.get(name, name)) for name in self.op.options
        }
        return {name: p.default for name, p in found.items() if p is not None and p.default is not p.empty}

    def split(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> tuple[list[Any], dict[str, Any]]:
        """The operands and options of a call. Raises `TypeError` if the op cannot stand for it."""
        signature = self.parameters
        given = dict(signature.bind(*args, **kwargs).arguments)
        operands = [given.pop(name, None) for name in self.operands]
        while operands and operands[-1] is None:
            operands.pop()
        if any(operand is None for operand in operands) or not operands:
            raise TypeError("only its last operands can be left out")
        options = {}
        for name in self.op.options:
            parameter = signature.parameters[self.renamed.get(name, name)]
            options[name] = given.pop(parameter.name, parameter.default)
        for name, value in given.items():
            usual = (signature.parameters[name].default, *self.harmless.get(name, ()))
            if name not in _MEANINGLESS and not any(type(value) is type(x) and value == x for x in usual):
                raise TypeError(f"it has no attribute for `{name}`")
        return operands, options

    def arguments(
        self, operands: Sequence[Any], shape: tuple[int | None, ...], options: Mapping[str, Any]
    ) -> dict[str, Any]:
        """The call for an op, by keyword. `shape` is the first operand's."""
        given = dict(zip(self.operands, operands, strict=False))
        for name in self.op.options:
            value = options[name]
            given[self.renamed.get(name, name)] = value.item() if isinstance(value, np.ndarray) else value
        if self.op is composites.add_n:
            given["inputs"] = tuple(operands)
        elif self.op is composites.layer_norm:
            given["normalized_shape"] = shape[options["begin_norm_axis"] :]
        return given


class _Mean(Definition):
    @property
    def defaults(self) -> dict[str, Any]:
        return {"keepdims": False}

    def split(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> tuple[list[Any], dict[str, Any]]:
        return super().split(args, {"keepdims": False, **kwargs})  # NumPy's own default is a marker.


DEFINITIONS = {
    definition.op: definition
    for definition in (
        _Mean(composites.reduce_mean, np.mean, ("a",), {"axes": "axis"}),
        Definition(composites.add_n, add_n, ("inputs",)),
        Definition(composites.scale, scale, ("x",)),
        Definition(composites.relu, functional.relu, ("x",)),
        Definition(composites.softmax, functional.softmax, ("x",)),
        Definition(composites.fc, functional.linear, ("x", "weight", "bias")),
        Definition(composites.conv2d, functional.conv2d, ("x", "weight", "bias")),
        Definition(
            composites.batch_norm,
            functional.batch_norm,
            ("x", "running_mean", "running_var", "weight", "bias"),
            harmless={"data_format": ("NC", "NCL", "NCDHW")},
        ),
        Definition(
            composites.layer_norm,
            functional.layer_norm,
            ("x", "weight", "bias"),
            {"begin_norm_axis": "normalized_shape"},
        ),
    )
}


def first_normalized_axis(normalized_shape: Any) -> int:
    """Layer norm's `begin_norm_axis`, counted from the end."""
    return -len(normalized_shape) if isinstance(normalized_shape, list | tuple) else -1


def ends_with(shape: tuple[int | None, ...], normalized_shape: Any) -> bool:
    sizes = tuple(normalized_shape) if isinstance(normalized_shape, list | tuple) else (normalized_shape,)
    return bool(sizes) and None not in sizes and shape[-len(sizes) :] == sizes
