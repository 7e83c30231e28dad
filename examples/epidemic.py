"""Gillespie's stochastic simulation of an epidemic, in plain NumPy with its global generator.

python examples/epidemic.py
"""

import numpy as np


def outbreak(people, infection_rate, recovery_rate):
    """How many were infected in all, and when the last of them recovered."""
    susceptible, infected, time = people - 3, 3, 0.0
    while infected > 0:
        infections = infection_rate * susceptible * infected / people
        events = infections + recovery_rate * infected
        time += np.random.exponential(1 / events)
        if np.random.rand() * events < infections:
            susceptible, infected = susceptible - 1, infected + 1
        else:
            infected -= 1
    return people - susceptible, time


def outbreaks(seed, runs, people):
    np.random.seed(seed)
    sizes, durations = np.empty(runs, np.int64), np.empty(runs)
    for run in range(runs):
        sizes[run], durations[run] = outbreak(people, 0.3, 0.1)
    return sizes, durations


def arguments(runs=200):
    return 0, runs, 1000


def main():
    import oarlock

    sizes, durations = oarlock.jit.to_static(outbreaks, full_graph=True)(*arguments())
    print(f"{np.mean(sizes < 50):.0%} died out early; the median lasted {np.median(durations):.0f} days")
    print("same outbreaks as NumPy:", np.array_equal(durations, outbreaks(*arguments())[1]))


if __name__ == "__main__":
    main()
