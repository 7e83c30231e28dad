"""Whole programs, written with no regard for what compiles.

A program is a seeded function of one size. `marks.accelerate` stands where its author would put the decorator.
"""
