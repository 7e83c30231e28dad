"""Lets MLIR's bindings be imported from a folder whose name is not UTF-8, such as a project's own `.venv`.

Each of their dialect modules passes its `__file__` to a function that takes only UTF-8. That function serves
locations made from Python's stack, which Oarlock does not use.
"""

from mlir._mlir_libs import _mlir

if not _mlir.__file__.isprintable():
    type(_mlir.globals).register_traceback_file_exclusion = lambda self, file: None
