"""The smallest functions that show what one crossing between compiled code and the interpreter costs."""

import io
import logging
import time
from collections import deque

import numpy as np
from tqdm import tqdm

logger = logging.getLogger(__name__)
opaque = eval("lambda x: None")
"""It has no source, so the compiler cannot see it."""
ELEMENTS = 200_000


def clock(x):
    return x + 1.0, time.perf_counter() > 0


def quiet_log(x):
    logger.debug("scaling by %s", x)
    return x * 2.0


def opaque_between_arrays(x):
    y = x * 2.0
    opaque(y)
    return y + x


def without_a_step(x):
    y = x * 2.0
    return y + x


class Particle:
    def __init__(self):
        self.x, self.y, self.vx, self.vy, self.calls = 0.0, 0.0, 1.0, 0.5, 0

    def move(self, dt):
        self.vx -= self.x * dt
        self.vy -= self.y * dt
        self.x += self.vx * dt
        self.y += self.vy * dt
        return self.x

    def counted_loop(self, x):
        self.calls += 1
        total = 0.0
        for i in range(len(x)):
            total = 0.5 * total + x[i]
        return total


def short_lists(n):
    return [[i, i + 1, i + 2] for i in range(n)]


def one_item(items, i):
    return items[i]


def growing_deque(history, value):
    history.append(value)
    return len(history)


def hot_loop(x):
    total = 0.0
    for i in range(len(x)):
        total = 0.5 * total + x[i]
    return total


def hot_loop_with_log(x):
    total = 0.0
    for i in range(len(x)):
        total = 0.5 * total + x[i]
        if i % 10_000 == 0:
            logger.info("at %d: %f", i, total)
    return total


def hot_loop_under_tqdm(x):
    total = 0.0
    for i in tqdm(range(len(x)), file=io.StringIO()):
        total = 0.5 * total + x[i]
    return total


def _long():
    return (np.linspace(0, 1, ELEMENTS),)


STEPS = {
    "no step, for comparison": (without_a_step, "pass"),
    "a clock": (clock, "time.perf_counter()"),
    "a log line below the level": (quiet_log, "logger.debug('scaling by %s', None)"),
    "an opaque call between two array statements": (opaque_between_arrays, "opaque(None)"),
}
"""Each has a function of a tiny array, and its interpreted step alone."""
OTHERS = {
    "a method that reads and sets four attributes": (Particle.move, lambda: (Particle(), 0.01)),
    "returning 8,000 short lists": (short_lists, lambda: (8000,)),
    "one item of a list of 100,000 floats": (one_item, lambda: ([0.5 * k for k in range(100_000)], 777)),
    "a growing deque": (growing_deque, lambda: (deque(), 1.5)),
    "a hot loop": (hot_loop, _long),
    "a hot loop with a rare log line": (hot_loop_with_log, _long),
    "a hot loop under tqdm": (hot_loop_under_tqdm, _long),
    "a hot loop after `self.calls += 1`": (Particle.counted_loop, lambda: (Particle(), *_long())),
}
"""Each has a function, and what makes its arguments."""
