"""Ops that call back into the interpreter while the program runs, with a template that says what to do."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import Any

from oarlock.frontend.boundary import checkpoints, write_back
from oarlock.frontend.boundary.encoding import Encoder, PackingEncoder
from oarlock.frontend.control import loops
from oarlock.frontend.model.hints import RewriteItems
from oarlock.frontend.state.tracer import Tracer
from oarlock_dialect.ops import effects
from oarlock_dialect.schema import ROW_LENGTH, Op


def send(
    t: Tracer, op: Op, describe: Callable[[Encoder], Any], written_back: bool = False, **others: Any
) -> Any:
    """Emit `oar.host`, `oar.raise` or `oar.interpret` with the template that `describe` gives."""
    text = json.dumps(describe(encoder := Encoder(t)))
    if len(encoder.leaves) > ROW_LENGTH:
        text = json.dumps(describe(encoder := PackingEncoder(t)))
    if encoder.reads_outside and t.outside.has_pending_changes() and not written_back:
        publish(t)
    return t.emit(op, *encoder.leaves, **others, **{"error" if op is effects.raise_ else "action": text})


def output(t: Tracer, describe: Callable[[Encoder], Any]) -> None:
    """As `send`, for a print. Ctrl-C may come while the interpreter runs it, and must lose no change."""
    send(t, effects.host, describe)
    if t.outside.has_pending_changes() and checkpoints.is_allowed(t):
        loops.check_for_interrupt(t)


def publish(t: Tracer) -> None:
    """Let the interpreter see the changes so far. They stay pending, since the objects in them may change again."""
    for box in t.path.state:
        if box.source is not None and not t.outside.can_publish(box):
            t.hints.apply(RewriteItems(box.source))
    checkpoints.before_publication(t)
    for update in write_back.updates(t):
        send(t, effects.host, update, written_back=True)
    if t.outside.has_pending_changes():
        send(t, effects.host, lambda encode: ["published"])
