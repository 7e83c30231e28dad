"""Compiles a function with a data-dependent loop, shows its IR, times it, and runs it from a saved file."""

import subprocess
import sys
import tempfile
import timeit

import numpy as np

import oarlock


def dominant_direction(matrix, tolerance):
    vector, steps = np.ones(len(matrix)), 0
    while True:
        product = matrix @ vector
        previous, vector = vector, product / np.sqrt(product @ product)
        steps += 1
        if np.abs(vector - previous).max() < tolerance:
            return vector, steps


def example_matrix():
    root = np.random.default_rng(0).standard_normal((48, 48))
    return root @ root.T


def main():
    compiled, matrix = oarlock.jit.to_static(dominant_direction), example_matrix()
    vector, steps = compiled(matrix, 1e-9)
    np.testing.assert_allclose(vector, dominant_direction(matrix, 1e-9)[0], atol=1e-8)
    print(compiled.program(matrix, 1e-9))

    print(f"It settles in {steps} steps.")
    for name, function in (("NumPy", dominant_direction), ("Oarlock", compiled)):
        seconds = min(timeit.repeat(lambda run=function: run(matrix, 1e-9), number=20, repeat=5)) / 20
        print(f"{name:>8}: {seconds * 1e6:7.1f} us")

    with tempfile.TemporaryDirectory() as folder:
        oarlock.jit.save(compiled, f"{folder}/direction")
        np.save(f"{folder}/matrix.npy", matrix)
        script = (
            "import numpy, oarlock;"
            "vector, steps = oarlock.jit.load('direction')(numpy.load('matrix.npy'), 1e-9);"
            "print(f'A new process, without the source, takes {steps} steps.')"
        )
        sys.stdout.flush()
        subprocess.run([sys.executable, "-c", script], cwd=folder, check=True)


if __name__ == "__main__":
    main()
