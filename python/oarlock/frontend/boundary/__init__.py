"""What passes between compiled code and the interpreter while it runs: results, text and outside state."""
