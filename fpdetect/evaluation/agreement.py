"""Agreement between two annotators: Table 2 of Ljubešić et al."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import TypedDict

import krippendorff
import numpy as np

from fpdetect import audio
from fpdetect.core import grid
from fpdetect.core.intervals import Timeline
from fpdetect.core.types import FILLED_PAUSE, Clip, Span, get_labels
from fpdetect.corpus.annotations.selection import Selection
from fpdetect.corpus.clip_sets import ClipSet, ClipSource, read_clip_set
from fpdetect.corpus.duplicates import deduplicate_clips
from fpdetect.corpus.validation import check_times
from fpdetect.errors import FpdetectError
from fpdetect.evaluation.clip_scoring import get_intervals, score_clip, shift_to_clip_start
from fpdetect.evaluation.counts import count_events
from fpdetect.evaluation.labels import check_common_labels
from fpdetect.evaluation.matching import (
    DEFAULT_RULE,
    EVENT_RULES,
    check_rule,
    count_covered_frames,
)
from fpdetect.evaluation.pairing import ClipMatcher
from fpdetect.evaluation.references import ReferenceSet
from fpdetect.evaluation.report import build_report
from fpdetect.utils.files import canonicalize_path

_MAX_UNIT_COUNT = 1_000_000  # Larger counts are scaled down, which changes alpha by under 1e-5.

log = logging.getLogger(__name__)


class Agreement(TypedDict):
    """The result of `agree`.

    Attributes:
        rule: The rule by which events were matched.
        f1: The event F1 by that rule.
        alpha: Krippendorff's alpha over events and empty clips; None if all units are the same.
        frame_alpha: Alpha over 20 ms frames; also None if a clip's duration is unknown.
        f1_interval: The 95% interval of `f1`, or None for one recording.
        one_to_one_f1: The F1 by the rule "one-to-one".
        paper_f1: The F1 by the rule "paper".
        matched: The number of events that both annotators marked.
        only_first: The number of events that only the first marked.
        only_second: The number of events that only the second marked.
        both_empty: The number of clips in which neither marked an event.
        lines: The number of compared clips.
        left_out: The number of clips, on either side, that are not annotated on both.
    """

    rule: str
    f1: float
    alpha: float | None
    frame_alpha: float | None
    f1_interval: tuple[float, float] | None
    one_to_one_f1: float
    paper_f1: float
    matched: int
    only_first: int
    only_second: int
    both_empty: int
    lines: int
    left_out: int


def agree(
    first: ClipSource,
    second: ClipSource,
    *,
    rule: str = DEFAULT_RULE,
    pair_by_name: bool = False,
    seed: int = 0,
    selection: Selection | None = None,
    second_selection: Selection | None = None,
) -> Agreement:
    """Measure the agreement of two annotators over the time that both annotated.

    Args:
        first: The first annotator's manifest or annotation files.
        second: The second annotator's.
        rule: "one-to-one", "paper" or "collar". Only the first is symmetric.
        pair_by_name: Pair recordings that have one file name even if their directories or their
            encodings differ.
        seed: The bootstrap's random seed.
        selection: How to read annotation files.
        second_selection: How to read those of `second`, by default `selection`.

    Returns:
        The counts, F1 and alpha.

    Raises:
        FpdetectError: An input is invalid, or no recording is annotated in both.
    """
    check_rule(rule, EVENT_RULES)
    first_set = _read_annotations(first, selection, "first")
    second_set = _read_annotations(second, second_selection or selection, "second")
    pairs, left_out = _pair_clips(first_set, second_set, pair_by_name)
    first_clips = [pair[0] for pair in pairs]
    second_clips = [pair[1] for pair in pairs]
    check_common_labels(
        get_labels(first_clips), get_labels(second_clips), first_set.name, second_set.name
    )
    labels = get_labels(first_clips + second_clips) or (FILLED_PAUSE,)
    second_spans = [clip.spans or () for clip in second_clips]
    confusion = count_events(second_set.name, None, first_clips, second_spans, labels, rule)
    references = ReferenceSet(first_clips, [first_set.name] * len(pairs))
    total = build_report(references, [[confusion]], labels, rule, (), seed).total
    empty_count = int((confusion.counts.sum(axis=(1, 2)) == 0).sum())
    return Agreement(
        rule=rule,
        f1=total["f1"],
        alpha=compute_alpha(total["tp"], total["fp"] + total["fn"], empty_count),
        frame_alpha=_compute_frame_alpha(pairs, labels),
        f1_interval=total["intervals"]["f1"],
        one_to_one_f1=total["one_to_one"]["f1"],
        paper_f1=total["paper"]["f1"],
        matched=total["tp"],
        only_first=total["fn"],
        only_second=total["fp"],
        both_empty=empty_count,
        lines=len(pairs),
        left_out=left_out,
    )


def compute_alpha(both_count: int, one_count: int, neither_count: int) -> float | None:
    """Return Krippendorff's nominal alpha for two annotators, or None if it is undefined.

    Args:
        both_count: The number of units that both marked.
        one_count: The number of units that exactly one marked.
        neither_count: The number of units that neither marked.
    """
    counts = [both_count, one_count, neither_count]
    scale = min(1, _MAX_UNIT_COUNT / max(sum(counts), 1))
    counts = [round(count * scale) for count in counts]
    if not counts[1] and not (counts[0] and counts[2]):
        return None
    value_counts = np.repeat([[0, 2], [1, 1], [2, 0]], counts, axis=0)
    return float(krippendorff.alpha(value_counts=value_counts, level_of_measurement="nominal"))


def _read_annotations(data: ClipSource, selection: Selection | None, name: str) -> ClipSet:
    clip_set = read_clip_set(data, selection, name)
    check_times(clip_set.clips, clip_set.name)
    return replace(clip_set, clips=deduplicate_clips(clip_set.clips, clip_set.name))


def _pair_clips(
    first: ClipSet, second: ClipSet, pair_by_name: bool
) -> tuple[list[tuple[Clip, Clip]], int]:
    """Return the pairs that are annotated on both sides, and the number of other clips."""
    matcher = ClipMatcher(second, first, pair_by_name)
    pairs = []
    unpaired_clips = [clip for clip in second.clips if clip.spans is None]
    for clip in first.clips:
        other_clip = None if clip.spans is None else matcher.find_overlapping(clip)
        if other_clip is None:
            unpaired_clips.append(clip)
        else:
            pairs.append(_merge_ignore(clip, other_clip))
    refusal = matcher.describe_refusal(first.clips)
    if not pairs:
        raise FpdetectError(
            f"{first.name} and {second.name}: no recording is annotated in both{refusal}"
        )
    unpaired_clips += matcher.get_unused_candidates()
    keys = {
        (canonicalize_path(clip.audio), clip.time_range, clip.channel) for clip in unpaired_clips
    }
    if keys:
        log.warning(
            "Records left out as not annotated in both: %d, such as %s%s",
            len(keys),
            unpaired_clips[0].name,
            refusal,
        )
    return pairs, len(keys)


def _merge_ignore(first: Clip, second: Clip) -> tuple[Clip, Clip]:
    """Apply both clips' `ignore` to both, so that the order of the annotators does not matter."""
    ignored = Timeline([*first.ignore, *second.ignore])
    first_spans = [span for span in first.spans or () if not ignored.contains(span.start, span.end)]
    second_spans = [
        span for span in second.spans or () if not ignored.contains(span.start, span.end)
    ]
    first = replace(
        first,
        spans=_drop_uncertain_spans(first_spans, second_spans, ignored),
        ignore=tuple(ignored),
        duration=first.duration or second.duration,
    )
    return first, replace(second, spans=_drop_uncertain_spans(second_spans, first_spans, ignored))


def _drop_uncertain_spans(
    spans: Sequence[Span], other_spans: Sequence[Span], ignored: Timeline
) -> tuple[Span, ...]:
    """Drop spans that overlap `ignored` and none of `other_spans`."""
    marked = Timeline(get_intervals(other_spans))
    return tuple(
        span
        for span in spans
        if marked.overlaps(span.start, span.end) or not ignored.overlaps(span.start, span.end)
    )


def _compute_frame_alpha(pairs: Sequence[tuple[Clip, Clip]], labels: Sequence[str]) -> float | None:
    both_count = 0
    one_count = 0
    unit_count = 0
    for first, second in pairs:
        duration = audio.get_clip_duration(first, default=-1.0)
        if duration < 0:
            return None
        frame_count = grid.seconds_to_frame(duration)
        ignored_ranges = []
        for interval in shift_to_clip_start(first, first.ignore):
            start_frame, end_frame = grid.get_frame_range(*interval)
            ignored_ranges.append((min(start_frame, frame_count), min(end_frame, frame_count)))
        unit_count += len(labels) * (frame_count - count_covered_frames(ignored_ranges))
        score = score_clip(first, second.spans or (), labels, "frame")
        both_count += score.tp
        one_count += score.fp + score.fn
    return compute_alpha(both_count, one_count, max(unit_count - both_count - one_count, 0))
