"""Python ints that need more than 64 signed bits. They are a few words, and are narrowed where they surely fit."""
