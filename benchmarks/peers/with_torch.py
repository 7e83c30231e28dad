"""`torch.compile` at fixed shapes, on tensors and without gradients."""

import numpy as np
import torch
from torch.nn import functional as F

from peers import stepwise
from peers.namespaces import driven_from_python, interior, like_numpy, rebound

torch.set_grad_enabled(False)


def _with_interior(u, new):
    result = u.clone()
    result[interior(u)] = new
    return result


NAMESPACE = like_numpy(
    torch,
    max=lambda x, axis=(), keepdims=False: torch.amax(x, axis, keepdims),
    var=lambda x, axis, keepdims=False: torch.var(x, axis, correction=0, keepdim=keepdims),
    std=lambda x, axis: torch.std(x, axis, correction=0),
    maximum=torch.clamp_min,
    astype=lambda x, dtype: x.to(dtype),
    with_interior=_with_interior,
)


def convolution(images, filters, bias):
    return F.relu(F.conv2d(images, filters, bias))


def attention(q, k, v):
    return F.scaled_dot_product_attention(q[None], k[None], v[None])[0]


def _compiled(function):
    return torch.compile(function, dynamic=False, fullgraph=True)


def prepare(case, arguments):
    if case.program == "time_warping":
        return None
    torch.compiler.reset()
    tensors = [torch.from_numpy(x) if isinstance(x, np.ndarray) else x for x in arguments]
    if hasattr(stepwise, case.program):
        return driven_from_python(getattr(stepwise, case.program), NAMESPACE, _compiled), tensors
    own = {"convolution": convolution, "attention": attention}
    return _compiled(rebound(own.get(case.program, case.function), NAMESPACE)), tensors
