"""Rewrite passes that are written in Python, the user's and the compiler's own. `oarlock.ir` has the public names."""

from oarlock.rewrite import algebra  # noqa: F401  (registers the compiler's own passes)
