"""The timer that every benchmark shares."""

import time


def best_seconds(function, *args, seconds=0.3, rounds=7):
    """The time of one call: the mean over a batch, in the fastest of several batches."""
    function(*args)
    start = time.perf_counter()
    function(*args)
    calls = max(1, int(seconds / rounds / max(time.perf_counter() - start, 1e-7)))
    best = float("inf")
    for _ in range(rounds):
        start = time.perf_counter()
        for _ in range(calls):
            function(*args)
        best = min(best, (time.perf_counter() - start) / calls)
    # Pools spin for a while after their last task, and would take a core from whatever is timed next.
    time.sleep(seconds / 2)
    return best


def readable(seconds):
    for unit, scale in (("ns", 1e-9), ("us", 1e-6), ("ms", 1e-3), ("s", 1)):
        if seconds < 1000 * scale or unit == "s":
            return f"{seconds / scale:.3g} {unit}"
