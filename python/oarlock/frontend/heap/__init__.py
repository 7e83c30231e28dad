"""Lists and instances as run-time data: their shapes, their layouts, and the ops that reach into them."""
