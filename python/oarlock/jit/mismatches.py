"""Says why a call does not fit a signature: the argument, what was expected and what came."""

from __future__ import annotations

import math
from typing import Any

from oarlock.jit.heap_misfits import first_misfit
from oarlock.runtime.saved_classes import dataclass_identity
from oarlock.runtime.signatures import Guard, Input, Packer, Signature
from oarlock.saving.description import fields_of

_MOST_VALUES_FOR_A_REPORT = 10_000
"""Saying why a function was compiled again must cost little beside the compilation."""


def mismatch(signature: Signature, arguments: dict[str, Any], made: str = "saved") -> Exception:
    if signature.arguments != tuple(arguments):
        return TypeError(
            f"it was {made} for the arguments {list(signature.arguments)}, but got {list(arguments)}"
        )
    parts: list[Guard | Input] = [*signature.guards, *signature.inputs]
    for part in parts:
        try:
            found = part.source.fetch(arguments)
            if isinstance(packer := part.source.key, Packer) and found is None:
                return TypeError(f"`{part.source}` must hold only items of the type {packer.kind.__name__}")
            error = _broken(part, found, arguments, made) if isinstance(part, Guard) else part.mismatch(found)
        except (LookupError, TypeError, AttributeError, ValueError, ZeroDivisionError):
            error = ValueError(f"`{part.source}` is needed, but `{part.source.parent}` lacks it")
        if error is not None:
            return error
    if error := first_misfit(
        signature, arguments, _MOST_VALUES_FOR_A_REPORT if made == "compiled" else math.inf
    ):
        return error
    if any(x.kind == "heap" for x in signature.inputs) and not signature.tensors:
        names = " or ".join(f"`{x.source}`" for x in signature.inputs if x.kind == "heap" and str(x.source))
        return ValueError(
            f"some part of {names or 'a global'} has other types, attributes or sharing than when {made}"
        )
    tensors = [f"`{signature.inputs[number].source}`" for number in sorted(signature.tensors or ())]
    return TypeError(f"the tensors among the arguments must be {', '.join(tensors) or 'none'}")


def _broken(guard: Guard, found: Any, arguments: dict[str, Any], made: str) -> Exception | None:
    if guard.holds(arguments):
        return None
    must, expected = f"`{guard.source}` must", guard.expected
    match guard.test:
        case "has_type":
            return TypeError(f"{must} be a {expected.__name__}, but it is a {type(found).__name__}")
        case "has_length":
            return ValueError(f"{must} have {expected} items, but it has {len(found)}")
        case "has_keys":
            return ValueError(f"{must} have the keys {list(expected)}, in order, but it has {list(found)}")
        case "lacks":
            return ValueError(f"{must} not have the key {expected!r}, but it has")
        case "equal" if guard.source.key is fields_of and guard.source.parent:
            came = type(guard.source.parent.fetch(arguments)).__name__
            return TypeError(f"{must} be a named tuple {expected[0]}{expected[1:]}, but it is a {came}")
        case "equal" if guard.source.key is dataclass_identity and guard.source.parent:
            came = guard.source.parent.fetch(arguments).__name__
            return TypeError(
                f"{must} be a dataclass {expected[0]}({', '.join(expected[1:])}), but it is a {came}"
            )
        case "equal" | "identical" if guard.test == "equal" or type(expected) is bool:
            return ValueError(f"{must} be {expected!r}, as it was when {made}, but it is {found!r}")
        case "identical":
            return ValueError(f"{must} be the object that it was when {made}, but it is another")
        case "same":
            return ValueError(f"{must} be the same object as `{expected}`, but it is another")
    return ValueError(f"{must} be another object than `{expected}`, but it is the same")
