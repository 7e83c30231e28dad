"""Calls of the C library's functions, through ctypes and cffi."""

import ctypes
import ctypes.util
import errno
import gc
import importlib
import shutil
import threading
import warnings
import weakref
from ctypes import POINTER, byref, c_double, c_float, c_int, c_size_t, c_uint16, c_void_p

import numpy as np
import pytest

from oarlock import CompileError, jit
from oracle import check, normal

MATH, C = ctypes.CDLL(ctypes.util.find_library("m")), ctypes.CDLL(ctypes.util.find_library("c"))
VECTOR = np.ctypeslib.ndpointer(np.float64, 1, flags="C_CONTIGUOUS")


def declared(function, restype, *argtypes):
    function.restype, function.argtypes = restype, argtypes
    return function


declared(MATH.ldexp, c_double, c_double, c_int)
declared(MATH.frexp, c_double, c_double, POINTER(c_int))
declared(MATH.modf, c_double, c_double, POINTER(c_double))
declared(MATH.fmaxf, c_float, c_float, c_float)
declared(C.htons, c_uint16, c_uint16)
declared(C.memchr, c_void_p, c_void_p, c_int, c_size_t)
copy = declared(C.memmove, None, VECTOR, c_void_p, c_size_t)


def test_scalars_and_references():
    def parts(x, n):
        exponent, total = c_int(), 0.0
        for i in range(len(x)):
            total += MATH.ldexp(MATH.frexp(x[i], byref(exponent)), exponent.value + 1)
            total += MATH.modf(total, x[i:].ctypes.data_as(POINTER(c_double)))
        return total, MATH.fmaxf(n, c_float(0.1)), C.htons(n), C.abs(-n), C.memchr(x.ctypes, 7, 0)

    check(parts, (normal(5) * 9, 70_000), (normal(5), -3))


def test_a_call_is_ordered_with_reads_and_writes():
    def shifted(x, source):
        before, made = x * 2, source + 1
        made[0] = 5
        for _ in range(2):
            copy(x, made.ctypes.data, 16)
            made += x[::-1]
        return before, x.sum(), made

    compiled = check(shifted, (normal(4), normal(4, seed=1)))
    with pytest.raises(ctypes.ArgumentError, match="C_CONTIGUOUS"):
        compiled(normal(8)[::2], normal(4))


def test_new_types_are_seen():
    function = declared(ctypes.CDLL(None).abs, c_int, c_int)
    compiled = check(call := lambda n: function(n), (-70_000,))
    function.restype = c_uint16
    check(call, (-70_000,), compiled=compiled)


def test_other_threads_run_during_a_call():
    semaphore = np.zeros(8, np.int64)
    C.sem_init(semaphore.ctypes, 0, 1)
    wait = jit.to_static(lambda memory: C.sem_wait(memory.ctypes))
    assert wait(semaphore) == 0
    threading.Timer(0.05, C.sem_post, [semaphore.ctypes]).start()
    assert wait(semaphore) == 0


def test_refusals(tmp_path):
    in_python = ctypes.CFUNCTYPE(c_int, c_int)(abs)
    for function, cause in [
        (lambda x: in_python(1), "needs the interpreter"),
        (lambda x: MATH.ldexp(1.0, x[0, 0]), "cannot be converted"),
        (lambda x: copy(x, None, 0), "argument 1"),
        (lambda x: x.ctypes.data % 64 == 0, "only be given to a C function"),
        (lambda x: x.ctypes.data == x.ctypes.data, "only be given to a C function"),
        (lambda x: x.ctypes.data, "cannot"),
        (lambda x: C.memchr((x.T * 2).ctypes, 0, 1), "another order"),
    ]:
        with pytest.raises(CompileError, match=cause):
            jit.to_static(function)(normal(2, 3))
    compiled = check(lambda n: C.abs(n), (-1,))
    with pytest.raises(CompileError, match=r"(?s)test_c_calls.py:\d+:\d+: error: .*cannot be saved"):
        jit.save(compiled, tmp_path / "program")


DECLARATIONS = "double frexp(double, int *); double modf(double, double *); void bzero(void *, size_t);"


@pytest.mark.parametrize("mode", ["abi", "api"])
def test_cffi(mode, tmp_path, monkeypatch):
    ffi = pytest.importorskip("cffi").FFI()
    ffi.cdef(DECLARATIONS)
    if mode == "abi":
        lib = ffi.dlopen(None)
    else:
        if not shutil.which("cc"):
            pytest.skip("there is no C compiler")
        pytest.importorskip("setuptools")
        ffi.set_source("_wrapped", "#include <math.h>\n#include <strings.h>", extra_compile_args=["-O0"])
        ffi.compile(str(tmp_path))
        monkeypatch.syspath_prepend(tmp_path)
        module = importlib.import_module("_wrapped")
        ffi, lib = module.ffi, module.lib
    frexp = lib.frexp

    def parts(x, count):
        exponent = ffi.new("int *")
        fraction = frexp(x[0], exponent) + lib.modf(7.5, ffi.from_buffer("double[]", x))
        lib.modf(2, ffi.cast("double *", x[1:].ctypes.data))
        lib.bzero(ffi.from_buffer(x[2:]), count)
        lib.bzero(ffi.NULL, 0)
        return fraction, exponent[0]

    check(parts, (normal(4) * 99, 8), (normal(4), -1), lambda: (normal(8)[::2], 0))


declared(C.strtok, c_void_p, c_void_p, c_void_p)
COMMA = np.uint8([44, 0])


def next_field():
    """It writes a zero over the next comma, through the pointer that `strtok` has kept."""
    return C.strtok(None, COMMA.ctypes) is not None


def fields(count):
    return np.uint8([7, 44] * count + [0])


def test_c_reaches_an_array_that_it_was_given_before_the_call():
    def cut(text):
        before, sums = text * 2, 0
        for _ in range(2):
            sums = sums * 1000 + int(text[3]) + next_field() + int(text[3])
        return before, sums, text + 1

    def begun():
        C.strtok((text := fields(5)).ctypes, COMMA.ctypes)
        return (text,)

    check(cut, begun)


def test_an_array_lasts_while_a_variable_or_a_list_holds_it():
    def counted(text, rounds):
        found, held = 0, []
        for _ in range(rounds):
            copied = text.copy()
            found += C.abs(-1)  # At first, `previous` has no array.
            previous = copied  # noqa: F841
            C.strtok(copied.ctypes, COMMA.ctypes)
            found += next_field()
        filler = np.zeros(len(text), np.uint8)  # It would take the place of an array that was freed.
        filler[0] = found
        found += next_field()
        for _ in range(rounds):
            held.append(text.copy())
        C.strtok(held[0].ctypes, COMMA.ctypes)
        before = held[0] + 0
        other = np.zeros(len(text), np.uint8)
        other[0] = found
        while next_field():
            found += 1
        return found, before, filler, other

    check(counted, (fields(3000), 2), (fields(4), 3))


def test_c_reaches_an_array_that_was_returned():
    @jit.to_static(full_graph=True)
    def begin(text):
        made = text + 0
        C.strtok(made.ctypes, COMMA.ctypes)
        return made

    text = begin(fields(2))
    assert next_field() and text.tolist() == [7, 0, 7, 0, 0]


@pytest.mark.interpreter
def test_an_array_outlasts_the_piece_that_made_it():
    def counted(text):
        copied = text + 0
        for i in range(0, len(text) - 1, 2):
            copied[i] += 1
        C.strtok(copied.ctypes, COMMA.ctypes)
        ctypes.get_errno()
        filler = np.zeros(len(text), np.uint8) + text[-1]
        filler[0] = 1
        return sum(1 for _ in iter(next_field, False)), filler

    with warnings.catch_warnings(action="ignore"):
        check(counted, *[(fields(30_000),)] * 2)


@pytest.mark.parametrize("maker", ["ctypes", "cffi"])
def test_a_callback_that_c_may_hold_is_refused(maker):
    def noted():
        pass

    if maker == "ctypes":
        callback = ctypes.CFUNCTYPE(None)(noted)
    else:
        callback = pytest.importorskip("cffi").FFI().callback("void()", noted)
    with pytest.raises(CompileError, match="may call back into"):
        jit.to_static(lambda n: C.abs(n))(1)
    del callback
    gc.collect()


def test_cffi_keeps_errno():
    ffi = pytest.importorskip("cffi").FFI()
    ffi.cdef("int close(int); int abs(int);")
    lib, ffi.errno = ffi.dlopen(None), 0
    assert jit.to_static(lambda n: lib.close(n) + lib.abs(n))(-1) == 0
    assert ffi.errno == errno.EBADF


@pytest.mark.interpreter
def test_a_piece_keeps_an_array_that_the_interpreter_gave_to_c():
    def counted(text):
        total = 0
        for i in range(len(text)):
            if i % 20_000 == 5:
                copied = text + 0
                C.strtok(copied.ctypes, b",")
                watched = weakref.ref(copied)
            total += int(text[i])
        return total, watched() is not None

    with warnings.catch_warnings(action="ignore"):
        check(counted, *[(fields(30_000),)] * 2)
