"""Python's object model on traced values: classes, instances, identity, iteration and array operands."""
