"""The peers on the GPU. Each gives a call that returns when the GPU is done, and its arguments there."""

import os

import numpy as np

from peers.namespaces import like_numpy, rebound

os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # JAX would take most of the memory for itself.


def _placed(arguments, place):
    return [place(x) if isinstance(x, np.ndarray) else x for x in arguments]


def _waiting(function, wait):
    def call(*arguments):
        result = function(*arguments)
        wait()
        return result

    return call


def in_torch(case, arguments):
    import torch

    from peers import with_torch

    torch.set_default_device("cuda")
    function, tensors = with_torch.prepare(case, _placed(arguments, lambda x: torch.from_numpy(x).cuda()))
    return _waiting(function, torch.cuda.synchronize), tensors


def in_jax(case, arguments):
    import jax

    from peers import with_jax

    jax.config.update("jax_default_matmul_precision", "highest")  # Its default for float32 is TF32.
    with jax.default_device(jax.devices("cuda")[0]):
        return with_jax.prepare(case, arguments)


def in_cupy(case, arguments):
    import cupy

    function = rebound(case.function, like_numpy(cupy, erf=None))
    return _waiting(function, cupy.cuda.Device().synchronize), _placed(arguments, cupy.asarray)


PEERS = {"torch.compile": in_torch, "jax.jit": in_jax, "CuPy": in_cupy}
