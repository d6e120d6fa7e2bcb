"""Moving the times of an SRT or WebVTT file to the edited recording."""

import re
from pathlib import Path

from fpdetect.editing.time_map import TimeMap
from fpdetect.errors import FpdetectError
from fpdetect.transcripts.document import apply_edits
from fpdetect.transcripts.formats import subtitles
from fpdetect.transcripts.formats.source_text import read_source_text

_INLINE_TIMESTAMP = re.compile(rf"<({subtitles.TIMESTAMP.pattern})>")


class SubtitleFile:
    """A subtitle file of which only the timestamps are rewritten.

    Args:
        path: An .srt or .vtt file.
        encoding: Its encoding, if it is not Unicode.

    Raises:
        FpdetectError: The file is unreadable or of another format, or has a malformed cue.
    """

    def __init__(self, path: Path, encoding: str | None) -> None:
        if path.suffix.lower() not in (".srt", ".vtt"):
            raise FpdetectError(f"{path}: `subtitles` must be an .srt or .vtt file")
        self._decimal_separator = "." if path.suffix.lower() == ".vtt" else ","
        self._source = read_source_text(path, encoding)
        self._cues = subtitles.parse_cues(self._source.text, path)
        if not self._cues:
            raise FpdetectError(f"{path}: not a subtitle file (it has no line with '-->')")

    def retime(self, time_map: TimeMap) -> bytes:
        """Return the file with every timestamp mapped, including those of words in a cue."""
        text = self._source.text
        offsets = []
        for cue in self._cues:
            offsets += [cue.start_offsets, cue.end_offsets]
            offsets += [
                item.span(1) for item in _INLINE_TIMESTAMP.finditer(text, *cue.text_offsets)
            ]
        replacements = []
        for start_offset, end_offset in offsets:
            time = time_map.map_time(subtitles.parse_timestamp(text[start_offset:end_offset]))
            timestamp = subtitles.format_timestamp(time, self._decimal_separator)
            replacements.append((start_offset, end_offset, timestamp))
        return self._source.encode(apply_edits(text, replacements))
