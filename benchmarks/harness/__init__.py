"""What the benchmark commands share: engines, timers, processes and kept results."""
