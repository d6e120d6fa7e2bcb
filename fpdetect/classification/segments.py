"""Division of a clip into 3 s segments, their reference labels, and aggregation over them."""

import json

import numpy as np
from numpy.typing import NDArray

from fpdetect import audio
from fpdetect.classification.tokens import get_required_words
from fpdetect.core.intervals import Timeline
from fpdetect.core.types import FILLED_PAUSE, Clip, Interval
from fpdetect.errors import FpdetectError

SEGMENT_SECONDS = 3.0
STEP_SECONDS = 1.0
MAX_UTTERANCE_SECONDS = 30.0
"""A text head takes a clip whole up to this length, and a longer one in segments."""
TOLERANCE_SECONDS = 0.05
"""A remainder this short is a rounding error, and gets no segment."""
AGGREGATES = ("max", "vote")


def get_segment_source_duration(clip: Clip) -> float:
    """Return the seconds of `clip` that are divided into segments.

    A text head needs no audio, so a clip with no duration and no recording ends at its last word.

    Raises:
        FpdetectError: The duration cannot be determined.
    """
    if clip.duration is None and clip.end is None and not clip.audio.exists():
        last_end = max((word.end for word in get_required_words(clip, "").items), default=0)
        return max(last_end - clip.time_range[0], 0)
    return audio.get_clip_duration(clip)


def list_segments(
    start: float,
    end: float,
    max_unsplit_seconds: float = SEGMENT_SECONDS,
    step: float = STEP_SECONDS,
) -> list[Interval]:
    """Return 3 s segments that cover an interval.

    Args:
        start: The start of the interval in seconds.
        end: Its end in seconds. The last segment is shifted left to end there.
        max_unsplit_seconds: An interval up to this long is one segment.
        step: The seconds between the starts of consecutive segments.
    """
    if end - start <= max_unsplit_seconds + TOLERANCE_SECONDS:
        return [(start, end)]
    last_start = end - SEGMENT_SECONDS
    starts = [*np.arange(start, last_start - TOLERANCE_SECONDS, step).tolist(), last_start]
    return [(round(time, 6), round(time + SEGMENT_SECONDS, 6)) for time in starts]


def aggregate_probabilities(
    probabilities: NDArray[np.floating], aggregate: str, is_detection: bool
) -> NDArray[np.floating]:
    """Combine the class probabilities of a clip's segments.

    Args:
        probabilities: Shape `(segments, classes)`.
        aggregate: "vote" gives each class's fraction of the segments. "max" takes the segment
            with the highest probability of a filled pause, or the mean for another target.
        is_detection: Whether the classes are background and filled pause.

    Returns:
        Shape `(classes,)`.
    """
    if aggregate == "vote" and len(probabilities) > 1:
        votes = np.bincount(probabilities.argmax(1), minlength=probabilities.shape[1])
        return votes / len(probabilities)
    return probabilities[probabilities[:, 1].argmax()] if is_detection else probabilities.mean(0)


class SegmentLabeler:
    """The reference label of any interval of a clip, from its spans or its utterance label.

    Args:
        clip: The annotated clip.

    Raises:
        FpdetectError: Its "filled_pause" field is not a boolean.
    """

    def __init__(self, clip: Clip) -> None:
        self._utterance_label = clip.fields.get(FILLED_PAUSE)
        if not isinstance(self._utterance_label, bool | None):
            value = json.dumps(self._utterance_label)
            raise FpdetectError(f'{clip.name}: "{FILLED_PAUSE}" must be true or false, got {value}')
        spans = [span for span in clip.get_spans_in_range() if span.label == FILLED_PAUSE]
        self._events = Timeline((span.start, span.end) for span in spans)
        self._ignored = Timeline(clip.ignore)
        self._uses_spans = clip.spans is not None and self._utterance_label in (None, bool(spans))

    def __call__(self, start: float, end: float) -> bool | None:
        """Return whether `(start, end)` has a filled pause, or None if that is unknown."""
        if not self._uses_spans:
            return self._utterance_label
        if self._events.overlaps(start, end):
            return True
        is_uncertain = self._utterance_label is None and self._ignored.overlaps(start, end)
        return None if is_uncertain else False
