"""The second grammar at sizes that cannot be unrolled: recursion, instances, nested containers and text as data."""
