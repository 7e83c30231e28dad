"""Run-time strings where paths meet. Any other text that meets one becomes one."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from oarlock.frontend.model import values as v
from oarlock.frontend.model.forms import Form, Hole, Parts, Same
from oarlock.frontend.model.hints import Hints
from oarlock.frontend.strings.views import kind_of
from oarlock_dialect.types import HANDLE, PY_INT


def any_string(kind: type, hints: Hints = frozenset()) -> Parts:
    bound = Hole(v.Number, PY_INT, hints=hints)
    return Parts(v.String(kind, ()), (Hole(v.Runtime, HANDLE, hints=hints), bound, bound))


def _model(form: Form | None) -> Any:
    return form.value if isinstance(form, Same) else getattr(form, "model", None)


def is_string_form(form: Form | None) -> bool:
    return isinstance(_model(form), v.String)


def with_text_as_strings(forms: Iterable[Form], hints: Hints = frozenset()) -> list[Form]:
    listed = list(forms)
    if not (kinds := {_model(x).key for x in listed if is_string_form(x)}):
        return listed
    return [
        any_string(kind, hints)
        if (kind := kind_of(_model(x))) and kind in kinds and not is_string_form(x)
        else x
        for x in listed
    ]
