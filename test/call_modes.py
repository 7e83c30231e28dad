"""Makes calls of helpers that would be too small to outline, or to stay calls."""

import contextlib
from unittest import mock

from oarlock.frontend.evaluation import outlining
from oarlock_transforms.program.inline_calls import CostModel

MODES = ("inlined", "native")


@contextlib.contextmanager
def outlining_everything(mode):
    """Each function is outlined at its first call, if that is exact. With `native`, no call is then inlined."""
    choice = (lambda self, calls: []) if mode == "native" else (lambda self, calls: calls)
    with (
        mock.patch.object(outlining, "OUTLINE_AFTER_STEPS", 0),
        mock.patch.object(CostModel, "worth_inlining", choice),
    ):
        yield
