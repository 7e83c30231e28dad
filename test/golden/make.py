"""Saves each function of the `*_programs.py` files that has no golden file yet. A released file is never made again."""

import contextlib
import copy
import os
from pathlib import Path

from golden_calls import all_calls

from oarlock import ir, jit
from oarlock.saving.file_format import VERSION

OP = ir.PassDesc.OP


@ir.RegisterPass
def through_parts():
    """Only a pass makes `real` and `imag`."""
    return lambda z: OP.conjugate(OP.conjugate(z)), lambda z: OP.complex(OP.real(z), OP.imag(z))


os.chdir(Path(__file__).parent)

for function, calls in all_calls().items():
    if not any(Path().glob(f"format*/{function.__name__}.mlirbc")):
        path = Path(f"format{VERSION}", function.__name__)
        # Any pass inlines every call.
        passes = [] if function.__name__ == "calls" else [through_parts]
        compiled = jit.to_static(function, passes=passes, full_graph=True)
        for call in copy.deepcopy(calls):
            with contextlib.suppress(IndexError, ValueError, ZeroDivisionError):
                compiled(*call)
        jit.save(compiled, path)
        print("saved", path)
