"""An interval tier in each form of a TextGrid file. Every text starts with a line break."""

import struct
from urllib.parse import quote

from fpdetect.formats.textgrid.reading import PROVENANCE_PREFIX, GridTier

_MAX_BINARY_STRING_LENGTH = 0xFFFE


def format_long_tier(number: int, tier: GridTier) -> str:
    """Return the tier as "Save as text file" writes it."""
    lines = ["\nitem []: "] if number == 1 else []
    lines.append(
        f"\n    item [{number}]:"
        f'\n        class = "IntervalTier" '
        f"\n        name = {_quote(tier.name)} "
        f"\n        xmin = {format_number(tier.domain[0])} "
        f"\n        xmax = {format_number(tier.domain[1])} "
        f"\n        intervals: size = {len(tier.items)} "
    )
    lines += (
        f"\n        intervals [{item_number}]:"
        f"\n            xmin = {format_number(start)} "
        f"\n            xmax = {format_number(end)} "
        f"\n            text = {_quote(text)} "
        for item_number, (start, end, text) in enumerate(tier.items, 1)
    )
    return "".join(lines)


def format_short_tier(number: int, tier: GridTier) -> str:
    """Return the tier as "Save as short text file" writes it."""
    values = ['"IntervalTier"', _quote(tier.name), *map(format_number, tier.domain)]
    values.append(str(len(tier.items)))
    for start, end, text in tier.items:
        values += [format_number(start), format_number(end), _quote(text)]
    return "\n" + "\n".join(values)


def format_chronological_header(number: int, tier: GridTier) -> str:
    """Return the line that declares the tier in the chronological form."""
    return f'\n"IntervalTier" {_quote(tier.name)} {" ".join(map(format_number, tier.domain))}'


def format_chronological_items(number: int, tier: GridTier) -> str:
    """Return the intervals of the tier in the chronological form. Praat sorts them on reading."""
    return "".join(
        f"\n{number} {format_number(start)} {format_number(end)} {_quote(text)}"
        for start, end, text in tier.items
    )


def format_binary_tier(number: int, tier: GridTier) -> str:
    """Return the tier in the binary form, with a character for each byte."""
    parts = [b"\x0cIntervalTier", _pack_string(tier.name)]
    parts.append(struct.pack(">ddi", *tier.domain, len(tier.items)))
    parts += (
        struct.pack(">dd", start, end) + _pack_string(text) for start, end, text in tier.items
    )
    return b"".join(parts).decode("latin-1")


def format_provenance(provenance: str | None) -> str:
    """Return the provenance comment, without the quotes and brackets that other parsers seek."""
    return f"\n{PROVENANCE_PREFIX}{quote(provenance, safe='{}:,@')}" if provenance else ""


def format_number(value: float) -> str:
    """Return the shortest text that reads back as `value`."""
    return repr(float(value)).removesuffix(".0")


def _quote(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'


def _pack_string(text: str) -> bytes:
    text = text[:_MAX_BINARY_STRING_LENGTH]  # As Praat does; `tier_editing` then refuses it.
    if text.isascii():
        return len(text).to_bytes(2) + text.encode()
    return b"\xff\xff" + len(text).to_bytes(2) + text.encode("utf-16-be", "replace")
