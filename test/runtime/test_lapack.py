"""Our LAPACK beside NumPy's and SciPy's: its symbols, threads, stack and integers."""

import ctypes
import sys

import numpy as np
import pytest

import oarlock
import processes
from oarlock.runtime.linking import openblas

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")

PROGRAM = """
import ctypes, hashlib, os, sys, threading
import numpy as np, oarlock

random = np.random.default_rng(0)
REAL = random.random((400, 400))
COMPLEX = REAL + 1j * random.random((400, 400))
DOMINANT = 400 * np.eye(400)

@oarlock.jit.to_static
def factors(a):
    la = np.linalg
    return (
        la.inv(a), la.slogdet(a)[1], la.cholesky(a + DOMINANT), la.eigh(a)[1], la.eigvalsh(a), la.svd(a)[0],
        la.qr(a)[0], la.lstsq(a, a[::-1])[0],
    )

def digest(*arrays):
    return hashlib.sha256(b"".join(x.tobytes() for x in arrays)).hexdigest()

def ours():
    return digest(*factors(REAL), *factors(COMPLEX))

def theirs():
    import scipy.linalg
    return digest(*(x for la in (np.linalg, scipy.linalg) for x in (la.inv(REAL), la.svdvals(REAL))))

def loaded_openblas():
    paths = {line.split()[-1] for line in open("/proc/self/maps")}
    return [ctypes.CDLL(path) for path in paths if "openblas64" in os.path.basename(path)]
"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    (folder := tmp_path_factory.mktemp("lapack")).joinpath("program.py").write_text(PROGRAM)
    return lambda *lines, **environment: processes.run(
        "\n".join(["from program import *", *lines]), folder, **environment
    )


@pytest.fixture(scope="module")
def alone(run):
    return run("print(ours())", OPENBLAS_NUM_THREADS=1, OARLOCK_NUM_THREADS=1)


def test_neither_side_notices_the_other_in_either_order(run, alone):
    theirs = run("print(theirs())")
    assert run("print(ours(), theirs(), ours())").split() == [alone, theirs, alone]
    assert run("print(theirs(), ours(), theirs())").split() == [theirs, alone, theirs]


def test_no_symbol_is_published():
    oarlock.jit.to_static(lambda a: np.linalg.inv(a))(np.eye(2))
    names = "scipy_dgesv_", "scipy_dgesv_64_", "oar_entry", "LLVMContextCreate", "mlirContextCreate"
    assert not [name for name in names if hasattr(ctypes.CDLL(None), name)]


def test_another_user_of_the_same_package_keeps_its_threads(run, alone):
    """Its import publishes the very symbols that our library uses inside."""
    assert run(
        "from scipy_openblas64 import dll",
        "dll.scipy_openblas_set_num_threads64_(3)",
        "print(ours(), dll.scipy_openblas_get_num_threads64_())",
    ).split() == [alone, "3"]


@on_linux
def test_raising_every_librarys_thread_count_changes_no_bit(run, alone):
    """As `threadpoolctl.threadpool_limits` does."""
    raised = "for library in loaded_openblas(): library.scipy_openblas_set_num_threads64_(3)"
    assert run("ours()", raised, "print(ours())", OARLOCK_NUM_THREADS=3) == alone


@on_linux
def test_it_starts_no_thread_and_leaves_the_affinity(run):
    state = "print(len(os.listdir('/proc/self/task')), os.sched_getaffinity(0))"
    before, after = run(state, "ours()", state, OARLOCK_NUM_THREADS=1).splitlines()
    assert before == after


def test_threads_with_small_stacks_call_it_at_once(run, alone):
    printed = run(
        "from concurrent.futures import ThreadPoolExecutor",
        "threading.stack_size(256 << 10)",
        "print(*set(ThreadPoolExecutor(3).map(lambda _: ours(), range(3))))",
    )
    assert printed == alone


def test_a_workspace_can_have_more_than_2_to_the_31_elements():
    """LAPACK is only asked for the size: the factorisation itself would take 38 GB."""
    rows, size, integers = 40_000, ctypes.c_double(), ctypes.c_int64()
    query = ctypes.CFUNCTYPE(*[ctypes.c_int64] * 12)(openblas.address("LAPACKE_dsyevd_work"))
    status = query(102, *b"VL", rows, 0, rows, 0, ctypes.addressof(size), -1, ctypes.addressof(integers), -1)
    assert status == 0 and size.value > 2 * rows**2


def test_factors_too_large_to_count_are_refused():
    with pytest.raises(MemoryError, match="at most"):
        oarlock.jit.to_static(lambda a: np.linalg.qr(a, "complete"))(np.empty((2**31, 0)))
