"""What a detector returns for each clip of a batch."""

from dataclasses import dataclass, field, replace

import numpy as np

from fpdetect.audio.filterbank import Array
from fpdetect.core.intervals import IntervalIndex
from fpdetect.core.types import Clip, ClipResult, Interval, Span
from fpdetect.errors import FpdetectError

UNTRANSCRIBED = "untranscribed"
"""The field with the intervals of a predicted clip that its transcript does not cover."""


@dataclass(frozen=True)
class DetectionResult(ClipResult):
    """A clip with its detections.

    Attributes:
        frames: The probabilities that the spans were decoded from, with a row for each 20 ms and a
            column for each label and type. For several channels it is their maximum.
        loss: Describes audio that could not be decoded. The rest was analyzed, and the lost
            intervals are `clip.ignore`.
        levels: The mean square of each frame's samples, if it was requested.
    """

    frames: Array = field(default_factory=lambda: np.zeros((0, 0), np.float32))
    loss: FpdetectError | None = field(default=None, kw_only=True)
    levels: Array | None = field(default=None, kw_only=True)


def create_prediction(
    clip: Clip, spans: tuple[Span, ...], duration: float | None, lost: tuple[Interval, ...]
) -> Clip:
    """Return the input `clip` with detections in place of every label that it had.

    Args:
        clip: The input.
        spans: The detections.
        duration: The measured length, which applies only if `clip` is a whole recording.
        lost: The intervals that could not be decoded.
    """
    prediction = replace(clip.remove_labels(), spans=spans, ignore=lost)
    if clip.start is None and clip.end is None:
        prediction = replace(prediction, duration=duration)
    words = clip.words if clip.ignore else None
    if words:
        index = IntervalIndex(words)
        intervals = [
            [start, end] for start, end in clip.ignore if not index.find_overlapping(start, end)
        ]
        if intervals:
            prediction = replace(prediction, fields={**prediction.fields, UNTRANSCRIBED: intervals})
    return prediction
