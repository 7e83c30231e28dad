"""Native code that every program shares, and the means to build it."""
