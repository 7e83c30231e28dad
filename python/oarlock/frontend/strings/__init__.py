"""`str` and `bytes` as run-time values: views of vectors on the heap."""
