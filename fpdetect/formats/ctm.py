"""NIST CTM: a recording, a channel, a start, a duration, a token and a confidence on each line.

A filled pause is written as its type, "uh" or "um". Any other event is `[label]` or
`[label:type]`, as Kaldi brackets what is not a word.
"""

import logging
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO
from urllib.parse import quote, unquote

from fpdetect.core.types import FILLED_PAUSE, FILLER_TYPES, Clip, Span, Word
from fpdetect.formats.paths import ReadOptions, create_recording_ids
from fpdetect.formats.records import parse_interval
from fpdetect.formats.text import parse_number, read_text, report_errors_at, split_lines

_EVENT_TOKEN = re.compile(r"\[([^:]+)(?::(.+))?\]")
_SILENCE_TOKENS = ("<eps>", "<sil>", "<b>")

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class CtmEntry:
    """One line of a CTM file.

    Attributes:
        recording_id: The first column.
        channel: The second column as it is spelled, such as "1" or "A".
        start: Onset in seconds.
        end: Offset in seconds.
        text: The token.
        confidence: The sixth column, if it is present and not "NA".
        line_index: The index of the line in the file, counted from 0.
    """

    recording_id: str
    channel: str
    start: float
    end: float
    text: str
    confidence: float | None = None
    line_index: int = 0


def read_ctm(path: Path, encoding: str | None = None) -> list[CtmEntry]:
    """Read the entries of a CTM file in file order, without comments and blank lines.

    Raises:
        FpdetectError: The file is unreadable, or a line is invalid.
    """
    entries = []
    for line_index, line in enumerate(split_lines(read_text(path, encoding))):
        columns = line.lstrip("\ufeff").split()
        if columns and not columns[0].startswith((";", "#")):
            with report_errors_at(path, f"line {line_index + 1}"):
                entries.append(_parse_entry(columns, line_index))
    return entries


def format_ctm_entry(entry: CtmEntry) -> str:
    """Return the line of `entry`, without a line ending."""
    duration = round(entry.end, 3) - round(entry.start, 3)
    line = f"{entry.recording_id} {entry.channel} {entry.start:.3f} {duration:.3f} {entry.text}"
    return line if entry.confidence is None else f"{line} {entry.confidence:g}"


def read_clips(path: Path, options: ReadOptions) -> list[Clip]:
    """Read a clip for each recording: event tokens become spans, and other tokens words.

    Raises:
        FpdetectError: The file is invalid, or an identifier matches several recordings.
    """
    entries_by_recording = defaultdict(list)
    for entry in read_ctm(path, options.encoding):
        entries_by_recording[entry.recording_id].append(entry)
    clips = []
    for recording_id, entries in entries_by_recording.items():
        audio = path.parent / f"{recording_id}.wav"
        if options.locate_recording:
            audio = options.locate_recording(path, recording_id)
        clips.append(_create_clip(audio, entries))
    if not any(clip.spans for clip in clips):
        # A transcript without any filler is not verbatim, so it says nothing about events.
        return [clip.remove_labels() for clip in clips]
    if any(clip.words for clip in clips):
        log.info('%s: the words "uh" and "um" are read as filled pauses', path)
    return clips


def dump_clips(clips: Iterable[Clip], file: TextIO, directory: Path | None) -> None:
    """Write a line for each span, sorted by recording, channel and time, as sclite requires."""
    clips = list(clips)
    recording_ids = create_recording_ids(clip.audio for clip in clips)
    entries = [
        CtmEntry(
            recording_ids[clip.audio],
            str(span.channel or clip.channel or 1),
            span.start,
            span.end,
            _format_token(span),
            span.score,
        )
        for clip in clips
        for span in clip.get_spans_in_range()
    ]
    entries.sort(key=lambda entry: (entry.recording_id, entry.channel, entry.start))
    file.writelines(format_ctm_entry(entry) + "\n" for entry in entries)


def _parse_entry(columns: Sequence[str], line_index: int) -> CtmEntry:
    if len(columns) < 5:
        raise ValueError("a CTM line has a recording, a channel, a start, a duration and a token")
    start = parse_number(columns[2], "the start")
    end = round(start + parse_number(columns[3], "the duration"), 6)
    parse_interval(start, end, "the token")
    has_confidence = len(columns) > 5 and columns[5].strip("<>") not in ("NA", "-")
    confidence = parse_number(columns[5], "the confidence") if has_confidence else None
    return CtmEntry(columns[0], columns[1], start, end, columns[4], confidence, line_index)


def _create_clip(audio: Path, entries: Sequence[CtmEntry]) -> Clip:
    # The column is mandatory, so a recording that has only its first value has no channels.
    channels = {entry.channel: _parse_channel(entry.channel) for entry in entries}
    has_channels = any(channel > 1 for channel in channels.values())
    first_channel = 0 if "0" in channels else 1
    spans = []
    words = []
    for entry in sorted(entries, key=lambda entry: entry.start):
        event = _parse_token(entry.text)
        if event:
            channel = channels[entry.channel] + 1 - first_channel
            channel_or_none = channel if has_channels or len(channels) > 1 else None
            spans.append(
                Span(
                    entry.start,
                    entry.end,
                    event[0],
                    entry.confidence,
                    type=event[1],
                    channel=channel_or_none,
                )
            )
        elif entry.text not in _SILENCE_TOKENS:
            words.append(Word(entry.start, entry.end, entry.text))
    clip = Clip(audio, tuple(spans))
    return clip.replace_words(words) if words else clip


def _parse_channel(text: str) -> int:
    if text.isdecimal():
        return int(text)
    return 2 if text.upper() == "B" else 1


def _parse_token(text: str) -> tuple[str, str | None] | None:
    """Return the label and the type of an event token, or None for a word."""
    if text.lower() in FILLER_TYPES:
        return FILLED_PAUSE, text.lower()
    match = _EVENT_TOKEN.fullmatch(text)
    return (unquote(match[1]), match[2] and unquote(match[2])) if match else None


def _format_token(span: Span) -> str:
    if span.label == FILLED_PAUSE and span.type is not None and span.type in FILLER_TYPES:
        return span.type
    parts = [
        re.sub(r"[\s:%]", lambda match: quote(match[0], safe=""), part)
        for part in (span.label, span.type)
        if part
    ]
    return f"[{':'.join(parts)}]"
