"""SRT and WebVTT. Cues are located by offset, so that an edit keeps the rest of the file."""

import html
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from fpdetect.errors import FpdetectError
from fpdetect.formats.document import Recording
from fpdetect.transcripts.document import ReadOptions, Segment, Transcript, apply_edits
from fpdetect.transcripts.formats.source_text import read_source_text
from fpdetect.transcripts.tokenization import MASK, split_tokens

TIMESTAMP = re.compile(r"(?:(\d{1,4}):)?(\d{1,2}):(\d{1,2})(?:[.,](\d{1,3}))?")
_TIMING_LINE = re.compile(
    rf"[ \t]*(?P<start>{TIMESTAMP.pattern})[ \t]*-->[ \t]*(?P<end>{TIMESTAMP.pattern})(?!\S)"
)
_LINE = re.compile(r"([^\r\n]*)(?:\r\n|\r|\n|\Z)")
_MARKUP = re.compile(r"<[^<>\r\n]{1,200}>|\{\\[^{}\r\n]{0,200}\}|&(?:nbsp|lrm|rlm|gt;&gt);")
_VOICE = re.compile(r"<v(?:\.[\w.-]+)?[ \t]+([^<>]+)>")


@dataclass(frozen=True)
class Cue:
    """A cue, with the `(start, end)` offsets of its parts in the file's text.

    Attributes:
        start: Onset in seconds.
        end: Offset in seconds.
        start_offsets: Location of the start timestamp.
        end_offsets: Location of the end timestamp.
        text_offsets: Location of the text, without its last line end.
    """

    start: float
    end: float
    start_offsets: tuple[int, int]
    end_offsets: tuple[int, int]
    text_offsets: tuple[int, int]


def parse_cues(text: str, path: Path) -> list[Cue]:
    """Find the cues of an SRT or WebVTT file.

    Args:
        text: The file's content.
        path: The file, for error messages.

    Returns:
        The cues in file order.

    Raises:
        FpdetectError: A timing line is malformed, or a cue ends before it starts.
    """
    lines = list(_LINE.finditer(text))
    timings = [_TIMING_LINE.match(text, *line.span(1)) for line in lines]
    cues = []
    for index, timing in enumerate(timings):
        location = f"{path}, line {index + 1}"
        if timing is None:
            if re.match(r"\s*-?\d+:[^a-zA-Z]{0,40}->", lines[index][1]):
                raise FpdetectError(f"{location}: expected times such as 00:01:02,500 --> ...")
            continue
        start = parse_timestamp(timing["start"])
        end = parse_timestamp(timing["end"])
        if end < start:
            raise FpdetectError(f"{location}: the cue ends at {end:g} s, before its start")
        last_index = index
        while _is_cue_text(last_index + 1, lines, timings):
            last_index += 1
        text_end = lines[last_index].end(1)
        text_offsets = (min(lines[index].end(), text_end), text_end)
        cues.append(Cue(start, end, timing.span("start"), timing.span("end"), text_offsets))
    return cues


def _is_cue_text(
    index: int, lines: Sequence[re.Match[str]], timings: Sequence[re.Match[str] | None]
) -> bool:
    """Return whether a line continues a cue. Some files have no empty line between cues."""
    if index >= len(lines) or not lines[index][1] or timings[index]:
        return False
    precedes_timing = index + 1 < len(lines) and timings[index + 1]
    return not (precedes_timing and lines[index][1].strip().isdecimal())


def parse_timestamp(text: str) -> float:
    """Return the seconds of a timestamp that matches `TIMESTAMP`."""
    match = TIMESTAMP.fullmatch(text)
    assert match is not None
    hours, minutes, seconds, fraction = match.groups("0")
    return round(3600 * int(hours) + 60 * int(minutes) + float(f"{seconds}.{fraction}"), 3)


def format_timestamp(seconds: float, decimal_separator: str) -> str:
    """Return `HH:MM:SS,mmm`. The separator is "," in SRT and "." in WebVTT."""
    minutes, milliseconds = divmod(round(seconds * 1000), 60_000)
    clock = f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds // 1000:02}"
    return f"{clock}{decimal_separator}{milliseconds % 1000:03}"


def read_transcript(path: Path, options: ReadOptions) -> Transcript:
    """Read an SRT or WebVTT file.

    Args:
        path: The subtitle file.
        options: How to read it.

    Returns:
        The transcript, with a segment for each cue.

    Raises:
        FpdetectError: The file has no cue, or a malformed one.
    """
    source = read_source_text(path, options.encoding)
    cues = parse_cues(source.text, path)
    if not cues:
        raise FpdetectError(f"{path}: not a subtitle file (it has no line with '-->')")
    is_webvtt = _is_webvtt(path)
    segments = [_parse_segment(source.text, cue, options.token) for cue in cues]

    def serialize() -> bytes:
        edits = [
            (*cue.text_offsets, segment.render_text(_escape_text if is_webvtt else str))
            for cue, segment in zip(cues, segments, strict=True)
        ]
        return source.encode(apply_edits(source.text, edits))

    header = source.text[: cues[0].start_offsets[0]]
    language = re.search(r"^Language: *(\S+)", header, re.MULTILINE)
    return Transcript(segments, serialize, language[1] if language else None)


def _parse_segment(file_text: str, cue: Cue, filler_token: str | None) -> Segment:
    def mask_markup(match: re.Match[str]) -> str:
        is_filler = filler_token and match[0] == filler_token
        return match[0] if is_filler else MASK * len(match[0])

    text = file_text[slice(*cue.text_offsets)]
    tokens = split_tokens(_MARKUP.sub(mask_markup, text), filler_token)
    for token in tokens:
        token.text = html.unescape(token.text)
    voice = _VOICE.search(text)
    return Segment(tokens, text, cue.start, cue.end, html.unescape(voice[1]) if voice else None)


def create_file(
    path: Path, segments: Sequence[Segment], recording: Recording, language: str | None
) -> bytes:
    """Return a new SRT or WebVTT file, by the suffix of `path`."""
    is_webvtt = _is_webvtt(path)
    blocks = ["WEBVTT"] if is_webvtt else []
    for number, segment in enumerate(segments, 1):
        times = [format_timestamp(time, ",."[is_webvtt]) for time in segment.get_interval()]
        timing = " --> ".join(times)
        if is_webvtt:
            voice = f"<v {_escape_text(segment.speaker)}>" if segment.speaker else ""
            blocks.append(f"{timing}\n{voice}{_escape_text(segment.text)}")
        else:
            label = f"[{segment.speaker}]: " if segment.speaker else ""
            blocks.append(f"{number}\n{timing}\n{label}{segment.text}")
    return ("\n\n".join(blocks) + "\n").encode(errors="backslashreplace")


def _is_webvtt(path: Path) -> bool:
    return path.suffix.lower() == ".vtt"


def _escape_text(text: str) -> str:
    return html.escape(text, quote=False)
