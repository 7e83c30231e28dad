"""Forms fused kernels, for any target.

A tensor op computes nothing when it is visited. It yields a `Tensor`: a shape, and a function from an
index to the scalar expression for that element. Only when memory is needed does the `Scheduler` turn
a tensor, and all that it can absorb, into one kernel.

`transpose-operands` and `split-reductions` are passes over the launches that this leaves.
"""
