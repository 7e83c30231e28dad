"""How a rewrite is refused, and how a match is turned down."""


class RewriteError(Exception):
    """A pass is malformed, changes what a program computes, or never settles."""

    __module__ = "oarlock"


class Declined(Exception):
    """Some ops have the pattern's form, but are not to be replaced. The message says why."""
