"""`Layer`, and the making of parameters."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from oarlock.nn import initializer
from oarlock.places import Device, device_name
from oarlock.tensor.core import Name, Tensor, eager_only, set_storage, to_variable

Initializer = Callable[[Tensor], None]


@dataclass
class ParamAttr:
    """The name and the first values of a parameter."""

    name: Name = None
    initializer: Initializer | None = None


def _outside_compiled_code() -> None:
    eager_only(
        "a layer or a parameter cannot be created in compiled code: each call would make new parameters, "
        "which could be neither set nor saved",
        "if every call is to use the same parameters, create it outside the function or in a layer's `__init__`",
    )


def create_parameter(
    shape: Sequence[int],
    dtype: Any = "float32",
    name: Name = None,
    attr: Any = None,
    is_bias: bool = False,
    default_initializer: Initializer | None = None,
) -> Any:
    """`attr` is a `ParamAttr`, a name or an initializer. `False` stands for no parameter, and gives `None`."""
    _outside_compiled_code()
    if attr is False:
        return None
    if attr is None or attr is True or isinstance(attr, str):
        attr = ParamAttr(attr if isinstance(attr, str) else None)
    elif callable(attr):
        attr = ParamAttr(initializer=attr)
    elif not isinstance(attr, ParamAttr):
        raise TypeError(
            f"attr must be a ParamAttr, a name, an initializer or False, not {type(attr).__name__}"
        )
    parameter = Tensor(np.zeros(shape, dtype), attr.name or name)
    parameter.is_parameter = True
    usual = initializer.Constant() if is_bias else initializer.XavierUniform()
    (attr.initializer or default_initializer or usual)(parameter)
    return parameter


class Layer:
    """A model or a part of one. Subclasses define `forward`.

    Parameters, buffers and sublayers are plain attributes. So compiled code reads them afresh on
    each call, and the path to one is its name in the state dict and in a saved file.
    """

    def __init__(self, name_scope: Name = None, dtype: Any = "float32") -> None:
        _outside_compiled_code()
        self.training = False  # There is no autograd, so a new layer is ready for inference.
        self._dtype = dtype
        self._roles: dict[str, str] = {}
        """Whether an attribute is a `parameter`, a `buffer`, or a `transient` one that is not saved."""

    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} does not define forward")

    def __call__(self, *inputs: Any, **kwargs: Any) -> Any:
        return self.forward(*inputs, **kwargs)

    def __setattr__(self, name: str, value: Any) -> None:
        note_role(self, name, value)
        object.__setattr__(self, name, value)

    def create_parameter(
        self,
        shape: Sequence[int],
        attr: Any = None,
        dtype: Any = None,
        is_bias: bool = False,
        default_initializer: Initializer | None = None,
    ) -> Any:
        """A parameter, which joins the layer when it is assigned to an attribute."""
        return create_parameter(shape, dtype or self._dtype, None, attr, is_bias, default_initializer)

    def add_parameter(self, name: str, parameter: Any) -> Any:
        return self._add(name, parameter, "parameter")

    def register_buffer(self, name: str, tensor: Any, persistable: bool = True) -> None:
        self._add(name, tensor, "buffer" if persistable else "transient")

    def _add(self, name: str, value: Any, role: str) -> Any:
        _outside_compiled_code()
        if not isinstance(value, Tensor | np.ndarray | None):
            raise TypeError(f"`{name}` must be a tensor, an array or None, not {type(value).__name__}")
        setattr(self, self._checked(name), None if value is None else to_variable(value))
        self._roles[name] = role
        return getattr(self, name)

    def add_sublayer(self, name: str, sublayer: Layer) -> Layer:
        if not isinstance(sublayer, Layer):
            raise TypeError(f"`{name}` must be a Layer, not {type(sublayer).__name__}")
        setattr(self, self._checked(name), sublayer)
        return sublayer

    def _checked(self, name: str) -> str:
        if not name or "." in name or hasattr(type(self), name):
            raise KeyError(
                f"{name!r} cannot name a part of a layer: it is empty, has a dot, or is a method's"
            )
        return name

    def _children(self) -> Iterator[tuple[str, Layer]]:
        return ((name, value) for name, value in vars(self).items() if isinstance(value, Layer))

    def named_children(self) -> Iterator[tuple[str, Layer]]:
        return _without_repeats(self._children())

    def children(self) -> Iterator[Layer]:
        return (child for _, child in self.named_children())

    def _walk(self, prefix: str, above: tuple[Layer, ...] = ()) -> Iterator[tuple[str, Layer]]:
        """This layer and those below it, once for each path. A link back up is not followed."""
        yield prefix, self
        for name, child in self._children():
            if not any(child is layer for layer in (*above, self)):
                yield from child._walk(_joined(prefix, name), (*above, self))

    def named_sublayers(self, prefix: str = "", include_self: bool = False) -> Iterator[tuple[str, Layer]]:
        return _without_repeats(item for item in self._walk(prefix) if include_self or item[1] is not self)

    def sublayers(self, include_self: bool = False) -> list[Layer]:
        return [layer for _, layer in self.named_sublayers(include_self=include_self)]

    def _tensors(self, roles: Sequence[str], prefix: str, deep: bool) -> Iterator[tuple[str, Any]]:
        for path, layer in self._walk(prefix) if deep else [(prefix, self)]:
            for name, role in layer._roles.items():
                if role in roles and (tensor := vars(layer).get(name)) is not None:
                    yield _joined(path, name), tensor

    def named_parameters(
        self, prefix: str = "", include_sublayers: bool = True
    ) -> Iterator[tuple[str, Tensor]]:
        return _without_repeats(self._tensors(["parameter"], prefix, include_sublayers))

    def parameters(self, include_sublayers: bool = True) -> list[Tensor]:
        return [tensor for _, tensor in self.named_parameters("", include_sublayers)]

    def named_buffers(self, prefix: str = "", include_sublayers: bool = True) -> Iterator[tuple[str, Tensor]]:
        return _without_repeats(self._tensors(["buffer", "transient"], prefix, include_sublayers))

    def buffers(self, include_sublayers: bool = True) -> list[Tensor]:
        return [tensor for _, tensor in self.named_buffers("", include_sublayers)]

    def state_dict(
        self, *, include_sublayers: bool = True, structured_name_prefix: str = ""
    ) -> dict[str, Tensor]:
        """The parameters and the persistable buffers themselves, not copies, by their paths."""
        tensors = self._tensors(["parameter", "buffer"], "", include_sublayers)
        return {structured_name_prefix + path: tensor for path, tensor in tensors}

    def set_state_dict(self, state_dict: Mapping[str, Any]) -> tuple[list[str], list[str]]:
        """Copy values in, and return the missing keys and the unexpected ones. A wrong shape changes nothing."""
        own = self.state_dict()
        # Copies, since a value may be one of the tensors that are about to change.
        given = {
            key: x.numpy() if isinstance(x, Tensor) else x for key, x in state_dict.items() if key in own
        }
        values = {key: np.array(given[key], own[key].dtype) for key in own if key in given}
        for key, value in values.items():
            if value.shape != own[key].shape:
                raise ValueError(
                    f"`{key}` has shape {own[key].shape}, but the state dict's has {value.shape}"
                )
        for key, value in values.items():
            own[key][...] = value
        if missing := [key for key in own if key not in values]:
            warnings.warn(f"the state dict has no {', '.join(missing)}", stacklevel=2)
        return missing, [key for key in state_dict if key not in own]

    set_dict = load_dict = set_state_dict

    def apply(self, fn: Callable[[Layer], Any]) -> Self:
        """Call `fn` on each sublayer, children first, and then on this layer."""
        for child in self.children():
            child.apply(fn)
        fn(self)
        return self

    def to(self, device: Device) -> Self:
        """Move the parameters and buffers to `device`. Each stays the same `Tensor`."""
        for tensor in (*self.parameters(), *self.buffers()):
            set_storage(tensor, tensor.cuda() if device_name(device) == "cuda" else tensor.cpu())
        return self

    def train(self) -> Self:
        return self._set_training(True)

    def eval(self) -> Self:
        return self._set_training(False)

    def _set_training(self, training: bool) -> Self:
        eager_only(
            "a layer's mode cannot be changed in compiled code",
            "change the mode outside the compiled function",
        )
        for layer in self.sublayers(include_self=True):
            layer.training = training
        return self

    def __repr__(self) -> str:
        own = [f"{name}={list(tensor.shape)}" for name, tensor in self.named_parameters("", False)]
        lines = [f"({name}): {child!r}".replace("\n", "\n  ") for name, child in self._children()]
        children = "".join(f"\n  {line}" for line in lines) + "\n" * bool(lines)
        return f"{type(self).__name__}({', '.join(own)}{children})"


def note_role(layer: Layer, name: str, value: Any) -> None:
    """A name keeps its role when it is bound to another tensor."""
    if isinstance(value, Tensor) and value.is_parameter:
        if "_roles" not in vars(layer):
            raise ValueError("call `super().__init__()` before giving a layer parameters")
        layer._roles.setdefault(name, "parameter")
    elif name in vars(layer).get("_roles", ()) and not isinstance(value, Tensor | np.ndarray | None):
        raise TypeError(
            f"`{name}` must stay a tensor, an array or None, but this is a {type(value).__name__}"
        )


def _joined(prefix: str, name: str) -> str:
    return f"{prefix}.{name}" if prefix else name


def _without_repeats(named: Iterator[tuple[str, Any]]) -> Iterator[tuple[str, Any]]:
    seen = set()
    for name, value in named:
        if id(value) not in seen:
            seen.add(id(value))
            yield name, value
