"""Functions that stay one named op until the rewrite passes have run."""
