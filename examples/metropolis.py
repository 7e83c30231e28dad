"""A Metropolis sampler in plain NumPy. Compiled, it walks the very chain that NumPy does.

python examples/metropolis.py
"""

import numpy as np


def log_posterior(mean, log_spread, data):
    """Of a normal distribution's parameters, under a flat prior."""
    total = 0.0
    for x in data:
        total += (x - mean) ** 2
    return -len(data) * log_spread - 0.5 * total * np.exp(-2 * log_spread)


def metropolis(data, steps, stride, rng):
    chain = np.empty((steps, 2))
    mean, log_spread, accepted = 0.0, 0.0, 0
    current = log_posterior(mean, log_spread, data)
    for step in range(steps):
        new_mean, new_log_spread = rng.normal(mean, stride), rng.normal(log_spread, stride)
        proposed = log_posterior(new_mean, new_log_spread, data)
        if np.log(rng.random()) < proposed - current:
            mean, log_spread, current = new_mean, new_log_spread, proposed
            accepted += 1
        chain[step, 0], chain[step, 1] = mean, log_spread
    return chain, accepted / steps


def arguments(steps=20_000):
    return np.random.default_rng(0).normal(3, 2, 20), steps, 0.4, np.random.default_rng(1)


def main():
    import oarlock

    chain, acceptance = oarlock.jit.to_static(metropolis, full_graph=True)(*arguments())
    mean, log_spread = chain[1000:].mean(axis=0)
    print(f"mean {mean:.2f}, spread {np.exp(log_spread):.2f}, {acceptance:.0%} of proposals accepted")
    print("same chain as NumPy:", np.array_equal(chain, metropolis(*arguments())[0]))


if __name__ == "__main__":
    main()
