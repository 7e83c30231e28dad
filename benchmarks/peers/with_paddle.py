"""PaddlePaddle's `to_static`, on tensors and without gradients."""

import os

import numpy as np
import paddle
from paddle.nn import functional as F

from peers import stepwise
from peers.namespaces import driven_from_python, like_numpy, rebound

paddle.set_grad_enabled(False)
paddle.base.core.set_num_threads(len(os.sched_getaffinity(0)))


def _with_interior(u, new):
    axes = list(range(u.ndim))
    return paddle.slice_scatter(u, new, axes, [1] * u.ndim, [size - 1 for size in u.shape], [1] * u.ndim)


def _reduction(function, **options):
    def reduce(x, axis=None, keepdims=False):
        return function(x, axis=axis, keepdim=keepdims, **options)

    return reduce


def _maximum(x, least):
    return paddle.clip(x, least)


NAMESPACE = like_numpy(
    paddle,
    max=_reduction(paddle.max),
    sum=_reduction(paddle.sum),
    mean=_reduction(paddle.mean),
    var=_reduction(paddle.var, unbiased=False),
    std=_reduction(paddle.std, unbiased=False),
    maximum=_maximum,
    arctan2=paddle.atan2,
    astype=paddle.cast,
    with_interior=_with_interior,
)


def convolution(images, filters, bias):
    return F.relu(F.conv2d(images, filters, bias))


def _compiled(function):
    return paddle.jit.to_static(function, full_graph=True)


def prepare(case, arguments):
    if case.program == "time_warping":
        return None
    tensors = [paddle.to_tensor(x) if isinstance(x, np.ndarray) else x for x in arguments]
    if hasattr(stepwise, case.program):
        return driven_from_python(getattr(stepwise, case.program), NAMESPACE, _compiled), tensors
    function = convolution if case.program == "convolution" else case.function
    return _compiled(rebound(function, NAMESPACE)), tensors
