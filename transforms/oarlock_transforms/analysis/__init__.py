"""What passes need to know of a function, found without changing it."""
