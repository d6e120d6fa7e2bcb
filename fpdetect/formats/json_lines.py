"""JSON Lines, optionally compressed with gzip: the container of three manifest formats."""

import gzip
import io
import itertools
import json
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from fpdetect.core.types import Row
from fpdetect.errors import FpdetectError, summarize_exception
from fpdetect.formats.text import report_errors_at

MAX_LINE_CHARACTERS = 1 << 28
"""A record with a million spans takes a third of this."""

MAX_DEPTH = 64

_PREFIX_CHARACTERS = 4096
_HINT = "a manifest has one JSON object per line"


def iterate_records(path: Path) -> Iterator[tuple[int, Row]]:
    """Yield the line number and the object of each line that is not blank.

    Raises:
        FpdetectError: The file is unreadable, or a line is not a JSON object or is too long.
    """
    try:
        with _open_text(path) as file:
            for line_number in itertools.count(1):
                with report_errors_at(path, f"line {line_number}"):
                    line = _read_line(file, path)
                    if line is None:
                        return
                    record = _parse_line(line) if line else None
                if record is not None:
                    yield line_number, record
    except (OSError, EOFError, zlib.error) as error:
        raise FpdetectError(f"{path}: {summarize_exception(error)}") from error


def format_record(record: Any) -> str:
    """Return `record` as JSON on one line, without a line ending."""
    return json.dumps(record, ensure_ascii=False)


@contextmanager
def _open_text(path: Path) -> Iterator[TextIO]:
    open_binary: Any = gzip.open if path.suffix.lower() == ".gz" else open
    with open_binary(path, "rb") as file:
        yield io.TextIOWrapper(file, json.detect_encoding(file.peek(4)[:4]))


def _read_line(file: TextIO, path: Path) -> str | None:
    """Return the stripped line, or None at the end. Other content is refused from its prefix."""
    try:
        line = file.readline(_PREFIX_CHARACTERS)
        if not line:
            return None
        prefix = line.lstrip("\ufeff").strip()
        if prefix and not prefix.startswith("{"):
            raise ValueError(f"not a JSON object; {_HINT}")
        if not line.endswith("\n"):
            line += file.readline(MAX_LINE_CHARACTERS)
    except UnicodeError as error:
        raise FpdetectError(f"{path}: not a manifest, which is UTF-8 text") from error
    if len(line) > MAX_LINE_CHARACTERS:
        raise ValueError(f"the line exceeds the limit of {MAX_LINE_CHARACTERS:,} characters")
    return line.lstrip("\ufeff").strip()


def _parse_line(line: str) -> Row:
    try:
        record = json.loads(line)
    except json.JSONDecodeError as error:
        raise ValueError(f"not valid JSON ({error.msg}, column {error.colno}); {_HINT}") from error
    if not isinstance(record, dict):
        raise ValueError(f"not a JSON object; {_HINT}")
    if line.count("[") + line.count("{") > MAX_DEPTH:
        _check_depth(record)
    return record


def _check_depth(record: Row) -> None:
    """Refuse what can be parsed here but would overflow the stack when it is copied or written."""
    containers: list[Any] = [record]
    for _ in range(MAX_DEPTH):
        containers = [
            value
            for container in containers
            for value in (container.values() if type(container) is dict else container)
            if type(value) in (dict, list)
        ]
        if not containers:
            return
    raise ValueError(f"the JSON is nested deeper than the limit of {MAX_DEPTH} levels")
