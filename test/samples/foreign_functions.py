"""NumPy's functions that hand elements or memory to other code."""

from samples.sample import lines

SAMPLES = lines("""
    np.vectorize(lambda a, b: a * 0.5 if a != b else a + 0.5, otypes=[complex])(x, v)
    interface = x.ctypes; x + 1
    np.testing.assert_(k < 9); np.testing.assert_equal(k, k); np.testing.assert_array_equal(i, i + 0); i + 1
    np.testing.assert_allclose(i, i * 1.0); np.testing.assert_array_less(i, i + 1); i + 1
    np.testing.assert_almost_equal(k, k + 1e-9); np.testing.assert_array_almost_equal(i, i + 1e-9); i + 1
    """)
