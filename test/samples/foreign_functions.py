"""NumPy's functions that hand elements or memory to other code."""

from samples.sample import lines

SAMPLES = lines("""
    np.vectorize(lambda a, b: a * 0.5 if a != b else a + 0.5, otypes=[complex])(x, v)
    interface = x.ctypes; x + 1
    """)
