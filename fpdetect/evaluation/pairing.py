"""Lookup of the records of one set that cover the same speech as a record of another."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from fpdetect.core.intervals import IntervalIndex, Timeline
from fpdetect.core.types import MAX_SECONDS, Clip, Interval
from fpdetect.corpus.clip_sets import ClipSet, read_clip_set
from fpdetect.errors import FpdetectError
from fpdetect.evaluation.recording_pairs import pair_recordings
from fpdetect.utils.files import canonicalize_path

_TOLERANCE_SECONDS = 0.025  # by which two tools may differ on the boundary of a time range


class ClipMatcher:
    """An index of annotated clips by recording, time range and channel.

    Args:
        candidates: The clips to search. A `ClipSet` also says where its relative paths start.
        queries: Every clip that will be looked up.
        pair_by_name: See `pair_recordings`.
    """

    def __init__(
        self,
        candidates: ClipSet | Sequence[Clip],
        queries: ClipSet | Sequence[Clip],
        pair_by_name: bool = False,
    ) -> None:
        candidate_set = read_clip_set(candidates)
        self._pairs = pair_recordings(read_clip_set(queries), candidate_set, pair_by_name)
        self._candidates = [clip for clip in candidate_set.clips if clip.spans is not None]
        self._used_indices: set[int] = set()
        entries = defaultdict(list)
        for index, clip in enumerate(self._candidates):
            entries[canonicalize_path(clip.audio)].append((*clip.time_range, index))
        self._indices: dict[Path, IntervalIndex[tuple[float, float, int]]] = {
            path: IntervalIndex(sorted(items)) for path, items in entries.items()
        }

    def find_covering(self, query: Clip) -> Clip | None:
        """Return the clip with the time range of `query`, or else those that cover it, merged.

        Raises:
            FpdetectError: Several clips with that time range have different spans.
        """
        clip, gaps = self._find_merged(query)
        return None if gaps else clip

    def find_overlapping(self, query: Clip) -> Clip | None:
        """Like `find_covering`, but a partial cover is returned with its gaps in `ignore`."""
        clip, gaps = self._find_merged(query)
        return replace(clip, ignore=(*clip.ignore, *gaps)) if clip and gaps else clip

    def match_all(self, queries: Sequence[Clip], name: str) -> list[Clip]:
        """Return `find_covering` for each query.

        Args:
            queries: The reference clips.
            name: The name of the candidates, for the error message.

        Raises:
            FpdetectError: A query is not covered. It must not be scored as having no detections.
        """
        matches = []
        uncovered = []
        for query in queries:
            clip = self.find_covering(query)
            if clip is None:
                uncovered.append(query)
            else:
                matches.append(clip)
        if uncovered:
            message = f"{name}: no prediction for {uncovered[0].name}"
            if len(uncovered) > 1:
                message += f", nor for {len(uncovered) - 1} more reference records"
            raise FpdetectError(message + self.describe_refusal(uncovered[:1]))
        return matches

    def describe_refusal(self, queries: Sequence[Clip]) -> str:
        """Return a message suffix that says why a recording of `queries` was not paired, or ""."""
        for query in queries:
            path = canonicalize_path(query.audio)
            if path in self._pairs.refusals and path not in self._pairs.paths:
                return f"; {self._pairs.refusals[path]}"
        return ""

    def get_unused_candidates(self) -> list[Clip]:
        """Return the annotated candidates that no lookup so far has overlapped."""
        return [
            clip for index, clip in enumerate(self._candidates) if index not in self._used_indices
        ]

    def _find_merged(self, query: Clip) -> tuple[Clip | None, list[Interval]]:
        """Return the overlapping clips as one, and the parts of `query` that they do not cover."""
        clips = self._find_candidates(query)
        if not clips:
            return None, []
        same_range = [clip for clip in clips if clip.time_range == query.time_range]
        if same_range:
            _check_consistent(same_range, query)
            return _merge_clips(same_range), []
        start, end = _get_extent(query)
        gaps = Timeline(map(_get_extent, clips)).find_gaps(start, min(end, MAX_SECONDS))
        return _merge_clips(clips), [gap for gap in gaps if gap[1] - gap[0] >= _TOLERANCE_SECONDS]

    def _find_candidates(self, query: Clip) -> list[Clip]:
        """A clip with no channel covers all of them."""
        path = self._pairs.paths.get(canonicalize_path(query.audio))
        if path not in self._indices:
            return []
        overlapping = [item[2] for item in self._indices[path].find_overlapping(*query.time_range)]
        channels = {index: self._candidates[index].channel for index in overlapping}
        indices = [index for index in overlapping if channels[index] == query.channel]
        if not indices:
            indices = [index for index in overlapping if None in (channels[index], query.channel)]
        self._used_indices.update(indices)
        return [self._candidates[index] for index in indices]


def _check_consistent(clips: Sequence[Clip], query: Clip) -> None:
    spans_by_channel = {clip.channel: clip.spans for clip in clips}
    if any(clip.spans != spans_by_channel[clip.channel] for clip in clips):
        raise FpdetectError(f"{query.name}: one manifest has {len(clips)} different records for it")


def _get_extent(clip: Clip) -> Interval:
    """Return the time range, with an infinite end if it reaches the end of the recording."""
    start, end = clip.time_range
    reaches_end = clip.duration and end > clip.duration - _TOLERANCE_SECONDS
    return start, math.inf if reaches_end else end


def _merge_clips(clips: Sequence[Clip]) -> Clip:
    """Where clips of one channel overlap, the spans are those of the earlier clip."""
    if len({(clip.time_range, clip.channel) for clip in clips}) == 1:
        return clips[0]
    spans = []
    covered_until: dict[int | None, float] = defaultdict(float)
    for clip in clips:
        boundary = covered_until[clip.channel]
        spans += [span for span in clip.get_spans_in_range() if span.start >= boundary]
        covered_until[clip.channel] = max(boundary, clip.time_range[1])
    ignore = tuple(interval for clip in clips for interval in clip.ignore)
    return Clip(clips[0].audio, tuple(spans), clips[0].duration, ignore)
