"""Whole programs as scientists write them, each with arguments for a size `n`."""

import numpy as np
import scipy.special

from oracle import normal

PROGRAMS = {}


def program(arguments):
    def register(function):
        PROGRAMS[function] = arguments
        return function

    return register


@program(lambda n: (1 + normal(9, n, n) / 100, np.hypot(*np.ogrid[:n, :n]) < n / 4, 4))
def lattice_boltzmann(f, solid, steps):
    cx, cy = np.array([0, 1, 0, -1, 0, 1, -1, -1, 1]), np.array([0, 0, 1, 0, -1, 1, 1, -1, -1])
    weights = np.array([4 / 9] + [1 / 9] * 4 + [1 / 36] * 4)
    for _ in range(steps):
        for k, (dx, dy) in enumerate(zip(cx, cy, strict=True)):
            f[k] = np.roll(np.roll(f[k], dx, axis=0), dy, axis=1)
        walls = f[:, solid][[0, 3, 4, 1, 2, 7, 8, 5, 6]]
        density = f.sum(axis=0)
        ux, uy = np.tensordot(cx, f, 1) / density, np.einsum("k,kxy->xy", cy, f) / density
        along = 3 * (cx[:, None, None] * ux + cy[:, None, None] * uy)
        f += 1.2 * (density * weights[:, None, None] * (1 + along + along**2 / 2 - 1.5 * (ux**2 + uy**2)) - f)
        f[:, solid] = walls
    return np.gradient(uy, axis=0) - np.gradient(ux, axis=1)


def laplacian(z):
    return np.roll(z, 1, 0) + np.roll(z, -1, 0) + np.roll(z, 1, 1) + np.roll(z, -1, 1) - 4 * z


@program(lambda n: (abs(normal(n, n)) % 1, abs(normal(n, n, seed=1)) % 1, 10))
def gray_scott(u, v, steps):
    for _ in range(steps):
        reaction = u * v**2
        u += 0.16 * laplacian(u) - reaction + 0.035 * (1 - u)
        v += 0.08 * laplacian(v) + reaction - 0.1 * v
    return np.histogram(v, bins=10, range=(0, 1))[0]


@program(lambda n: (normal(n, n), normal(n)))
def elimination_with_pivoting(a, b):
    n = len(b)
    m = np.hstack([a, b.reshape(-1, 1)])
    for k in range(n):
        pivot = k + np.argmax(np.abs(m[k:, k]))
        if pivot != k:
            m[[k, pivot]] = m[[pivot, k]]
        m[k + 1 :, k:] -= np.outer(m[k + 1 :, k] / m[k, k], m[k, k:])
    x = np.zeros(n)
    for i in range(n - 1, -1, -1):
        x[i] = (m[i, -1] - np.dot(m[i, i + 1 : n], x[i + 1 :])) / m[i, i]
    return np.allclose(a @ x, b), np.round(x, 6)


@program(lambda n: (normal(n * 20, 4), 5))
def k_means(points, k):
    centres, labels = points[:k].copy(), np.full(len(points), -1)
    for _ in range(8):
        nearest = np.linalg.norm(points[:, None] - centres, axis=2).argmin(axis=1)
        if np.array_equal(nearest, labels):
            break
        labels = nearest
        centres = np.array([points[labels == j].mean(axis=0) for j in range(k)])
    return centres, np.bincount(labels, minlength=k)


@program(lambda n: (normal(n * 10, 2), 3))
def gaussian_mixture(x, k):
    means, spreads, shares = x[:k].copy(), np.tile(np.eye(2), (k, 1, 1)), np.full(k, 1 / k)
    for _ in range(3):
        offsets = x[:, None, :] - means
        distances = np.einsum("nki,kij,nkj->nk", offsets, np.linalg.inv(spreads), offsets)
        scores = np.log(shares) - 0.5 * (distances + np.log(np.linalg.det(2 * np.pi * spreads)))
        belonging = np.exp(scores - scipy.special.logsumexp(scores, axis=1, keepdims=True))
        shares, means = belonging.mean(0), belonging.T @ x / belonging.sum(0)[:, None]
        for j in range(k):
            spreads[j] = (belonging[:, j] * (x - means[j]).T) @ (x - means[j]) / belonging[:, j].sum()
    return means, spreads


@program(lambda n: (normal(n * 5, 2), 0.1))
def kalman_filter(readings, dt):
    step = np.block([[np.eye(2), dt * np.eye(2)], [np.zeros((2, 2)), np.eye(2)]])
    seen, state, spread, track = np.eye(2, 4), np.zeros(4), np.eye(4), []
    for reading in readings:
        state, spread = step @ state, step @ spread @ step.T + np.diag([0.01, 0.01, 0.1, 0.1])
        gain = spread @ seen.T @ np.linalg.inv(seen @ spread @ seen.T + np.eye(2))
        state, spread = state + gain.dot(reading - seen.dot(state)), (np.eye(4) - gain @ seen) @ spread
        track.append(state[:2])
    return np.vstack(track)


@program(lambda n: (normal(n * 100) % 1, normal(n * 100, seed=1) / 10, 16))
def particles_in_cells(x, v, cells):
    for _ in range(4):
        left = np.floor(x * cells).astype(int)
        share, charge = x * cells - left, np.zeros(cells)
        np.add.at(charge, left, 1 - share)
        charge += np.bincount((left + 1) % cells, weights=share, minlength=cells)
        field = np.cumsum(charge / charge.mean() - 1) / cells
        v += 0.01 * np.interp(x, np.arange(cells) / cells, field)
        x = np.mod(x + 0.01 * v, 1.0)
    return x, np.percentile(v, [5, 50, 95])


@program(lambda n: (n * 10, np.array([0.0, 0.3, 1.0])))
def orbit_in_a_magnetic_field(steps, field):
    def slope(y):
        position, velocity = y[:3], y[3:]
        return np.concatenate(
            [velocity, np.cross(velocity, field) - position / np.linalg.norm(position) ** 3]
        )

    path, h = np.empty((steps + 1, 6)), 0.001
    path[0] = [1, 0, 0, 0, 1, 0.1]
    for i in range(steps):
        first = slope(path[i])
        path[i + 1] = path[i] + h * slope(path[i] + h / 2 * first)
    return path[-1], np.sqrt((path[:, :3] ** 2).sum(axis=1)).max()


@program(lambda n: (np.cumsum(normal(n * 200)), 9))
def peaks_of_a_smoothed_series(series, width):
    smooth = np.convolve(series, np.ones(width) / width, mode="same")
    rising = np.sign(np.diff(smooth))
    peaks = np.where((rising[:-1] > 0) & (rising[1:] < 0))[0] + 1
    spread = np.lib.stride_tricks.sliding_window_view(series, width).std(axis=-1)
    drawdown = np.maximum.accumulate(series) - series
    return peaks, np.median(np.abs(series - smooth)), spread.mean(), drawdown.argmax()


@program(lambda n: (n,))
def finite_elements(n):
    nodes = np.linspace(0, 1, n + 1) ** 2
    stiffness, load = np.zeros((n + 1, n + 1)), np.zeros(n + 1)
    for ends in np.column_stack((np.arange(n), np.arange(1, n + 1))):
        length = nodes[ends[1]] - nodes[ends[0]]
        stiffness[np.ix_(ends, ends)] += np.array([[1, -1], [-1, 1]]) / length
        load[ends] += length / 2
    free, solution = np.setdiff1d(np.arange(n + 1), [0, n]), np.zeros(n + 1)
    solution[free] = np.linalg.solve(stiffness[free][:, free], load[free])
    return solution.round(8)


@program(lambda n: (n, 12))
def julia_set_with_masks(n, limit):
    y, x = np.mgrid[-1.5 : 1.5 : n * 1j, -1.5 : 1.5 : n * 1j]
    z, counts = x + 1j * y, np.zeros((n, n), dtype=np.uint8)
    for _ in range(limit):
        inside = np.abs(z) < 2
        z[inside] = z[inside] ** 2 + complex(-0.4, 0.6)
        counts += inside
    return counts
