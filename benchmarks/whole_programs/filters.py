"""State estimation."""

import logging
import math
import time
import warnings
from collections import deque
from dataclasses import dataclass

import numpy as np
import scipy.linalg

from whole_programs.marks import accelerate, program

log = logging.getLogger(__name__)


class KalmanFilter:
    def __init__(self, dt, q, r):
        self.F = np.eye(4) + dt * np.eye(4, k=2)
        self.H, self.Q, self.R = np.eye(2, 4), q * np.eye(4), r * np.eye(2)
        self.x, self.P = np.zeros(4), 10 * np.eye(4)
        self.rejected = 0

    @accelerate
    def step(self, z):
        self.x = self.F @ self.x
        self.P = self.F @ self.P @ self.F.T + self.Q
        if z is None:
            return self.x
        y = z - self.H @ self.x
        S_inv = np.linalg.inv(self.H @ self.P @ self.H.T + self.R)
        distance = y @ S_inv @ y
        if distance > 25:
            self.rejected += 1
            log.info("rejected an outlier at distance %.1f", distance)
            return self.x
        K = self.P @ self.H.T @ S_inv
        self.x = self.x + K @ y
        self.P = (np.eye(4) - K @ self.H) @ self.P
        return self.x


@program(60, 2500)
def kalman_steps(n):
    t = np.arange(n) * 0.1
    readings = np.column_stack([t, 3 * np.sin(t / 5)]) + np.random.default_rng(0).normal(0, 0.3, (n, 2))
    readings[40::97] += 15
    tracker = KalmanFilter(0.1, 0.01, 0.09)
    track = [tracker.step(None if k % 25 == 24 else z) for k, z in enumerate(readings)]
    return np.array(track), tracker.rejected


def systematic_resample(weights):
    n = len(weights)
    positions, cumulative = (np.arange(n) + np.random.random()) / n, np.cumsum(weights)
    indexes, i, j = np.zeros(n, int), 0, 0
    while i < n:
        if positions[i] < cumulative[j] or j == n - 1:
            indexes[i] = j
            i += 1
        else:
            j += 1
    return indexes


@accelerate
def run_particle_filter(ranges, landmarks, count=800, verbose=True):
    particles, weights = np.random.uniform(-3, 3, (count, 2)), np.full(count, 1 / count)
    estimates, timings = [], []
    for k, measured in enumerate(ranges):
        tic = time.perf_counter()
        particles += np.random.normal(0.05, 0.2, particles.shape)
        for landmark, r in zip(landmarks, measured, strict=True):
            weights *= np.exp(-0.5 * ((np.linalg.norm(particles - landmark, axis=1) - r) / 0.5) ** 2)
        weights += 1e-300
        weights /= weights.sum()
        if 1 / np.sum(weights**2) < count / 2:
            particles = particles[systematic_resample(weights)]
            weights.fill(1 / count)
        estimates.append(np.average(particles, axis=0, weights=weights))
        timings.append(time.perf_counter() - tic)
        if verbose and k % 50 == 0:
            print("step", k, "estimate", np.round(estimates[-1], 2))
    log.debug("mean step: %.3f ms", 1000 * sum(timings) / len(timings))
    return np.array(estimates)


@program(6, 150)
def particle_filter(steps):
    np.random.seed(1)
    landmarks = np.array([[-5.0, 2.0], [8.0, -3.0], [4.0, 12.0]])
    path = 0.05 * np.arange(steps)[:, None] * np.ones(2)
    ranges = np.linalg.norm(path[:, None] - landmarks, axis=2) + np.random.normal(0, 0.3, (steps, 3))
    return run_particle_filter(ranges, landmarks)


@dataclass
class Belief:
    mean: np.ndarray
    cov: np.ndarray


def pendulum(state, dt=0.02):
    angle, speed = state
    return np.array([angle + dt * speed, speed - dt * (9.81 * math.sin(angle) + 0.3 * speed)])


def unscented_transform(belief, function, noise):
    root = scipy.linalg.cholesky(3 * belief.cov)
    points = np.vstack([belief.mean, belief.mean + root, belief.mean - root])
    weights = np.array([1 / 3] + [1 / 6] * 4)
    images = np.array([function(point) for point in points])
    mean = weights @ images
    spread = images - mean
    return Belief(mean, spread.T * weights @ spread + noise), (points - belief.mean).T * weights @ spread


@accelerate
def unscented_filter(observations, belief):
    means = np.empty((len(observations), 2))
    for k, z in enumerate(observations):
        belief, _ = unscented_transform(belief, pendulum, 1e-4 * np.eye(2))
        seen, cross = unscented_transform(belief, lambda state: np.sin(state[:1]), 0.01)
        gain = scipy.linalg.solve(seen.cov, cross.T, assume_a="pos").T
        belief = Belief(belief.mean + gain @ (z - seen.mean), belief.cov - gain @ seen.cov @ gain.T)
        means[k] = belief.mean
    return means, belief.cov


@program(10, 400)
def unscented_pendulum(n):
    t = 0.02 * np.arange(n)
    z = np.sin(0.6 * np.exp(-0.1 * t) * np.cos(3.1 * t)) + np.random.default_rng(2).normal(0, 0.1, n)
    return unscented_filter(z, Belief(np.array([0.5, 0.0]), 0.1 * np.eye(2)))


class HiddenMarkovModel:
    def __init__(self, states, symbols, transition, emission):
        self.states, self.index = states, {symbol: k for k, symbol in enumerate(symbols)}
        self.log_transition, self.log_emission = np.log(transition), np.log(emission)

    @accelerate
    def decode(self, text):
        unknown = set(text) - set(self.index)
        if unknown:
            warnings.warn(f"skipping unknown symbols: {sorted(unknown)}", stacklevel=1)
        observed = [self.index[symbol] for symbol in text if symbol in self.index]
        n, m = len(observed), len(self.states)
        score, back = np.zeros((n, m)), np.zeros((n, m), dtype=int)
        score[0] = self.log_emission[:, observed[0]]
        for t in range(1, n):
            for s in range(m):
                best = -math.inf
                for previous in range(m):
                    candidate = score[t - 1, previous] + self.log_transition[previous, s]
                    if candidate > best + 1e-9:
                        best, back[t, s] = candidate, previous
                score[t, s] = best + self.log_emission[s, observed[t]]
        path = [int(score[-1].argmax())]
        for t in range(n - 1, 0, -1):
            path.append(back[t, path[-1]])
        return "".join(self.states[s] for s in reversed(path)), score[-1].max()


@program(50, 6000)
def viterbi_genome(n):
    rng = np.random.default_rng(3)
    transition = 0.6 * np.eye(4) + 0.4 * rng.dirichlet(np.ones(4), 4)
    model = HiddenMarkovModel("EIUP", "ACGT", transition, rng.dirichlet(np.ones(4), 4))
    return model.decode("".join(rng.choice(list("ACGTN"), n, p=[0.3, 0.2, 0.2, 0.25, 0.05])))


class DriftDetector:
    """Running statistics over a window, with an alarm on the cumulative sum."""

    def __init__(self, window=50, limit=12.0):
        self.window, self.limit = deque(maxlen=window), limit
        self.total = self.squares = self.cusum = 0.0
        self.seen, self.alarms = 0, []

    @accelerate
    def update(self, value):
        if len(self.window) == self.window.maxlen:
            self.total -= self.window[0]
            self.squares -= self.window[0] ** 2
        self.window.append(value)
        self.total += value
        self.squares += value**2
        self.seen += 1
        mean = self.total / len(self.window)
        score = (value - mean) / math.sqrt(max(self.squares / len(self.window) - mean**2, 1e-6))
        self.cusum = max(0.0, self.cusum + score - 0.5)
        if self.cusum > self.limit:
            log.info("drift at sample %d", self.seen)
            self.alarms.append({"sample": self.seen, "level": mean})
            self.cusum = 0.0
        return score


@program(400, 30000)
def drift_detector(n):
    stream = np.random.default_rng(4).normal(size=n) + 3 * (np.arange(n) // 300 % 2)
    detector = DriftDetector()
    return np.array([detector.update(value) for value in stream.tolist()]), detector.alarms
