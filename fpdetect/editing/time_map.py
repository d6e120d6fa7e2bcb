"""Edits, and the mapping from source time to output time that every output shares."""

import bisect
import itertools
from collections.abc import Iterable
from dataclasses import dataclass

from fpdetect.core.intervals import Timeline
from fpdetect.core.types import Interval, Row

CROSSFADE_SECONDS = 0.01


@dataclass(frozen=True)
class Edit:
    """An interval of the source whose audio is replaced. No sample outside it changes.

    Attributes:
        start: Onset in seconds.
        end: Offset in seconds.
        removed: The part that is deleted from the timeline, which has no length when muting. The
            rest becomes the crossfades and room tone.
        room_tone: The interval of the source that supplies the room tone. None is silence.
    """

    start: float
    end: float
    removed: Interval
    room_tone: Interval | None = None

    @property
    def removed_seconds(self) -> float:
        """How much shorter the edit makes the recording."""
        return self.removed[1] - self.removed[0]


class TimeMap:
    """Converts source times to output times.

    Args:
        removed: The intervals that are deleted from the timeline.
        source_duration: The length of the source in seconds.

    Attributes:
        removed: The non-empty deleted intervals, in time order.
        source_duration: The length of the source in seconds.
    """

    def __init__(self, removed: Iterable[Interval], source_duration: float) -> None:
        self.removed = list(Timeline((start, end) for start, end in removed if start < end))
        self.source_duration = source_duration
        self._starts = [start for start, _ in self.removed]
        self._shifts = list(itertools.accumulate(end - start for start, end in self.removed))

    @property
    def removed_seconds(self) -> float:
        """The total length of the deleted intervals."""
        return self._shifts[-1] if self._shifts else 0.0

    def map_time(self, time: float) -> float:
        """Return the output time of a source time. A deleted time maps to its cut's position."""
        index = bisect.bisect_right(self._starts, time) - 1
        if index < 0:
            return time
        return max(time, self.removed[index][1]) - self._shifts[index]

    def get_kept_intervals(self) -> list[Interval]:
        """Return the intervals of the source that remain, in time order."""
        return Timeline(self.removed).find_gaps(0.0, self.source_duration)

    def to_rows(self) -> list[Row]:
        """Return the source and output times of each kept interval, in seconds."""
        return [
            {
                "source_start": round(start, 6),
                "source_end": round(end, 6),
                "output_start": round(self.map_time(start), 6),
                "output_end": round(self.map_time(end), 6),
            }
            for start, end in self.get_kept_intervals()
        ]
