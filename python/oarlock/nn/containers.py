"""Layers that hold other layers in order."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any, Self

from oarlock.nn.layer import Layer


class _Ordered(Layer):
    """Each item is an attribute, under its position or the name that it was given."""

    def __init__(self) -> None:
        super().__init__()
        self._names: tuple[str, ...] = ()

    def add_sublayer(self, name: str, sublayer: Layer) -> Layer:
        super().add_sublayer(name, sublayer)
        self._names += (name,) * (name not in self._names)
        return sublayer

    def append(self, sublayer: Layer) -> Self:
        self.add_sublayer(str(len(self)), sublayer)
        return self

    def _items(self) -> tuple[Layer, ...]:
        return tuple([getattr(self, name) for name in self._names])

    def __len__(self) -> int:
        return len(self._names)

    def __iter__(self) -> Iterator[Layer]:
        return iter(self._items())

    def __getitem__(self, index: int | str | slice) -> Any:
        return getattr(self, index) if isinstance(index, str) else self._items()[index]

    def __setitem__(self, index: int | str, sublayer: Layer) -> None:
        self.add_sublayer(index if isinstance(index, str) else self._names[index], sublayer)


class LayerList(_Ordered):
    """A list whose layers are sublayers. A slice of it is a tuple."""

    def __init__(self, sublayers: Iterable[Layer] | None = None) -> None:
        super().__init__()
        self.extend(sublayers or ())

    def extend(self, sublayers: Iterable[Layer]) -> Self:
        for sublayer in list(sublayers):
            self.append(sublayer)
        return self

    def insert(self, index: int, sublayer: Layer) -> None:
        items = list(self)
        items.insert(index, sublayer)
        self.append(sublayer)
        for position, item in enumerate(items):
            self[position] = item

    def __delitem__(self, index: int | slice) -> None:
        items = list(self)
        del items[index]
        for name in self._names:
            delattr(self, name)
        self._names = ()
        self.extend(items)


class Sequential(_Ordered):
    """Calls its layers in order. Each is given alone, or as a pair of a name and a layer."""

    def __init__(self, *layers: Any) -> None:
        super().__init__()
        for layer in layers[0].items() if len(layers) == 1 and isinstance(layers[0], dict) else layers:
            if isinstance(layer, tuple | list):
                self.add_sublayer(*layer)
            else:
                self.append(layer)

    def __getitem__(self, index: int | str | slice) -> Any:
        found = super().__getitem__(index)
        return Sequential(*found) if isinstance(index, slice) else found

    def forward(self, input: Any) -> Any:
        for layer in self._items():
            input = layer(input)
        return input
