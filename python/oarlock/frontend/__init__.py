"""Python source to `oar` IR, by partial evaluation.

What is known at compile time is a real Python object and is simply computed. What is known only at run
time is an SSA value, and operations on it emit ops.
"""

import oarlock_dialect.install_path  # noqa: F401  (it must come before `mlir.dialects`)
