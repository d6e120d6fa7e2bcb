"""One module for each transcript format, and the table from format name to module.

Each module has `read_transcript(path, options)`, whose result writes the same file back with its
fillers, and `create_file(path, segments, recording, language)` for conversion from another format.
"""

import importlib
from pathlib import Path
from types import ModuleType
from typing import Literal, NamedTuple

from fpdetect.errors import FpdetectError


class TranscriptFormat(NamedTuple):
    """A transcript format.

    Attributes:
        suffix: The file suffix.
        module_name: The module of this package that reads and writes it.
        required_times: What a transcript must have times for, to be converted to it.
    """

    suffix: str
    module_name: str
    required_times: Literal["word", "utterance"] | None

    def import_module(self) -> ModuleType:
        """Return the format's module."""
        return importlib.import_module(f"{__name__}.{self.module_name}")


TRANSCRIPT_FORMATS = {
    "json": TranscriptFormat(".json", "whisper", "utterance"),
    "srt": TranscriptFormat(".srt", "subtitles", "utterance"),
    "vtt": TranscriptFormat(".vtt", "subtitles", "utterance"),
    "ctm": TranscriptFormat(".ctm", "ctm", "word"),
    "cha": TranscriptFormat(".cha", "chat", None),
    "txt": TranscriptFormat(".txt", "plain_text", None),
    "eaf": TranscriptFormat(".eaf", "tiers", "utterance"),
    "textgrid": TranscriptFormat(".TextGrid", "tiers", "utterance"),
}
"""The formats by name, which is the suffix in lower case."""


def find_format(path: Path) -> TranscriptFormat | None:
    """Return the format that the suffix of `path` stands for, if there is one."""
    return TRANSCRIPT_FORMATS.get(path.suffix.lower().removeprefix("."))


def get_format(name: str, source: object) -> TranscriptFormat:
    """Return a format by its name or suffix.

    Args:
        name: A key of `TRANSCRIPT_FORMATS`, in any case, with or without a leading dot.
        source: The file or parameter that `name` comes from, for the error message.

    Raises:
        FpdetectError: There is no such format.
    """
    transcript_format = TRANSCRIPT_FORMATS.get(name.lower().removeprefix("."))
    if transcript_format is None:
        suffixes = ", ".join(known.suffix for known in TRANSCRIPT_FORMATS.values())
        raise FpdetectError(f"{source}: {name!r} is not a transcript format; they are {suffixes}")
    return transcript_format
