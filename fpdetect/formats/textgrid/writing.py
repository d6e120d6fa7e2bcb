"""Creating a TextGrid, and adding or editing tiers in one."""

import bisect
import itertools
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace as replace_fields
from pathlib import Path
from typing import Any

from fpdetect.core.types import Interval
from fpdetect.errors import FpdetectError
from fpdetect.formats.document import Annotation, Insertion, Recording, Tier, find_tier_to_replace
from fpdetect.formats.provenance import get_stored_annotations, update_provenance
from fpdetect.formats.text import read_bytes
from fpdetect.formats.textgrid import serialization
from fpdetect.formats.textgrid.reading import Grid, GridTier, parse_grid
from fpdetect.formats.textgrid.scanners import BinaryScanner

_MIN_DURATION_SECONDS = 0.001


def create(
    path: Path, recording: Recording, tiers: Sequence[Tier], fields: Mapping[str, Any] | None = None
) -> bytes:
    """Return a new TextGrid in the long text form, with `fields` stored in a comment."""
    ends = (annotation.end for tier in tiers for annotation in tier.annotations)
    end = max(recording.duration, _MIN_DURATION_SECONDS, max(ends, default=0))
    parts = [
        'File type = "ooTextFile"\nObject class = "TextGrid"\n\nxmin = 0 \n'
        f"xmax = {serialization.format_number(end)} \ntiers? <exists> \nsize = {len(tiers)} "
    ]
    for number, tier in enumerate(tiers, 1):
        parts.append(serialization.format_long_tier(number, _to_grid_tier(tier, (0.0, end))))
    parts.append(serialization.format_provenance(update_provenance(path, None, tiers, fields)))
    return ("".join(parts) + "\n").encode(errors="backslashreplace")


def add_tiers(
    path: Path, tiers: Sequence[Tier], replace: bool, encoding: str | None = None
) -> bytes:
    """Return the file at `path` with `tiers`, clipped to the grid's time domain.

    Raises:
        FpdetectError: The file is invalid, or a tier exists and may not be replaced.
    """
    grid = parse_grid(read_bytes(path), path, encoding)
    if grid.count_range is None:
        raise FpdetectError(f"{path}: it has no tiers, and Praat cannot open it")
    names = [[tier.name] for tier in grid.tiers]
    new_indices = itertools.count(len(grid.tiers))
    tiers_by_index = {}
    for tier in tiers:
        index = find_tier_to_replace(path, names, tier.name, replace)
        index = next(new_indices) if index is None else index
        tiers_by_index[index] = _to_grid_tier(tier, grid.domain)
    return _splice_tiers(grid, tiers_by_index, update_provenance(path, grid.provenance, tiers))


def edit_tier(
    path: Path,
    tier_index: int,
    changes: Mapping[int, Annotation],
    insertions: Sequence[Insertion],
    encoding: str | None = None,
) -> bytes:
    """Return the edited file. See `fpdetect.formats.tier_editing.edit_tier`."""
    grid = parse_grid(read_bytes(path), path, encoding)
    tier = grid.tiers[tier_index]
    if not tier.is_interval_tier:
        raise FpdetectError(f"{path}: the tier {tier.name!r} has points, not intervals")
    labeled = [item for item in tier.items if item.text.strip()]
    for index, annotation in changes.items():
        is_same_text = annotation.text == labeled[index].text.strip()
        labeled[index] = (
            annotation._replace(text=labeled[index].text) if is_same_text else annotation
        )
    added = []
    prefixes: dict[int, str] = {}
    for annotation, index, after in insertions:
        if max(annotation.start, tier.domain[0]) < min(annotation.end, tier.domain[1]):
            added.append(annotation)
        elif after:
            labeled[index] = labeled[index]._replace(
                text=f"{labeled[index].text} {annotation.text}"
            )
        else:
            prefixes[index] = f"{prefixes.get(index, '')}{annotation.text} "
    for index, prefix in prefixes.items():
        labeled[index] = labeled[index]._replace(text=prefix + labeled[index].text)
    blanks = [item for item in tier.items if not item.text.strip()]
    items = _tile_domain(sorted([*labeled, *added]), tier.domain, sorted(blanks))
    return _splice_tiers(grid, {tier_index: replace_fields(tier, items=items)}, grid.provenance)


def _to_grid_tier(tier: Tier, domain: Interval) -> GridTier:
    annotations = (
        Annotation(round(start, 6), round(end, 6), text)
        for start, end, text in get_stored_annotations(tier)
    )
    return GridTier(tier.name, True, domain, _tile_domain(annotations, domain))


def _tile_domain(
    annotations: Iterable[Annotation], domain: Interval, blanks: Sequence[Annotation] = ()
) -> list[Annotation]:
    """Return intervals that cover `domain` without a gap.

    Neighbors share the very same number, or Praat would drop labels. Gaps keep the boundaries
    between adjacent `blanks`, and their whitespace.
    """
    items: list[Annotation] = []
    blank_ends = [blank.end for blank in blanks]

    def fill_gap(start: float, end: float) -> None:
        index = bisect.bisect_right(blank_ends, start)
        while start < end:
            is_old = index < len(blanks) and blanks[index].start < end
            is_split = is_old and index + 1 < len(blanks) and blanks[index + 1].start < end
            boundary = min(blank_ends[index], end) if is_split else end
            if start < boundary:
                items.append(Annotation(start, boundary, blanks[index].text if is_old else ""))
                start = boundary
            index += 1

    cursor = domain[0]
    for start, end, text in annotations:
        start = max(start, cursor)
        end = min(end, domain[1])
        if start < end:
            fill_gap(cursor, start)
            items.append(Annotation(start, end, text))
            cursor = end
    fill_gap(cursor, domain[1])
    return items or [Annotation(*domain, "")]


def _splice_tiers(grid: Grid, tiers: Mapping[int, GridTier], provenance: str | None) -> bytes:
    """Return the file with `tiers` by index: they replace existing tiers, or follow them."""
    content = grid.scanner.content
    is_binary = isinstance(grid.scanner, BinaryScanner)
    if is_binary:
        format_tier = serialization.format_binary_tier
    elif grid.scanner.is_chronological:
        format_tier = serialization.format_chronological_header
    elif re.search(r"^\s*xmin\s*=", content[: grid.tiers_end], re.MULTILINE):
        format_tier = serialization.format_long_tier
    else:
        format_tier = serialization.format_short_tier
    edits = []
    for index in sorted(tiers):
        ranges = grid.tiers[index].ranges if index < len(grid.tiers) else [(grid.tiers_end,) * 2]
        edits.append((ranges[0][0], ranges[0][1], format_tier(index + 1, tiers[index])))
        edits += [(start, end, "") for start, end in ranges[1:]]
    if grid.scanner.is_chronological:
        edits += [
            (grid.end, grid.end, serialization.format_chronological_items(index + 1, tier))
            for index, tier in tiers.items()
        ]
    tier_count = max(len(grid.tiers), max(tiers, default=-1) + 1)
    if grid.count_range and tier_count != len(grid.tiers):
        count_text = tier_count.to_bytes(4).decode("latin-1") if is_binary else str(tier_count)
        edits.append((*grid.count_range, count_text))
    comment_range = grid.provenance_range or (grid.end, grid.end)
    edits.append((*comment_range, serialization.format_provenance(provenance)))
    newline = "\r\n" if not is_binary and "\r\n" in content else "\n"
    parts = []
    offset = 0
    for start, end, text in sorted(edits, key=lambda edit: edit[:2]):
        parts += [content[offset:start], text.replace("\n", newline)]
        offset = end
    # Praat needs whitespace after a closing quote.
    return grid.scanner.encode(
        "".join(parts) + (content[offset:] or ("" if is_binary else newline))
    )
