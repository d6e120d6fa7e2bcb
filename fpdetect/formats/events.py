"""Tables with a row per event: CSV, TSV, and aligned text for a terminal."""

import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import TextIO

from fpdetect.core.types import Clip, Row, Span
from fpdetect.errors import FpdetectError
from fpdetect.formats import tables
from fpdetect.formats.paths import PathResolver, ReadOptions, format_audio_path
from fpdetect.formats.records import parse_span
from fpdetect.formats.text import parse_number, report_errors_at
from fpdetect.utils.process import escape_control_characters

COLUMNS = ("audio", "channel", "start", "end", "duration", "label", "score", "type", "speaker")
_REQUIRED_COLUMNS = ("audio", "start", "end")


def read_clips(path: Path, options: ReadOptions) -> list[Clip]:
    """Read a CSV or TSV table of events, as a clip for each recording that has a row.

    Raises:
        FpdetectError: The table lacks a required column, or a row is invalid.
    """
    header, rows = tables.read_header_and_rows(path, options.encoding)
    missing = [name for name in _REQUIRED_COLUMNS if name not in header]
    if missing:
        raise FpdetectError(
            f"{path}: a table of events needs the columns {', '.join(_REQUIRED_COLUMNS)}; "
            f"it has no {missing[0]!r}"
        )
    spans_by_audio = defaultdict(list)
    for row_number, row in enumerate(rows, 1):
        record: Row = {name: tables.unescape_formula(cell) for name, cell in row.items()}
        with report_errors_at(path, f"data row {row_number}"):
            audio = record.pop("audio", "")
            if not Path(audio).suffix and not (path.parent / audio).is_file():  # A row of totals.
                raise ValueError(f'"audio" is {audio!r}, which is not the path of a recording')
            spans_by_audio[audio].append(_parse_row(record))
    resolver = PathResolver()
    return [
        Clip(resolver.resolve(path.parent, audio), tuple(spans))
        for audio, spans in spans_by_audio.items()
    ]


def dump_csv(
    clips: Iterable[Clip], file: TextIO, directory: Path | None, delimiter: str = ","
) -> None:
    """Write `COLUMNS` for each span to `file`, which lies in `directory`."""
    tables.write_rows(file, [COLUMNS], delimiter)
    for clip in clips:
        audio = format_audio_path(clip.audio, directory)
        rows = (
            (
                audio,
                span.channel or clip.channel,
                span.start,
                span.end,
                span.duration,
                span.label,
                span.score,
                span.type,
                span.speaker or clip.speaker,
            )
            for span in clip.get_spans_in_range()
        )
        tables.write_rows(file, rows, delimiter)


def dump_tsv(clips: Iterable[Clip], file: TextIO, directory: Path | None) -> None:
    """`dump_csv` with tabs."""
    dump_csv(clips, file, directory, "\t")


def dump_aligned_table(clips: Iterable[Clip], file: TextIO, directory: Path | None) -> None:
    """Write aligned rows, flushed after each clip. Without any span, there is no header either."""
    header = f"{'start':>9} {'end':>9} {'duration':>8} {'score':>5}  {'label':<12}  type  audio\n"
    for clip in clips:
        for span in clip.get_spans_in_range():
            channel = span.channel or clip.channel
            score = "-" if span.score is None else f"{span.score:.2f}"
            row = (
                f"{span.start:9.2f} {span.end:9.2f} {span.duration:8.2f} {score:>5}  "
                f"{span.label:<12}  {span.type or '-':<4}  {clip.audio}"
            )
            row += f" (channel {channel})" if channel else ""
            file.write(f"{header}{escape_control_characters(row)}\n")
            header = ""
        file.flush()


def _parse_row(record: Row) -> Span:
    record.pop("duration", None)
    for name in ("start", "end", "score"):
        if name in record:
            record[name] = parse_number(record[name], f'"{name}"')
    if "channel" in record:
        # pandas writes an integer column that has empty cells as 1.0.
        match = re.fullmatch(r"([1-9]\d*)(?:[.,]0*)?", record["channel"])
        if match is None:
            raise ValueError(f'"channel" is {record["channel"]!r}; channels are counted from 1')
        record["channel"] = int(match[1])
    return parse_span(record)
