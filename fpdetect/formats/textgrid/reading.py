"""Parsing a TextGrid, with the offsets at which it can be spliced."""

import math
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO
from urllib.parse import unquote

from fpdetect.core.types import Interval
from fpdetect.errors import FpdetectError
from fpdetect.formats.document import Annotation, Document, Tier
from fpdetect.formats.provenance import ANNOTATOR, apply_provenance
from fpdetect.formats.textgrid.scanners import BINARY_MAGIC, BinaryScanner, Scanner, TextScanner

PROVENANCE_PREFIX = f"! {ANNOTATOR} "
"""Starts the comment after the last tier that holds the percent-encoded provenance record."""

OffsetRange = tuple[int, int]

_PROVENANCE_COMMENT = re.compile(rf"\r?\n{PROVENANCE_PREFIX}(\{{\S*\}})")


@dataclass
class GridTier:
    """A tier as it is stored.

    Attributes:
        name: Its name.
        is_interval_tier: False for a tier of points.
        domain: Its start and end time.
        items: Every interval or point, including blank ones, with unstripped text.
        ranges: The parts of the file that hold it: one, or in the chronological form the header
            and then each item.
    """

    name: str
    is_interval_tier: bool
    domain: Interval
    items: list[Annotation] = field(default_factory=list)
    ranges: list[OffsetRange] = field(default_factory=list)


@dataclass
class Grid:
    """A TextGrid as it is stored.

    Attributes:
        scanner: Holds the content that the offsets index.
        domain: The start and end time.
        tiers: The tiers.
        count_range: The offsets of the tier count, or None if the tiers are `<absent>`.
        tiers_end: The offset at which another tier, or chronological tier header, belongs.
        end: The offset after the last value.
        provenance: The record of `fpdetect.formats.provenance`, if the file has one.
        provenance_range: The offsets of its comment.
    """

    scanner: Scanner
    domain: Interval
    tiers: list[GridTier]
    count_range: OffsetRange | None
    tiers_end: int
    end: int
    provenance: str | None = None
    provenance_range: OffsetRange | None = None


def parse(file: BinaryIO, path: Path, encoding: str | None = None) -> Document:
    """Read a TextGrid. A tier has the alias "#N", and a point is an annotation of no length.

    Raises:
        FpdetectError: The file is not a TextGrid, or is malformed.
    """
    grid = parse_grid(file.read(), path, encoding)
    tiers = [
        Tier(
            tier.name,
            [
                item if item.text == item.text.strip() else item._replace(text=item.text.strip())
                for item in tier.items
                if item.text.strip()
            ],
            aliases=(f"#{number}",),
            domain=tier.domain,
        )
        for number, tier in enumerate(grid.tiers, 1)
    ]
    document = Document(tiers, start=grid.domain[0], end=grid.domain[1])
    return apply_provenance(path, grid.provenance, document)


def parse_grid(data: bytes, path: Path, encoding: str | None) -> Grid:
    """Parse the content of a TextGrid file in any form.

    Raises:
        FpdetectError: The file is not a TextGrid, or is malformed.
    """
    is_binary = data.startswith(BINARY_MAGIC)
    scanner = BinaryScanner(data, path) if is_binary else TextScanner(data, path, encoding)
    class_name = "TextGrid" if scanner.is_chronological else scanner.read_class_name()
    if class_name != "TextGrid":
        raise FpdetectError(f"{path}: a Praat {class_name[:30]!r} object, not a TextGrid")
    domain = _read_domain(scanner)
    has_tiers = scanner.is_chronological or scanner.read_flag()
    tier_count = scanner.read_count() if has_tiers else 0
    count_range = (scanner.value_start, scanner.offset) if has_tiers else None
    tiers = [_read_tier(scanner) for _ in range(tier_count)]
    tiers_end = scanner.get_splice_offset()
    while scanner.has_more():
        if not scanner.is_chronological:
            raise scanner.create_error("values follow the last tier, so a size above is wrong")
        _read_chronological_item(scanner, tiers)
    grid = Grid(scanner, domain, tiers, count_range, tiers_end, scanner.get_splice_offset())
    comment = _PROVENANCE_COMMENT.search(scanner.content, grid.end)
    if comment:
        grid.provenance = unquote(comment[1])
        grid.provenance_range = comment.span()
    return grid


def _read_domain(scanner: Scanner) -> Interval:
    domain = scanner.read_number() + 0.0, scanner.read_number() + 0.0  # -0.0 becomes 0.0.
    if not math.isfinite(domain[1] - domain[0]):
        raise scanner.create_error(f"the time domain runs from {domain[0]} to {domain[1]} s")
    return domain


def _read_tier(scanner: Scanner) -> GridTier:
    start_offset = scanner.get_splice_offset()
    class_name = scanner.read_class_name()
    if class_name not in ("IntervalTier", "TextTier"):
        raise scanner.create_error(f"{class_name[:30]!r} is not a class of tier")
    tier = GridTier(scanner.read_string(), class_name == "IntervalTier", _read_domain(scanner))
    if not scanner.is_chronological:
        tier.items = [_read_item(scanner, tier) for _ in range(scanner.read_count())]
    tier.ranges.append((start_offset, scanner.get_splice_offset()))
    return tier


def _read_chronological_item(scanner: Scanner, tiers: list[GridTier]) -> None:
    start_offset = scanner.get_splice_offset()
    number = scanner.read_count()
    if not 1 <= number <= len(tiers):
        raise scanner.create_error(f"there is no tier {number}")
    tier = tiers[number - 1]
    tier.items.append(_read_item(scanner, tier))
    tier.ranges.append((start_offset, scanner.get_splice_offset()))


def _read_item(scanner: Scanner, tier: GridTier) -> Annotation:
    start = scanner.read_number() + 0.0
    end = scanner.read_number() + 0.0 if tier.is_interval_tier else start
    text = scanner.read_string()
    if not (start <= end and math.isfinite(end - start)) and text.strip():
        raise scanner.create_error(f"an interval runs from {start} to {end} s")
    return Annotation(start, end, text)
