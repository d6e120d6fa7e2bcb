"""A transcript as sequences of words in time order, with a time for every word."""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from fpdetect.core.types import Interval
from fpdetect.transcripts.document import Segment, Token


@dataclass(slots=True)
class TrackEntry:
    """A token in a track.

    Attributes:
        token: The token.
        segment: Its segment.
        start: The token's onset, or an estimate from its position among the untimed tokens.
        end: Its offset, likewise.
        bounds: The interval in which the transcript says that the token lies.
    """

    token: Token
    segment: Segment
    start: float
    end: float
    bounds: Interval


Track = list[TrackEntry]


def build_tracks(segments: Sequence[Segment], start: float, end: float) -> list[Track]:
    """Return the tokens of each tier or channel.

    Args:
        segments: The transcript.
        start: The start of the audio, which bounds the first segments if they have no times.
        end: The end of the audio, likewise.

    Returns:
        A non-empty track for each distinct `Segment.track`.
    """
    segments_by_track = defaultdict(list)
    for segment in segments:
        if segment.tokens:
            segments_by_track[segment.track].append(segment)
    return [_build_track(group, start, end) for group in segments_by_track.values()]


def _build_track(segments: Sequence[Segment], start: float, end: float) -> Track:
    segment_bounds = _fill_bounds(segments, start, end)
    pairs = sorted(zip(segment_bounds, segments, strict=True), key=lambda pair: pair[0][0])
    track: Track = []
    for bounds, group in itertools.groupby(pairs, lambda pair: pair[0]):
        located = [(token, segment) for _, segment in group for token in segment.tokens]
        token_bounds = _fill_bounds([token for token, _ in located], *bounds)
        track += [
            TrackEntry(token, segment, *interval, interval)
            for (token, segment), interval in zip(located, token_bounds, strict=True)
        ]
    for _, entries in itertools.groupby(track, lambda entry: (entry.bounds, entry.token.start)):
        _estimate_times([entry for entry in entries if entry.token.start is None])
    return track


def _fill_bounds(items: Sequence[Segment | Token], start: float, end: float) -> list[Interval]:
    """Return each item's interval. A run of untimed items gets the gap between its neighbors."""
    bounds: list[Interval] = []
    for is_untimed, group in itertools.groupby(items, lambda item: item.start is None):
        run = list(group)
        if not is_untimed:
            bounds += [item.get_interval() for item in run]
            continue
        next_index = len(bounds) + len(run)
        gap_end = items[next_index].get_interval()[0] if next_index < len(items) else end
        gap_start = bounds[-1][1] if bounds else min(start, gap_end)
        bounds += [(gap_start, max(gap_start, gap_end))] * len(run)
    return bounds


def _estimate_times(entries: Sequence[TrackEntry]) -> None:
    """Divide the common bounds of `entries` among them, in proportion to their length."""
    if not entries:
        return
    start, end = entries[0].bounds
    offsets = [0, *itertools.accumulate(len(entry.token.text) + 1 for entry in entries)]
    times = [round(start + (end - start) * offset / offsets[-1], 3) for offset in offsets]
    for entry, interval in zip(entries, itertools.pairwise(times), strict=True):
        entry.start, entry.end = interval
