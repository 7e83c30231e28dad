"""NVIDIA's assembler and driver header, from NVIDIA's wheels."""

import functools
import importlib.metadata
import os
import re
import subprocess
import tempfile

CHIPS = ("sm_80", "sm_90")


def _file(distribution, path):
    return importlib.metadata.distribution(distribution).locate_file(path)


@functools.cache
def assemble(ptx):
    """What ptxas says of each kernel's registers and memory, for each chip. It raises if ptxas refuses."""
    ptxas, reports = _file("nvidia-cuda-nvcc-cu12", "nvidia/cuda_nvcc/bin/ptxas"), []
    with tempfile.NamedTemporaryFile("w", suffix=".ptx") as source:
        source.write(ptx)
        source.flush()
        for chip in CHIPS:
            command = [
                ptxas,
                "--verbose",
                "--warning-as-error",
                f"-arch={chip}",
                "-o",
                os.devnull,
                source.name,
            ]
            done = subprocess.run(command, capture_output=True, text=True)
            assert done.returncode == 0, done.stderr
            reports.append(done.stderr)
    return "".join(reports)


@functools.cache
def driver_header():
    """`cuda.h` without its comments."""
    text = _file("nvidia-cuda-runtime-cu12", "nvidia/cuda_runtime/include/cuda.h").read_text()
    return re.sub(r"/\*.*?\*/|//[^\n]*", "", text, flags=re.S)
