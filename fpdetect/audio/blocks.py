"""The types that decoders share, and operations on streams of decoded blocks."""

from collections.abc import Callable, Generator, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

Samples = NDArray[np.float32]
LossHandler = Callable[[float, float], object]
"""Receives the start and end, in seconds, of audio that could not be decoded."""

BLOCK_SAMPLES = 1 << 17
MAX_CHANNELS = 64
MIN_LOSS_SECONDS = 0.1
"""A shorter dropout is filled with silence and is not reported."""


class DecodedBlock(NamedTuple):
    """Consecutive samples of one track.

    Attributes:
        samples: Shaped `(channels, samples)`.
        rate: The sampling rate in Hz.
        position: The index of the first sample on the recording's clock, at `rate`.
    """

    samples: Samples
    rate: int
    position: int

    @property
    def end_time(self) -> float:
        """The time after the last sample, in seconds."""
        return (self.position + self.samples.shape[1]) / self.rate


@dataclass(frozen=True)
class AudioInfo:
    """What a recording's header declares.

    Attributes:
        track_channels: The channel count of each audio track that can be decoded.
        sample_rate: The first track's sampling rate in Hz.
        duration: The length in seconds, if the header gives one or it can be estimated.
        exact: False if `duration` may be an estimate from the bit rate.
        unsupported_track_count: The number of audio tracks that have no decoder.
    """

    track_channels: tuple[int, ...]
    sample_rate: int
    duration: float | None
    exact: bool
    unsupported_track_count: int = 0

    @property
    def channels(self) -> int:
        """The channel count of all tracks together."""
        return sum(self.track_channels)


class Decoder(Protocol):
    """An open recording."""

    info: AudioInfo

    def decode(
        self, track_index: int, start: float, on_loss: LossHandler
    ) -> Generator[DecodedBlock, None, None]:
        """Yield contiguous blocks of a track, beginning at or before `start` seconds.

        A hole becomes silence, so that later samples keep their times. A lost end yields nothing.
        Both are passed to `on_loss`.
        """


def trim_blocks(blocks: Iterable[DecodedBlock], start: float, end: float) -> Iterator[DecodedBlock]:
    """Yield the samples between `start` and `end` seconds. `end` may be infinite."""
    for block in blocks:
        samples, rate, position = block
        is_last = block.end_time >= end
        start_index = max(round(start * rate) - position, 0)
        end_index = max(round(end * rate) - position, 0) if is_last else samples.shape[1]
        if start_index < end_index:
            yield DecodedBlock(samples[:, start_index:end_index], rate, position + start_index)
        if is_last:
            return


def align_blocks(blocks: Iterable[DecodedBlock], seconds: int) -> Iterator[DecodedBlock]:
    """Regroup blocks of one format so that each ends at a multiple of `seconds`."""
    pending: list[DecodedBlock] = []
    for samples, rate, position in blocks:
        while samples.shape[1]:
            free_count = seconds * rate - position % (seconds * rate)
            pending.append(DecodedBlock(samples[:, :free_count], rate, position))
            if samples.shape[1] >= free_count:
                yield _concatenate_blocks(pending)
                pending = []
            samples = samples[:, free_count:]
            position += free_count
    if pending:
        yield _concatenate_blocks(pending)


def generate_silence(channel_count: int, sample_count: int) -> Iterator[Samples]:
    """Yield `sample_count` zeros per channel, in blocks of bounded size."""
    for index in range(0, sample_count, BLOCK_SAMPLES):
        yield np.zeros((channel_count, min(BLOCK_SAMPLES, sample_count - index)), np.float32)


def _concatenate_blocks(blocks: list[DecodedBlock]) -> DecodedBlock:
    if len(blocks) == 1:
        return blocks[0]
    return blocks[0]._replace(samples=np.concatenate([block.samples for block in blocks], axis=1))
