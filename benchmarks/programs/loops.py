"""Solvers, fixed points, stencils, clustering, particles, recurrent cells and dynamic programming."""

import numpy as np

from programs.cases import register


def _positive_definite(given, n):
    root = given.normal(n, n, scale=n**-0.5)
    return root @ root.T + np.eye(n, dtype=given.dtype) / 8, given.normal(n), 1e-10


def conjugate_gradient(a, b, tolerance):
    x = np.zeros_like(b)
    r = b.copy()
    p = b.copy()
    error = r @ r
    while error > tolerance:
        ap = a @ p
        step = error / (p @ ap)
        x += step * p
        r -= step * ap
        previous, error = error, r @ r
        p = r + error / previous * p
    return x


def _links(given, n):
    links = np.roll(np.eye(n, dtype=given.dtype), 1, axis=0) + (given.uniform(n, n) < 1 / n)
    return links / links.sum(axis=0), 1e-5


def pagerank(links, tolerance):
    n = len(links)
    rank = np.ones(n, links.dtype) / n
    while True:
        new = 0.85 * (links @ rank) + 0.15 / n
        if np.abs(new - rank).sum() < tolerance:
            return new
        rank = new


def kepler(mean_anomaly, eccentricity, tolerance):
    anomaly = mean_anomaly.copy()
    for _ in range(50):
        step = (anomaly - eccentricity * np.sin(anomaly) - mean_anomaly) / (
            1 - eccentricity * np.cos(anomaly)
        )
        anomaly -= step
        if np.abs(step).max() < tolerance:
            break
    return anomaly


def _plate(given, n):
    plate = np.zeros((n, n), given.dtype)
    plate[0] = 1
    return plate, 0.003


def jacobi(u, tolerance):
    change = np.inf
    while change > tolerance:
        new = u.copy()
        new[1:-1, 1:-1] = 0.25 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:])
        change = np.abs(new - u).max()
        u = new
    return u


def heat(start, steps):
    u = start.copy()
    for _ in range(steps):
        u[1:-1] += 0.2 * (u[:-2] - 2 * u[1:-1] + u[2:])
    return u


def _clusters(given, n, width, count):
    centres = given.normal(count, width, scale=4)
    points = centres[np.arange(n) % count] + given.normal(n, width)
    return points, points[:count].copy(), 5


def k_means(points, start, rounds):
    centres = start.copy()
    for _ in range(rounds):
        labels = ((points[:, None, :] - centres[None, :, :]) ** 2).sum(axis=2).argmin(axis=1)
        for k in range(len(centres)):
            centres[k] = points[labels == k].mean(axis=0)
    return centres


def _bodies(given, n, steps):
    return given.normal(n, 3), given.normal(n, 3), given.uniform(n) / n, steps


def gravity(position, velocity, mass, steps):
    for _ in range(steps):
        apart = position[None, :, :] - position[:, None, :]
        pull = mass * ((apart**2).sum(axis=2) + 0.1) ** -1.5
        velocity = velocity + 0.01 * (apart * pull[:, :, None]).sum(axis=1)
        position = position + 0.01 * velocity
    return position


def _fading(given, steps, width, hidden):
    inputs = given.normal(steps, width)
    inputs[steps * 3 // 4 :] = 0
    return inputs, given.normal(hidden, hidden, scale=0.5 * hidden**-0.5), given.normal(width, hidden) / width


def recurrent(inputs, w, u):
    h = np.zeros(len(w), inputs.dtype)
    for x in inputs:
        h = np.tanh(w @ h + x @ u)
        if np.abs(h).max() < 1e-3:
            break
    return h


def _chain(given, steps, states):
    return np.log(given.uniform(states, states, low=0.01)), np.log(given.uniform(steps, states, low=0.01))


def viterbi(transitions, emissions):
    score = emissions[0]
    for t in range(1, len(emissions)):
        score = (score[:, None] + transitions).max(axis=0) + emissions[t]
    return score


def time_warping(a, b):
    cost = np.full((len(a) + 1, len(b) + 1), np.inf, a.dtype)
    cost[0, 0] = 0
    for i in range(len(a)):
        for j in range(len(b)):
            cost[i + 1, j + 1] = abs(a[i] - b[j]) + min(cost[i, j], cost[i, j + 1], cost[i + 1, j])
    return cost[-1, -1]


def _labelled(given, n, width, steps):
    x = given.normal(n, width)
    return x, (x @ given.normal(width) > 0).astype(given.dtype), steps


def logistic_regression(x, y, steps):
    w = np.zeros(x.shape[1], x.dtype)
    for _ in range(steps):
        p = 1 / (1 + np.exp(-(x @ w)))
        w -= 0.5 * (x.T @ (p - y)) / len(y)
    return w


register(conjugate_gradient, _positive_definite, small=(64,), large=(701,))
register(pagerank, _links, small=(30,), large=(1000,))
register(
    kepler,
    lambda g, n: (g.uniform(n, high=6.28), g.uniform(n, high=0.7), 1e-5),
    small=(50,),
    large=(100_003,),
)
register(jacobi, _plate, small=(30,), large=(500,))
register(heat, lambda g, n, steps: (g.normal(n), steps), small=(101, 100), large=(100_001, 100))
register(k_means, _clusters, small=(150, 2, 3), large=(20_000, 10, 8))
register(gravity, _bodies, small=(10, 50), large=(500, 4))
register(recurrent, _fading, small=(80, 10, 24), large=(200, 100, 384))
register(viterbi, _chain, small=(100, 6), large=(300, 150))
register(time_warping, lambda g, n, m: (g.normal(n), g.normal(m)), small=(30, 37), large=(300, 311))
register(logistic_regression, _labelled, small=(100, 5, 100), large=(10_000, 50, 30))
