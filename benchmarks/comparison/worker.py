"""A process that runs one version of Oarlock, and takes a sample whenever it is asked to.

A request is a line: a subject's name to prepare it, or an empty one to time it. An answer is a line of JSON.
"""

from __future__ import annotations

import contextlib
import importlib.util
import json
import os
import subprocess
import sys
from pathlib import Path

from comparison.subjects import SUBJECTS
from harness import processes
from harness.timing import wait_for_idle_threads


class Failure(Exception):
    """A wrong result, an error or a crash."""

    def __init__(self, side: str, reason: str) -> None:
        super().__init__(reason)
        self.side = side


class Worker:
    """The parent's end. Requests do not block, so that two workers can compile at once."""

    def __init__(self, side: str, installed: Path, cache: Path) -> None:
        self.side = side
        self._process = subprocess.Popen(
            [sys.executable, "-m", "comparison.worker", installed],
            cwd=installed,
            env=processes.environment(installed, OARLOCK_CACHE_DIR=str(cache)),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
        )

    def prepare(self, name: str) -> None:
        with contextlib.suppress(BrokenPipeError):  # `answer` reports a process that has ended.
            self._process.stdin.write(f"{name}\n".encode())

    def sample(self) -> dict[str, float]:
        self.prepare("")
        return self.answer()

    def answer(self) -> dict[str, float]:
        if not (line := self._process.stdout.readline()):
            raise Failure(self.side, f"the process ended with status {self._process.wait()}")
        if isinstance(answer := json.loads(line), str):
            raise Failure(self.side, answer)
        return answer

    def close(self) -> None:
        self._process.kill()
        self._process.communicate()


def _serve(installed: Path) -> None:
    # An editable install of the checkout must not stand in for the version that is to be timed.
    origin = importlib.util.find_spec("oarlock").origin
    assert Path(origin).is_relative_to(installed), f"{origin} would be timed in place of {installed}"
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # What a program prints must not be read as an answer.
    for line in sys.stdin:
        try:
            if name := line.strip():
                timer, answer = SUBJECTS[name].prepare(name), {}
                wait_for_idle_threads()
            else:
                answer = timer()
        except Exception as error:
            answer = f"{type(error).__name__}: {error}"
        print(json.dumps(answer), file=answers, flush=True)


if __name__ == "__main__":
    _serve(Path(sys.argv[1]))
