"""ELAN files.

They are handled as XML, because pympi fails on nested reference tiers, ignores `TIME_ORIGIN`, and
loses `CVE_REF` and `EXT_REF` in a round trip.
"""

from fpdetect.formats.eaf.editing import edit_tier
from fpdetect.formats.eaf.reading import parse
from fpdetect.formats.eaf.writing import add_tiers, create

SUFFIX = ".eaf"

__all__ = ["SUFFIX", "add_tiers", "create", "edit_tier", "parse"]
