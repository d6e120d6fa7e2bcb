"""Pauses, quiet points and room tone, found in the level of each 20 ms frame."""

from collections.abc import Iterable
from typing import Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fpdetect.audio import Samples
from fpdetect.core.grid import HOP, SAMPLE_RATE
from fpdetect.core.types import Interval

FRAME_SECONDS = HOP / SAMPLE_RATE
CONTEXT_SECONDS = 10.0
"""The noise floor and the room tone come from within this distance of a filler's onset."""
SILENCE_DB = -120.0

Direction = Literal[-1, 1]
"""Away from a filler: -1 from its onset, and 1 from its offset."""

_MAX_DECAY_FRAMES = 4
_MAX_OUTWARD_FRAMES = 1
_MAX_INWARD_FRAMES = 2
_PAUSE_LEVEL_FRACTION = 0.3  # Of the range from the noise floor to the speech level, in dB.
_MAX_PAUSE_RANGE_DB = 60.0
_ROOM_TONE_FRAME_COUNTS = (25, 10, 5)
_MAX_ROOM_TONE_DEVIATION_DB = 8.0


def to_decibels(mean_squares: Samples) -> Samples:
    """Convert mean squares to dB relative to full scale, with `SILENCE_DB` as the minimum."""
    decibels: Samples = 10 * np.log10(np.maximum(mean_squares, 1e-20))
    return np.maximum(decibels, SILENCE_DB)


def to_frame(time: float) -> int:
    """Return the index of the frame boundary that is nearest to `time`."""
    return round(time / FRAME_SECONDS)


class LevelProfile:
    """The levels of a recording.

    Args:
        levels: The level of each frame in dB.
        speech: Intervals that are known to hold words or fillers, however quiet they are.
    """

    def __init__(self, levels: Samples, speech: Iterable[Interval]) -> None:
        self._levels = levels
        self._speech_mask = np.zeros(len(levels), bool)
        for start, end in speech:
            self._speech_mask[to_frame(start) : to_frame(end)] = True
        # Digital silence at either end is padding, and says nothing about the room.
        audible_mask = levels > SILENCE_DB
        self._first_frame = int(audible_mask.argmax()) if len(levels) else 0
        self._end_frame = len(levels) - (int(audible_mask[::-1].argmax()) if len(levels) else 0)

    def find_boundary(self, time: float, direction: Direction, filler_seconds: float) -> float:
        """Return the quietest point near an edge of a filler.

        If the level falls steadily into a pause, that is the start of the pause. Otherwise a word
        adjoins the filler, and the boundary moves toward it by at most one frame.

        Args:
            time: The onset or offset.
            direction: Which of the two it is.
            filler_seconds: The filler's length, of which at most a quarter is given up.
        """
        boundary = to_frame(time)
        outer_levels = self._get_outward_levels(boundary, direction, _MAX_DECAY_FRAMES + 2)
        is_pause = outer_levels <= self._get_pause_threshold(time)
        for count in range(min(_MAX_DECAY_FRAMES + 1, len(outer_levels))):
            if is_pause[count : count + 2].all():
                # One frame of the pause is included, so that the crossfade holds no filler.
                return (boundary + direction * (count + 1)) * FRAME_SECONDS
            if count and outer_levels[count] > outer_levels[count - 1]:
                break
        inward_count = min(_MAX_INWARD_FRAMES, to_frame(filler_seconds) // 4)
        candidates = [
            boundary + direction * count for count in range(-inward_count, _MAX_OUTWARD_FRAMES + 1)
        ]
        candidates = [index for index in candidates if 0 < index < len(self._levels)]
        if not candidates:
            return time
        quietest = min(candidates, key=lambda index: self._levels[index - 1 : index + 1].sum())
        return quietest * FRAME_SECONDS

    def measure_pause(self, time: float, direction: Direction) -> float:
        """Return the seconds of silence that extend from `time` in `direction`."""
        levels = self._get_outward_levels(to_frame(time), direction, to_frame(CONTEXT_SECONDS))
        is_sound = np.append(levels > self._get_pause_threshold(time), True)
        return int(is_sound.argmax()) * FRAME_SECONDS

    def find_room_tone(self, time: float) -> Interval | None:
        """Return the steadiest interval at the noise floor near `time`, or None if none is."""
        context = self._get_context(time)
        floor, speech_level = self._get_level_range(time)
        levels = self._levels[context]
        deviations = np.where(self._speech_mask[context], np.inf, abs(levels - floor))
        max_deviation = min(_MAX_ROOM_TONE_DEVIATION_DB, (speech_level - floor) / 2)
        for frame_count in _ROOM_TONE_FRAME_COUNTS:
            if frame_count <= len(deviations):
                scores = sliding_window_view(deviations, frame_count).max(axis=1)
                if scores.min() <= max_deviation:
                    start_frame = context.start + int(scores.argmin())
                    return start_frame * FRAME_SECONDS, (start_frame + frame_count) * FRAME_SECONDS
        return None

    def _get_outward_levels(self, boundary: int, direction: Direction, count: int) -> Samples:
        if direction > 0:
            return self._levels[boundary : boundary + count]
        return self._levels[max(boundary - count, 0) : boundary][::-1]

    def _get_context(self, time: float) -> slice:
        start_frame = max(to_frame(time - CONTEXT_SECONDS), self._first_frame)
        end_frame = min(to_frame(time + CONTEXT_SECONDS), self._end_frame)
        return slice(start_frame, max(start_frame, end_frame))

    def _get_level_range(self, time: float) -> tuple[float, float]:
        """Return the noise floor and the speech level around `time`."""
        levels = self._levels[self._get_context(time)]
        if not len(levels):
            return SILENCE_DB, SILENCE_DB
        floor, speech_level = np.percentile(levels, (5, 99))
        return float(floor), float(speech_level)

    def _get_pause_threshold(self, time: float) -> float:
        floor, speech_level = self._get_level_range(time)
        level_range = min(speech_level - floor, _MAX_PAUSE_RANGE_DB)
        return speech_level - (1 - _PAUSE_LEVEL_FRACTION) * level_range
