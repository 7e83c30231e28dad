"""`jax.jit`, with each loop in `lax`. The arguments are on the device before the clock starts."""

import jax
import jax.numpy as jnp
from jax import lax

from peers import stepwise
from peers.namespaces import interior, like_numpy, rebound

jax.config.update("jax_enable_x64", True)
NAMESPACE = like_numpy(
    jnp, erf=jax.scipy.special.erf, with_interior=lambda u, new: u.at[interior(u)].set(new)
)


def time_warping(a, b):
    def row(above, x):
        def cell(left, pair):
            cost = pair[0] + jnp.minimum(pair[1], left)
            return cost, cost

        costs = lax.scan(cell, edge[0], (jnp.abs(x - b), jnp.minimum(above[:-1], above[1:])))[1]
        return jnp.concatenate([edge, costs]), None

    edge = jnp.full(1, jnp.inf, a.dtype)
    return lax.scan(row, jnp.full(len(b) + 1, jnp.inf, a.dtype).at[0].set(0), a)[0][-1]


def convolution(images, filters, bias):
    return jnp.maximum(lax.conv(images, filters, (1, 1), "VALID") + bias[:, None, None], 0)


def _in_lax(loop):
    start, step = rebound(loop.start, NAMESPACE), rebound(loop.step, NAMESPACE)

    def counted(*arguments):
        iterations = loop.iterations(*arguments)
        return lax.fori_loop(0, iterations, lambda _, state: step(*state, *arguments), start(*arguments))[0]

    def conditional(*arguments):
        first = (*start(*arguments), True)
        return lax.while_loop(lambda state: state[-1], lambda state: step(*state[:-1], *arguments), first)[0]

    return counted if loop.iterations else conditional


def prepare(case, arguments):
    if hasattr(stepwise, case.program):
        function = _in_lax(getattr(stepwise, case.program))
    else:
        own = {"time_warping": time_warping, "convolution": convolution}
        function = rebound(own.get(case.program, case.function), NAMESPACE)
    numbers = [k for k, argument in enumerate(arguments) if isinstance(argument, (int, float))]
    jitted = jax.jit(function, static_argnums=numbers)
    placed = [argument if k in numbers else jax.device_put(argument) for k, argument in enumerate(arguments)]
    return lambda *given: jitted(*given).block_until_ready(), placed
