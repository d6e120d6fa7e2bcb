"""Audacity's label files: a start, an end and a text on each line, separated by tabs."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, BinaryIO

from fpdetect.errors import FpdetectError
from fpdetect.formats.document import Annotation, Document, Recording, Tier
from fpdetect.formats.provenance import apply_provenance, get_stored_annotations
from fpdetect.formats.text import decode_text, split_lines

SUFFIX = ".txt"
TIER_NAME = "labels"

_NUMBER = r"[-+]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:[eE][-+]?\d\d?)?"
_POINT_NUMBER = _NUMBER.replace("[.,]", r"\.")
# Audacity writes tabs. A spreadsheet or a script may leave semicolons, spaces or commas.
_LABEL_PATTERNS = [
    re.compile(rf'"?({_NUMBER})"?(?: *[\t;] *| +)"?({_NUMBER})"?(?:(?: *[\t;]| )(.*))?'),
    re.compile(rf'"?({_POINT_NUMBER})"? *, *"?({_POINT_NUMBER})"?(?: *,(.*))?'),
    # Audacity reads a second cell that is not a number as the text of a point label.
    re.compile(rf'"?({_NUMBER})"? *\t()(?!"?[-+]?[.,]?\d)([^\t]+)'),
]
_QUOTED_CELL = re.compile(r'"((?:[^"]|"")*)"')
_DATA_LINE = re.compile(r"[-+]?\d\S*\t|[^\t]*\t[-+]?\d")
"""A line with a number in one of its first two cells, which a title or a header is not."""


class NotLabelsError(FpdetectError):
    """The file is some other text, such as a transcript or a README."""


def parse(file: BinaryIO, path: Path, encoding: str | None = None) -> Document:
    """Read a label file as a document with one tier.

    Raises:
        NotLabelsError: No line is a label.
        FpdetectError: The text cannot be decoded, a line is invalid, or no label has a text.
    """
    text = _decode_labels(file.read(), path, encoding)
    labels: list[Annotation] = []
    invalid_location = None
    for line_number, raw_line in enumerate(split_lines(text), 1):
        line = raw_line.strip()
        if not line.strip(';,\t"') or line.startswith("\\"):  # A backslash starts frequencies.
            continue
        label = _parse_label(line)
        if raw_line.startswith("\t") and _LABEL_PATTERNS[-1].fullmatch(line):
            label = None  # The start is missing, so this is not a point label.
        if label is None:
            if invalid_location is None and (labels or _DATA_LINE.match(line)):
                invalid_location = f"{path}, line {line_number}: {line[:40]!r}"
        elif label.end < label.start:
            raise FpdetectError(
                f"{path}, line {line_number}: a label ends at {label.end} s, before its start"
            )
        else:
            labels.append(label)
    if invalid_location:
        error_type = FpdetectError if labels else NotLabelsError
        raise error_type(f"{invalid_location} is not a start, an end and a label")
    if not labels and text.strip():
        raise NotLabelsError(f"{path}: no times at all; not Audacity labels")
    annotations = [label for label in labels if label.text]
    if labels and not annotations:
        raise FpdetectError(f"{path}: no label has any text, so what they mark is unknown")
    return apply_provenance(path, None, Document([Tier(TIER_NAME, annotations)]))


def create(
    path: Path, recording: Recording, tiers: Sequence[Tier], fields: Mapping[str, Any] | None = None
) -> bytes:
    """Return a label file, whose single track has the annotations of all `tiers`."""
    annotations = [annotation for tier in tiers for annotation in tier.annotations]
    ignore = sorted({interval for tier in tiers for interval in tier.ignore})
    lines = (
        f"{start:.6f}\t{end:.6f}\t{_format_text(text)}\n"
        for start, end, text in get_stored_annotations(Tier(TIER_NAME, annotations, ignore=ignore))
    )
    return "".join(lines).encode(errors="backslashreplace")


def _decode_labels(data: bytes, path: Path, encoding: str | None) -> str:
    try:
        return decode_text(data, path, encoding)[0]
    except FpdetectError as error:
        # Prose in a legacy encoding beside the labels is skipped, as any other prose is.
        if re.search(rb'(?m)^\s*"?[-+]?[.,]?\d[\d.,]*"?(\t|[ ;,]+"?\d)', data):
            raise
        raise NotLabelsError(*error.args) from error


def _parse_label(line: str) -> Annotation | None:
    for pattern in _LABEL_PATTERNS:
        match = pattern.fullmatch(line)
        if match:
            start = float(match[1].replace(",", "."))
            end = float(match[2].replace(",", ".")) if match[2] else start
            text = (match[3] or "").strip()
            quoted = _QUOTED_CELL.fullmatch(text)  # As a spreadsheet or R writes it.
            if quoted:
                text = quoted[1].replace('""', '"').strip()
            return Annotation(start, end, text)
    return None


def _format_text(text: str) -> str:
    """Return `text` on one line, quoted if `parse` would otherwise remove its quotes."""
    text = " ".join(text.split())
    return '"' + text.replace('"', '""') + '"' if _QUOTED_CELL.fullmatch(text) else text
