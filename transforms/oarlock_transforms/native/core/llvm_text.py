"""LLVM's text for a module, by MLIR's C API. The bindings' own function never frees it, which leaks each build."""

from __future__ import annotations

import ctypes

from mlir import ir
from mlir._mlir_libs import _mlirDialectsLLVM

_library = ctypes.PyDLL(
    _mlirDialectsLLVM.__file__
)  # Its symbols include those of the libraries that it loads.
_translate = ctypes.PYFUNCTYPE(ctypes.POINTER(ctypes.c_char), ctypes.c_void_p)(
    ("mlirTranslateModuleToLLVMIRToString", _library)
)
_free = ctypes.PYFUNCTYPE(None, ctypes.c_void_p)(("LLVMDisposeMessage", _library))
_pointer_in = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def llvm_text(module: ir.Module) -> str:
    text = _translate(_pointer_in(module.operation._CAPIPtr, b"mlir.ir.Operation._CAPIPtr"))
    try:
        return ctypes.string_at(text).decode()
    finally:
        _free(text)
