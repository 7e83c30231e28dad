"""From a function and its arguments to a signature: the trace, the user's passes and the bytecode."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from oarlock.runtime.linking import linker
from oarlock.runtime.signatures import Input, Signature, Source

if TYPE_CHECKING:
    from mlir import ir

    from oarlock.frontend.state.budget import Ration
    from oarlock.frontend.state.restarts import AppliedHints
    from oarlock.rewrite.passes import RewritePass


class Terms(NamedTuple):
    ration: Ration
    judge: Callable[[ir.Module, Signature], None]
    """It sees the program before the user's passes, and may raise to turn it down."""


def traced(
    function: Any,
    parameters: inspect.Signature,
    arguments: Mapping[str, Any],
    hints: AppliedHints,
    declared: Mapping[Source, Input],
    passes: Sequence[RewritePass],
    follows: bool = False,
    terms: Terms | None = None,
) -> Signature:
    """There are `terms` where the interpreter can take over."""
    from oarlock.frontend.trace import trace
    from oarlock.jit.backend import to_bytecode
    from oarlock_dialect.registration import mlir_session

    with linker.lock, mlir_session():
        programs = trace(
            function, "main", parameters, arguments, hints, declared, follows, terms and terms.ration
        )
        if terms:
            terms.judge(*programs[-1])
        for module, signature in programs:
            for rewrite in passes:
                rewrite.apply_to_module(module)
            signature.bytecode = to_bytecode(module)
    signature.without_waits = programs[0][1] if programs[1:] else None
    return signature
