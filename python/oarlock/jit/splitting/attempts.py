"""Compiling where the interpreter can take over: any failure is an answer, and not an error."""

from __future__ import annotations

import traceback
from collections.abc import Sequence
from typing import Any

from oarlock.errors import CompileError, Refusal
from oarlock.frontend.model.diagnostics import installed_package
from oarlock.frontend.provenance import is_library_module
from oarlock.jit.splitting.outline import Statement
from oarlock.runtime.dispatch import CHAIN_LENGTH, Dispatcher, WrongDevice
from oarlock.runtime.layouts import Misaligned
from oarlock.runtime.plans.plan import Plan


class Declined(Exception):
    """The code compiles, but the interpreter is the better choice."""

    def __init__(self, cause: str, fix: str) -> None:
        self.refusal = Refusal("", 0, cause, fix)


class OverBudget(Declined):
    def __init__(self) -> None:
        super().__init__(
            "the call had used up its time for compiling, so only loops are compiled from here on",
            "decorate its helpers in place of it",
        )


class NotWorthIt(Declined):
    def __init__(self, statements: Sequence[Statement] = ()) -> None:
        self.statements = statements
        super().__init__(
            "entering native code would cost more than it saves", "compile the loop that calls this"
        )


class ConvertsTooMuch(Declined):
    def __init__(self) -> None:
        super().__init__(
            "it uses so little of the containers and objects that it is given that converting them costs more than it saves",
            "compile the loop that calls this",
        )


class OutgrowsWord(Declined):
    def __init__(self) -> None:
        super().__init__(
            "an int in it needed more than 64 bits, so that call was made again from its start",
            "reduce the int with a mask or a modulus, or make it a float",
        )


class Unsettled(Declined):
    def __init__(self, why: str) -> None:
        super().__init__(
            f"it kept compiling again, last because {why}", "pass what varies as numbers or arrays"
        )


def attempt(
    dispatcher: Dispatcher, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Plan | Refusal | Declined:
    try:
        if dispatcher.plan_count >= CHAIN_LENGTH:
            raise Unsettled("it was called in too many different ways")
        return dispatcher.plan_for_call(args, kwargs)
    except Declined as declined:
        return declined.with_traceback(None)
    except CompileError as error:
        return error.refusal or Refusal("", 0, str(error), "")
    except (Misaligned, OverflowError) as error:
        return Refusal("", 0, str(error), "pass a value that compiled code can take")
    except Exception as error:
        if isinstance(error, WrongDevice) or not _is_our_fault(error):
            raise
        place = traceback.extract_tb(error.__traceback__)[-1]
        cause = f"this cannot be compiled, because of a fault in Oarlock ({error!r} in `{place.name}`)"
        return Refusal("", 0, cause, "report this")


def _is_our_fault(error: Exception) -> bool:
    """A signal handler or a rewrite pass of the user's may raise while the compiler runs, and that is for the caller."""
    *_, (frame, _) = traceback.walk_tb(error.__traceback__)
    module = str(frame.f_globals.get("__name__"))
    is_dependency = installed_package(frame.f_code.co_filename) in ("gast", "llvmlite", "mlir")
    is_ours = module.startswith("oarlock") or is_dependency or is_library_module(module)
    return is_ours and type(error).__module__ != "oarlock"
