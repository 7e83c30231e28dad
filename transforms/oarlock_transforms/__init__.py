"""IR to IR: clean-up, fusion, buffer planning and lowering to LLVM. `passes` names them all."""

import oarlock_dialect.install_path  # noqa: F401  (it must come before `mlir.dialects`)
