"""Decoding a stream as it arrives, with no seeking and as little buffering as possible."""

import io
import wave
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, BinaryIO

import numpy as np

from fpdetect.audio.blocks import DecodedBlock
from fpdetect.audio.sources import scale_pcm
from fpdetect.errors import FpdetectError, summarize_exception

_READ_BYTES = 1 << 16
_PCM_TYPES = {1: "u1", 2: "<i2", 4: "<i4"}
"""The NumPy type of a WAV sample, by its size in bytes."""


class _UnbufferedReader:
    """Returns whatever has arrived, where a buffered `read` would wait for all that was asked."""

    def __init__(self, file: BinaryIO, prefix: bytes = b"") -> None:
        self._read = getattr(file, "read1", file.read)
        self._prefix = io.BytesIO(prefix)

    def read(self, size: int) -> bytes:
        return self._prefix.read(size) or self._read(size)


class _RecordingReader:
    """Keeps what was read, so that another parser can start again from the first byte."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self.data = b""

    def read(self, size: int) -> bytes:
        chunk = self._file.read(size)
        self.data += chunk
        return chunk


def decode_raw_stream(
    file: BinaryIO, rate: int, channel_count: int = 1, sample_bytes: int = 2
) -> Iterator[DecodedBlock]:
    """Yield blocks of interleaved little-endian integer PCM at `rate` Hz as they arrive."""
    reader = _UnbufferedReader(file)
    remainder = b""
    position = 0
    for chunk in iter(lambda: reader.read(_READ_BYTES), b""):
        data = remainder + chunk
        frame_count = len(data) // (channel_count * sample_bytes)
        pcm = np.frombuffer(data, _PCM_TYPES[sample_bytes], frame_count * channel_count)
        remainder = data[pcm.nbytes :]
        samples = scale_pcm(pcm, 8 * sample_bytes).reshape(-1, channel_count)
        yield DecodedBlock(samples.T, rate, position)
        position += frame_count


def decode_encoded_stream(file: BinaryIO, name: str) -> Iterator[DecodedBlock]:
    """Return the blocks of the first audio track of a stream with a header, as they arrive.

    Raises:
        FpdetectError: The stream, which messages call `name`, is not audio or changes its format.
    """
    # FFmpeg would wait for the first 64 kB of a WAV stream, to look for S/PDIF data in it.
    header_reader: Any = _RecordingReader(file)
    with suppress(wave.Error, EOFError), wave.open(header_reader, "rb") as wav:
        if wav.getsampwidth() in _PCM_TYPES:
            return decode_raw_stream(
                file, wav.getframerate(), wav.getnchannels(), wav.getsampwidth()
            )
    if not header_reader.data:
        raise FpdetectError(f"{name}: the stream is empty")
    return _decode_with_ffmpeg(_UnbufferedReader(file, header_reader.data), name)


def _decode_with_ffmpeg(source: Any, name: str) -> Iterator[DecodedBlock]:
    import av

    from fpdetect.audio.ffmpeg_decoder import convert_frame
    from fpdetect.audio.ffmpeg_source import FILE_ONLY_OPTIONS, get_decodable_streams

    options = {**FILE_ONLY_OPTIONS, "analyzeduration": "1", "max_probe_packets": "1"}
    hint = "for raw PCM, give `sampling_rate`"
    position = 0
    try:
        with av.open(source, "r", options=options) as container:
            for stream in get_decodable_streams(container)[:1]:
                rate = None
                for frame in _decode_frames(container, stream):
                    rate = rate or frame.sample_rate
                    if frame.sample_rate != rate:
                        raise FpdetectError(f"{name}: the sampling rate changes within the stream")
                    yield DecodedBlock(convert_frame(frame), rate, position)
                    position += frame.samples
    except av.FFmpegError as error:
        cause = f"not readable as audio ({summarize_exception(error)})"
        raise FpdetectError(f"{name}: {cause}" + ("" if position else f"; {hint}")) from error
    if not position:
        raise FpdetectError(f"{name}: the stream has no audio; {hint}")


def _decode_frames(container: Any, stream: Any) -> Iterator[Any]:
    """Skip invalid packets before the first frame, since a stream may be joined in mid-frame."""
    import av

    has_started = False
    for packet in container.demux(stream):
        try:
            frames = packet.decode()
        except av.InvalidDataError:
            if has_started:
                raise
            continue
        has_started = has_started or bool(frames)
        yield from frames
