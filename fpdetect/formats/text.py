"""Reading input files as bytes and as text, up to a size limit."""

import json
import math
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from fpdetect.errors import FpdetectError, summarize_exception

MAX_FILE_BYTES = 1 << 30
"""A million ELAN annotations take a third of this."""

_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")


@contextmanager
def open_input(path: Path) -> Iterator[BinaryIO]:
    """Open a file for binary reading.

    Raises:
        FpdetectError: The file is unreadable, or larger than `MAX_FILE_BYTES`.
    """
    try:
        with path.open("rb") as file:
            if os.fstat(file.fileno()).st_size > MAX_FILE_BYTES:
                raise FpdetectError(f"{path}: the file exceeds the limit of 1 GB for its format")
            yield file
    except OSError as error:
        raise FpdetectError(f"{path}: {summarize_exception(error)}") from error


def read_bytes(path: Path) -> bytes:
    """Return the content of a file, through `open_input`."""
    with open_input(path) as file:
        return file.read()


def read_text(path: Path, encoding: str | None = None) -> str:
    """Return the text of a file, through `decode_text`. Line endings are not translated."""
    return decode_text(read_bytes(path), path, encoding)[0]


def decode_text(data: bytes, path: Path, encoding: str | None = None) -> tuple[str, str]:
    """Decode UTF-8, UTF-16 or UTF-32. A legacy encoding is never guessed.

    Args:
        data: The content of a file.
        path: The file, for error messages.
        encoding: The encoding to use if `data` is not valid Unicode text, such as "cp1250".

    Returns:
        The text without a byte order mark, and the codec that decoded it.

    Raises:
        FpdetectError: `data` cannot be decoded.
    """
    codec = json.detect_encoding(data)
    try:
        return data.decode(codec), codec
    except UnicodeDecodeError as error:
        if encoding is None:
            line_number = data.count(b"\n", 0, error.start) + 1
            raise FpdetectError(
                f"{path}, line {line_number}: not UTF-8 text; save it as UTF-8, or give its "
                "`encoding`, such as cp1250 or cp1252"
            ) from error
    try:
        return data.decode(encoding), encoding
    except (LookupError, UnicodeError) as error:
        cause = summarize_exception(error)
        raise FpdetectError(f"{path}: `encoding` {encoding} cannot decode it ({cause})") from error


def split_lines(text: str, keepends: bool = False) -> list[str]:
    """Split at CR, LF and CRLF only; `str.splitlines` also splits at characters of a label."""
    lines = _LINE.findall(text)
    return lines if keepends else [line.rstrip("\r\n") for line in lines]


def parse_number(text: str, name: str) -> float:
    """Parse a finite number that has a decimal point or a decimal comma.

    Raises:
        ValueError: `text` is not such a number. The message calls the value `name`.
    """
    try:
        value = float(text.replace(",", "."))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise ValueError(f"{name} is {text[:30]!r}, which is not a number")
    return value


@contextmanager
def report_errors_at(path: Path, location: str) -> Iterator[None]:
    """Convert a `ValueError` in the block to an `FpdetectError` that names `location`."""
    try:
        yield
    except (ValueError, RecursionError, OverflowError) as error:
        raise FpdetectError(f"{path}, {location}: {summarize_exception(error)}") from error
