"""CTM as a transcript: a timed word on each line, for one recording or several."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from fpdetect.formats.ctm import CtmEntry, format_ctm_entry, read_ctm
from fpdetect.formats.document import Recording
from fpdetect.formats.paths import create_recording_ids
from fpdetect.formats.text import split_lines
from fpdetect.transcripts.document import (
    ReadOptions,
    Segment,
    Token,
    Transcript,
    create_word_segment,
)
from fpdetect.transcripts.formats.source_text import read_source_text

_CHANNELS = {"A": 1, "B": 2, "1": 1, "2": 2}
_TIME_FIELDS = re.compile(r"(\s*\S+\s+\S+\s+)\S+(\s+)\S+")


def read_transcript(path: Path, options: ReadOptions) -> Transcript:
    """Read a CTM file.

    Args:
        path: The file.
        options: How to read it.

    Returns:
        The transcript, with a segment for each word and a track for each channel.

    Raises:
        FpdetectError: A line is malformed.
    """
    source = read_source_text(path, options.encoding)
    entries = read_ctm(path, options.encoding)
    segments = [create_word_segment(Token(entry.text, entry.start, entry.end)) for entry in entries]
    for entry, segment in zip(entries, segments, strict=True):
        segment.track = entry.channel
        segment.channel = _CHANNELS.get(entry.channel)
        segment.recording_id = entry.recording_id

    def serialize() -> bytes:
        lines = split_lines(source.text, keepends=True)
        newline = "\r\n" if "\r\n" in source.text else "\n"
        for entry, segment in zip(entries, segments, strict=True):
            line = lines[entry.line_index]
            lines[entry.line_index] = _update_line(line, entry, segment, newline)
        return source.encode("".join(lines))

    return Transcript(segments, serialize)


def _update_line(line: str, entry: CtmEntry, segment: Segment, newline: str) -> str:
    """Return a word's line with its trimmed times, between the lines of its fillers."""
    content = line.rstrip("\r\n")
    new_lines = []
    for token in segment.iterate_tokens():
        start, end = token.get_interval()
        if token.is_inserted:
            score = 1.0 if token.score is None else token.score
            confidence = None if entry.confidence is None else score
            filler = replace(entry, start=start, end=end, text=token.text, confidence=confidence)
            new_lines.append(format_ctm_entry(filler))
        elif token.is_trimmed:
            times = rf"\g<1>{start:.3f}\g<2>{end - start:.3f}"
            new_lines.append(_TIME_FIELDS.sub(times, content, count=1))
        else:
            new_lines.append(content)
    return newline.join(new_lines) + line[len(content) :]


def create_file(
    path: Path, segments: Sequence[Segment], recording: Recording, language: str | None
) -> bytes:
    """Return a new CTM file. Every token must have times."""
    recording_id = create_recording_ids([recording.path])[recording.path]
    entries = [
        CtmEntry(
            recording_id,
            str(segment.channel or 1),
            *token.get_interval(),
            token.text.replace(" ", "_"),
        )
        for segment in segments
        for token in segment.tokens
        if token.text
    ]
    entries.sort(key=lambda entry: (entry.channel, entry.start))
    text = "".join(f"{format_ctm_entry(entry)}\n" for entry in entries)
    return text.encode(errors="backslashreplace")
