"""What an `input_spec` says about a function's arguments."""

from __future__ import annotations

import collections
import dataclasses
import inspect
import random
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from oarlock.runtime import library_objects, sparse_matrices
from oarlock.runtime.signatures import Input, Source
from oarlock.saving.grammar import DTYPES
from oarlock.static import InputSpec
from oarlock.tensor.core import Tensor

Spec = Any
"""An `InputSpec`, a type, an example, a list, a tuple or a dict of those, or `None`."""

_Kind = inspect.Parameter
_MOST_PARTS_SEEN = 10_000


def _is_example(spec: Any) -> bool:
    """Whether it is data that stands for all of its type, of any size. A container of specs has a fixed structure."""
    if type(spec) in (list, tuple, dict):
        parts = list(spec.values() if type(spec) is dict else spec)
        for part in parts:
            if type(part) in (list, tuple, dict) and len(parts) < _MOST_PARTS_SEEN:
                parts += part.values() if type(part) is dict else part
            elif isinstance(part, int | float | complex | np.number | np.bool_) or _is_single_example(part):
                return True
        return False
    return _is_single_example(spec)


def _is_single_example(spec: Any) -> bool:
    if isinstance(spec, InputSpec | Tensor) or callable(spec) or library_objects.name_of_class(type(spec)):
        return False
    is_instance = dataclasses.is_dataclass(spec) or hasattr(spec, "__dict__") or hasattr(spec, "__slots__")
    return is_instance or isinstance(spec, str | bytes | set | frozenset | dict | collections.deque)


class Declaration:
    """`inputs` has the type of each array and number. `stand_ins` has each argument, with `None` for those.

    The `examples` are the arguments that stand for data of any size.
    """

    def __init__(self, parameters: inspect.Signature, specs: Sequence[Spec]) -> None:
        if not isinstance(specs, list | tuple):
            raise TypeError(f"input_spec must be a list with an entry for each argument, not {specs!r}")
        self.inputs: dict[Source, Input] = {}
        self.examples: list[Source] = []
        self._parameters = parameters.parameters
        self._described = self._names(len(specs))
        self.stand_ins = {
            name: self._declare(Source.argument(name), spec)
            for name, spec in zip(self._described, specs, strict=True)
            if spec is not None
        }

    def _names(self, count: int) -> list[str]:
        names: list[str] = []
        for name, parameter in self._parameters.items():
            if parameter.kind is _Kind.VAR_POSITIONAL:
                names += [f"*{position}" for position in range(count)]
            elif parameter.kind is not _Kind.VAR_KEYWORD and (names or name != "self"):
                names.append(name)
        if count > len(names):
            raise ValueError(
                f"input_spec has {count} entries, but the function names only {len(names)} parameters"
            )
        return names[:count]

    def _declare(self, source: Source, spec: Any) -> Any:
        if isinstance(spec, InputSpec | np.ndarray | Tensor):
            if spec.dtype.name not in DTYPES or not spec.dtype.isnative:
                raise TypeError(
                    f"the InputSpec of `{source}` has the dtype {spec.dtype}, which cannot be compiled"
                )
            self.inputs[source] = Input(source, "array", spec.dtype, tuple(spec.shape))
        elif any(spec is kind for kind in (bool, int, float, complex)):
            self.inputs[source] = Input(source, "number", np.dtype(spec))
        elif source.parent is None and _is_example(spec):
            self.examples.append(source)
            return spec
        elif type(spec) is dict:
            return {key: self._declare(source.item(key), part) for key, part in spec.items()}
        elif type(spec) in (list, tuple):
            return type(spec)(self._declare(source.item(k), part) for k, part in enumerate(spec))
        elif library_objects.name_of_class(type(spec)):
            return spec
        elif isinstance(spec, type) and library_objects.name_of_class(spec) in sparse_matrices.CLASSES:
            shape = source.result_of(sparse_matrices.PARTS["sparse_shape"]).spelt(f"{source}.shape")
            for size in (shape.item(0), shape.item(1)):
                self._declare(size, int)
            return spec((1, 1))
        elif spec is np.random.Generator:
            return np.random.default_rng(0)
        elif spec is np.random.RandomState or spec is random.Random:
            return spec(0)
        else:
            raise TypeError(
                "input_spec takes InputSpec, int, float, bool, generators, sparse matrices, lists, tuples and dicts "
                f"of them, an example of a container, a str or an instance, or None, but `{source}` got {spec!r}"
            )
        return None

    def require_fit(self, arguments: Mapping[str, Any]) -> None:
        for source, given in self.inputs.items():
            try:
                found = source.fetch(arguments)
            except (AttributeError, LookupError, TypeError):
                raise TypeError(f"`{source}` must be {given}, but the call has none") from None
            if (error := given.mismatch(found)) is not None:
                raise error

    def call(self) -> tuple[list[Any], dict[str, Any]]:
        """The stand-ins as positional and keyword arguments."""
        by_position = any(name[0] == "*" for name in self.stand_ins)
        keywords = {
            name: value
            for name, value in self.stand_ins.items()
            if not by_position and self._parameters[name].kind is not _Kind.POSITIONAL_ONLY
        }
        count = max((self._described.index(x) + 1 for x in self.stand_ins if x not in keywords), default=0)
        return [self._positional(name) for name in self._described[:count]], keywords

    def _positional(self, name: str) -> Any:
        """One whose spec is `None` cannot be left out, since another follows it."""
        if name in self.stand_ins:
            return self.stand_ins[name]
        if name[0] == "*" or (default := self._parameters[name].default) is _Kind.empty:
            raise TypeError(f"input_spec must describe `{name}`, which has no default")
        return default
