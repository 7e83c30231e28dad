"""An int beside each string that is being sorted, which decides most comparisons."""

from __future__ import annotations

from typing import Any, NamedTuple

from oarlock.frontend.model import table
from oarlock.frontend.state.tracer import Tracer
from oarlock.frontend.strings import views
from oarlock_dialect.ops import text


class TextKey(NamedTuple):
    number: int


def _keyed(t: Tracer, row: tuple[Any, ...]) -> tuple[Any, ...]:
    """The row as it is, unless its first part is text on every path."""
    return (TextKey(views.apply(t, text.sort_key, row[0])), *row) if views.kind_of(row[0]) else row


with_key_of_text = table.primitive(_keyed)
table.intrinsic(with_key_of_text, keeps_choices=True)(_keyed)
