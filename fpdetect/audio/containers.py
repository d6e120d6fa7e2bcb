"""The parts of container structure that libsndfile and FFmpeg do not expose."""

import io
import mmap
import struct
from functools import lru_cache
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

ByteRange = tuple[int, int]

_CHUNK_LAYOUTS = {
    b"RIFF": ("<4sI", b"data"),
    b"RF64": ("<4sI", b"data"),
    b"RIFX": (">4sI", b"data"),
    b"FORM": (">4sI", b"SSND"),
}
# Sizes that FFmpeg, SoX, arecord and GStreamer write when the length is not yet known.
_PLACEHOLDER_SIZES = (range(0x7F000000, 0x80001000), range(0xFF000000, 1 << 32))
_MAX_HEADER_CHUNKS = 256
_MAX_PADDING_BYTES = 1024
_OGG_FIRST_PAGE = b"OggS\0\2"
_OGG_HEADER_BYTES = 27

TAG_PREFIXES = (b"ID3", b"TAG", b"APETAGEX", b"LYRICSBEGIN")


class DataChunk(NamedTuple):
    """The sample data of a WAV or AIFF file.

    Attributes:
        offset: The position of the first sample, in bytes.
        declared_size: The size in the header, or the size present if the header has a placeholder.
        actual_size: The size present. It is smaller if the file was cut short, and larger if a
            recorder stopped before it updated the header.
    """

    offset: int
    declared_size: int
    actual_size: int


class FileSlice(io.RawIOBase):
    """A byte range of an open file, as a seekable file of its own."""

    def __init__(self, file: BinaryIO, byte_range: ByteRange) -> None:
        self._file = file
        self._start, self._end = byte_range
        file.seek(self._start)

    def readable(self) -> bool:
        """Return True."""
        return True

    def seekable(self) -> bool:
        """Return True."""
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        """Move to `offset`, relative to the slice, and return the new position."""
        origin = (self._start, self._file.tell(), self._end)[whence]
        return self._file.seek(max(origin + offset, self._start)) - self._start

    def readinto(self, buffer: Any) -> int:
        """Fill `buffer` up to the end of the slice, and return the byte count."""
        view = memoryview(buffer)
        data = self._file.read(max(min(len(view), self._end - self._file.tell()), 0))
        view[: len(data)] = data
        return len(data)


def find_data_chunk(file: BinaryIO, start: int = 0) -> DataChunk | None:
    """Locate the sample data of the WAV or AIFF file that begins at byte `start`, if it is one."""
    file_size = file.seek(0, io.SEEK_END)
    file.seek(start)
    layout = _CHUNK_LAYOUTS.get(file.read(4))
    if layout is None:
        return None
    header_format, data_id = layout
    offset = start + 12
    large_size = None
    for _ in range(_MAX_HEADER_CHUNKS):
        file.seek(offset)
        header = file.read(24).ljust(24, b"\0")
        chunk_id, size = struct.unpack_from(header_format, header)
        offset += 8
        if chunk_id == data_id:
            break
        if chunk_id == b"ds64":
            (large_size,) = struct.unpack_from("<Q", header, 16)
        offset += size + size % 2
    else:
        return None
    is_placeholder = large_size is None and any(size in sizes for sizes in _PLACEHOLDER_SIZES)
    if large_size is not None:
        size = large_size
    if chunk_id == b"SSND":
        preamble_size = 8 + int.from_bytes(header[8:12])
        offset += preamble_size
        size = max(size - preamble_size, 0)
    available_size = max(file_size - offset, 0)
    if is_placeholder and size > available_size:
        return DataChunk(offset, available_size, available_size)
    if size <= available_size and _is_data_end(file, offset + size, file_size, header_format):
        return DataChunk(offset, size, size)
    return DataChunk(offset, size, available_size)


def _is_data_end(file: BinaryIO, offset: int, file_size: int, header_format: str) -> bool:
    """Return whether the bytes from `offset` are metadata or padding, and not further samples."""
    if file_size - offset < _MAX_PADDING_BYTES:
        return True
    file.seek(offset)
    data = file.read(16)
    for header in data, data[1:]:  # An odd size is followed by a pad byte.
        chunk_id, size = struct.unpack_from(header_format, header)
        is_chunk = chunk_id.strip(b"_ ").isalnum() and size <= file_size - offset
        if is_chunk or header.startswith(TAG_PREFIXES):
            return True
    return False


def find_concatenated_files(path: Path, file: BinaryIO) -> list[ByteRange]:
    """Return the byte range of each link of a chained Ogg file, or of WAV files joined end to end.

    Any other file is one range.
    """
    file_size = file.seek(0, io.SEEK_END)
    file.seek(0)
    magic = file.read(4)
    starts = [0]
    if magic == b"OggS":
        starts = list(_find_ogg_links(path.absolute(), file_size, path.stat().st_mtime_ns))
    while magic == b"RIFF":
        file.seek(starts[-1] + 4)
        end = starts[-1] + 8 + int.from_bytes(file.read(4), "little")
        file.seek(end)
        magic = file.read(4)
        if magic == b"RIFF":
            starts.append(end)
    return list(zip(starts, [*starts[1:], file_size], strict=True))


@lru_cache(maxsize=1024)
def _find_ogg_links(path: Path, size: int, modified_ns: int) -> tuple[int, ...]:
    """Return the offset of each link. `size` and `modified_ns` are part of the cache key."""
    starts = [0]
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        previous_end = 0
        offset = 0
        while 0 <= offset < size - _OGG_HEADER_BYTES:
            # A link with several streams begins with a run of first pages, one for each.
            is_page_zero = data[offset + 18 : offset + 22] == bytes(4)
            if is_page_zero and offset != previous_end:
                starts.append(offset)
            table_start = offset + _OGG_HEADER_BYTES
            table_end = table_start + data[table_start - 1]
            previous_end = table_end + sum(data[table_start:table_end])
            offset = data.find(_OGG_FIRST_PAGE, offset + 1)
    return tuple(starts)
