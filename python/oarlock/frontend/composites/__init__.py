"""Calls, such as `softmax`, that stay one named op with a body until the rewrite passes have run."""
