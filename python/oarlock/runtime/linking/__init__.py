"""Object code: the cache that keeps it, and the linker that loads it beside the libraries that it calls."""
