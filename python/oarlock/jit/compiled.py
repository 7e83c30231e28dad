"""Connects the runtime to the compiler, which is imported only once the cache lacks something."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, ClassVar

from oarlock.runtime.dispatch import Dispatcher
from oarlock.runtime.linking import linker
from oarlock.runtime.linking.cache import cached
from oarlock.runtime.signatures import Layout, Signature


def _build_host_library() -> tuple[bytes, Any]:
    from oarlock.jit.backend import build_library

    return build_library()


host = linker.Support(lambda: cached(b"support library", _build_host_library))
"""The support library for this machine."""


class Compiled(Dispatcher):
    """What decorated functions, loaded functions and programs have in common."""

    support = host
    reducer: ClassVar[Callable[[Compiled], tuple[Any, ...]]]
    """Pickling needs every subclass, so the package supplies it."""

    def _compile(self, signature: Signature, layout: Layout) -> tuple[bytes, Any]:
        from oarlock.jit.backend import build_program

        return build_program(signature, layout, device=self.device)

    def __reduce__(self) -> tuple[Any, ...]:
        return Compiled.reducer(self)
