"""Starts a measurement in a process of its own: Oarlock's in this environment, a peer's in the peers'."""

import os
import subprocess
import sys

from harness.results import FOLDER, ROOT

PEERS_PYTHON = ROOT / ".venv-bench" / "bin" / "python"


def environment(*import_paths, **settings):
    """For a process that imports from `import_paths` first, and then from `benchmarks`."""
    # Settings for OpenBLAS could hold NumPy and Numba to an older processor's kernels.
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("OPENBLAS_")}
    paths = [*import_paths, ROOT / "benchmarks", *filter(None, [inherited.get("PYTHONPATH")])]
    return inherited | {"PYTHONPATH": os.pathsep.join(map(str, paths))} | settings


def run(module, *arguments, among_peers, **settings):
    python = PEERS_PYTHON if among_peers else sys.executable
    settings |= {"TORCHINDUCTOR_CACHE_DIR": str(FOLDER / "inductor"), "GLOG_minloglevel": "2"}
    subprocess.run([python, "-m", module, *map(str, arguments)], env=environment(**settings), check=True)
