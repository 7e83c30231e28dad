"""Starts a measurement in a process of its own: Oarlock's in this environment, a peer's in the peers'."""

import os
import subprocess
import sys
from pathlib import Path

from results import FOLDER, ROOT

PEERS_PYTHON = ROOT / ".venv-bench" / "bin" / "python"


def run(script, *arguments, among_peers, **settings):
    python = PEERS_PYTHON if among_peers else sys.executable
    # Settings for OpenBLAS could hold NumPy and Numba to an older processor's kernels.
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("OPENBLAS_")}
    environment = inherited | {"TORCHINDUCTOR_CACHE_DIR": str(FOLDER / "inductor"), "GLOG_minloglevel": "2"}
    command = [python, Path(__file__).with_name(script), *map(str, arguments)]
    subprocess.run(command, env=environment | settings, check=True)
