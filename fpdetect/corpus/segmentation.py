"""Division of long clips into time ranges."""

import bisect
import itertools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fpdetect import audio
from fpdetect.core import grid
from fpdetect.core.types import FILLED_PAUSE, Clip

_SMOOTHING_FRAMES = 15  # longer than the closure of a stop consonant
_SPAN_MARGIN_SECONDS = 0.1
_SPAN_PENALTY = 1e3  # above any level, so that a span is cut only where nothing else fits
_WHOLE_CLIP_FIELDS = ("text", FILLED_PAUSE, "probability")
"""The fields that describe a clip as a whole, and so are not true of its segments."""


def segment_at_pauses(clip: Clip, min_duration: float, max_duration: float) -> list[Clip]:
    """Divide a clip at its quietest points outside its spans.

    Args:
        clip: The clip. It is returned unchanged if it lasts at most `max_duration`.
        min_duration: The shortest segment, in seconds.
        max_duration: The longest segment, in seconds.

    Returns:
        Adjacent segments that cover the clip, as `split_clip` builds them.

    Raises:
        FpdetectError: The recording cannot be read.
    """
    start = clip.time_range[0]
    duration = audio.get_clip_duration(clip)
    if duration <= max_duration:
        return [clip]
    costs = _compute_levels(clip)
    for span in clip.get_spans_in_range():
        start_frame, end_frame = grid.get_frame_range(
            span.start - start - _SPAN_MARGIN_SECONDS, span.end - start + _SPAN_MARGIN_SECONDS
        )
        costs[start_frame:end_frame] += _SPAN_PENALTY
    min_frames = max(grid.seconds_to_frames_ceil(min_duration), 1)
    max_frames = grid.seconds_to_frames_floor(max_duration)
    cut_frames = [0]
    remaining_frames = len(costs)
    # The audio lasts up to 2 frames longer than its whole frames do.
    while remaining_frames + 2 > max_frames and remaining_frames > min_frames:
        longest = max(min_frames, min(max_frames, remaining_frames - min_frames))
        earliest_frame = cut_frames[-1] + min_frames
        candidates = costs[earliest_frame : cut_frames[-1] + longest + 1]
        cut_frames.append(earliest_frame + int(candidates.argmin()))
        remaining_frames = len(costs) - cut_frames[-1]
    boundaries = [grid.frame_to_seconds(frame, start) for frame in cut_frames]
    return split_clip(clip, [*boundaries, round(start + duration, 3)])


def split_clip(clip: Clip, boundaries: Sequence[float]) -> list[Clip]:
    """Divide a clip at given times.

    Each segment keeps the spans, turns and `ignore` intervals that touch it, and the words whose
    midpoint it contains. The clip's `text` and utterance label are not copied.

    Args:
        clip: The clip.
        boundaries: Ascending times, including the start of the first segment and the end of the
            last.

    Returns:
        A clip for each pair of adjacent boundaries.
    """
    items: list[dict[str, list[Any]]] = [defaultdict(list) for _ in boundaries[1:]]

    def add_item(key: str, item: object, start: float, end: float) -> None:
        start_index = bisect.bisect_right(boundaries, start) - 1
        end_index = max(bisect.bisect_left(boundaries, end), start_index + 1)
        for segment_items in items[max(start_index, 0) : end_index]:
            segment_items[key].append(item)

    for span in clip.spans or ():
        add_item("spans", span, span.start, span.end)
    for interval in clip.ignore:
        add_item("ignore", interval, *interval)
    for turn in clip.get_timed_records("turns"):
        add_item("turns", turn, turn["start"], turn["end"])
    for word in clip.get_timed_records("words"):
        midpoint = (word["start"] + word["end"]) / 2
        add_item("words", word, midpoint, midpoint)

    segments = []
    for (start, end), segment_items in zip(itertools.pairwise(boundaries), items, strict=True):
        fields = {key: value for key, value in clip.fields.items() if key not in _WHOLE_CLIP_FIELDS}
        for key in ("words", "turns"):
            if fields.get(key) is not None:
                fields[key] = segment_items[key]
        spans = None if clip.spans is None else tuple(segment_items["spans"])
        ignore = tuple(segment_items["ignore"])
        segments.append(
            replace(clip, start=start, end=end, spans=spans, ignore=ignore, fields=fields)
        )
    return segments


def _compute_levels(clip: Clip) -> NDArray[np.float64]:
    """Return the smoothed RMS level of each frame."""
    frame_levels = np.sqrt(audio.compute_frame_levels(clip), dtype=np.float64)
    if len(frame_levels) < _SMOOTHING_FRAMES:
        return frame_levels
    kernel = np.hanning(_SMOOTHING_FRAMES) / _SMOOTHING_FRAMES
    return np.convolve(frame_levels, kernel, "same")
