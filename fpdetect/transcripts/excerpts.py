"""The speech on both sides of each filler, which is all that the aligner is run on."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fpdetect.audio import Samples
from fpdetect.core import grid
from fpdetect.core.types import Interval, Span
from fpdetect.transcripts.activity import SpeechActivity

MAX_REACH_SECONDS = 8.0
"""How far from a filler an excerpt may take speech."""
PADDING_FRAMES = 4
"""What is kept of a silence or a filler on each side of speech."""


@dataclass(frozen=True)
class Excerpt:
    """Audio around a filler, with the filler and the silences shortened.

    Attributes:
        samples: The audio at 16 kHz.
        center: The fraction of `samples` that precedes the filler.
        interval: The part of the recording that it comes from.
    """

    samples: Samples
    center: float
    interval: Interval


@dataclass(frozen=True)
class Surroundings:
    """The frames of speech within `MAX_REACH_SECONDS` of a filler.

    Attributes:
        event: The filler.
        frames: The samples, with shape `(frames, grid.HOP)`.
        times: The start time of each frame.
    """

    event: Span
    frames: Samples
    times: NDArray[np.float64]

    def cut_excerpt(self, context_seconds: float) -> Excerpt:
        """Return up to `context_seconds` of audio on each side of the filler."""
        center = int(np.searchsorted(self.times, (self.event.start + self.event.end) / 2))
        frame_count = grid.seconds_to_frames_ceil(context_seconds)
        start = max(center - frame_count, 0)
        end = min(center + frame_count, len(self.times))
        times = [self.event.start, self.event.end, *self.times[start:end]]
        center_fraction = (center - start) / max(end - start, 1)
        return Excerpt(self.frames[start:end].ravel(), center_fraction, (min(times), max(times)))


def iterate_surroundings(
    blocks: Iterable[Samples], events: Sequence[Span], activity: SpeechActivity
) -> Iterator[Surroundings]:
    """Yield the surroundings of each event, in one pass over the audio.

    Args:
        blocks: The clip's samples.
        events: The fillers, in time order.
        activity: The speech in the clip.
    """
    remaining_blocks = iter(blocks)
    buffer = np.zeros(0, np.float32)
    buffer_start = 0
    kernel = np.ones(2 * PADDING_FRAMES + 1)
    is_kept = np.convolve(activity.weights > 0.25, kernel)[PADDING_FRAMES:-PADDING_FRAMES] > 0
    for event in events:
        start_frame = activity.to_frame(event.start - MAX_REACH_SECONDS)
        end_frame = activity.to_frame(event.end + MAX_REACH_SECONDS)
        while True:
            discarded_count = min(start_frame * grid.HOP - buffer_start, len(buffer))
            buffer = buffer[discarded_count:]
            buffer_start += discarded_count
            is_complete = buffer_start + len(buffer) >= end_frame * grid.HOP
            block = None if is_complete else next(remaining_blocks, None)
            if block is None:
                break
            buffer = np.concatenate([buffer, block])
        frame_count = min(end_frame - start_frame, len(buffer) // grid.HOP)
        frames = buffer[: frame_count * grid.HOP].reshape(-1, grid.HOP)
        indices = np.flatnonzero(is_kept[start_frame : start_frame + frame_count])
        times = activity.start + (start_frame + indices) / grid.FRAME_RATE
        yield Surroundings(event, frames[indices], times)
