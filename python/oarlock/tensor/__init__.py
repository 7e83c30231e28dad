"""`Tensor`, and PaddlePaddle's functions on tensors and arrays. Each is plain NumPy, run eagerly or compiled."""

from oarlock.tensor import methods  # noqa: F401  (adds them to the class)
from oarlock.tensor.core import Tensor

__all__ = ["Tensor"]
