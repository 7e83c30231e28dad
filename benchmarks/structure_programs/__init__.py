"""Programs on lists, dicts, sets, instances and text, written with no regard for what compiles."""

from structure_programs import graphs, searches, sequences, text, trees
from structure_programs.catalogue import PROGRAMS

__all__ = ["PROGRAMS", "graphs", "searches", "sequences", "text", "trees"]
