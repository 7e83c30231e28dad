"""The algorithms of `np.random.RandomState`, whose streams NumPy has frozen.

NumPy exports none of them, and its `Generator` has replaced most. To give the same bits, each keeps
NumPy's order of operations, and each comparison its answer for a NaN.
"""
