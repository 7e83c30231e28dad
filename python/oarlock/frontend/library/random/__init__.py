"""Random numbers, bit for bit as NumPy and the standard library draw them.

A generator is a stand-in around an array of its state. That views the real object's memory, unless the generator
was made in compiled code.
"""

from oarlock.frontend.library.random import (  # noqa: F401
    generator,
    random_state,
    shared,
    standard,
)
