"""Reading all the tracks and recordings of a clip, and accounting for lost audio."""

import itertools
import logging
import math
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, closing
from functools import partial
from typing import NamedTuple

import numpy as np

from fpdetect.audio import blocks, resampling
from fpdetect.audio.blocks import MAX_CHANNELS, MIN_LOSS_SECONDS, DecodedBlock, Decoder, Samples
from fpdetect.audio.decoders import open_decoder
from fpdetect.audio.errors import AudioLossError, NoAudioTrackError
from fpdetect.audio.links import get_clip_recordings
from fpdetect.core.grid import SAMPLE_RATE
from fpdetect.core.intervals import Timeline
from fpdetect.core.types import MAX_SECONDS, Clip, Interval
from fpdetect.errors import FpdetectError

DecoderFactory = Callable[[], AbstractContextManager[Decoder]]

DURATION_TOLERANCE_SECONDS = 1.0
"""How far a manifest's times may exceed the audio, since they may be rounded to whole seconds."""
_PREFETCH_BLOCKS = 4

log = logging.getLogger(__name__)


class _Track(NamedTuple):
    decoder: Decoder
    track_index: int
    channel_count: int
    offset: float
    channel_index: int | None = None


class AudioReader:
    """One pass over a clip's audio.

    Args:
        clip: Gives the name, time range, channel and expected duration.
        recordings: Each recording's decoder and offset. By default they are the clip's files.

    Attributes:
        sample_count: The number of 16 kHz samples per channel that have been yielded.
    """

    def __init__(
        self, clip: Clip, recordings: Sequence[tuple[DecoderFactory, float]] | None = None
    ) -> None:
        self.clip = clip
        self.sample_count = 0
        self._recordings = recordings
        self._losses: list[Interval] = []

    @property
    def end_time(self) -> float:
        """The time after the last sample that has been yielded."""
        return self.clip.time_range[0] + self.sample_count / SAMPLE_RATE

    def stream(self, mix: bool = True, prefetch: bool = False) -> Generator[Samples, None, None]:
        """Yield 16 kHz blocks shaped `(channels, samples)`.

        Args:
            mix: Yield the mean of all channels as one.
            prefetch: Decode on a second thread, while this one resamples.

        Raises:
            FpdetectError: The audio is unreadable, or lacks the clip's channel or time range.
        """
        start, end = self.clip.time_range
        with ExitStack() as stack:
            all_tracks = self._open_tracks(stack)
            tracks = self._select_tracks(all_tracks)
            streams = [self._stream_track(track, mix, prefetch, stack) for track in tracks]
            for samples in _stack_tracks(streams):
                self.sample_count += samples.shape[1]
                yield samples.mean(axis=0, keepdims=True) if mix and len(samples) > 1 else samples
            self._check_duration(all_tracks)
            if not self.sample_count and 0 < start < end and not self.get_lost_intervals():
                raise FpdetectError(f"{self.clip.audio}: the recording ends before {start:g} s")

    def get_lost_intervals(self) -> tuple[Interval, ...]:
        """Return the parts of the time range that could not be decoded, once it has been read."""
        range_start, range_end = self.clip.time_range
        intervals = (
            (round(max(start, range_start), 3), round(min(end, range_end, MAX_SECONDS), 3))
            for start, end in Timeline(self._losses)
            if end - start >= MIN_LOSS_SECONDS
        )
        return tuple((start, end) for start, end in intervals if start < end)

    def check_losses(self) -> None:
        """Raise `AudioLossError` if audio was lost outside the clip's `ignore` intervals."""
        ignored = Timeline(self.clip.ignore)
        lost = [
            (start, end)
            for interval in self.get_lost_intervals()
            for start, end in ignored.find_gaps(*interval)
            if end - start >= MIN_LOSS_SECONDS
        ]
        if lost:
            raise AudioLossError.from_intervals(self.clip.name, lost)

    def _open_tracks(self, stack: ExitStack) -> list[_Track]:
        recordings = self._recordings or [
            (partial(open_decoder, path), offset) for path, offset in get_clip_recordings(self.clip)
        ]
        tracks = []
        missing_track_error = None
        for open_recording, offset in recordings:
            try:
                decoder = stack.enter_context(open_recording())
            except NoAudioTrackError as error:  # A video that is linked beside its soundtrack.
                missing_track_error = error
                continue
            for index, channel_count in enumerate(decoder.info.track_channels):
                tracks.append(_Track(decoder, index, channel_count, offset))
            if decoder.info.unsupported_track_count:
                log.warning(
                    "%s: %d audio track(s) in an unsupported codec were left out",
                    self.clip.audio,
                    decoder.info.unsupported_track_count,
                )
        if missing_track_error and not tracks:
            raise missing_track_error
        return tracks

    def _select_tracks(self, tracks: list[_Track]) -> list[_Track]:
        channels = [
            track._replace(channel_index=index)
            for track in tracks
            for index in range(track.channel_count)
        ]
        channel = self.clip.channel
        if channel is None and len(channels) > MAX_CHANNELS:
            raise FpdetectError(
                f"{self.clip.audio}: {len(channels)} channels exceed the limit of {MAX_CHANNELS}; "
                "`channel` selects one"
            )
        if channel is None:
            return tracks
        if not 1 <= channel <= len(channels):
            raise FpdetectError(
                f"{self.clip.audio}: no channel {channel}; it has {len(channels)}, counted from 1"
            )
        return [channels[channel - 1]]

    def _stream_track(
        self, track: _Track, mix: bool, prefetch: bool, stack: ExitStack
    ) -> Iterator[Samples]:
        """Yield the clip's time range of one track. The first block is empty, to give its shape."""
        is_mono = mix or track.channel_index is not None
        yield np.zeros((1 if is_mono else track.channel_count, 0), np.float32)
        start, end = (_round_to_sample(time, track.offset) for time in self.clip.time_range)
        if start < 0:
            silent_count = round((min(end, 0) - start) * SAMPLE_RATE)
            yield from blocks.generate_silence(1 if is_mono else track.channel_count, silent_count)
        if end <= 0:
            return

        def add_loss(loss_start: float, loss_end: float) -> None:
            self._losses.append((loss_start + track.offset, loss_end + track.offset))

        decode_start, decode_end = resampling.get_decode_range(start, end, track.channel_count)
        untrimmed = track.decoder.decode(track.track_index, decode_start, add_loss)
        stack.enter_context(closing(untrimmed))
        decoded = blocks.trim_blocks(untrimmed, decode_start, decode_end)
        if prefetch:
            decoded = _prefetch_blocks(decoded, stack.enter_context(ThreadPoolExecutor(1)))
        channel_count = 1 if mix and track.channel_index is None else track.channel_count
        converted = resampling.convert_blocks(
            decoded, channel_count, track.channel_index, str(self.clip.audio)
        )
        for block in blocks.trim_blocks(converted, start, end):
            yield block.samples

    def _check_duration(self, tracks: list[_Track]) -> None:
        """Record a loss if the recording is shorter than the manifest says."""
        expected_end = min(self.clip.duration or 0.0, self.clip.time_range[1])
        # A header counts too, since a video or another track may outlast the one that was read.
        header_ends = [
            track.offset + (track.decoder.info.duration or 0)
            for track in tracks
            if track.decoder.info.exact or len(tracks) > 1
        ]
        if expected_end > max([self.end_time, *header_ends]) + DURATION_TOLERANCE_SECONDS:
            self._losses.append((self.end_time, expected_end))


def _round_to_sample(time: float, offset: float) -> float:
    """Return `time - offset`, with each rounded to the 16 kHz grid."""
    if math.isinf(time):
        return time
    return (round(time * SAMPLE_RATE) - round(offset * SAMPLE_RATE)) / SAMPLE_RATE


def _prefetch_blocks(
    decoded: Iterator[DecodedBlock], pool: ThreadPoolExecutor
) -> Iterator[DecodedBlock]:
    """Decode each batch on `pool` while the previous one is consumed."""

    def decode_batch() -> list[DecodedBlock]:
        return list(itertools.islice(decoded, _PREFETCH_BLOCKS))

    batch = decode_batch()
    while len(batch) == _PREFETCH_BLOCKS:
        future = pool.submit(decode_batch)
        yield from batch
        batch = future.result()
    yield from batch


def _stack_tracks(streams: list[Iterator[Samples]]) -> Iterator[Samples]:
    """Join the channels of several tracks. One that ends early continues as silence."""
    buffers = [next(stream) for stream in streams]
    if len(streams) == 1:
        yield from streams[0]
        return
    while True:
        for index, stream in enumerate(streams):
            if not buffers[index].shape[1]:
                buffers[index] = next(stream, buffers[index])
        count = min((buffer.shape[1] for buffer in buffers if buffer.shape[1]), default=0)
        if not count:
            return
        yield np.concatenate(
            [
                buffer[:, :count] if buffer.shape[1] else np.zeros((len(buffer), count), np.float32)
                for buffer in buffers
            ]
        )
        buffers = [buffer[:, count:] for buffer in buffers]
