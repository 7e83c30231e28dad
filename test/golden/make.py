"""Saves each function of `programs.py` that has no golden file yet. A released file is never made again."""

import contextlib
import copy
import os
from pathlib import Path

from oarlock import jit

os.chdir(Path(__file__).parent)
namespace = {"__name__": "programs"}
# Under a relative name, because a saved program records where each of its lines came from.
exec(compile(Path("programs.py").read_text(), "programs.py", "exec"), namespace)

for function, calls in namespace["CALLS"].items():
    if not (path := Path("format1", f"{function.__name__}.mlirbc")).exists():
        compiled = jit.to_static(function)
        for call in copy.deepcopy(calls):
            with contextlib.suppress(ValueError, ZeroDivisionError):
                compiled(*call)
        jit.save(compiled, path)
        print("saved", path)
