"""Where a recording has speech, judged by the level of each 20 ms frame."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from fpdetect.core import grid
from fpdetect.core.types import Span

DYNAMIC_RANGE_DB = 28.0
"""A frame this far below the recording's peak level is half speech and half silence."""
NOISE_MARGIN_DB = 6.0
TRANSITION_DB = 10.0


class SpeechActivity:
    """The speech in a clip, apart from its filled pauses.

    Args:
        levels: The mean square of the samples of each frame.
        offset: The time of the first frame, in seconds.
        fillers: The detections, which do not count as speech.

    Attributes:
        start: The start of the clip, in seconds.
        end: The end of its last frame.
        weights: For each frame, 0 for silence or a filler, up to 1 for speech.
        is_silent: For each frame, whether it is at the noise floor and far below the peak level.
    """

    def __init__(self, levels: NDArray[np.float32], offset: float, fillers: Sequence[Span]) -> None:
        self.start = offset
        self.end = grid.frame_to_seconds(len(levels), offset)
        decibels = 10 * np.log10(levels + 1e-10)
        floor, peak = np.percentile(decibels, [5, 98]) if len(levels) else (0.0, 0.0)
        noise_level = min(floor + NOISE_MARGIN_DB, peak - TRANSITION_DB)
        threshold = max(peak - DYNAMIC_RANGE_DB, noise_level)
        self.is_silent = decibels < min(max(noise_level, peak - 45), peak - 20)
        self.weights = np.clip((decibels - threshold) / TRANSITION_DB + 0.5, 0, 1)
        for filler in fillers:
            self.weights[self.to_frame(filler.start) : self.to_frame(filler.end)] = 0
        self._cumulative_weights = np.concatenate([[0.0], np.cumsum(self.weights, dtype=float)])

    def to_frame(self, time: float) -> int:
        """Return the index of the frame boundary nearest to `time`, within the clip."""
        return min(max(grid.seconds_to_frame(time - self.start), 0), len(self.weights))

    def measure_speech(self, start: float, end: float) -> float:
        """Return the seconds of speech between two times; 0 if `end` is not after `start`."""
        totals = self._cumulative_weights
        frame_count = totals[self.to_frame(end)] - totals[self.to_frame(start)]
        return max(float(frame_count), 0.0) / grid.FRAME_RATE
