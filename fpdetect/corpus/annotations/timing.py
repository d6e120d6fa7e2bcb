"""Annotation times on the recording's clock."""

from collections.abc import Iterator
from typing import NamedTuple

from fpdetect.core.types import MAX_SECONDS, Interval
from fpdetect.corpus.annotations.summary import Diagnostics
from fpdetect.formats.document import Tier


class TimedAnnotation(NamedTuple):
    """An annotation on the recording's clock.

    Attributes:
        start: Onset in seconds.
        end: Offset in seconds.
        text: Its text.
        enclosing: For an annotation with no times of its own, the aligned interval that contains
            it. `start` and `end` are then an even share of that interval.
    """

    start: float
    end: float
    text: str
    enclosing: Interval | None


class TierReader:
    """Reads the tiers of one file, and counts the annotations that have no valid time.

    Args:
        origin: The time in the recording at which the file's clock starts.
        diagnostics: Receives the counts, once for each tier.
    """

    def __init__(self, origin: float, diagnostics: Diagnostics) -> None:
        self.origin = origin
        self._diagnostics = diagnostics
        self._counted_tier_ids: set[int] = set()

    def shift_interval(self, start: float, end: float) -> Interval:
        """Convert an interval to the recording's clock, clipping it at 0."""
        if self.origin:
            start = round(start + self.origin, 6)
            end = round(end + self.origin, 6)
        return max(start, 0.0), max(end, 0.0)

    def iterate_annotations(self, tier: Tier) -> Iterator[TimedAnnotation]:
        """Yield the annotations of `tier` that lie on the recording's clock, in file order."""
        invalid_count = 0
        for index, annotation in enumerate(tier.annotations):
            start, end = self.shift_interval(annotation.start, annotation.end)
            is_before_recording = end == 0 and annotation.start + self.origin < 0
            if is_before_recording or not start <= end <= MAX_SECONDS:
                invalid_count += 1
                continue
            enclosing = tier.unaligned.get(index)
            if enclosing is not None:
                enclosing = self.shift_interval(*enclosing)
            yield TimedAnnotation(start, end, annotation.text, enclosing)
        if id(tier) not in self._counted_tier_ids:
            self._counted_tier_ids.add(id(tier))
            self._diagnostics.counts["with no time, left out"] += tier.untimed
            self._diagnostics.counts["with impossible times, left out"] += invalid_count
