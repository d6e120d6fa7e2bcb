"""Praat TextGrids: long text, short text, chronological text and binary.

A tier is added or edited by splicing, so the rest of the file stays byte for byte.
"""

from fpdetect.formats.textgrid.reading import parse
from fpdetect.formats.textgrid.writing import add_tiers, create, edit_tier

SUFFIX = ".TextGrid"

__all__ = ["SUFFIX", "add_tiers", "create", "edit_tier", "parse"]
