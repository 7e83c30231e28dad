"""The second grammar: classes, containers, keys, keywords and aliasing."""
