"""Physical and discrete simulations."""

import contextlib
import heapq
import io
import logging
import os
import random
import tempfile
import time
import warnings
from collections import Counter

import numpy as np
from tqdm import tqdm, trange

from whole_programs.marks import accelerate, program

logger = logging.getLogger(__name__)


@contextlib.contextmanager
def timed(label, timings):
    start = time.perf_counter()
    try:
        yield
    finally:
        timings[label] = timings.get(label, 0.0) + time.perf_counter() - start


@accelerate
def diffuse(u, steps, folder, alpha=0.2, save_every=50):
    if alpha > 0.25:
        warnings.warn("the scheme is unstable", RuntimeWarning, stacklevel=1)
    timings = {}
    for step in range(steps):
        with timed("stencil", timings):
            u[1:-1, 1:-1] += alpha * (
                u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4 * u[1:-1, 1:-1]
            )
        if step % save_every == 0:
            with timed("checkpoint", timings):
                np.save(os.path.join(folder, f"u_{step:05d}.npy"), u)
    logger.info("timings: %s", timings)
    return sorted(os.listdir(folder))


@program(3, 160)
def heat_checkpoints(steps):
    u = np.zeros((256, 256))
    u[100:140, 60:200] = 100.0
    with tempfile.TemporaryDirectory() as folder:
        names = diffuse(u, steps, folder)
        return u, names, np.load(os.path.join(folder, names[-1]))


class Body:
    def __init__(self, name, mass, position, velocity):
        self.name, self.mass = name, mass
        self.position, self.velocity = np.array(position, float), np.array(velocity, float)


class SolarSystem:
    def __init__(self, bodies):
        self.bodies, self.time = bodies, 0.0

    def accelerations(self):
        result = {body.name: np.zeros(2) for body in self.bodies}
        for i, one in enumerate(self.bodies):
            for other in self.bodies[i + 1 :]:
                offset = other.position - one.position
                pull = offset / np.linalg.norm(offset) ** 3
                result[one.name] += other.mass * pull
                result[other.name] -= one.mass * pull
        return result

    @accelerate
    def run(self, steps, dt=0.01):
        for _ in trange(steps, file=io.StringIO()):
            pulls = self.accelerations()
            for body in self.bodies:
                body.velocity += dt * pulls[body.name]
                body.position += dt * body.velocity
            self.time += dt
        return {body.name: body.position for body in self.bodies}


@program(10, 1000)
def solar_system(steps):
    planets = [Body(f"planet {r}", 1e-4, (r, 0), (0, r**-0.5)) for r in (1, 2, 3, 5)]
    return SolarSystem([Body("sun", 1.0, (0, 0), (0, 0)), *planets]).run(steps)


def plot_epidemic(t, curves):
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure

    figure = Figure(figsize=(3, 2), dpi=50)
    axes = figure.add_subplot()
    for label, curve in zip("SEIR", curves.T, strict=True):
        axes.plot(t, curve, label=label)
    FigureCanvasAgg(figure).draw()
    return [line.get_label() for line in axes.lines]


@accelerate
def simulate_epidemic(rates, days, dt=0.05, plot=False):
    def derivative(y):
        s, e, i, _ = y
        infected = rates["beta"] * s * i
        return np.array(
            [
                -infected,
                infected - rates["sigma"] * e,
                rates["sigma"] * e - rates["gamma"] * i,
                rates["gamma"] * i,
            ]
        )

    t = np.arange(0, days, dt)
    y = np.zeros((len(t), 4))
    y[0] = [0.999, 0.001, 0, 0]
    for k in range(len(t) - 1):
        k1 = derivative(y[k])
        k2 = derivative(y[k] + dt / 2 * k1)
        k3 = derivative(y[k] + dt / 2 * k2)
        k4 = derivative(y[k] + dt * k3)
        y[k + 1] = y[k] + dt / 6 * (k1 + 2 * k2 + 2 * k3 + k4)
    print(f"peak of {y[:, 2].max():.2%} on day {t[y[:, 2].argmax()]:.0f}")
    return y, plot_epidemic(t, y) if plot else None


@program(2, 150)
def epidemic_with_plot(days):
    return simulate_epidemic({"beta": 0.5, "sigma": 0.2, "gamma": 0.1}, days, plot=True)


@accelerate
def simulate_queue(customers, servers, arrival_rate, service_rate):
    events, waiting, waits, counts = [(random.expovariate(arrival_rate), "arrival")], [], [], Counter()
    busy = 0
    while len(waits) < customers:
        now, kind = heapq.heappop(events)
        counts[kind] += 1
        if kind == "arrival":
            waiting.append(now)
            heapq.heappush(events, (now + random.expovariate(arrival_rate), "arrival"))
        else:
            busy -= 1
        while waiting and busy < servers:
            busy += 1
            waits.append(now - waiting.pop(0))
            heapq.heappush(events, (now + random.expovariate(service_rate), "departure"))
    return {"mean": np.mean(waits), "p95": np.percentile(waits, 95), **counts}


@program(50, 25000)
def call_centre(customers):
    random.seed(3)
    return simulate_queue(customers, 3, 2.5, 1.0)


@accelerate
def ising_sweeps(spins, beta, sweeps, rng, progress):
    n = len(spins)
    magnetisation = []
    with tqdm(total=sweeps, file=progress) as bar:
        for sweep in range(sweeps):
            thresholds = rng.random((n, n))
            for i in range(n):
                for j in range(n):
                    field = spins[(i + 1) % n, j] + spins[i - 1, j] + spins[i, (j + 1) % n] + spins[i, j - 1]
                    change = 2 * spins[i, j] * field
                    if change <= 0 or thresholds[i, j] < np.exp(-beta * change):
                        spins[i, j] *= -1
            magnetisation.append(spins.mean())
            if sweep % 10 == 0:
                bar.set_description(f"m = {magnetisation[-1]:+.2f}")
            bar.update()
    return magnetisation


@program(2, 40)
def ising_model(sweeps):
    rng = np.random.default_rng(4)
    spins = rng.choice([-1, 1], (32, 32))
    return ising_sweeps(spins, 0.42, sweeps, rng, io.StringIO()), spins
