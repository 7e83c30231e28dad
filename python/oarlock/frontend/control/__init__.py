"""Run-time branches and loops, and the merging of the values that their paths give."""
