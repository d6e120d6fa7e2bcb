"""The signal level of each 20 ms frame."""

import numpy as np

from fpdetect.audio.blocks import Samples
from fpdetect.audio.reader import AudioReader
from fpdetect.core.grid import HOP, count_frames
from fpdetect.core.types import Clip


class LevelMeter:
    """Accumulates the mean square of each frame, in the channel where it is largest."""

    def __init__(self) -> None:
        self._levels = [np.zeros(0, np.float32)]
        self._remainder: Samples | None = None
        self._sample_count = 0

    def add(self, samples: Samples) -> None:
        """Append 16 kHz samples shaped `(channels, samples)`."""
        self._sample_count += samples.shape[1]
        if self._remainder is not None:
            samples = np.concatenate([self._remainder, samples], axis=1)
        frame_count = samples.shape[1] // HOP
        frames = samples[:, : frame_count * HOP].reshape(len(samples), frame_count, HOP)
        self._levels.append(np.vecdot(frames, frames).max(axis=0) / HOP)
        self._remainder = samples[:, frame_count * HOP :]

    def get_levels(self) -> Samples:
        """Return a level for each frame that a detector scores."""
        return np.concatenate(self._levels)[: count_frames(self._sample_count)]


def compute_frame_levels(clip: Clip) -> Samples:
    """Return the mean square of each 20 ms frame of a clip, in the channel where it is largest.

    Raises:
        FpdetectError: The audio is unreadable, or part of it is lost outside `clip.ignore`.
    """
    reader = AudioReader(clip)
    meter = LevelMeter()
    for samples in reader.stream(mix=False):
        meter.add(samples)
    reader.check_losses()
    return meter.get_levels()
