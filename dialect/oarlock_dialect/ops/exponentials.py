"""Exponentials and logarithms."""

from __future__ import annotations

from oarlock_dialect.lanes import instruction
from oarlock_dialect.ops.elementwise import elementwise

elementwise("exp", lambda x: instruction("math.exp", x))
