"""The code that runs on the device: one emitter for each kind of kernel, and what they share."""
