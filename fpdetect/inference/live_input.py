"""Live detection in a byte stream, such as standard input."""

from collections.abc import Iterator
from typing import BinaryIO

from fpdetect.audio.pipes import decode_encoded_stream, decode_raw_stream
from fpdetect.core.types import Span
from fpdetect.errors import FpdetectError
from fpdetect.inference.base import BaseDetector


def detect_live(
    detector: BaseDetector,
    file: BinaryIO,
    sampling_rate: int | None = None,
    channel: int | None = None,
) -> Iterator[Span]:
    """Detect in a stream as it arrives.

    Args:
        detector: A detector with a compact model.
        file: A binary stream with a header, such as WAV, MP3 or Ogg. It need not be seekable.
        sampling_rate: If given, the stream is raw 16-bit little-endian mono PCM at this rate in Hz.
        channel: The only channel to analyze, counted from 1.

    Yields:
        Each event, soon after it has ended.

    Raises:
        FpdetectError: The stream is not audio or lacks the channel, or the model cannot run live.
    """
    name = str(getattr(file, "name", "stream"))
    if sampling_rate is None:
        stream = None
        blocks = decode_encoded_stream(file, name)
    else:
        stream = detector.stream(sampling_rate)
        blocks = decode_raw_stream(file, sampling_rate)
    for samples, rate, _ in blocks:
        if channel is not None:
            if not 1 <= channel <= len(samples):
                raise FpdetectError(
                    f"{name}: no channel {channel}; it has {len(samples)}, counted from 1"
                )
            samples = samples[channel - 1, None]
        stream = stream or detector.stream(rate)
        yield from stream.push(samples.T)
    if stream:
        yield from stream.flush()
