"""The functions of the golden files, from every `*_programs.py` beside this."""

import importlib
from pathlib import Path

from golden_programs import CALLS


def all_calls():
    for path in sorted(Path(__file__).parent.glob("*_programs.py")):
        importlib.import_module(path.stem)
    return CALLS
