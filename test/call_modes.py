"""Changes how helpers and structures are compiled, for programs that would not get that treatment."""

import contextlib
from unittest import mock

from oarlock.frontend.evaluation import outlining
from oarlock.frontend.state.heap_types import HeapTypes
from oarlock_transforms.program.inline_calls import CostModel

MODES = ("inlined", "native")


def without_heap():
    """Lists are then kept in columns, as they are on the GPU and in files of the formats before 5."""
    return mock.patch.object(HeapTypes, "is_available", False)


@contextlib.contextmanager
def outlining_everything(mode):
    """Each function is outlined at its first call, if that is exact. With `native`, no call is then inlined."""
    choice = (lambda self, calls: []) if mode == "native" else (lambda self, calls: calls)
    with (
        mock.patch.object(outlining, "OUTLINE_AFTER_STEPS", 0),
        mock.patch.object(CostModel, "worth_inlining", choice),
    ):
        yield
