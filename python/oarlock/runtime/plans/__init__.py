"""Writes the table that the native entry follows for one way of calling one program.

`oarlock_transforms.native.cpython` defines the table's three parts: `entry.Plan`, the steps of `guards`,
`shortcuts` and `claims`, and the recipes of `boxing`, `composing` and `updates`.
"""
