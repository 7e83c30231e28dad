"""The Loops programs rewritten as scalar loops for Numba, with no temporaries. Sums may be reordered."""

import numba
import numpy as np

from programs.loops import time_warping as time_warping

compile_loops = numba.njit(fastmath={"reassoc", "contract", "nsz", "arcp"}, error_model="numpy")


@compile_loops
def _dot(a, b):
    total = a.dtype.type(0)
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


def conjugate_gradient(a, b, tolerance):
    x, r, p, ap = np.zeros_like(b), b.copy(), b.copy(), np.empty_like(b)
    error = _dot(r, r)
    while error > tolerance:
        for i in range(len(b)):
            ap[i] = _dot(a[i], p)
        step = error / _dot(p, ap)
        for i in range(len(b)):
            x[i] += step * p[i]
            r[i] -= step * ap[i]
        previous, error = error, _dot(r, r)
        for i in range(len(b)):
            p[i] = r[i] + error / previous * p[i]
    return x


def pagerank(links, tolerance):
    n = len(links)
    rank, new = np.full(n, 1 / n, links.dtype), np.empty(n, links.dtype)
    while True:
        change = 0.0
        for i in range(n):
            new[i] = 0.85 * _dot(links[i], rank) + 0.15 / n
            change += abs(new[i] - rank[i])
        if change < tolerance:
            return new
        rank, new = new, rank


def kepler(mean_anomaly, eccentricity, tolerance):
    anomaly, one = mean_anomaly.copy(), mean_anomaly.dtype.type(1)
    for _ in range(50):
        moving = False
        for i in range(len(anomaly)):
            e, angle = eccentricity[i], anomaly[i]
            step = (angle - e * np.sin(angle) - mean_anomaly[i]) / (one - e * np.cos(angle))
            anomaly[i] -= step
            moving |= abs(step) >= tolerance
        if not moving:
            break
    return anomaly


def jacobi(start, tolerance):
    u, new, real, moving = start.copy(), start.copy(), start.dtype.type, 1
    while moving:
        moving = 0
        for i in range(1, u.shape[0] - 1):
            above, row, below, into = u[i - 1], u[i], u[i + 1], new[i]
            for j in range(u.shape[1] - 2):
                value = real(0.25) * (above[j + 1] + below[j + 1] + row[j] + row[j + 2])
                into[j + 1] = value
                moving += abs(value - row[j + 1]) > real(tolerance)
        u, new = new, u
    return u


def heat(start, steps):
    u, new, real = start.copy(), start.copy(), start.dtype.type
    for _ in range(steps):
        for i in range(len(u) - 2):
            new[i + 1] = u[i + 1] + real(0.2) * (u[i] - real(2) * u[i + 1] + u[i + 2])
        u, new = new, u
    return u


def k_means(points, start, rounds):
    centres, (count, width) = start.copy(), start.shape
    for _ in range(rounds):
        sums, members = np.zeros((count, width)), np.zeros(count)
        for i in range(len(points)):
            nearest, least = 0, np.inf
            for k in range(count):
                distance = points.dtype.type(0)
                for d in range(width):
                    distance += (points[i, d] - centres[k, d]) ** 2
                if distance < least:
                    nearest, least = k, distance
            members[nearest] += 1
            for d in range(width):
                sums[nearest, d] += points[i, d]
        for k in range(count):
            for d in range(width):
                centres[k, d] = sums[k, d] / members[k]
    return centres


def gravity(position, velocity, mass, steps):
    at, speed, real = position.T.copy(), velocity.T.copy(), mass.dtype.type
    for _ in range(steps):
        for i in range(len(mass)):
            ax = ay = az = real(0)
            for j in range(len(mass)):
                dx, dy, dz = at[0, j] - at[0, i], at[1, j] - at[1, i], at[2, j] - at[2, i]
                square = dx * dx + dy * dy + dz * dz + real(0.1)
                pull = mass[j] / (square * np.sqrt(square))
                ax, ay, az = ax + dx * pull, ay + dy * pull, az + dz * pull
            speed[0, i] += real(0.01) * ax
            speed[1, i] += real(0.01) * ay
            speed[2, i] += real(0.01) * az
        for d in range(3):
            for i in range(len(mass)):
                at[d, i] += real(0.01) * speed[d, i]
    return at.T


def recurrent(inputs, w, u):
    h, total = np.zeros(len(w), inputs.dtype), np.empty(len(w), inputs.dtype)
    for x in inputs:
        for i in range(len(h)):
            total[i] = _dot(w[i], h)
        for k in range(len(x)):
            for i in range(len(h)):
                total[i] += x[k] * u[k, i]
        alive = False
        for i in range(len(h)):
            h[i] = np.tanh(total[i])
            alive |= abs(h[i]) >= 1e-3
        if not alive:
            break
    return h


def viterbi(transitions, emissions):
    score, best = emissions[0].copy(), np.empty_like(emissions[0])
    for t in range(1, len(emissions)):
        best[:] = -np.inf
        for i in range(len(score)):
            before = score[i]
            for j in range(len(score)):
                best[j] = max(best[j], before + transitions[i, j])
        for j in range(len(score)):
            score[j] = best[j] + emissions[t, j]
    return score


def logistic_regression(x, y, steps):
    w, slope, one = np.zeros(x.shape[1], x.dtype), np.empty(x.shape[1], x.dtype), x.dtype.type(1)
    for _ in range(steps):
        slope[:] = 0
        for i in range(len(y)):
            error = one / (one + np.exp(-_dot(x[i], w))) - y[i]
            for d in range(len(w)):
                slope[d] += error * x[i, d]
        for d in range(len(w)):
            w[d] -= 0.5 * slope[d] / len(y)
    return w
