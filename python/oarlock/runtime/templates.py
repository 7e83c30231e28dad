"""Templates: JSON that says how to build Python objects, and what to do with them, from a call's values.

A template is a JSON scalar, which stands for itself, or a list whose first entry names one of the
methods of `Filler`. `docs/format.md` lists them.
"""

from __future__ import annotations

import builtins
import collections
import contextlib
import functools
import sys
import threading
import types
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Protocol

import numpy as np

from oarlock.runtime import encodings, library_objects, library_warnings, saved_classes, storage
from oarlock.runtime.encodings import Encoding
from oarlock.runtime.shared_state import edits
from oarlock.runtime.shared_state.write_back import WriteBack
from oarlock.runtime.signatures import Signature
from oarlock.static import print_tensor
from oarlock.tensor.core import Tensor, storage_of

_caught = threading.local()
"""The latest exception of each `oar.probe`, for the `except` that it is on its way to."""
_FRAMELESS = ("<listcomp>", "<setcomp>", "<dictcomp>") if sys.version_info >= (3, 12) else ()
"""From Python 3.12, a comprehension runs in the frame of the function around it."""

FROM_HEAP = ("from_heap", "from_text")

ASSERTIONS = tuple(
    f"assert_{name}"
    for name in "allclose almost_equal array_almost_equal array_equal array_less equal".split()
)


def _assertion_message(name: str, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> str:
    """What that function of `numpy.testing` says of arguments that have failed its test in compiled code."""
    try:
        getattr(np.testing, name)(*arguments, **keywords)
    except AssertionError as error:
        return str(error)
    return f"{name} fails, by no more than rounding"


TEXT_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{
        f"{kind.__name__}.{name}": getattr(kind, name)
        for kind in (str, bytes)
        for name in vars(kind)
        if name == "__mod__" or not name.startswith(("_", "format"))
    },
    **{function.__name__: function for function in (int, float, chr)},
    "sorted": lambda text: "".join(sorted(text)),
}
"""What a program may have the interpreter call, by name. Each depends only on its arguments."""

TEXT_ERRORS = (
    *(UnicodeEncodeError, UnicodeDecodeError, ValueError, TypeError, OverflowError),
    *(KeyError, IndexError, LookupError),
)
"""The errors of those that compiled code can catch. A class comes before its bases."""

TEXT_OPERATIONS: dict[str, Callable[..., Any]] = {
    "call": lambda name, *arguments: TEXT_FUNCTIONS[name](*arguments),
    "join": lambda *parts: "".join(parts),
    "repeat": lambda text, times: text * times,
    "format": format,
    "str": str,
    "repr": repr,
    "ascii": ascii,
    "array": lambda array, options: np.array2string(np.asarray(array), **options),
    "assertion": _assertion_message,
    "percent": lambda pattern, values: pattern % values,
    "method": lambda name, text, arguments, keywords: getattr(str, name)(text, *arguments, **keywords),
}
TEXT_METHODS = (
    "format",
    "join",
    "center",
    "ljust",
    "rjust",
    "zfill",
    "upper",
    "lower",
    "strip",
    "lstrip",
    "rstrip",
    "replace",
    "title",
    "capitalize",
    "removeprefix",
    "removesuffix",
)

COLLECTIONS: dict[str, tuple[type, Callable[[Any, Any], Any]]] = {
    "tuple": (tuple, lambda items, _: tuple(items)),
    "cell": (types.CellType, lambda items, _: items[0]),
    "set": (set, lambda items, _: {*iter(items)}),
    "bytearray": (bytearray, lambda contents, _: bytearray(contents)),
    "deque": (collections.deque, collections.deque),
    "dict": (dict, lambda keys, values: dict(zip(keys, values, strict=True))),
    "OrderedDict": (collections.OrderedDict, lambda entries, _: collections.OrderedDict(entries)),
    "Counter": (collections.Counter, lambda entries, _: collections.Counter(entries)),
    "defaultdict": (
        collections.defaultdict,
        lambda entries, factory: collections.defaultdict(factory, entries),
    ),
    "dict_keys": (type({}.keys()), lambda entries, _: entries.keys()),
    "dict_values": (type({}.values()), lambda entries, _: entries.values()),
    "dict_items": (type({}.items()), lambda entries, _: entries.items()),
}
"""Each type, and how to build one from its data and one more value."""


_NUMPYS_ERRORS = vars(np._core._exceptions)  # type: ignore[attr-defined]
OUTPUT_CASTING_ERROR = _NUMPYS_ERRORS["_UFuncOutputCastingError"]
UFUNC_ERRORS = {
    "UFuncTypeError": OUTPUT_CASTING_ERROR,
    "UFuncInputCastingError": _NUMPYS_ERRORS["_UFuncInputCastingError"],
    "UFuncBinaryResolutionError": _NUMPYS_ERRORS["_UFuncBinaryResolutionError"],
}
"""By their names in a template. NumPy gives them all the same `__name__`."""


def wide_integer(is_lost: bool, *words: np.integer) -> int:
    if is_lost:
        raise OverflowError(
            f"a Python int in compiled code has at most {64 * len(words)} bits, and this one needs more"
        )
    return sum(int(word) << 64 * place for place, word in enumerate(words))


def kept_exceptions() -> dict[tuple[int, ...], BaseException]:
    return vars(_caught).setdefault("by_slot", {})


def builtin_exception(name: str) -> type[BaseException]:
    if name in UFUNC_ERRORS:
        return UFUNC_ERRORS[name]
    found = getattr(builtins, name, None) or getattr(np.exceptions, name, None) or getattr(np.linalg, name)
    if not (isinstance(found, type) and issubclass(found, BaseException)):
        raise TypeError(f"{name} is not an exception")
    return found


def constant_template(value: Any) -> Any:
    """The template for an immutable value, or `NotImplemented` if only the live object will do."""
    if value is None or type(value) in (bool, int, float, str):
        return value
    if type(value) in (tuple, range, slice):
        parts = [
            constant_template(x)
            for x in (value if type(value) is tuple else (value.start, value.stop, value.step))
        ]
        return (
            NotImplemented
            if any(part is NotImplemented for part in parts)
            else [type(value).__name__, *parts]
        )
    if type(value) is complex:
        return ["complex", value.real, value.imag]
    if isinstance(value, np.datetime64 | np.timedelta64) and (encoding := Encoding.of(value)):
        return ["encoded", encoding.kind, encoding.description, int(encoding(value))]
    if isinstance(value, np.dtype) and (value.kind in "mM" or value.names):
        with contextlib.suppress(ValueError):
            return ["encoded_dtype", encodings.describe(value)]
    if isinstance(value, np.number | np.bool_) and value.dtype.char not in "gGm":
        return ["scalar", value.dtype.name, constant_template(value.item())]
    if isinstance(value, np.dtype) and value.kind in "biufc" and value.isnative:
        return ["dtype", value.name]
    if isinstance(value, np.ufunc) and getattr(np, name := value.__name__, None) is value:
        return ["ufunc", name]
    if (
        isinstance(value, type)
        and issubclass(value, np.number | np.bool_)
        and value in np.sctypeDict.values()
    ):
        return ["scalar_type", np.dtype(value).name]
    if isinstance(value, type):
        name = next((name for name, kind in UFUNC_ERRORS.items() if kind is value), value.__name__)
        with contextlib.suppress(AttributeError, TypeError):
            if builtin_exception(name) is value:
                return ["error_type", name]
    return NotImplemented


def located(error: BaseException, where: Sequence[Sequence[Any]]) -> BaseException:
    """`error`, with a traceback through the user's lines, as if the interpreter had run them."""
    return error.with_traceback(traceback_through(where)(None))


def traceback_through(where: Sequence[Sequence[Any]]) -> Callable[[types.TracebackType | None], Any]:
    """A function that puts these lines before a traceback. All the levels of a recursion share its frames."""

    @functools.cache
    def innermost_first() -> list[tuple[types.FrameType, int]]:
        places: list[tuple[str, str, int]] = []
        for function, file, line, _ in where:
            places.append((places.pop()[0] if places and function in _FRAMELESS else function, file, line))
        return [(_frame_at(*place), place[2]) for place in reversed(places)]

    def extended(traceback: types.TracebackType | None) -> types.TracebackType | None:
        for frame, line in innermost_first():
            traceback = types.TracebackType(traceback, frame, -1, line)
        return traceback

    return extended


def _frame_at(function: str, file: str, line: int) -> types.FrameType:
    code = _capture_frame.__code__.replace(co_name=function, co_filename=file, co_firstlineno=line)
    return types.FunctionType(code, {})().gi_frame


def hiding_our_frames(handler: Callable[..., Any]) -> Callable[..., Any]:
    """For what native code calls. An error's traceback then goes from the caller straight to the user's lines."""

    def called(*values: Any) -> Any:
        try:
            return handler(*values)
        except BaseException as error:
            entry = error.__traceback__
            while entry is not None and entry.tb_frame.f_globals.get("__name__", "").startswith("oarlock."):
                entry = entry.tb_next
            error.__traceback__ = entry or error.__traceback__
            raise  # Unlike `raise error`, this adds no entry for this frame.

    return called


def _capture_frame() -> Iterator[None]:
    yield


def mentioned(template: Any, kind: str) -> Iterator[list[Any]]:
    """Every part of `template` of the given kind."""
    if isinstance(template, list):
        if template[:1] == [kind]:
            yield template
        for part in template:
            yield from mentioned(part, kind)


UNKNOWN = object()


def fixed_value(signature: Signature, template: Any) -> Any:
    """What the template of a constant gives in every call that passes the guards, or `UNKNOWN`."""
    match template:
        case ["object", number]:
            return signature.fixed_object(number, UNKNOWN)
    return Filler((), {}, {})(template)


class HeapView(Protocol):
    """A call's heap. Each method takes the position of a handle among the values."""

    def object(self, shape: int, position: int) -> Any: ...

    def text(self, kind: str, position: int, start: int, length: int) -> Any: ...


class Filler:
    """Fills templates with the values of one moment in one call."""

    def __init__(
        self,
        values: Sequence[Any],
        objects: Mapping[int, Any],
        tensors: Mapping[int, Tensor],
        built: dict[Any, Any] | None = None,
        changes: Any = None,
        heap: HeapView | None = None,
    ) -> None:
        """`changes` is the call's `WriteBack`, if the program changes outside objects or waits on them."""
        self.values, self.objects, self.tensors = values, objects, tensors
        self._changes: WriteBack = changes
        self._heap: Any = heap
        self._built = {} if built is None else built

    def __call__(self, template: Any) -> Any:
        if not isinstance(template, list):
            return template
        return getattr(self, "fill_" + template[0])(*template[1:])

    def _all(self, templates: Sequence[Any]) -> list[Any]:
        return [*map(self, templates)]

    def fill_value(self, position: int) -> Any:
        return self.values[position]

    def fill_array(self, position: int, always: bool, inputs: list[int], name: Any, lod: Any) -> Any:
        """A `Tensor`, if it is one `always` or comes from `inputs` of which one was."""
        array = self.values[position]
        given = [self.tensors[number] for number in inputs if number in self.tensors]
        if not (always or given):
            return array
        if isinstance(name, int) and name in self.tensors:  # It is that input itself.
            same = self.tensors[name]
            return same if storage_of(same) is array else Tensor(array, same.name, same.lod)
        return Tensor(array, None if isinstance(name, int) else name, lod and lod["levels"])

    def fill_object(self, number: int) -> Any:
        return self.objects[number]

    def fill_from_heap(self, shape: int, position: int) -> Any:
        return self._heap.object(shape, position)

    def fill_from_text(self, kind: str, position: int, start: Any, length: Any) -> Any:
        return self._heap.text(kind, position, self(start), self(length))

    def fill_scalar(self, dtype: str, value: Any) -> Any:
        return np.dtype(dtype).type(self(value))

    def fill_complex(self, real: Any, imaginary: Any) -> complex:
        return complex(self(real), self(imaginary))

    def fill_wide(self, *parts: Any) -> int:
        return wide_integer(*self._all(parts))

    def fill_dtype(self, name: str) -> np.dtype:
        return np.dtype(name)

    def fill_encoded(self, kind: str, description: Any, *parts: Any) -> Any:
        return encodings.restored(Encoding.described(kind, description), *self._all(parts))

    def fill_encoded_dtype(self, description: Any) -> np.dtype:
        return encodings.dtype_from(description)

    def fill_scalar_type(self, name: str) -> type:
        return np.dtype(name).type

    def fill_ufunc(self, name: str) -> np.ufunc:
        return {ufunc.__name__: ufunc for ufunc in vars(np).values() if isinstance(ufunc, np.ufunc)}[name]

    def fill_error_type(self, name: str) -> type:
        return builtin_exception(name)

    def fill_tuple(self, *items: Any) -> tuple[Any, ...]:
        return tuple(self._all(items))

    def fill_range(self, *bounds: Any) -> range:
        return range(*self._all(bounds))

    def fill_slice(self, *bounds: Any) -> slice:
        return slice(*self._all(bounds))

    def fill_named(self, class_: Any, description: dict[str, Any], *items: Any) -> tuple[Any, ...]:
        """A named tuple. A saved program, which has no class, makes one from the description."""
        known = self.objects.get(class_[1]) if class_ else None
        return tuple.__new__(
            known or saved_classes.named_tuple(description["name"], tuple(description["fields"])),
            self._all(items),
        )

    def fill_dataclass(self, description: dict[str, Any]) -> type:
        fields, options = (tuple(description[key]) for key in ("fields", "options"))
        return saved_classes.dataclass(description["name"], fields, options)

    def fill_bytes(self, digits: str) -> bytes:
        return bytes.fromhex(digits)

    def fill_list(self, *items: Any) -> list[Any]:
        return self._all(items)

    def fill_columns(self, columns: list[int], item: Any) -> list[Any]:
        """A list that grew at run time. The values that `item` mentions are those of one row."""
        is_array = isinstance(item, list) and item[:3] == ["array", 0, False] and not self.tensors
        if is_array or item == ["value", 0]:
            listed = self.values[columns[0]]
            if (key := ("column", id(listed))) in self._built:  # Two lists may be made of one column.
                return listed.copy()
            return self._built.setdefault(key, listed)
        rows = zip(*(self.values[column] for column in columns), strict=True)
        if item == ["tuple", *(["value", position] for position in range(len(columns)))]:
            return list(rows)
        return [Filler(row, self.objects, self.tensors, self._built)(item) for row in rows]

    def fill_dict(self, *keys_and_values: Any) -> dict[Any, Any]:
        filled = self._all(keys_and_values)
        return dict(zip(filled[::2], filled[1::2], strict=True))

    def fill_collection(self, name: str, data: Any, extra: Any) -> Any:
        return COLLECTIONS[name][1](self(data), self(extra))

    def fill_library_object(self, name: str, parts: Any) -> Any:
        return library_objects.BUILDERS[name](**self(parts))

    def fill_instance(self, class_: Any, attributes: Any) -> Any:
        made = storage.blank_base(kind := self(class_)).__new__(kind)
        for name, value in self(attributes).items():
            storage.of_attribute(type(made), name).set(made, name, value)
        return made

    def fill_attributes(self, instance: Any) -> dict[str, Any]:
        return vars(self(instance))

    def fill_verbatim(self, text: Any) -> Any:
        return _Verbatim(self(text))

    def fill_identified(self, serial: int, template: Any) -> Any:
        """One object for all the copies that have the same serial number."""
        if (key := ("serial", self.values[serial])) not in self._built:
            self._built[key] = self(template)
        return self._built[key]

    def fill_shared(self, number: int, template: Any) -> Any:
        """One object, however often it is mentioned."""
        if number not in self._built:
            self._built[number] = self(template)
        return self._built[number]

    def fill_choice(self, tag: int, *tags_and_options: Any) -> Any:
        return self(tags_and_options[2 * tags_and_options[::2].index(self.values[tag]) + 1])

    def fill_text(self, operation: str, *operands: Any) -> str:
        if operation == "method" and operands[0] not in TEXT_METHODS:
            raise TypeError(f"str.{operands[0]} cannot be used in a template")
        return TEXT_OPERATIONS[operation](*self._all(operands))

    def fill_exception(
        self, class_: Any, arguments: Any, cause: Any, where: dict[str, Any], attributes: Any = None
    ) -> BaseException:
        """With `attributes`, the compiled code has already run the class's `__init__`."""
        kind, arguments, cause = self._all((class_, arguments, cause))
        error = kind(*arguments) if attributes is None else kind.__new__(kind, *arguments)
        vars(error).update(self(attributes) or {})
        if cause is not False:
            error.__cause__ = cause
        return located(error, where["calls"])

    def fill_caught(self, slot: int, class_: Any, *numbers: Any) -> BaseException:
        """The class is for a compiled caller, whose `except` must know it beforehand."""
        return kept_exceptions()[(slot, *self._all(numbers))]

    def fill_keep(self, slot: int, shelf: int, number: Any) -> None:
        """Keep the probe's latest exception under another slot and a number, which a later `caught` can give."""
        kept_exceptions()[shelf, self(number)] = kept_exceptions()[slot,]

    def fill_raise(self, error: Any, stays_kept: bool = False) -> None:
        """A kept exception would hold the caller's frames. It stays only for a change that has yet to be written."""
        raised, kept = self(error), kept_exceptions()
        for slot in [slot for slot, other in kept.items() if other is raised and not stays_kept]:
            del kept[slot]
        raise raised

    def fill_print(self, values: Any, options: Any) -> None:
        print(*self(values), **self(options))

    def fill_print_tensor(self, *arguments: Any) -> None:
        print_tensor(*self._all(arguments))

    def fill_warn(self, category: str, message: str, slot: int, where: list[Any]) -> int:
        """For `oar.warn`, whose operand is the only value."""
        _, file, line, _ = where[-1] if where else ("", "", 0, 0)
        try:
            library_warnings.issue(category, message.replace("{}", str(self.values[0])), file, line)
        except Warning as error:
            kept_exceptions()[slot,] = located(error, where)
            return 1
        return 0

    def fill_stream(self, name: str) -> Any:
        return sys.stderr if name == "stderr" else sys.stdout

    def fill_after(self, result: Any, *updates: Any) -> Any:
        """Make the updates, then give the result."""
        self._all(updates)
        return self(result)

    def fill_set_items(self, target: Any, items: Any) -> None:
        self._changes.set_items(target[1], self.objects[target[1]], self(items))

    def fill_extend_items(self, target: Any, items: Any) -> None:
        self._changes.extend_items(target[1], self.objects[target[1]], self(items))

    def fill_edit_items(self, *parts: Any) -> None:
        edits.edit_items(*self._all(parts))

    def fill_edit_entries(self, *parts: Any) -> None:
        edits.edit_entries(*self._all(parts))

    def fill_set_entry(self, target: Any, key: Any, value: Any) -> None:
        self._changes.set(target[1], self.objects[target[1]], self(key), self(value))

    fill_set_attribute = fill_set_entry

    def fill_absent(self) -> object:
        return storage.ABSENT

    def fill_published(self) -> None:
        self._changes.end_publication()

    def fill_begin(self) -> int:
        return int(self._changes.follower.begin())

    def fill_follow(self, followed: Any) -> None:
        self._changes.follower.follow(self(followed))

    def fill_followed(self, position: int) -> int | None:
        """The number's bits. There are none if Ctrl-C came while they were being read."""
        numbers = self._changes.follower.numbers
        return (
            int.from_bytes(np.asarray(numbers[position]).tobytes(), "little", signed=True)
            if numbers
            else None
        )


class _Verbatim:
    """Stands for an object whose text the compiled code has made."""

    def __init__(self, text: str) -> None:
        self._text = text

    def __repr__(self) -> str:
        return self._text
