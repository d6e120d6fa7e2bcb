"""From fillers to edits."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from fpdetect.core.intervals import Timeline
from fpdetect.core.types import FILLED_PAUSE, Clip, Interval, Span
from fpdetect.core.words import WordIndex
from fpdetect.corpus.filler_words import get_filler_pattern
from fpdetect.editing.levels import LevelProfile
from fpdetect.editing.overlaps import RecordingScan
from fpdetect.editing.time_map import CROSSFADE_SECONDS, Edit

DEFAULT_PAUSE_SECONDS = 0.1

_MIN_EDIT_SECONDS = 3 * CROSSFADE_SECONDS
_PAUSE_MARGIN_SECONDS = 0.15  # Silence that stays beside a word, which may have a quiet edge.
_MAX_PAUSE_REDUCTION_SECONDS = 0.5  # A long silence is deliberate, as in a screencast.
_SEARCH_SECONDS = 20.0

Action = Literal["removed", "muted", "overlap", "no_room"]


@dataclass(frozen=True)
class FillerOutcome:
    """What happened to one filler.

    Attributes:
        span: The filler.
        action: "removed" or "muted"; or, if it was left, "overlap" for another speaker, and
            "no_room" if words cover it or it is shorter than the crossfades.
        edit: The edit that covers it, which adjoining fillers share. None if it was left.
    """

    span: Span
    action: Action
    edit: Edit | None = None


@dataclass(frozen=True)
class FrameGrid:
    """The times at which video frames start: `origin`, plus multiples of `1 / rate` seconds."""

    rate: float
    origin: float = 0.0

    def shrink_interval(self, start: float, end: float) -> Interval:
        """Return the whole frames inside `(start, end)`, or an empty interval at `end`."""
        start_frame = math.ceil((start - self.origin) * self.rate - 1e-6)
        end_frame = math.floor((end - self.origin) * self.rate + 1e-6)
        if start_frame >= end_frame:
            return end, end
        return self.origin + start_frame / self.rate, self.origin + end_frame / self.rate


@dataclass(frozen=True)
class PlanOptions:
    """How to edit.

    Attributes:
        mute: Keep every time, and replace the fillers with room tone.
        pause: The shortest pause that a cut leaves, in seconds.
        grid: If set, only whole frames are deleted.
    """

    mute: bool = False
    pause: float = DEFAULT_PAUSE_SECONDS
    grid: FrameGrid | None = None


def plan_edits(
    clips: Sequence[Clip],
    spans: Sequence[Span],
    overlapped: set[Span],
    scan: RecordingScan,
    options: PlanOptions,
) -> list[FillerOutcome]:
    """Decide on an edit for each filler.

    Args:
        clips: The records of the recording. No edit enters one of their words or other events.
        spans: The fillers, in time order.
        overlapped: The fillers to leave.
        scan: The recording's levels.
        options: How to edit.

    Returns:
        An outcome for each of `spans`, in order. Distinct edits do not overlap.
    """
    protected = _get_protected_intervals(clips) + [(span.start, span.end) for span in overlapped]
    profile = LevelProfile(scan.levels, [*protected, *((span.start, span.end) for span in spans)])
    protected_timeline = Timeline(protected)
    groups = _group_adjoining([span for span in spans if span not in overlapped])
    outcomes = {span: FillerOutcome(span, "overlap") for span in overlapped}
    previous_end = 0.0
    for index, group in enumerate(groups):
        filler = group[0].start, max(span.end for span in group)
        next_start = groups[index + 1][0].start if index + 1 < len(groups) else scan.duration
        search_range = (
            max(previous_end, filler[0] - _SEARCH_SECONDS),
            min(next_start, scan.duration, filler[1] + _SEARCH_SECONDS),
        )
        limits = max(
            protected_timeline.find_gaps(*search_range),
            key=lambda gap: min(gap[1], filler[1]) - max(gap[0], filler[0]),
            default=(0.0, 0.0),
        )
        edit = _plan_edit(filler, limits, profile, options)
        action: Action = "no_room"
        if edit:
            action = "removed" if edit.removed_seconds else "muted"
            previous_end = edit.end
        outcomes |= {span: FillerOutcome(span, action, edit) for span in group}
    return [outcomes[span] for span in spans]


def _get_protected_intervals(clips: Sequence[Clip]) -> list[Interval]:
    """Return the words that are not fillers, and the events with another label."""
    intervals = []
    for clip in clips:
        words = WordIndex(clip, get_filler_pattern(clip.language).pattern).items
        events = [span for span in clip.spans or () if span.label != FILLED_PAUSE]
        intervals += [(word.start, word.end) for word in words]
        intervals += [(span.start, span.end) for span in events]
    return [(start, end) for start, end in intervals if start < end]


def _group_adjoining(spans: Sequence[Span]) -> list[list[Span]]:
    groups: list[list[Span]] = []
    group_end = -math.inf
    for span in spans:
        if span.start > group_end:
            groups.append([])
        groups[-1].append(span)
        group_end = max(group_end, span.end)
    return groups


def _plan_edit(
    filler: Interval, limits: Interval, profile: LevelProfile, options: PlanOptions
) -> Edit | None:
    """Return the edit for `filler` inside `limits`, or None if too little of it is in them."""
    filler_seconds = filler[1] - filler[0]
    if min(filler[1], limits[1]) - max(filler[0], limits[0]) < _MIN_EDIT_SECONDS:
        return None
    start = max(profile.find_boundary(filler[0], -1, filler_seconds), limits[0])
    end = min(profile.find_boundary(filler[1], 1, filler_seconds), limits[1])
    if end - start < _MIN_EDIT_SECONDS:
        return None
    room_tone = profile.find_room_tone(start)
    if options.mute:
        return Edit(start, end, (end, end), room_tone)
    pause_before = min(profile.measure_pause(start, -1), start - limits[0])
    pause_after = min(profile.measure_pause(end, 1), limits[1] - end)
    # The two pauses would add up to a hesitation, so the shorter one is reduced.
    shorter_pause = min(pause_before, pause_after)
    excess = min(shorter_pause - _PAUSE_MARGIN_SECONDS, pause_before + pause_after - options.pause)
    excess = min(excess, _MAX_PAUSE_REDUCTION_SECONDS)
    if excess > 0 and pause_before <= pause_after:
        start -= excess
    elif excess > 0:
        end += excess
    fill_seconds = max(options.pause - pause_before - pause_after, CROSSFADE_SECONDS)
    removed = min(start + fill_seconds, end), end
    if options.grid:
        removed = options.grid.shrink_interval(*removed)
    return Edit(start, end, removed, room_tone)
