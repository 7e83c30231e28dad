"""The files of a saved program: their format, and how they are written, read and checked. See `docs/format.md`."""
