"""Native support that does not need CPython.

It calls three functions that its embedder defines. `oar_begin_blocking(frame)` and `oar_end_blocking(frame)` stand
around work that may be long, and `oar_drop_owner(owner)` gives up a call's reference to whatever owns a block.
"""
