"""Saves each function of `golden_programs.py` that has no golden file yet. A released file is never made again."""

import contextlib
import copy
import os
from pathlib import Path

from oarlock import ir, jit
from oarlock.saving.file_format import VERSION

OP = ir.PassDesc.OP


@ir.RegisterPass
def through_parts():
    """Only a pass makes `real` and `imag`."""
    return lambda z: OP.conjugate(OP.conjugate(z)), lambda z: OP.complex(OP.real(z), OP.imag(z))


os.chdir(Path(__file__).parent)
namespace = {"__name__": "golden_programs"}
# Under a relative name, because a saved program records where each of its lines came from.
exec(compile(Path("golden_programs.py").read_text(), "golden_programs.py", "exec"), namespace)

for function, calls in namespace["CALLS"].items():
    if not any(Path().glob(f"format*/{function.__name__}.mlirbc")):
        path = Path(f"format{VERSION}", function.__name__)
        # Any pass inlines every call.
        passes = [] if function.__name__ == "calls" else [through_parts]
        compiled = jit.to_static(function, passes=passes, full_graph=True)
        for call in copy.deepcopy(calls):
            with contextlib.suppress(ValueError, ZeroDivisionError):
                compiled(*call)
        jit.save(compiled, path)
        print("saved", path)
