"""A random sample to review, and the precision, recall and corrected rate that it gives."""

import bisect
import itertools
import logging
import random
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from fpdetect import audio
from fpdetect.core.intervals import Timeline
from fpdetect.core.types import FILLED_PAUSE, Clip, Interval, get_labels
from fpdetect.corpus.checked import get_checked_intervals
from fpdetect.evaluation.bootstrap import RESAMPLE_COUNT, compute_interval, divide_safely
from fpdetect.evaluation.matching import match_one_to_one
from fpdetect.reviewing.decisions_file import ClipInterval, SampleDesign, Stratum
from fpdetect.reviewing.excerpts import Excerpt, ItemIndex
from fpdetect.reviewing.inputs import ReviewSet
from fpdetect.reviewing.items import ReviewCorpus

INTERVAL_SECONDS = 5.0
MARGIN_SECONDS = 0.5
MIN_INTERVAL_SECONDS = 0.2
TOLERANCE_SECONDS = 0.05
DETECTION_STRATUM_FRACTION = 1 / 3
PRIOR_WEIGHT = 0.5

Counts = tuple[int, int, int]
"""True positives, false positives and false negatives."""

# Each stratum gets these rows with `PRIOR_WEIGHT`, as in Jeffreys' interval. Without them, a
# sample that happens to hold no miss would give recall an interval of zero width.
_PRIOR_WITHOUT_DETECTION = [(0, 0, 0), (0, 0, 1)]
_PRIOR_WITH_DETECTION = [(1, 0, 0), (0, 1, 0)]

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Estimate:
    """A figure for the whole manifest, with its 95% interval."""

    value: float
    interval: tuple[float, float]


@dataclass(frozen=True)
class SampleEstimates:
    """What a reviewed sample says about all the detections. An undefined figure is None.

    Attributes:
        label: The label that the figures are about.
        sample_size: The number of checked excerpts or events.
        precision: The fraction of the detections that are correct.
        recall: The fraction of the true events that are detected. It needs a sample of time.
        rate: True events a minute. It needs a sample of time.
        detected_rate: Detections a minute, for comparison with `rate`.
    """

    label: str
    sample_size: int
    precision: Estimate | None
    recall: Estimate | None = None
    rate: Estimate | None = None
    detected_rate: float | None = None


def get_sampled_label(clips: Sequence[Clip]) -> str:
    """Return "filled_pause", unless the clips have spans and none has that label."""
    return (*get_labels(clips), FILLED_PAUSE)[0]


def draw_time_sample(
    review_set: ReviewSet, size: int, seed: int
) -> tuple[list[Excerpt], SampleDesign]:
    """Divide the annotated time into intervals, and draw `size` of them.

    Intervals with a detection are a stratum of their own. An event belongs to the interval that
    holds its midpoint, and each excerpt has a margin so that such an event can be heard whole.

    Returns:
        The excerpts in random order, so that any prefix is a random sample too, and the design.
    """
    corpus = review_set.corpus
    label = get_sampled_label(corpus.clips)
    populations: tuple[list[tuple[int, float, float]], ...] = ([], [])
    for clip_index, clip in enumerate(corpus.clips):
        midpoints = _get_midpoints(_get_times(clip, label))
        for start, end in _divide_clip(clip):
            has_detection = _count_between(midpoints, start, end) > 0
            populations[has_detection].append((clip_index, start, end))
    with_detection = max(1, round(size * DETECTION_STRATUM_FRACTION), size - len(populations[0]))
    with_detection = min(with_detection, len(populations[1]))
    sizes = (min(size - with_detection, len(populations[0])), with_detection)
    rng = random.Random(seed)
    samples = list(map(rng.sample, populations, sizes))
    strata = [
        Stratum(
            len(population),
            [ClipInterval(corpus.clip_ids[index], start, end) for index, start, end in sample],
        )
        for population, sample in zip(populations, samples, strict=True)
    ]
    items = ItemIndex(review_set.items)
    excerpts = []
    for clip_index, start, end in rng.sample([*samples[0], *samples[1]], sum(sizes)):
        clip_start, clip_end = corpus.clips[clip_index].time_range
        start = max(clip_start, round(start - MARGIN_SECONDS, 3))
        end = min(clip_end, round(end + MARGIN_SECONDS, 3))
        targets = tuple(items.find_overlapping(clip_index, start, end))
        excerpts.append(Excerpt(clip_index, start, end, targets))
    seconds = sum(end - start for population in populations for _, start, end in population)
    return excerpts, SampleDesign(strata, round(seconds, 3))


def describe_event_sample(review_set: ReviewSet, excerpts: Sequence[Excerpt]) -> SampleDesign:
    """Return the design of `excerpts`, whose events were drawn at random from `review_set`."""
    corpus = review_set.corpus
    label = get_sampled_label(corpus.clips)
    members = [
        ClipInterval(corpus.clip_ids[item.clip_index], item.span.start, item.span.end)
        for excerpt in excerpts
        for item in excerpt.targets
        if item.kind == "event" and item.span.label == label
    ]
    size = sum(item.kind == "event" and item.span.label == label for item in review_set.items)
    return SampleDesign([Stratum(size, members)])


def estimate_from_sample(
    design: SampleDesign, corpus: ReviewCorpus, corrected_clips: Sequence[Clip]
) -> SampleEstimates | None:
    """Compare detections with corrections in the sample's checked members, matched one to one.

    Args:
        design: The sample.
        corpus: The detections.
        corrected_clips: The clips of `corpus` after the decisions, with their `checked` field.

    Returns:
        The estimates, or None with a warning if some stratum has no checked member.
    """
    label = get_sampled_label(corpus.clips)
    indices = {clip_id: index for index, clip_id in enumerate(corpus.clip_ids)}

    @cache
    def compare_clip(clip_id: str) -> _ClipComparison:
        index = indices[clip_id]
        return _ClipComparison(corpus.clips[index], corrected_clips[index], label)

    is_time_sample = design.seconds is not None
    rows_by_stratum = []
    for stratum in design.strata:
        counts = (
            compare_clip(member.clip_id).count_member(member, is_time_sample)
            for member in stratum.members
        )
        rows_by_stratum.append([row for row in counts if row is not None])
        if stratum.size and not rows_by_stratum[-1]:
            log.warning("Too little of the sample is checked to estimate precision and recall")
            return None
    totals = estimate_totals(rows_by_stratum, [stratum.size for stratum in design.strata])
    true_positives, false_positives, false_negatives = totals.T
    precision = divide_safely(true_positives, true_positives + false_positives)
    sample_size = sum(map(len, rows_by_stratum))
    if design.seconds is None:
        return SampleEstimates(label, sample_size, _summarize_draws(precision))
    # The number of detections is known, so only the fraction that is correct is estimated.
    detection_count = sum(len(_get_times(clip, label)) for clip in corpus.clips)
    correct_count = np.nan_to_num(precision) * detection_count
    event_count = correct_count + false_negatives
    minutes = design.seconds / 60
    return SampleEstimates(
        label,
        sample_size,
        precision=_summarize_draws(precision),
        recall=_summarize_draws(divide_safely(correct_count, event_count)),
        rate=_summarize_draws(event_count / minutes),
        detected_rate=detection_count / minutes,
    )


def estimate_totals(
    rows_by_stratum: Sequence[Sequence[Counts]], stratum_sizes: Sequence[int]
) -> NDArray[np.float64]:
    """Estimate the population's counts with a finite-population Bayesian bootstrap.

    Args:
        rows_by_stratum: The counts of each checked member. The last stratum has the detections.
        stratum_sizes: The number of members in each population.

    Returns:
        The point estimate in row 0, and then `RESAMPLE_COUNT` draws from the posterior.
    """
    rng = np.random.default_rng(0)
    totals = np.zeros((1 + RESAMPLE_COUNT, 3))
    priors = [_PRIOR_WITHOUT_DETECTION, _PRIOR_WITH_DETECTION][-len(stratum_sizes) :]
    for rows, size, prior in zip(rows_by_stratum, stratum_sizes, priors, strict=True):
        if not rows:
            continue
        distinct_rows, frequencies = np.unique(rows, axis=0, return_counts=True)
        weights = rng.dirichlet([*frequencies, *[PRIOR_WEIGHT] * len(prior)], RESAMPLE_COUNT)
        unchecked = rng.multinomial(size - len(rows), weights) @ np.vstack([distinct_rows, prior])
        totals[0] += size * np.mean(rows, axis=0)
        totals[1:] += np.sum(rows, axis=0) + unchecked
    return totals


def _summarize_draws(values: NDArray[np.float64]) -> Estimate | None:
    value = float(values[0])
    interval = compute_interval(values[1:])
    if interval is None or not np.isfinite(value):
        return None
    return Estimate(value, (min(interval[0], value), max(interval[1], value)))


class _ClipComparison:
    """A clip's detections, matched with its corrected spans."""

    def __init__(self, detected: Clip, corrected: Clip, label: str) -> None:
        detections = _get_times(detected, label)
        references = _get_times(corrected, label)
        pairs = match_one_to_one(references, detections).pairs
        self._correct = {detections[index] for _, index in pairs}
        matched_references = {references[index] for index, _ in pairs}
        self._midpoints = [
            _get_midpoints(list(self._correct)),
            _get_midpoints([times for times in detections if times not in self._correct]),
            _get_midpoints([times for times in references if times not in matched_references]),
        ]
        self._checked = Timeline(get_checked_intervals(corrected))

    def count_member(self, member: ClipInterval, is_time_sample: bool) -> Counts | None:
        """Return the counts of a sampled interval or event, or None if it is not checked."""
        tolerance = TOLERANCE_SECONDS if is_time_sample else 0
        if not self._checked.contains(member.start + tolerance, member.end - tolerance):
            return None
        if not is_time_sample:
            return (1, 0, 0) if (member.start, member.end) in self._correct else (0, 1, 0)
        true_positives, false_positives, false_negatives = (
            _count_between(midpoints, member.start, member.end) for midpoints in self._midpoints
        )
        return true_positives, false_positives, false_negatives


def _divide_clip(clip: Clip) -> list[Interval]:
    if clip.spans is None:
        return []
    clip_start = clip.time_range[0]
    clip_end = clip_start + audio.get_clip_duration(clip)
    intervals: list[Interval] = []
    for start, end in Timeline(clip.ignore).find_gaps(clip_start, clip_end):
        if end - start >= MIN_INTERVAL_SECONDS:
            count = max(1, round((end - start) / INTERVAL_SECONDS))
            intervals += itertools.pairwise(np.linspace(start, end, count + 1).round(3).tolist())
    return intervals


def _get_times(clip: Clip, label: str) -> list[Interval]:
    """Return the distinct times of the spans with `label` whose midpoint is outside `ignore`."""
    ignored = Timeline(clip.ignore)
    times = {(span.start, span.end) for span in clip.get_spans_in_range() if span.label == label}
    return sorted(pair for pair in times if not ignored.contains(sum(pair) / 2, sum(pair) / 2))


def _get_midpoints(intervals: Sequence[Interval]) -> list[float]:
    return sorted((start + end) / 2 for start, end in intervals)


def _count_between(sorted_times: Sequence[float], start: float, end: float) -> int:
    return bisect.bisect_left(sorted_times, end) - bisect.bisect_left(sorted_times, start)
