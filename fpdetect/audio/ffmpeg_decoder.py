"""Compressed formats and video through FFmpeg.

Timestamps after a seek are rounded in some containers and wrong in others. A time range therefore
starts from a checkpoint, whose position was counted from the start of the track.
"""

import bisect
import threading
from collections.abc import Generator
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

import av
import numpy as np

from fpdetect.audio.blocks import (
    BLOCK_SAMPLES,
    DecodedBlock,
    LossHandler,
    Samples,
    generate_silence,
)
from fpdetect.audio.clock import Gap, TrackClock
from fpdetect.audio.ffmpeg_source import FfmpegSource
from fpdetect.audio.ffmpeg_track import Checkpoint, TrackReader

_MIN_SEEK_SECONDS = 30.0
"""An earlier range is decoded from the start, which also reproduces a codec's noise generator."""


@dataclass
class _SeekIndex:
    """The checkpoints of one track, as far as it has been scanned."""

    checkpoints: list[Checkpoint] = field(default_factory=lambda: [Checkpoint(0, TrackClock())])
    lock: threading.Lock = field(default_factory=threading.Lock)


@lru_cache(maxsize=256)
def _get_seek_index(path: Path, size: int, modified_ns: int, track_index: int) -> _SeekIndex:
    return _SeekIndex()


class FfmpegDecoder:
    """A `Decoder` for an `FfmpegSource`."""

    def __init__(self, source: FfmpegSource) -> None:
        self._source = source
        self.info = source.info

    def decode(
        self, track_index: int, start: float, on_loss: LossHandler
    ) -> Generator[DecodedBlock, None, None]:
        """See `Decoder.decode`."""
        checkpoint = self._find_checkpoint(track_index, start)
        reader = TrackReader(self._source, track_index, checkpoint, on_loss)
        clock = reader.clock
        buffer = _FrameBuffer(0, 0)
        for item in reader:
            if isinstance(item, av.AudioFrame):
                if not buffer.add(item):
                    yield from buffer.drain()
                    buffer = _FrameBuffer(clock.rate, clock.position - item.samples)
                    buffer.add(item)
            elif isinstance(item, Gap):
                yield from buffer.drain()
                buffer = _FrameBuffer(0, 0)
                position = clock.position - item.sample_count
                if item.is_lost:
                    on_loss(position / clock.rate, clock.time)
                channel_count = self.info.track_channels[track_index]
                for samples in generate_silence(channel_count, item.sample_count):
                    yield DecodedBlock(samples, clock.rate, position)
                    position += samples.shape[1]
        yield from buffer.drain()

    def _find_checkpoint(self, track_index: int, time: float) -> Checkpoint:
        """Return the last checkpoint at or before `time`, extending the index if necessary."""
        if time < _MIN_SEEK_SECONDS:
            return Checkpoint(0, TrackClock())
        path = self._source.path.absolute()
        status = path.stat()
        index = _get_seek_index(path, status.st_size, status.st_mtime_ns, track_index)
        with index.lock:
            checkpoints = index.checkpoints
            if checkpoints[-1].clock.time <= time:
                scan = TrackReader(
                    self._source, track_index, checkpoints[-1], lambda *_: None, is_scan=True
                )
                for item in scan:
                    if isinstance(item, Checkpoint):
                        checkpoints.append(item)
                        if item.clock.time > time:
                            break
            return checkpoints[bisect.bisect(checkpoints, time, key=_get_checkpoint_time) - 1]


def _get_checkpoint_time(checkpoint: Checkpoint) -> float:
    return checkpoint.clock.time


class _FrameBuffer:
    """Joins frames of one format into a block, since converting each frame is slow."""

    def __init__(self, rate: int, position: int) -> None:
        self._rate = rate
        self._position = position
        self._fifo = av.AudioFifo()
        self._free_count = BLOCK_SAMPLES if rate else 0

    def add(self, frame: av.AudioFrame) -> bool:
        """Append `frame`, or return False if the buffer is full or holds another format."""
        if self._free_count <= 0 or frame.sample_rate != self._rate:
            return False
        frame.pts = None
        try:
            self._fifo.write(frame)
        except ValueError:
            return False
        self._free_count -= frame.samples
        return True

    def drain(self) -> list[DecodedBlock]:
        """Return the buffered samples as at most one block."""
        frame = self._fifo.read() if self._rate else None
        if frame is None:
            return []
        return [DecodedBlock(convert_frame(frame), self._rate, self._position)]


def convert_frame(frame: av.AudioFrame) -> Samples:
    """Return a frame's samples as floats, shaped `(channels, samples)`."""
    if frame.format.name != "fltp":
        (frame,) = av.AudioResampler("fltp").resample(frame)
    return np.asarray(frame.to_ndarray(), np.float32)
