"""The `oar` dialect: its types and its ops. The IRDL definition is generated from them."""

import oarlock_dialect.install_path  # noqa: F401  (it must come before `mlir.dialects`)
