"""Shows on a terminal what a long compilation is doing."""

from __future__ import annotations

import contextlib
import shutil
import sys
import threading
import time
from collections.abc import Iterator

from oarlock.runtime.linking import linker

QUIET_SECONDS, REFRESH_SECONDS = 1.0, 0.2
BUILDING = "generating machine code"
_ERASE_LINE = "\r\x1b[K"


@contextlib.contextmanager
def compiling(name: str) -> Iterator[Progress]:
    """Take the compiler's lock, and show progress while it is held."""
    with linker.lock, Progress(name) as progress:
        yield progress


class Progress:
    """One line on standard error, which appears after `QUIET_SECONDS` and is erased at the end."""

    def __init__(self, name: str) -> None:
        self.name, self.stage = name, "tracing"
        self._stream, self._done = sys.stderr, threading.Event()
        self._painter = threading.Thread(target=self._paint, daemon=True)

    def __enter__(self) -> Progress:
        try:
            if self._stream.isatty():
                self._painter.start()
        except (AttributeError, ValueError, RuntimeError):
            pass  # There is no stream, it is closed, or the interpreter is ending.
        return self

    def __exit__(self, *raised: object) -> None:
        self._done.set()
        if self._painter.is_alive():
            self._painter.join()

    def _paint(self) -> None:
        start = time.monotonic()
        if self._done.wait(QUIET_SECONDS):
            return
        while not self._done.is_set():
            text = f"oarlock: compiling {self.name}: {self.stage} ({time.monotonic() - start:.0f} s)"
            self._write(text[: shutil.get_terminal_size().columns - 1])
            self._done.wait(REFRESH_SECONDS)
        self._write("")

    def _write(self, text: str) -> None:
        print(_ERASE_LINE + text, end="", file=self._stream, flush=True)
