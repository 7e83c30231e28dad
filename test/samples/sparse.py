"""The functions of `scipy.sparse`. Its classes have tests and a benchmark of their own."""

from samples.sample import lines

SAMPLES = lines("scipy.sparse.issparse(x), scipy.sparse.isspmatrix(x)", kinds="f")
