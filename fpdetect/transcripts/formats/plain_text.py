"""Plain text: no times, and a segment for each line."""

from collections.abc import Sequence
from pathlib import Path

from fpdetect.formats.document import Recording
from fpdetect.transcripts.document import ReadOptions, Segment, Transcript
from fpdetect.transcripts.formats.source_text import read_source_text
from fpdetect.transcripts.tokenization import split_tokens


def read_transcript(path: Path, options: ReadOptions) -> Transcript:
    """Read a text file.

    Args:
        path: The file.
        options: How to read it.

    Returns:
        The transcript, with an untimed segment for each line.

    Raises:
        FpdetectError: The file cannot be read or decoded.
    """
    source = read_source_text(path, options.encoding)
    lines = source.text.splitlines(keepends=True)
    segments = [Segment(split_tokens(line, options.token), line) for line in lines]
    return Transcript(
        segments, lambda: source.encode("".join(segment.render_text() for segment in segments))
    )


def create_file(
    path: Path, segments: Sequence[Segment], recording: Recording, language: str | None
) -> bytes:
    """Return a new file with a line for each segment, after its speaker if that is known."""
    lines = [
        f"[{segment.speaker}]: {segment.text}\n" if segment.speaker else f"{segment.text}\n"
        for segment in segments
    ]
    return "".join(lines).encode(errors="backslashreplace")
