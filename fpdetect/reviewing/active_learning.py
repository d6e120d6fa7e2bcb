"""Selection of the excerpts that should teach a model most."""

import bisect
import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from fpdetect import audio
from fpdetect.checkpoints.settings import Settings
from fpdetect.core.intervals import Timeline
from fpdetect.core.types import Clip, Interval
from fpdetect.corpus.speakers import SpeakerResolver
from fpdetect.reviewing.candidates import Candidate, embed_spans, find_candidates, rank_candidates
from fpdetect.reviewing.excerpts import MAX_EVENT_SECONDS, Excerpt, ItemIndex
from fpdetect.reviewing.inputs import ReviewSet
from fpdetect.reviewing.items import ReviewCorpus, list_events
from fpdetect.reviewing.vowels import VowelTrack, compute_vowel_track
from fpdetect.utils.files import canonicalize_path

if TYPE_CHECKING:
    from fpdetect.inference.detector import DetectionResult

EXCERPT_SECONDS = 3.0
MIN_CONTEXT_SECONDS = 0.3


@dataclass(frozen=True)
class TrainingSelection:
    """Excerpts for training, best first, with the detections and candidates that they show."""

    review_set: ReviewSet
    excerpts: list[Excerpt]


def select_training_excerpts(
    results: Iterable["DetectionResult"],
    settings: Settings,
    count: int,
    labeled_clips: Iterable[Clip] = (),
    get_vowel_track: Callable[[Clip], VowelTrack] = compute_vowel_track,
) -> TrainingSelection:
    """Select up to `count` excerpts that overlap neither each other nor labeled time.

    The rankings of `rank_candidates` take turns. A candidate's rank is penalized by how many
    excerpts its speaker and its recording already have.

    Args:
        results: The model's detections and frame probabilities for each clip.
        settings: The model's settings.
        count: The number of excerpts.
        labeled_clips: Labels from earlier rounds. Their time outside `ignore` is excluded, and
            their spans are the exemplars for the similarity ranking.
        get_vowel_track: Measures a clip. A caller that selects repeatedly can cache it.

    Raises:
        FpdetectError: A recording cannot be read.
    """
    labeled_by_path: dict[Path, list[Clip]] = defaultdict(list)
    for labeled_clip in labeled_clips:
        labeled_by_path[canonicalize_path(labeled_clip.audio)].append(labeled_clip)
    clips = []
    free_times = []
    candidates: list[Candidate] = []
    accepted_embeddings = []
    groups: dict[int, tuple[Hashable, Hashable]] = {}
    for clip_index, result in enumerate(results):
        clip = result.clip
        path = canonicalize_path(clip.audio)
        labeled = [other for other in labeled_by_path[path] if _is_same_channel(clip, other)]
        clips.append(clip)
        free_times.append(_FreeTime(clip, labeled))
        track = get_vowel_track(clip)
        accepted_spans = [span for other in labeled for span in other.get_spans_in_range()]
        accepted_embeddings += embed_spans(accepted_spans, clip, track)
        speakers = SpeakerResolver(clip)
        for candidate in find_candidates(clip_index, clip, result.frames, settings, track):
            if free_times[-1].find_gap(candidate.span.start, candidate.span.end):
                candidates.append(candidate)
                groups[id(candidate)] = (speakers.find_speaker(candidate.span) or path, path)

    corpus = ReviewCorpus(clips)
    items = list_events(corpus)
    detections = ItemIndex(items)
    rankings = rank_candidates(candidates, accepted_embeddings, settings.decoding.threshold)
    queue = _DiverseQueue(rankings, groups, count)
    excerpts: list[Excerpt] = []

    def is_free(candidate: Candidate) -> bool:
        span = candidate.span
        return free_times[candidate.clip_index].find_gap(span.start, span.end) is not None

    while len(excerpts) < count and queue:
        best = queue.pop_best(is_free)
        if best is None:
            continue
        start, end = _place_excerpt(best, free_times[best.clip_index], detections)
        free_times[best.clip_index].reserve(start, end)
        targets = detections.find_overlapping(best.clip_index, start, end)
        if not best.is_detection:
            items.append(corpus.create_item(best.clip_index, best.span, "candidate"))
            targets = sorted([*targets, items[-1]], key=lambda item: item.span.start)
        excerpts.append(Excerpt(best.clip_index, start, end, tuple(targets)))
    return TrainingSelection(ReviewSet(corpus, items), excerpts)


def _is_same_channel(clip: Clip, other: Clip) -> bool:
    return clip.channel == other.channel or None in (clip.channel, other.channel)


class _FreeTime:
    """The parts of a clip that are readable, and neither labeled nor selected."""

    def __init__(self, clip: Clip, labeled_clips: Sequence[Clip]) -> None:
        occupied = list(clip.ignore)
        for other in labeled_clips:
            occupied += Timeline(other.ignore).find_gaps(*other.time_range)
        start = clip.time_range[0]
        self._gaps = Timeline(occupied).find_gaps(start, start + audio.get_clip_duration(clip))

    def find_gap(self, start: float, end: float) -> Interval | None:
        """Return the free interval that contains `(start, end)`, if there is one."""
        index = self._find_index(start)
        return self._gaps[index] if index >= 0 and end <= self._gaps[index][1] else None

    def reserve(self, start: float, end: float) -> None:
        """Remove `(start, end)`, which must be free."""
        index = self._find_index(start)
        gap_start, gap_end = self._gaps[index]
        self._gaps[index : index + 1] = [(gap_start, start), (end, gap_end)]

    def _find_index(self, time: float) -> int:
        return bisect.bisect_right(self._gaps, (time, math.inf)) - 1


def _place_excerpt(candidate: Candidate, free_time: _FreeTime, detections: ItemIndex) -> Interval:
    """Center the excerpt on `candidate` as far as free time allows, and cut no detection."""
    span = replace(
        candidate.span, end=min(candidate.span.end, candidate.span.start + MAX_EVENT_SECONDS)
    )
    gap_start, gap_end = free_time.find_gap(span.start, span.end) or (span.start, span.end)
    length = max(EXCERPT_SECONDS, span.duration + 2 * MIN_CONTEXT_SECONDS)
    start = max(gap_start, min((span.start + span.end - length) / 2, gap_end - length))
    end = start + length
    for item in detections.find_overlapping(candidate.clip_index, start, end):
        if item.span.duration <= EXCERPT_SECONDS:
            start = min(start, item.span.start)
            end = max(end, item.span.end)
    return max(gap_start, round(start, 3)), min(gap_end, round(end, 3))


class _DiverseQueue:
    """Takes candidates from `rankings` in turn, spreading them over speakers and recordings."""

    def __init__(
        self,
        rankings: Sequence[Sequence[Candidate]],
        groups: dict[int, tuple[Hashable, Hashable]],
        count: int,
    ) -> None:
        self._groups = groups
        self._selected_counts: tuple[Counter[Hashable], ...] = (Counter(), Counter())
        self._fair_shares = [
            max(1.0, count / len(set(names))) for names in zip(*groups.values(), strict=True)
        ]
        # Without an offset, no penalty could displace the first few ranks.
        self._rank_offset = 1 + count / 10
        self._heaps = [
            [(rank + self._rank_offset, rank, candidate) for rank, candidate in enumerate(ranking)]
            for ranking in rankings
            if ranking
        ]

    def __bool__(self) -> bool:
        return bool(self._heaps)

    def pop_best(self, is_free: Callable[[Candidate], bool]) -> Candidate | None:
        """Return the next ranking's best free candidate, or None if that ranking is exhausted."""
        heap = self._heaps.pop(0)
        while heap:
            stored_cost, rank, candidate = heapq.heappop(heap)
            if not is_free(candidate):
                continue
            # Costs only rise, so an entry whose stored cost is still current is the minimum.
            cost = (rank + self._rank_offset) * self._get_penalty(candidate)
            if cost > stored_cost:
                heapq.heappush(heap, (cost, rank, candidate))
                continue
            for counts, name in zip(
                self._selected_counts, self._groups[id(candidate)], strict=True
            ):
                counts[name] += 1
            self._heaps.append(heap)
            return candidate
        return None

    def _get_penalty(self, candidate: Candidate) -> float:
        columns = zip(
            self._selected_counts, self._groups[id(candidate)], self._fair_shares, strict=True
        )
        return math.prod(
            1 + (counts[name] / fair_share) ** 2 for counts, name, fair_share in columns
        )
