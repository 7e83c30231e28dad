"""Programs for the tests of load, and a way to run a script beside them."""

import ctypes
import gc
import os
from pathlib import Path

import numpy as np

import processes
from oarlock.jit import to_static


def start(script, **environment):
    imports = "import numpy as np, oarlock, workloads as w\nif True:\n"
    folder = Path(__file__).parent
    path = os.pathsep.join(filter(None, [str(folder.parent), os.environ.get("PYTHONPATH")]))
    return processes.start(imports + script, folder, PYTHONPATH=path, **environment)


def run(script, **environment):
    return processes.output_of(start(script, **environment))


def resident_megabytes():
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20


class _HeapFigures(ctypes.Structure):
    """glibc's `mallinfo2`."""

    _fields_ = [(name, ctypes.c_size_t) for name in "_a _b _c _d mapped _e _f in_use _g _h".split()]


def heap_megabytes():
    """What `malloc` has handed out. Unlike resident memory, it does not count the gaps between."""
    gc.collect()
    figures = ctypes.CFUNCTYPE(_HeapFigures)(("mallinfo2", ctypes.CDLL(None)))()
    return (figures.mapped + figures.in_use) / 2**20


@to_static
def wave(x):
    return np.sin(x) * np.exp(-x)


def check_wave(size=500_000):
    """Large enough for the pool."""
    x = np.linspace(0, 9, size)
    np.testing.assert_allclose(wave(x), wave.__wrapped__(x), atol=1e-15)
    return True


@to_static
def endless_while(x):
    print("started", flush=True)
    while True:
        pass


@to_static
def endless_for(x):
    print("started", flush=True)
    total = 0.5
    for i in range(10**18):
        total = np.sin(total) + np.cos(total) ** 1.5 + np.tan(x[i % 2] * total) ** 2 % 0.1
    return total


@to_static
def endless_kernels(x):
    print("started", flush=True)
    while True:
        x = np.sin(x) + x.mean()


@to_static
def endless_nest(x):
    """No one loop is long."""
    print("started", flush=True)
    for i in range(len(x)):
        for j in range(len(x)):
            for k in range(3):
                x[k] = x[k] * 0.5 + i + j


@to_static
def endless_routines(x):
    print("started", flush=True)
    while True:
        x = np.sort(np.fft.fft(x).real)


def relax(x):
    for _ in range(3):
        if x.sum() > 0:
            x[1:-1] = np.tanh(x[2:] + x[:-2])
    return x / x.max()


def doubled(x):
    return x + x
