"""The support library's functions for the ops on text: one for each op and size of character."""
