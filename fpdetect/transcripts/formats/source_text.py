"""A text file that is written back in its own encoding."""

import codecs
from dataclasses import dataclass
from pathlib import Path

from fpdetect.errors import FpdetectError
from fpdetect.formats.text import decode_text, read_bytes

_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}


@dataclass(frozen=True)
class SourceText:
    """A decoded file, with its line ends unchanged.

    Attributes:
        path: The file.
        text: Its content, without the byte order mark.
        encoding: Its codec.
        byte_order_mark: Its byte order mark, or no bytes.
    """

    path: Path
    text: str
    encoding: str
    byte_order_mark: bytes

    def encode(self, text: str) -> bytes:
        """Return `text` in the file's encoding, with the file's byte order mark.

        Raises:
            FpdetectError: The encoding lacks a character of `text`.
        """
        try:
            return self.byte_order_mark + text.encode(self.encoding)
        except UnicodeEncodeError as error:
            character = error.object[error.start]
            raise FpdetectError(
                f"{self.path}: {self.encoding} cannot encode {character!r}; choose another `token`"
            ) from error


def read_source_text(path: Path, encoding: str | None) -> SourceText:
    """Read `path` as `formats.text.read_text` does, and record how to write it back."""
    data = read_bytes(path)
    text, codec = decode_text(data, path, encoding)
    mark = next((mark for mark in _BYTE_ORDER_MARKS if data.startswith(mark)), b"")
    return SourceText(path, text, _BYTE_ORDER_MARKS.get(mark, codec), mark)
