"""The Loops programs without mutation, split into a start and a step, for JAX, PyTorch and Paddle.

`np` is rebound to the peer's namespace. `start` takes the program's arguments and gives the state. `step`
takes the state and then the arguments, and gives the next state, whose first item is the result. With `iterations`,
the loop is counted. Otherwise the step also gives whether to go on.
"""

import numpy as np


class Loop:
    iterations = None


class conjugate_gradient(Loop):
    def start(a, b, tolerance):
        return np.zeros_like(b), b, b, np.sum(b * b)

    def step(x, r, p, previous, a, b, tolerance):
        ap = a @ p
        step = previous / np.sum(p * ap)
        x, r = x + step * p, r - step * ap
        error = np.sum(r * r)
        return x, r, r + error / previous * p, error, error > tolerance


class pagerank(Loop):
    def start(links, tolerance):
        return (np.ones_like(links[0]) / links.shape[0],)

    def step(rank, links, tolerance):
        new = 0.85 * (links @ rank) + 0.15 / links.shape[0]
        return new, np.sum(np.abs(new - rank)) >= tolerance


class kepler(Loop):
    def start(mean_anomaly, eccentricity, tolerance):
        return (mean_anomaly + 0,)

    def step(anomaly, mean_anomaly, eccentricity, tolerance):
        step = (anomaly - eccentricity * np.sin(anomaly) - mean_anomaly) / (
            1 - eccentricity * np.cos(anomaly)
        )
        return anomaly - step, np.max(np.abs(step)) >= tolerance


class jacobi(Loop):
    def start(u, tolerance):
        return (u + 0,)

    def step(u, start, tolerance):
        new = np.with_interior(u, 0.25 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]))
        return new, np.max(np.abs(new - u)) > tolerance


class Counted(Loop):
    def iterations(*arguments):
        return arguments[-1]


class heat(Counted):
    def start(start, steps):
        return (start + 0,)

    def step(u, start, steps):
        return (np.with_interior(u, u[1:-1] + 0.2 * (u[:-2] - 2 * u[1:-1] + u[2:])),)


class k_means(Counted):
    def start(points, start, rounds):
        return (start + 0,)

    def step(centres, points, start, rounds):
        labels = np.argmin(np.sum((points[:, None, :] - centres[None, :, :]) ** 2, axis=2), axis=1)
        members = np.astype(labels[None, :] == np.arange(centres.shape[0])[:, None], points.dtype)
        return (members @ points / np.sum(members, axis=1, keepdims=True),)


class gravity(Counted):
    def start(position, velocity, mass, steps):
        return position + 0, velocity + 0

    def step(position, velocity, first_position, first_velocity, mass, steps):
        apart = position[None, :, :] - position[:, None, :]
        pull = mass * (np.sum(apart**2, axis=2) + 0.1) ** -1.5
        velocity = velocity + 0.01 * np.sum(apart * pull[:, :, None], axis=1)
        return position + 0.01 * velocity, velocity


class recurrent(Loop):
    def start(inputs, w, u):
        return np.zeros_like(w[0]), np.arange(1)

    def step(h, t, inputs, w, u):
        h = np.tanh(w @ h + inputs[t][0] @ u)
        return h, t + 1, (np.max(np.abs(h)) >= 1e-3) & (t[0] + 1 < inputs.shape[0])


class viterbi(Loop):
    def iterations(transitions, emissions):
        return emissions.shape[0] - 1

    def start(transitions, emissions):
        return emissions[0] + 0, np.arange(1) + 1

    def step(score, t, transitions, emissions):
        return np.max(score[:, None] + transitions, axis=0) + emissions[t][0], t + 1


class logistic_regression(Counted):
    def start(x, y, steps):
        return (np.zeros_like(x[0]),)

    def step(w, x, y, steps):
        p = 1 / (1 + np.exp(-(x @ w)))
        return (w - 0.5 * ((p - y) @ x) / y.shape[0],)
