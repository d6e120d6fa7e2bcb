"""Duplicate and overlapping records, which would count an event twice."""

import logging
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace

from fpdetect.core.intervals import Timeline
from fpdetect.core.types import MAX_SECONDS, Clip, Span
from fpdetect.corpus.fields import get_group
from fpdetect.corpus.identity import normalize_name, resolve_recording
from fpdetect.corpus.validation import BOUNDARY_TOLERANCE_SECONDS
from fpdetect.errors import FpdetectError

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _AnnotatedClip:
    """A clip with the time that it annotates: its range without `ignore`."""

    clip: Clip
    timeline: Timeline
    end: float


def deduplicate_clips(clips: Iterable[Clip], name: str, by: Sequence[str] = ()) -> list[Clip]:
    """Make each second and each event of a recording count once.

    A clip that repeats earlier ones is dropped, and one that overlaps them is trimmed to the rest.
    Clips of different channels or speakers do not overlap. Where a model's detections differ
    between two overlapping time ranges, the earlier range decides.

    Args:
        clips: The clips. Those that are not annotated pass through.
        name: Where they came from, for messages.
        by: Fields, such as "annotator", whose values separate clips that may overlap.

    Returns:
        The remaining clips, in their original order.

    Raises:
        FpdetectError: Two clips annotate the same interval differently.
    """
    clips = list(clips)
    groups: dict[Hashable, list[int]] = defaultdict(list)
    for index, clip in enumerate(clips):
        if clip.spans is not None:
            values = tuple(get_group(clip, key) for key in by)
            groups[resolve_recording(clip.audio), clip.channel, values].append(index)
    results: list[Clip | None] = list(clips)
    for indices in groups.values():
        if len(indices) == 1:
            continue
        indices.sort(key=lambda index: _get_priority(clips[index]))
        durations = [clips[index].duration for index in indices]
        duration = min(filter(None, durations), default=MAX_SECONDS)
        active: list[_AnnotatedClip] = []
        for index in indices:
            clip = clips[index]
            active = [earlier for earlier in active if earlier.end > clip.time_range[0]]
            remainder = _subtract_earlier_clips(_get_annotated_clip(clip, duration), active, name)
            results[index] = remainder
            if remainder is not None:
                active.append(_get_annotated_clip(remainder, duration))
    changed_count = sum(result is not clip for result, clip in zip(results, clips, strict=True))
    if changed_count:
        log.warning(
            "%s: %d of %d records repeat or overlap others; the shared time counts once",
            name,
            changed_count,
            len(clips),
        )
    return [clip for clip in results if clip is not None]


def _get_priority(clip: Clip) -> tuple[float, float, int]:
    """Order by start time, then the longest first, then the one with the most fields."""
    start, end = clip.time_range
    return start, -end, -len(clip.fields)


def _get_annotated_clip(clip: Clip, duration: float) -> _AnnotatedClip:
    start, end = clip.time_range
    end = min(end, duration)
    return _AnnotatedClip(clip, Timeline(Timeline(clip.ignore).find_gaps(start, end)), end)


def _subtract_earlier_clips(
    current: _AnnotatedClip, earlier_clips: list[_AnnotatedClip], name: str
) -> Clip | None:
    """Return the clip without what `earlier_clips` annotate, or None if nothing remains."""
    clip = current.clip
    duplicate_intervals = []
    for earlier in earlier_clips:
        if _have_different_speakers(clip, earlier.clip):
            continue
        excluded = Timeline(earlier.timeline.find_gaps(0.0, MAX_SECONDS))
        shared = Timeline(gap for part in current.timeline for gap in excluded.find_gaps(*part))
        if shared.duration > BOUNDARY_TOLERANCE_SECONDS:
            _check_same_spans(earlier.clip, clip, shared, name)
            duplicate_intervals += list(shared)
    if not duplicate_intervals:
        return clip
    duplicate = Timeline(duplicate_intervals)
    spans = []
    for span in clip.get_spans_in_range():
        if duplicate.overlaps(span.start, span.end) or duplicate.contains(span.start, span.end):
            duplicate_intervals.append((span.start, span.end))
        else:
            spans.append(span)
    ignore = Timeline([*clip.ignore, *duplicate_intervals])
    gaps = ignore.find_gaps(clip.time_range[0], current.end)
    gaps = [(start, end) for start, end in gaps if end - start > BOUNDARY_TOLERANCE_SECONDS]
    if not gaps:
        return None
    start = gaps[0][0]
    end = gaps[-1][1]
    return replace(
        clip,
        start=start or None,
        end=clip.end if end == current.end else end,
        spans=tuple(spans),
        ignore=tuple(interval for interval in ignore if start < interval[1] and interval[0] < end),
    )


def _have_different_speakers(left: Clip, right: Clip) -> bool:
    speakers = [_get_annotated_speakers(clip) for clip in (left, right)]
    return all(speakers) and speakers[0].isdisjoint(speakers[1])


def _get_annotated_speakers(clip: Clip) -> set[str]:
    speakers = clip.fields.get("speakers")
    names = [clip.speaker] if clip.speaker or not isinstance(speakers, dict) else list(speakers)
    return {normalize_name(speaker) for speaker in names if speaker}


def _check_same_spans(earlier: Clip, later: Clip, shared: Timeline, name: str) -> None:
    earlier_spans = _get_spans_within(earlier, shared)
    later_spans = _get_spans_within(later, shared)
    is_detected = all(span.score is not None for span in [*earlier_spans, *later_spans])
    if is_detected and earlier.time_range != later.time_range:
        return
    difference = _find_first_difference(earlier_spans, later_spans)
    if difference is not None:
        raise FpdetectError(
            f"{name}: {later.name} has two different annotations of one interval, first at "
            f"{difference.start:g} s; keep one of them, or compare them with `fpdetect agree`"
        )


def _get_spans_within(clip: Clip, timeline: Timeline) -> list[Span]:
    """Return the spans that touch `timeline`, clipped to its extent."""
    intervals = list(timeline)
    narrowed = replace(clip, start=intervals[0][0], end=intervals[-1][1])
    spans = [
        span for span in narrowed.get_spans_in_range() if timeline.overlaps(span.start, span.end)
    ]
    return sorted(spans, key=lambda span: (round(span.start, 2), span.label, span.end))


def _find_first_difference(left_spans: list[Span], right_spans: list[Span]) -> Span | None:
    for left, right in zip(left_spans, right_spans, strict=False):
        distance = max(abs(left.start - right.start), abs(left.end - right.end))
        if left.label != right.label or distance > BOUNDARY_TOLERANCE_SECONDS:
            return left if left.start <= right.start else right
    common_count = min(len(left_spans), len(right_spans))
    extra_spans = left_spans[common_count:] + right_spans[common_count:]
    return extra_spans[0] if extra_spans else None
