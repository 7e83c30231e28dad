"""Times Oarlock beside NumPy and `jax.jit` in one run, with every result checked."""

import tempfile
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np

import oarlock
from timing import best_seconds, readable

jax.config.update("jax_enable_x64", True)


def softmax(x):
    e = np.exp(x - x.max(axis=-1, keepdims=True))
    return e / e.sum(axis=-1, keepdims=True)


def conjugate_gradient(a, b):
    x, r, p = np.zeros_like(b), b, b
    error = r @ r
    while error > 1e-20:
        ap = a @ p
        step = error / (p @ ap)
        x, r = x + step * p, r - step * ap
        previous, error = error, r @ r
        p = r + error / previous * p
    return x


def conjugate_gradient_in_lax(a, b):
    def turn(state):
        x, r, p, previous = state
        ap = a @ p
        step = previous / (p @ ap)
        x, r = x + step * p, r - step * ap
        error = r @ r
        return x, r, r + error / previous * p, error

    return jax.lax.while_loop(lambda state: state[3] > 1e-20, turn, (jnp.zeros_like(b), b, b, b @ b))[0]


def product(a, b):
    return a @ b


def tanh(x):
    return np.tanh(x)


def programs():
    """Each is a name, the least speed-up wanted over NumPy, the source, JAX's version and the arguments."""
    rng = np.random.default_rng(0)

    def single(*shape):
        return rng.standard_normal(shape, dtype=np.float32)

    root = rng.standard_normal((64, 64))
    system = root @ root.T + 8 * np.eye(64), rng.standard_normal(64)
    yield "softmax, 512x1000 float32", 4, softmax, jax.nn.softmax, (single(512, 1000),)
    yield "conjugate gradient, 64x64 float64", 5, conjugate_gradient, conjugate_gradient_in_lax, system
    yield "product, 512x512x512 float32", 0.9, product, product, (single(512, 512), single(512, 512))
    yield "tanh, 3x6 float32", 0.5, tanh, jnp.tanh, (single(3, 6),)


def main():
    print("| Program | NumPy | jax.jit | Oarlock | Loaded | Over NumPy | Target | Over jax.jit |")
    print("| --- " * 8 + "|")
    for name, target, function, in_jax, args in programs():
        compiled, jitted, on_device = oarlock.jit.to_static(function), jax.jit(in_jax), jax.device_put(args)
        results = [compiled(*args), jitted(*on_device)]
        with tempfile.TemporaryDirectory() as folder:
            oarlock.jit.save(compiled, Path(folder) / "program")
            loaded = oarlock.jit.load(Path(folder) / "program")
        expected = function(*args)
        for result in (*results, loaded(*args)):
            np.testing.assert_allclose(result, expected, rtol=1e-4, atol=1e-5 * np.abs(expected).max())
        # The bare ufunc is the fair peer for a call: it has no Python frame around it.
        numpy_time = best_seconds(np.tanh if function is tanh else function, *args)
        jax_time = best_seconds(lambda *args, run=jitted: run(*args).block_until_ready(), *on_device)
        ours, ours_loaded = best_seconds(compiled, *args), best_seconds(loaded, *args)
        times = " | ".join(map(readable, (numpy_time, jax_time, ours, ours_loaded)))
        print(f"| {name} | {times} | {numpy_time / ours:.2f}x | {target}x | {jax_time / ours:.2f}x |")


if __name__ == "__main__":
    main()
