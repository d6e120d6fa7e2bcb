"""NIST RTTM, the output of speaker diarization."""

from collections import defaultdict
from pathlib import Path

from fpdetect.core.types import Turn
from fpdetect.errors import FpdetectError
from fpdetect.formats.records import parse_interval
from fpdetect.formats.text import parse_number, read_text, report_errors_at, split_lines


def read_rttm(path: Path, encoding: str | None = None) -> dict[str, list[Turn]]:
    """Read the SPEAKER lines of an RTTM file. Lines of other types are skipped.

    Args:
        path: The file.
        encoding: The encoding to use if the file is not Unicode.

    Returns:
        The turns in time order, by recording identifier.

    Raises:
        FpdetectError: The file is unreadable, has an invalid SPEAKER line, or has text but no
            such line.
    """
    turns = defaultdict(list)
    text = read_text(path, encoding)
    for line_number, line in enumerate(split_lines(text), 1):
        columns = line.lstrip("\ufeff").split()
        if columns and columns[0].upper() == "SPEAKER":
            with report_errors_at(path, f"line {line_number}"):
                turn = _parse_turn(columns)
            turns[columns[1]].append(turn)
    if text.strip() and not turns:
        raise FpdetectError(f"{path}: not an RTTM file; it has no SPEAKER line")
    return {recording_id: sorted(turns[recording_id]) for recording_id in turns}


def _parse_turn(columns: list[str]) -> Turn:
    if len(columns) < 8:
        raise ValueError(f"a SPEAKER line has at least 8 columns, got {len(columns)}")
    start = parse_number(columns[3], "the start")
    end = round(start + parse_number(columns[4], "the duration"), 6)
    parse_interval(start, end, "the turn")
    # Two columns follow the name, which some tools write with its spaces.
    return Turn(start, end, " ".join(columns[7 : max(8, len(columns) - 2)]))
