"""The `form-kernels` pass: a rule for each op of a program."""
