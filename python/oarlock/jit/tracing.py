"""From a function and its arguments to a signature: the trace, the user's passes and the bytecode."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from oarlock.runtime.linking import linker
from oarlock.runtime.signatures import Input, Signature, Source

if TYPE_CHECKING:
    from mlir import ir

    from oarlock.frontend.state.restarts import AppliedHints
    from oarlock.rewrite.passes import RewritePass

Judge = Callable[["ir.Module", Signature], None]


def traced(
    function: Any,
    parameters: inspect.Signature,
    arguments: Mapping[str, Any],
    hints: AppliedHints,
    declared: Mapping[Source, Input],
    passes: Sequence[RewritePass],
    follows: bool = False,
    judge: Judge | None = None,
) -> Signature:
    """A `judge` means that the interpreter can take over. It sees the program first, and raises to turn it down."""
    from oarlock.frontend.trace import trace
    from oarlock.jit.backend import to_bytecode
    from oarlock_dialect.registration import mlir_session

    with linker.lock, mlir_session():
        programs = trace(function, "main", parameters, arguments, hints, declared, follows, judge is not None)
        if judge is not None:
            judge(*programs[-1])
        for module, signature in programs:
            for rewrite in passes:
                rewrite.apply_to_module(module)
            signature.bytecode = to_bytecode(module)
    signature.without_waits = programs[0][1] if programs[1:] else None
    return signature
