"""The least rewriting that Numba accepts.

It lacks `keepdims` and most `axis` arguments. It also widens a float32 array that meets a Python float, so
constants are cast to `real`, the array's own type.
"""

import math

import numba
import numpy as np


def pagerank(links, tolerance):
    n, real = len(links), links.dtype.type
    rank = np.ones(n, links.dtype) / real(n)
    while True:
        new = real(0.85) * (links @ rank) + real(0.15 / n)
        if np.abs(new - rank).sum() < tolerance:
            return new
        rank = new


def jacobi(u, tolerance):
    change, real = np.inf, u.dtype.type
    while change > tolerance:
        new = u.copy()
        new[1:-1, 1:-1] = real(0.25) * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:])
        change = np.abs(new - u).max()
        u = new
    return u


def heat(start, steps):
    u, real = start.copy(), start.dtype.type
    for _ in range(steps):
        u[1:-1] += real(0.2) * (u[:-2] - real(2) * u[1:-1] + u[2:])
    return u


def k_means(points, start, rounds):
    centres = start.copy()
    for _ in range(rounds):
        labels = ((points[:, None, :] - centres[None, :, :]) ** 2).sum(axis=2).argmin(axis=1)
        for k in range(len(centres)):
            members = points[labels == k]
            centres[k] = members.sum(axis=0) / len(members)
    return centres


def gravity(position, velocity, mass, steps):
    real = mass.dtype.type
    for _ in range(steps):
        apart = position[None, :, :] - position[:, None, :]
        pull = mass * ((apart**2).sum(axis=2) + real(0.1)) ** real(-1.5)
        velocity = velocity + real(0.01) * (apart * pull[:, :, None]).sum(axis=1)
        position = position + real(0.01) * velocity
    return position


def viterbi(transitions, emissions):
    score = emissions[0].copy()
    for t in range(1, len(emissions)):
        paths = score[:, None] + transitions
        for state in range(len(score)):
            score[state] = paths[:, state].max() + emissions[t, state]
    return score


def logistic_regression(x, y, steps):
    w, real = np.zeros(x.shape[1], x.dtype), x.dtype.type
    for _ in range(steps):
        p = real(1) / (real(1) + np.exp(-(x @ w)))
        w -= real(0.5) * (x.T @ (p - y)) / real(len(y))
    return w


def softmax(x):
    result = np.empty_like(x)
    for i in range(len(x)):
        e = np.exp(x[i] - x[i].max())
        result[i] = e / e.sum()
    return result


def layer_norm(x, gain, bias):
    result, real = np.empty_like(x), x.dtype.type
    for i in range(len(x)):
        result[i] = (x[i] - real(x[i].mean())) / real(np.sqrt(x[i].var() + 1e-5)) * gain + bias
    return result


def standardise(x):
    count = x.dtype.type(len(x))
    centred = x - x.sum(axis=0) / count
    return centred / np.sqrt((centred**2).sum(axis=0) / count)


def cross_entropy(logits, labels):
    total = 0.0
    for i in range(len(logits)):
        shifted = logits[i] - logits[i].max()
        total -= shifted[labels[i]] - np.log(np.exp(shifted).sum())
    return total / len(logits)


def gelu(x):
    real = x.dtype.type
    return real(0.5) * x * (real(1) + np.tanh(real(0.7978845608) * (x + real(0.044715) * x**3)))


def distances(a, b):
    return np.sqrt(np.sum((a[:, None] - b[None]) ** 2, axis=2))


def haversine(lat1, lon1, lat2, lon2):
    real, two = lat1.dtype.type, lat1.dtype.type(2)
    a = np.sin((lat2 - lat1) / two) ** 2 + np.cos(lat1) * np.cos(lat2) * np.sin((lon2 - lon1) / two) ** 2
    return real(2 * 6371.0) * np.arctan2(np.sqrt(a), np.sqrt(real(1) - a))


@numba.vectorize
def _erf(x):
    return math.erf(x)


def black_scholes(price, strike, years):
    real = price.dtype.type
    rate, volatility, half, root = real(0.03), real(0.2), real(0.5), real(0.5**0.5)
    spread = volatility * np.sqrt(years)
    d1 = (np.log(price / strike) + (rate + half * volatility * volatility) * years) / spread
    d2 = d1 - spread
    return price * (half + half * _erf(d1 * root)) - strike * np.exp(-rate * years) * (
        half + half * _erf(d2 * root)
    )


def perceptron(x, w1, b1, w2, b2):
    return np.maximum(x @ w1 + b1, x.dtype.type(0)) @ w2 + b2


def gated_layer(x, gate, up, down):
    opened = x @ gate.T
    return (opened / (x.dtype.type(1) + np.exp(-opened)) * (x @ up.T)) @ down.T


_softmax = numba.njit(softmax)


def attention(q, k, v):
    result = np.empty_like(q)
    for head in range(len(q)):
        result[head] = _softmax(q[head] @ k[head].T * q.dtype.type(q.shape[-1] ** -0.5)) @ v[head]
    return result


def convolution(images, filters, bias):
    count, _, height, width = filters.shape
    windows = np.lib.stride_tricks.sliding_window_view(images, (height, width), axis=(2, 3))
    batch, _, rows, columns = windows.shape[:4]
    result = np.empty((batch, count, rows * columns), images.dtype)
    for n in range(batch):
        patches = windows[n].transpose(0, 3, 4, 1, 2).copy().reshape(-1, rows * columns)
        result[n] = np.maximum(filters.reshape(count, -1) @ patches + bias[:, None], images.dtype.type(0))
    return result.reshape(batch, count, rows, columns)
