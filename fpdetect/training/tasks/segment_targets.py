"""The training targets of a segment head: a class for any interval of a clip."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from fpdetect.classification.segments import (
    SEGMENT_SECONDS,
    SegmentLabeler,
    get_segment_source_duration,
    list_segments,
)
from fpdetect.classification.tokens import get_required_words
from fpdetect.core.types import FILLED_PAUSE, FILLER_WORDS, Clip
from fpdetect.core.words import WordIndex
from fpdetect.corpus.fields import UNKNOWN, get_group
from fpdetect.errors import FpdetectError
from fpdetect.training.data.sources import DataSource, join_source_names

IntervalLabeler = Callable[[float, float], int | None]
"""Maps a start and an end time to a class index, or to None if the class is unknown."""
MAX_CLASS_COUNT = 1000


@dataclass(frozen=True)
class Target:
    """What a head learns.

    Attributes:
        classes: The class names.
        create_labeler: Returns the labeler of a clip, given the source that the clip is from.
    """

    classes: tuple[str, ...]
    create_labeler: Callable[[Clip, DataSource], IntervalLabeler]


def build_target(name: str, train: Sequence[DataSource]) -> Target:
    """Build a target from the training data.

    Args:
        name: "filled_pause" or a categorical field. If no clip has such a field, "speaking_rate"
            and "voice_activity" are computed from the words.
        train: The training data.

    Returns:
        The target.

    Raises:
        FpdetectError: The field has fewer than 2 or more than `MAX_CLASS_COUNT` values.
    """
    if name == FILLED_PAUSE:
        return Target(("background", FILLED_PAUSE), lambda clip, _: SegmentLabeler(clip))
    clips = [clip for source in train for clip in source.clips]
    classes = sorted({get_group(clip, name) for clip in clips} - {UNKNOWN})
    if not classes and name == "speaking_rate":
        return _build_speaking_rate_target(train)
    if not classes and name == "voice_activity":
        return Target(("no speech", "speech"), _create_voice_activity_labeler)
    if not 2 <= len(classes) <= MAX_CLASS_COUNT:
        raise FpdetectError(
            f"{join_source_names(train)}: the target {name!r} must have 2 to {MAX_CLASS_COUNT} "
            f"values, got {len(classes)}"
        )
    class_indices = {value: index for index, value in enumerate(classes)}

    def create_labeler(clip: Clip, _: DataSource) -> IntervalLabeler:
        class_index = class_indices.get(get_group(clip, name))
        return lambda start, end: class_index

    return Target(tuple(classes), create_labeler)


def _compute_speaking_rate(words: WordIndex, start: float, end: float) -> float:
    """Return letters per second, since 3 s have too few whole words to rank segments by."""
    letter_count = sum(len(word.text) for word in words.find_overlapping(start, end))
    return letter_count / max(end - start, 0.1)


def _build_speaking_rate_target(train: Sequence[DataSource]) -> Target:
    """The classes are the tertiles of the training segments that have words."""
    rates = []
    for clip in (clip for source in train for clip in source.clips):
        words = get_required_words(clip, FILLER_WORDS)
        clip_start = clip.time_range[0]
        clip_end = clip_start + get_segment_source_duration(clip)
        segments = list_segments(clip_start, clip_end, step=SEGMENT_SECONDS)
        rates += [_compute_speaking_rate(words, start, end) for start, end in segments]
    if not any(rates):
        raise FpdetectError(f"{join_source_names(train)}: no words to compute a speaking rate from")
    tertiles = np.quantile([rate for rate in rates if rate], [1 / 3, 2 / 3])

    def create_labeler(clip: Clip, _: DataSource) -> IntervalLabeler:
        words = get_required_words(clip, FILLER_WORDS)

        def label_interval(start: float, end: float) -> int | None:
            rate = _compute_speaking_rate(words, start, end)
            return int(np.searchsorted(tertiles, rate)) if rate else None

        return label_interval

    return Target(("slow", "normal", "fast"), create_labeler)


def _create_voice_activity_labeler(clip: Clip, source: DataSource) -> IntervalLabeler:
    """An interval is speech if it has a word. A source that is marked as `noise` has none."""
    if source.noise:
        return lambda start, end: 0
    words = get_required_words(clip, "")
    return lambda start, end: int(bool(words.find_overlapping(start, end)))
