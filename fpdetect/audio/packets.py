"""The packets of one audio track: seeking to a known packet, and separating frames from junk.

Raw streams, such as MP3 and ADTS, have no timestamps. The length of a hole in one is estimated from
the number of bytes in it that are not frames.
"""

import itertools
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import av
from av.container import InputContainer

from fpdetect.audio.containers import TAG_PREFIXES

IndexedPacket = tuple[int, Any]
"""A packet with its index in the track."""
FramePacket = tuple[int, Any, int]
"""An index, a packet, and the number of junk bytes before it. At the end the packet is None."""

_MAX_CONSECUTIVE_DEMUX_ERRORS = 100
_MAX_MP3_FRAME_BYTES = 2881
_MP3_SYNC = 0xFFE000
_MP3_FORMAT_MASK = 0xFFFE0C  # The sync word, version, layer and sampling rate.
_XING_FRAME_COUNT = re.compile(rb"(?:Xing|Info)\0\0\0[\x01\x03\x05\x07\x0f](....)", re.DOTALL)
_ID3V1_BYTES = 128
_ID3V2_HEADER_BYTES = 10


class PacketLocation(NamedTuple):
    """Identifies a packet: by counting from the start, or by its attributes after a seek."""

    packet_index: int
    pos: int | None
    pts: int | None
    size: int


def get_format_name(container: InputContainer) -> str:
    """Return the first name of the container's demuxer, such as "mov" or "matroska"."""
    return container.format.name.partition(",")[0]


def demux_packets(container: InputContainer, *streams: Any) -> Iterator[Any]:
    """Yield the non-empty packets of `streams`, continuing after errors where the demuxer can."""
    error_count = 0
    while error_count < _MAX_CONSECUTIVE_DEMUX_ERRORS:
        try:
            for packet in container.demux(*streams):
                if packet.size:
                    error_count = 0
                    yield packet
            return
        except av.FFmpegError as error:
            if isinstance(error, OSError):
                raise
            error_count += 1


def seek_to_packet(
    container: InputContainer, stream: Any, location: PacketLocation
) -> Iterator[IndexedPacket] | None:
    """Return the packets from `location` on, or None if seeking does not reach that packet."""
    if location.pts is None or location.pos is None:
        return None
    with suppress(av.FFmpegError):
        container.seek(location.pts, stream=stream)
        packets = demux_packets(container, stream)
        for packet in packets:
            if (packet.pos, packet.pts, packet.size) == location[1:]:
                return enumerate(itertools.chain([packet], packets), location.packet_index)
            if (packet.pos or 0) > location.pos:
                break
    return None


def find_frames(packets: Iterable[IndexedPacket], format_name: str) -> Iterator[FramePacket]:
    """Yield the packets that hold audio frames, each with the junk that precedes it."""
    if format_name == "mp3":
        return _find_mp3_frames(packets)
    if format_name == "aac":
        return _find_adts_frames(packets)
    return ((index, packet, 0) for index, packet in packets)


def _find_adts_frames(packets: Iterable[IndexedPacket]) -> Iterator[FramePacket]:
    """The demuxer skips junk silently, which shows as a jump in the packets' positions."""
    expected_pos = None
    for index, packet in packets:
        pos = packet.pos
        yield index, packet, max(pos - expected_pos, 0) if pos and expected_pos else 0
        expected_pos = pos and pos + packet.size


def _find_mp3_frames(packets: Iterable[IndexedPacket]) -> Iterator[FramePacket]:
    """The parser passes junk on. A frame is a packet whose header matches a neighbor's."""
    headers = ((index, packet, _get_mp3_format(packet)) for index, packet in packets)
    previous_format = 0
    junk_bytes = 0
    tag_bytes = 0
    sentinel: tuple[int, Any, int] = (0, None, 0)
    for current, following in itertools.pairwise(itertools.chain(headers, [sentinel])):
        index, packet, frame_format = current
        if frame_format and frame_format in (previous_format, following[2]) and tag_bytes <= 0:
            yield index, packet, junk_bytes
            junk_bytes = 0
        else:
            if tag_bytes <= 0:
                tag_bytes = _get_tag_size(bytes(packet))
            if tag_bytes <= 0:
                junk_bytes += packet.size
            tag_bytes -= packet.size
        previous_format = frame_format
    yield 0, None, junk_bytes


def _get_mp3_format(packet: Any) -> int:
    """Return the header bits that all frames of a stream share, or 0 if there is no header."""
    header = int.from_bytes(memoryview(packet)[:3])
    is_frame = header & _MP3_SYNC == _MP3_SYNC and packet.size <= _MAX_MP3_FRAME_BYTES
    return header & _MP3_FORMAT_MASK if is_frame else 0


def _get_tag_size(data: bytes) -> int:
    """Return the size of the tags with which `data` begins. It may exceed `len(data)`."""
    if not data.startswith(TAG_PREFIXES):
        return 0
    offset = _ID3V1_BYTES if data.startswith(b"TAG") else 0
    if data.startswith(b"ID3", offset):
        size_bytes = reversed(data[offset + 6 : offset + _ID3V2_HEADER_BYTES])
        size = sum(byte << 7 * index for index, byte in enumerate(size_bytes))
        return offset + _ID3V2_HEADER_BYTES + size
    if data.startswith(b"APETAGEX"):
        return max(int.from_bytes(data[12:16], "little"), len(data))
    return len(data)


def estimate_junk_byte_seconds(container: InputContainer, stream: Any, path: Path) -> float:
    """Return the seconds of audio that one junk byte of a raw stream replaced.

    This is exact for one hole in an MP3 whose header counts its frames. Otherwise it follows from
    the mean bit rate. The whole track is demuxed.
    """
    format_name = get_format_name(container)
    declared_count = 0
    frame_count = 0
    frame_ticks = 0
    frame_bytes = 0
    hole_bytes = 0
    sizes = set()
    ends_with_whole_frame = False
    packets = enumerate(demux_packets(container, stream))
    for _, packet, junk_bytes in find_frames(packets, format_name):
        hole_bytes += junk_bytes
        if packet is None:
            break
        if not frame_count and format_name == "mp3":
            declared_count = _read_xing_frame_count(path, packet.pos or 0)
        frame_count += 1
        frame_ticks += packet.duration or 0
        frame_bytes += packet.size
        ends_with_whole_frame = packet.size in sizes
        sizes.add(packet.size)
    seconds = frame_ticks * float(stream.time_base)
    if hole_bytes and ends_with_whole_frame and declared_count > frame_count:
        return (declared_count - frame_count) * seconds / frame_count / hole_bytes
    return seconds / max(frame_bytes, 1)


def _read_xing_frame_count(path: Path, first_frame_pos: int) -> int:
    """Return the frame count in the header that precedes the first frame, or 0 if it has none."""
    with path.open("rb") as file:
        start = file.seek(max(first_frame_pos - _MAX_MP3_FRAME_BYTES, 0))
        match = _XING_FRAME_COUNT.search(file.read(first_frame_pos - start))
    return int.from_bytes(match[1]) if match else 0
