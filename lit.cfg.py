"""Configuration for the `.mlir` tests, which run `oarlock opt` and match its output with FileCheck."""

import os
import sys
import tempfile
from pathlib import Path

import lit.formats
import llvm

config = globals()["config"]
config.name = "oarlock"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir"]
config.test_source_root = str(Path(__file__).parent / "test" / "lit")
config.test_exec_root = str(Path(tempfile.gettempdir()) / f"oarlock-lit-{os.getuid()}")
tools = [Path(sys.executable).parent, Path(llvm.__file__).parent / "bin"]
config.environment["PYTHONPATH"] = os.environ.get("PYTHONPATH", "")
config.environment["PATH"] = os.pathsep.join([*map(str, tools), os.environ["PATH"]])
