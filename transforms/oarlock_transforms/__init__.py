"""IR to IR: clean-up, fusion, buffer planning and lowering to LLVM. `passes` names them all."""
