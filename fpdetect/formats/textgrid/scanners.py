"""The values of a TextGrid file in sequence, with their offsets.

Praat reads every text form as a stream of numbers, quoted strings and flags, and takes all else as
a comment.
"""

import codecs
import re
import struct
from pathlib import Path

from fpdetect.errors import FpdetectError
from fpdetect.formats.text import decode_text

BINARY_MAGIC = b"ooBinaryFile"
CHRONOLOGICAL_HEADER = "Praat chronological TextGrid text file"

_TOKEN = re.compile(
    r'"((?:[^"]++|"")*+)"|(?<![^\s="])([-+]?\.?\d[^\s!]*|<exists>|<absent>)|(")|![^\r\n]*'
)
_STRING_GROUP = 1
_NUMBER_GROUP = 2
_LINE_END = re.compile(r"[\r\n]|\Z")
_BYTE_ORDER_MARKS = {codecs.BOM_UTF16_BE: "utf-16-be", codecs.BOM_UTF16_LE: "utf-16-le"}


class TextScanner:
    """Reads the text forms.

    Attributes:
        content: The decoded file, which the offsets index.
        value_start: The offset of the value that was read last.
        offset: The offset after that value.
        is_chronological: Whether the file is in the chronological form.
    """

    def __init__(self, data: bytes, path: Path, encoding: str | None) -> None:
        # Praat's rule for text that is not Unicode is Latin-1, in the Windows variant on Windows.
        legacy_encoding = "latin-1" if re.search(rb"[\x81\x8d\x8f\x90\x9d]", data) else "cp1252"
        self.content, self._codec = decode_text(data, path, encoding or legacy_encoding)
        self._prefix = data[:2]
        self._path = path
        self._tokens = (token for token in _TOKEN.finditer(self.content) if token.lastindex)
        self._next_token = next(self._tokens, None)
        self.value_start = 0
        self.offset = 0
        if not re.match(
            rf'\s*(File type\s*=\s*)?"(ooTextFile|{CHRONOLOGICAL_HEADER})', self.content
        ):
            cause = "not a Praat TextGrid" if data else "the file is empty"
            raise FpdetectError(f"{path}: {cause}")
        self.is_chronological = self.read_string() == CHRONOLOGICAL_HEADER

    def create_error(self, cause: str) -> FpdetectError:
        """Return an error that names the line of the last value."""
        line_number = self.content.count("\n", 0, self.value_start) + 1
        return FpdetectError(f"{self._path}, line {line_number}: {cause}")

    def read_string(self) -> str:
        """Read a quoted text."""
        text = self._read_token(_STRING_GROUP, "a quoted text")
        return text.replace('""', '"').replace("\r\n", "\n")

    read_class_name = read_string

    def read_number(self) -> float:
        """Read a number. Scripts that run in some locales write a decimal comma."""
        text = self._read_token(_NUMBER_GROUP, "a number")
        try:
            return float(text.replace(",", "."))
        except ValueError:
            raise self.create_error(f"{text[:30]!r} is not a number") from None

    def read_count(self) -> int:
        """Read a non-negative integer."""
        value = self.read_number()
        if not value.is_integer() or value < 0:
            raise self.create_error(f"{value} is not a count")
        return int(value)

    def read_flag(self) -> bool:
        """Read `<exists>` or `<absent>`."""
        return self._read_token(_NUMBER_GROUP, "<exists>") == "<exists>"

    def has_more(self) -> bool:
        """Return whether another value follows."""
        return self._next_token is not None

    def get_splice_offset(self) -> int:
        """Return where to insert after the last value: past any comment on its line."""
        limit = self._next_token.start() if self._next_token else len(self.content)
        line_end = _LINE_END.search(self.content, self.offset, limit)
        if line_end is None or (self._next_token and line_end.start() == limit):
            return self.offset
        return line_end.start()

    def encode(self, text: str) -> bytes:
        """Encode the edited file as the original was, or else in UTF-16, as Praat does."""
        if self._codec == "utf-16":
            return self._prefix + text.encode(_BYTE_ORDER_MARKS[self._prefix])
        try:
            return text.encode(self._codec)
        except UnicodeEncodeError:
            return codecs.BOM_UTF16_BE + text.encode("utf-16-be", "replace")

    def _read_token(self, group: int, description: str) -> str:
        token = self._next_token
        if token is None:
            raise self.create_error(f"the file is truncated; expected {description}")
        self._next_token = next(self._tokens, None)
        self.value_start, self.offset = token.span()
        if token.lastindex != group:
            raise self.create_error(f"expected {description}, got {token[0][:30]!r}")
        return token[group]


class BinaryScanner:
    """Reads the binary form, which is big-endian. It has the interface of `TextScanner`.

    Its `content` has a character for each byte, so that both are spliced alike.
    """

    is_chronological = False

    def __init__(self, data: bytes, path: Path) -> None:
        self.content = data.decode("latin-1")
        self._data = data
        self._path = path
        self.value_start = len(BINARY_MAGIC)
        self.offset = len(BINARY_MAGIC)

    def create_error(self, cause: str) -> FpdetectError:
        """Return an error that names the offset of the last value."""
        return FpdetectError(f"{self._path}, byte {self.value_start}: {cause}")

    def read_class_name(self) -> str:
        """Read a string with a one-byte length."""
        return self._read_bytes(self._read_bytes(1)[0]).decode("latin-1")

    def read_string(self) -> str:
        """Read a string with a two-byte length: Latin-1, or UTF-16 after the escape 0xFFFF."""
        length = int.from_bytes(self._read_bytes(2))
        if length != 0xFFFF:
            return self._read_bytes(length).decode("latin-1")
        code_units = []
        for _ in range(int.from_bytes(self._read_bytes(2))):  # The length counts characters.
            code_units.append(self._read_bytes(2))
            if 0xD8 <= code_units[-1][0] <= 0xDB:
                code_units.append(self._read_bytes(2))
        return b"".join(code_units).decode("utf-16-be", "replace")

    def read_number(self) -> float:
        """Read a double."""
        return float(struct.unpack(">d", self._read_bytes(8))[0])

    def read_count(self) -> int:
        """Read a four-byte integer."""
        return int.from_bytes(self._read_bytes(4))

    def read_flag(self) -> bool:
        """Read a one-byte flag."""
        return self._read_bytes(1) != b"\0"

    def has_more(self) -> bool:
        """Return False: Praat ignores whatever follows the last tier."""
        return False

    def get_splice_offset(self) -> int:
        """Return where to insert after the last value."""
        return self.offset

    def encode(self, text: str) -> bytes:
        """Return the bytes of the edited `content`."""
        return text.encode("latin-1")

    def _read_bytes(self, count: int) -> bytes:
        self.value_start = self.offset
        self.offset += count
        if self.offset > len(self._data):
            raise self.create_error("the file is truncated")
        return self._data[self.value_start : self.offset]


Scanner = TextScanner | BinaryScanner
