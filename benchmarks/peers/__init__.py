"""The programs as each peer needs them written. A program that is not listed for a peer runs unchanged."""
