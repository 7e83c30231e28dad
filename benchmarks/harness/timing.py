"""The timer that every benchmark shares."""

import time


def wait_for_idle_threads():
    """Pools spin for a while after their last task, and would take a core from whatever is timed next."""
    for _ in range(30):
        before = time.process_time()
        time.sleep(0.01)
        if time.process_time() - before < 0.002:
            return


def best_seconds(function, *args, seconds=0.3, rounds=7):
    """The time of one call: the mean over a batch, in the fastest of several batches."""
    wait_for_idle_threads()
    function(*args)
    start, warm_up = time.perf_counter(), 0
    while not warm_up or time.perf_counter() - start < seconds / rounds / 2:
        function(*args)
        warm_up += 1
    calls = 2 * warm_up - 1
    best = float("inf")
    for _ in range(rounds):
        start = time.perf_counter()
        for _ in range(calls):
            function(*args)
        best = min(best, (time.perf_counter() - start) / calls)
    return best


def readable(seconds):
    for unit, scale in (("ns", 1e-9), ("us", 1e-6), ("ms", 1e-3), ("s", 1)):
        if seconds < 1000 * scale or unit == "s":
            return f"{seconds / scale:.3g} {unit}"
