"""The sites of `oar.interpret`, where the interpreter makes or reads text for the program."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from oarlock.runtime.plans.conversion import Conversion
from oarlock.runtime.plans.leaves import Leaf
from oarlock.runtime.plans.table import Recipe, TableWriter
from oarlock.runtime.templates import TEXT_ERRORS, TEXT_OPERATIONS, kept_exceptions, located

Handler = Callable[[Any], Any]
TOO_LARGE = "a Python int in compiled code has 64 bits, and this one needs more"


def _word(number: int) -> int:
    if not -(2**63) <= (number := int.__int__(number)) < 2**63:
        raise OverflowError(TOO_LARGE)
    return number


_EXACTLY: dict[str, Handler] = {
    "str": str.__str__,
    "bytes": bytes.__bytes__,
    "float": float.__float__,
    "int": _word,
}
"""Each raises for a value of another type, which the program would take for a handle or a number."""


def answering(site: dict[str, Any], compute: Handler) -> Handler:
    exactly, where = _EXACTLY.get(site["gives"], lambda _: 0), site["where"]

    def answer(values: Any) -> Any:
        try:
            return exactly(compute(values))
        except Exception as error:
            located(error, where)
            if site["gives"] != "error" or not isinstance(error, TEXT_ERRORS):
                raise
            kept_exceptions()[site["slot"],] = error
            return 1 + [isinstance(error, kind) for kind in TEXT_ERRORS].index(True)

    return answer


def direct_call(
    table: TableWriter, heap: Conversion, template: Any, leaves: Sequence[Leaf]
) -> tuple[Recipe, Handler] | None:
    """One operation on numbers and strings needs no `Filler`, which takes many times as long as most of them."""

    def recipe(part: Any) -> Recipe | None:
        match part:
            case ["value", position] if leaves[position].description[0] in ("number", "scalar"):
                return leaves[position].recipe(table)
            case ["from_text", kind, position, *bounds] if leaves[position].is_handle:
                return heap.text_recipe(kind, leaves[position], bounds, leaves)
            case ["tuple", *items]:
                made = [x for x in map(recipe, items) if x is not None]
                return table.tuple_of(made) if len(made) == len(items) else None
        return None if isinstance(part, list) else table.constant(part)

    match template:
        case ["text", operation, *parts] if operation != "method" and (given := recipe(["tuple", *parts])):
            function = TEXT_OPERATIONS[operation]
            return given, lambda values: function(*values)
    return None
