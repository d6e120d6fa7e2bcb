"""Decoded blocks to the 16 kHz grid.

Every step depends on the recording's clock alone, and not on where decoding began. That is why a
time range gives the same samples as the whole recording.
"""

import itertools
import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from fpdetect.audio import channels
from fpdetect.audio.blocks import DecodedBlock, Samples, align_blocks
from fpdetect.core.grid import FRAME_RATE, SAMPLE_RATE
from fpdetect.errors import FpdetectError

_SAMPLING_RATES = range(2_000, 768_001)
_MIX_SECONDS = 2
"""Channels are compared in blocks of this length."""
_FILTER_SECONDS = 0.25
"""More than half the resampler's impulse response at any supported rate."""


def get_decode_range(start: float, end: float, channel_count: int) -> tuple[float, float]:
    """Return the time range that must be decoded to produce the samples of `(start, end)`."""
    start = max(start - _FILTER_SECONDS, 0)
    end += _FILTER_SECONDS
    if channel_count > 1:
        start -= start % _MIX_SECONDS
        end += -end % _MIX_SECONDS if math.isfinite(end) else 0
    return start, end


def check_sampling_rate(rate: int, name: str) -> None:
    """Raise `FpdetectError` unless `rate` is from 2 to 768 kHz. `name` begins the message."""
    if rate not in _SAMPLING_RATES:
        raise FpdetectError(f"{name}: the sampling rate must be 2 to 768 kHz, got {rate} Hz")


def convert_blocks(
    blocks: Iterable[DecodedBlock], channel_count: int, channel_index: int | None, name: str
) -> Iterator[DecodedBlock]:
    """Yield contiguous 16 kHz blocks of `channel_count` channels.

    Args:
        blocks: One track. A block with another channel count is mixed and copied to each channel.
        channel_count: The number of channels to produce: 1 for the mix, or the track's own count.
        channel_index: The only channel to produce, if any.
        name: The recording, for error messages.

    Raises:
        FpdetectError: The sampling rate is unsupported, or a sample is not finite.
    """
    position = None
    for _, same_format in itertools.groupby(blocks, _get_block_format):
        sources = _select_sources(same_format, channel_count, channel_index, name)
        for _, segment in itertools.groupby(sources, lambda source: len(source[0].samples)):
            for samples, start_index in _resample_segment(segment):
                if position is None:
                    position = start_index
                if start_index > position:  # Rounding at a change of rate.
                    samples = np.pad(samples, ((0, 0), (start_index - position, 0)))
                samples = samples[:, max(position - start_index, 0) :]
                if samples.shape[1]:
                    yield DecodedBlock(samples, SAMPLE_RATE, position)
                    position += samples.shape[1]


def _get_block_format(block: DecodedBlock) -> tuple[int, int]:
    return block.rate, len(block.samples)


def _select_sources(
    blocks: Iterator[DecodedBlock], channel_count: int, channel_index: int | None, name: str
) -> Iterator[tuple[DecodedBlock, Samples | None]]:
    """Yield the signals to resample. One that stands for several channels has a gain for each."""
    first = next(blocks)
    check_sampling_rate(first.rate, name)
    blocks = itertools.chain([first], blocks)
    has_expected_layout = len(first.samples) == channel_count
    output_count = channel_count if channel_index is None else 1
    unit_gains = np.ones(output_count, np.float32) if output_count > 1 else None
    if len(first.samples) > 1 and (channel_index is None or not has_expected_layout):
        blocks = align_blocks(blocks, _MIX_SECONDS)
    for block in blocks:
        samples = block.samples
        if not np.isfinite(samples).all():
            raise FpdetectError(f"{name}: some samples are not finite numbers")
        gains = None
        if not has_expected_layout:
            samples = channels.mix_channels(samples)[None]
            gains = unit_gains
        elif channel_index is not None:
            samples = samples[channel_index, None]
        elif channel_count > 1 and block.rate != SAMPLE_RATE:
            factors = channels.factor_channels(samples)
            if factors:
                gains = factors[0]
                samples = factors[1][None]
        yield block._replace(samples=samples), gains


def _resample_segment(
    sources: Iterable[tuple[DecodedBlock, Samples | None]],
) -> Iterator[tuple[Samples, int]]:
    """Yield 16 kHz samples with the index of the first, from blocks of one rate and shape."""
    resamplers: list[Any] = []
    position = 0
    gains = None
    for (samples, rate, input_position), gains in sources:
        if rate == SAMPLE_RATE:
            yield _apply_gains(samples, gains), input_position
            continue
        if not resamplers:
            resamplers = [_create_resampler(rate, 1) for _ in samples]
            # Start at an input sample that coincides with an output sample.
            padding = input_position % (rate // math.gcd(rate, SAMPLE_RATE))
            if padding:
                samples = np.pad(samples, ((0, 0), (padding, 0)))
            position = (input_position - padding) * SAMPLE_RATE // rate
        output = np.stack(
            [
                resampler.resample_chunk(np.ascontiguousarray(channel))
                for resampler, channel in zip(resamplers, samples, strict=True)
            ]
        )
        yield _apply_gains(output, gains), position
        position += output.shape[1]
    if resamplers:
        empty = np.zeros(0, np.float32)
        output = np.stack([resampler.resample_chunk(empty, last=True) for resampler in resamplers])
        yield _apply_gains(output, gains), position


def _apply_gains(samples: Samples, gains: Samples | None) -> Samples:
    return samples if gains is None else gains[:, None] * samples


class LiveResampler:
    """Resamples to 16 kHz in fixed 20 ms blocks, so that the size of a chunk has no effect.

    Args:
        rate: The input's sampling rate in Hz.
    """

    def __init__(self, rate: int) -> None:
        self._rate = rate
        self._resampler: Any = None
        self._remainder = np.zeros((0, 0), np.float32)

    def resample(self, samples: Samples) -> Samples:
        """Add samples, and return those that are ready. Both are shaped `(samples, channels)`."""
        if len(self._remainder):
            samples = np.concatenate([self._remainder, samples])
        block_size = 1 if self._rate == SAMPLE_RATE else self._rate // FRAME_RATE
        used_count = len(samples) - len(samples) % block_size
        self._remainder = samples[used_count:].copy()  # The caller may reuse its array.
        if self._rate == SAMPLE_RATE:
            return samples
        if self._resampler is None:
            # When upsampling, the default filter would hold back over 0.1 s.
            quality = "LQ" if self._rate < SAMPLE_RATE else "HQ"
            self._resampler = _create_resampler(self._rate, samples.shape[1], quality)
        blocks = np.ascontiguousarray(samples[:used_count]).reshape(
            -1, block_size, samples.shape[1]
        )
        return np.concatenate([samples[:0], *map(self._resampler.resample_chunk, blocks)])

    def flush(self) -> Samples:
        """Return the remaining samples."""
        if self._resampler is None:
            return self._remainder
        remaining: Samples = self._resampler.resample_chunk(self._remainder, last=True)
        return remaining


def _create_resampler(rate: int, channel_count: int, quality: str = "HQ") -> Any:
    import soxr

    return soxr.ResampleStream(rate, SAMPLE_RATE, channel_count, quality=quality)
