"""The state of one trace, with a class for each job, and the `Tracer` that holds them together."""
