"""Normalisations, losses, activations, pairwise distances and chains of math functions.

They call `np.max(x)` and not `x.max()`, so that the peers run the same source with `np` bound to their own.
"""

import numpy as np
from scipy.special import erf

from programs.cases import register


def softmax(x):
    e = np.exp(x - np.max(x, axis=-1, keepdims=True))
    return e / np.sum(e, axis=-1, keepdims=True)


def layer_norm(x, gain, bias):
    mean = np.mean(x, axis=-1, keepdims=True)
    variance = np.var(x, axis=-1, keepdims=True)
    return (x - mean) / np.sqrt(variance + 1e-5) * gain + bias


def standardise(x):
    return (x - np.mean(x, axis=0)) / np.std(x, axis=0)


def cross_entropy(logits, labels):
    shifted = logits - np.max(logits, axis=1, keepdims=True)
    log_odds = shifted - np.log(np.sum(np.exp(shifted), axis=1, keepdims=True))
    return -np.mean(log_odds[np.arange(logits.shape[0]), labels])


def huber_loss(predicted, wanted):
    error = np.abs(predicted - wanted)
    return np.mean(np.where(error < 1, 0.5 * error**2, error - 0.5))


def gelu(x):
    return 0.5 * x * (1 + np.tanh(0.7978845608 * (x + 0.044715 * x**3)))


def distances(a, b):
    return np.sqrt(np.sum((a[:, None] - b[None]) ** 2, axis=-1))


def haversine(lat1, lon1, lat2, lon2):
    a = np.sin((lat2 - lat1) / 2) ** 2 + np.cos(lat1) * np.cos(lat2) * np.sin((lon2 - lon1) / 2) ** 2
    return 2 * 6371.0 * np.arctan2(np.sqrt(a), np.sqrt(1 - a))


def _options(given, n):
    return (
        given.uniform(n, low=10, high=50),
        given.uniform(n, low=10, high=50),
        given.uniform(n, low=1, high=2),
    )


def black_scholes(price, strike, years):
    rate, volatility = 0.03, 0.2
    spread = volatility * np.sqrt(years)
    d1 = (np.log(price / strike) + (rate + 0.5 * volatility**2) * years) / spread
    d2 = d1 - spread
    n1, n2 = 0.5 + 0.5 * erf(d1 * 0.5**0.5), 0.5 + 0.5 * erf(d2 * 0.5**0.5)
    return price * n1 - strike * np.exp(-rate * years) * n2


register(softmax, lambda g, n, width: (g.normal(n, width),), small=(16, 50), large=(512, 1000))
register(
    layer_norm, lambda g, n, d: (g.normal(n, d), g.normal(d), g.normal(d)), small=(8, 50), large=(2000, 768)
)
register(standardise, lambda g, n, width: (g.normal(n, width),), small=(100, 5), large=(50_000, 27))
register(
    cross_entropy,
    lambda g, n, classes: (g.normal(n, classes), g.integers(classes, n)),
    small=(32, 10),
    large=(4001, 250),
)
register(huber_loss, lambda g, n: (g.normal(n), g.normal(n)), small=(300,), large=(1_000_003,))
register(gelu, lambda g, n: (g.normal(n),), small=(1000,), large=(1_000_001,))
register(
    distances, lambda g, n, m, d: (g.normal(n, d), g.normal(m, d)), small=(30, 21, 3), large=(500, 601, 16)
)
register(
    haversine,
    lambda g, n: [g.uniform(n, low=-1.2, high=1.2) for _ in range(4)],
    small=(100,),
    large=(300_001,),
)
register(black_scholes, _options, small=(100,), large=(300_001,))
