"""Unions of time intervals, and an index for overlap queries."""

import bisect
import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Generic, TypeVar

from fpdetect.core.types import Clip, Interval

T = TypeVar("T", bound=Sequence[Any])


class Timeline:
    """The union of `intervals`. Intervals that overlap or touch are merged."""

    def __init__(self, intervals: Iterable[Interval]) -> None:
        self._starts: list[float] = []
        self._ends: list[float] = []
        for start, end in sorted(intervals):
            if self._ends and start <= self._ends[-1]:
                self._ends[-1] = max(end, self._ends[-1])
            else:
                self._starts.append(start)
                self._ends.append(end)

    def __iter__(self) -> Iterator[Interval]:
        return zip(self._starts, self._ends, strict=True)

    @property
    def duration(self) -> float:
        """Total length in seconds."""
        return sum(end - start for start, end in self)

    def overlaps(self, start: float, end: float) -> bool:
        """Return whether the union overlaps `(start, end)`. Touching is not overlapping."""
        index = bisect.bisect_right(self._ends, start)
        return index < len(self._starts) and self._starts[index] < end

    def contains(self, start: float, end: float) -> bool:
        """Return whether the union covers all of `(start, end)`."""
        index = bisect.bisect_right(self._starts, start) - 1
        return index >= 0 and end <= self._ends[index]

    def find_gaps(self, start: float, end: float) -> list[Interval]:
        """Return the parts of `(start, end)` that the union does not cover."""
        gaps = []
        for index in range(bisect.bisect_right(self._ends, start), len(self._starts)):
            if self._starts[index] >= end:
                break
            if self._starts[index] > start:
                gaps.append((start, self._starts[index]))
            start = self._ends[index]
        return [*gaps, (start, end)] if start < end else gaps


class IntervalIndex(Generic[T]):
    """Overlap queries on `items`: tuples that begin with a start and an end time.

    Attributes:
        items: The items, sorted by start time.
    """

    def __init__(self, items: Iterable[T]) -> None:
        self.items = sorted(items, key=lambda item: item[0])
        self._starts = [item[0] for item in self.items]
        self._max_ends = list(itertools.accumulate((item[1] for item in self.items), max))

    def find_overlapping(self, start: float, end: float) -> list[T]:
        """Return the items that overlap `(start, end)`, or have no length and lie in it."""
        start_index = bisect.bisect_left(self._max_ends, start)
        end_index = bisect.bisect_left(self._starts, end)
        candidates = self.items[start_index:end_index]
        return [item for item in candidates if item[1] > start or item[0] == start]


class TurnIndex(IntervalIndex[tuple[float, float, str]]):
    """Speaker lookup in `(start, end, speaker)` turns.

    Attributes:
        speakers: The name of every speaker.
    """

    def __init__(self, turns: Iterable[tuple[float, float, str]]) -> None:
        super().__init__(sorted(turns))
        self.speakers = {speaker for _, _, speaker in self.items}

    def find_speaker(self, start: float, end: float) -> str | None:
        """Return the speaker whose turns overlap `(start, end)` the longest, if any does."""
        overlaps: dict[str, float] = defaultdict(float)
        for turn_start, turn_end, speaker in self.find_overlapping(start, end):
            if start < turn_end:
                overlaps[speaker] += min(end, turn_end) - max(start, turn_start)
        return max(overlaps, key=overlaps.__getitem__, default=None)


def get_annotated_seconds(clip: Clip) -> float | None:
    """Return the clip's duration outside `ignore`, or None if the record gives no end time."""
    if clip.end is None and clip.duration is None:
        return None
    start, end = clip.time_range
    end = end if clip.duration is None else min(end, clip.duration)
    if not clip.ignore:
        return max(end - start, 0.0)
    gaps = Timeline(clip.ignore).find_gaps(start, end)
    return sum(gap_end - gap_start for gap_start, gap_end in gaps)
