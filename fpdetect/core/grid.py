"""The 20 ms grid: samples, seconds and frames, and spans as label vectors.

Frame `i` stands for the time from `20 i` to `20 (i + 1)` ms, as in the published model.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from fpdetect.core.types import Clip, get_reference_type

SAMPLE_RATE = 16_000
FRAME_RATE = 50
HOP = SAMPLE_RATE // FRAME_RATE
OVERHANG = 240
"""Samples that a frame's second 25 ms analysis window reads past the frame's end."""
IGNORE = -100
"""The label of a frame that has no loss: padding, or an `ignore` interval."""


def count_frames(sample_count: int) -> int:
    """Return the number of whole frames in `sample_count` samples."""
    return max(0, (sample_count - OVERHANG) // HOP)


def seconds_to_frame(seconds: float) -> int:
    """Return the nearest frame boundary; a tie rounds up."""
    return math.floor(round(seconds * FRAME_RATE, 6) + 0.5)


def seconds_to_frames_ceil(seconds: float) -> int:
    """Return the fewest whole frames that last at least `seconds`."""
    return math.ceil(round(seconds * FRAME_RATE, 6))


def seconds_to_frames_floor(seconds: float) -> int:
    """Return the most whole frames that last at most `seconds`."""
    return math.floor(round(seconds * FRAME_RATE, 6))


def frame_to_seconds(frame: int, offset: float = 0.0) -> float:
    """Return the start time of `frame`, where frame 0 starts at `offset`."""
    return round(offset + frame / FRAME_RATE, 6)


def get_frame_range(start: float, end: float) -> tuple[int, int]:
    """Return the `[start, end)` frames of a span: at least one, if the span has any length."""
    start_frame = seconds_to_frame(start)
    end_frame = seconds_to_frame(end)
    if start_frame == end_frame and end > start:
        start_frame = seconds_to_frames_floor((start + end) / 2)
        end_frame = start_frame + 1
    return max(start_frame, 0), max(end_frame, 0)


def build_label_vector(
    clip: Clip, frame_count: int, labels: Sequence[str], speed: float = 1.0
) -> NDArray[np.int8]:
    """Return the class of each frame of the clip's time range.

    Args:
        clip: The annotations.
        frame_count: The length of the result.
        labels: The labels to mark. Spans with other labels are background.
        speed: The speed at which the audio is played.

    Returns:
        0 for background, `1 + i` for `labels[i]`, and `IGNORE` for frames that are unannotated or
        in an `ignore` interval.
    """
    vector = np.full(frame_count, IGNORE if clip.spans is None else 0, np.int8)
    for span in clip.get_spans_in_range():
        if span.label in labels:
            vector[_get_frame_slice(clip, span.start, span.end, speed)] = 1 + labels.index(
                span.label
            )
    for start, end in clip.ignore:
        vector[_get_frame_slice(clip, start, end, speed)] = IGNORE
    return vector


def build_type_vector(
    clip: Clip, frame_count: int, types: Sequence[str], speed: float = 1.0
) -> NDArray[np.int8]:
    """Like `build_label_vector`, with the index in `types` of each frame's span, or else -1."""
    vector = np.full(frame_count, -1, np.int8)
    for span in clip.get_spans_in_range():
        span_type = get_reference_type(span)
        if span_type in types:
            vector[_get_frame_slice(clip, span.start, span.end, speed)] = types.index(span_type)
    return vector


def _get_frame_slice(clip: Clip, start: float, end: float, speed: float) -> slice:
    offset = clip.time_range[0]
    return slice(*get_frame_range((start - offset) / speed, (end - offset) / speed))


def find_runs(active: NDArray[np.bool_]) -> NDArray[np.intp]:
    """Return the `[start, end)` indices of each run of True, shaped `(runs, 2)`."""
    return np.flatnonzero(np.diff(active, prepend=False, append=False)).reshape(-1, 2)
