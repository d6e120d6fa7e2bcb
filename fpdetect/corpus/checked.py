"""The intervals that a listener checked, and manifests in which only those are labels."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from fpdetect import audio
from fpdetect.core.intervals import Timeline
from fpdetect.core.types import CHECKED_FIELD, PREDICTED_FIELD, Clip, Interval, is_number
from fpdetect.corpus.segmentation import split_clip
from fpdetect.errors import FpdetectError

TRAINING_CONTEXT_SECONDS = 1.0


def get_checked_intervals(clip: Clip) -> list[Interval]:
    """Return the clip's `checked` field.

    Raises:
        FpdetectError: The field is not a list of pairs of numbers.
    """
    pairs = clip.fields.get(CHECKED_FIELD) or []
    if not isinstance(pairs, list | tuple) or not all(map(_is_interval, pairs)):
        raise FpdetectError(f'{clip.name}: "{CHECKED_FIELD}" must be a list of [start, end] pairs')
    return [(start, end) for start, end in pairs]


def _is_interval(pair: object) -> bool:
    return isinstance(pair, list | tuple) and len(pair) == 2 and all(map(is_number, pair))


def subtract_intervals(
    intervals: Iterable[Interval], removed: Iterable[Interval]
) -> list[Interval]:
    """Return the union of `intervals` without `removed`, in time order."""
    removed_timeline = Timeline(removed)
    return [
        gap for interval in Timeline(intervals) for gap in removed_timeline.find_gaps(*interval)
    ]


def extract_checked_clips(clip: Clip) -> list[Clip]:
    """Return a short clip for each group of nearby checked intervals.

    Each has up to `TRAINING_CONTEXT_SECONDS` of unchecked audio on both sides, in `ignore`, so an
    encoder gets context without running on the whole recording.

    Raises:
        FpdetectError: The `checked` field is invalid, or the recording's duration cannot be read.
    """
    checked = Timeline(get_checked_intervals(clip))
    spans = []
    unchecked = list(clip.ignore)
    for span in clip.get_spans_in_range():
        if checked.contains(span.start, span.end):
            spans.append(replace(span, score=None))
        else:
            unchecked.append((span.start, span.end))
    labeled = Timeline(subtract_intervals(checked, unchecked))
    time_ranges = _add_context(labeled, clip) if labeled.duration else []
    labeled_clip = replace(clip.remove_labels(), spans=tuple(spans))
    boundaries = [time for time_range in time_ranges for time in time_range]
    parts = split_clip(labeled_clip, boundaries)[::2] if boundaries else []
    return [replace(part, ignore=tuple(labeled.find_gaps(*part.time_range))) for part in parts]


def _add_context(labeled: Timeline, clip: Clip) -> list[Interval]:
    clip_start = clip.time_range[0]
    clip_end = round(clip_start + audio.get_clip_duration(clip), 6)
    padded = Timeline(
        (
            max(clip_start, round(start - TRAINING_CONTEXT_SECONDS, 6)),
            min(clip_end, round(end + TRAINING_CONTEXT_SECONDS, 6)),
        )
        for start, end in labeled
    )
    return [(start, end) for start, end in padded if start < end]


def remove_unchecked_predictions(clips: Sequence[Clip]) -> list[Clip]:
    """Replace each clip of a partly reviewed manifest of predictions by its checked parts.

    Other clips are returned unchanged. The errors are those of `extract_checked_clips`.
    """
    labeled_clips = []
    for clip in clips:
        is_predicted = clip.fields.get(PREDICTED_FIELD) is True
        labeled_clips += extract_checked_clips(clip) if is_predicted else [clip]
    return labeled_clips
