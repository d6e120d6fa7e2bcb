"""The part of a recording that an annotation file leaves unannotated."""

from collections.abc import Sequence
from pathlib import Path

from fpdetect.core.intervals import Timeline
from fpdetect.core.types import MAX_SECONDS, Interval
from fpdetect.corpus.annotations import status
from fpdetect.corpus.annotations.selection import Selection
from fpdetect.corpus.annotations.summary import Diagnostics
from fpdetect.corpus.annotations.tier_roles import exclude_tiers
from fpdetect.corpus.annotations.timing import TierReader
from fpdetect.errors import FpdetectError
from fpdetect.formats.document import Document, Tier

MAX_EMPTY_SECONDS = 120.0
"""The longest empty start or end of a recording that counts as annotated by default."""
_DOMAIN_TOLERANCE_SECONDS = 0.1  # decoders disagree about a file's length by its padding
_BOUND_TOLERANCE_SECONDS = 10.0  # an event may lie just outside the transcribed part


class CoverageResolver:
    """Finds the intervals of one file that are not annotated, and so become `ignore`.

    Args:
        path: The annotation file.
        document: Its content.
        duration: The length of its recording, if that was found.
        reader: Converts the file's times.
        diagnostics: Receives a warning for each interval that is inferred.
    """

    def __init__(
        self,
        path: Path,
        document: Document,
        duration: float | None,
        reader: TierReader,
        diagnostics: Diagnostics,
    ) -> None:
        self._path = path
        self._document = document
        self._reader = reader
        self._diagnostics = diagnostics
        self._duration = duration
        if duration is None and document.end is not None:
            self._duration = document.end + reader.origin

    def find_unannotated(
        self, event_tiers: Sequence[Tier], annotated_tiers: Sequence[Tier], selection: Selection
    ) -> list[Interval]:
        """Return the unannotated intervals.

        Args:
            event_tiers: The tiers that hold the events.
            annotated_tiers: The tiers that mark the finished intervals, if the user gave any.
            selection: The user's options.

        Raises:
            FpdetectError: The event tiers have a long empty start or end, and nothing else tells
                whether it is annotated.
        """
        start, end = self._get_domain(event_tiers)
        intervals = [(0.0, start), (end, self._duration or end)]
        intervals = [(left, right) for left, right in intervals if left < right]
        if intervals:
            self._diagnostics.add_file(
                self._path, "covering only a part of the recording", "the rest is ignored"
            )
        for tier in event_tiers:
            intervals += [self._reader.shift_interval(*interval) for interval in tier.ignore]
        if annotated_tiers:
            finished = Timeline(self._get_intervals(annotated_tiers))
            return intervals + finished.find_gaps(0.0, self._duration or MAX_SECONDS)
        is_generated = bool(event_tiers) and all(tier.role for tier in event_tiers)
        if selection.whole or (is_generated and not selection.partial):
            return intervals
        return intervals + self._find_empty_ends(event_tiers, (start, end), selection.partial)

    def _get_domain(self, event_tiers: Sequence[Tier]) -> Interval:
        """Return what the editor shows: a TextGrid's domain, or the time after the origin."""
        start = self._document.start or 0.0
        end = MAX_SECONDS if self._document.end is None else self._document.end
        domains = [tier.domain or (start, end) for tier in event_tiers] or [(start, end)]
        start, end = self._reader.shift_interval(
            max(start, min(domain[0] for domain in domains)),
            min(end, max(domain[1] for domain in domains)),
        )
        if start <= _DOMAIN_TOLERANCE_SECONDS:
            start = 0.0
        if self._duration is not None and end >= self._duration - _DOMAIN_TOLERANCE_SECONDS:
            end = self._duration
        return start, end

    def _find_empty_ends(
        self, event_tiers: Sequence[Tier], domain: Interval, partial: bool
    ) -> list[Interval]:
        excluded = [*event_tiers, status.get_status_tier(self._document)]
        other_tiers = [
            tier for tier in exclude_tiers(self._document.tiers, excluded) if not tier.role
        ]
        bounds = self._get_extent(other_tiers)
        extent = self._get_extent([*event_tiers, *other_tiers])
        if extent is None:
            return []
        domain_end = extent[1] if self._duration is None else domain[1]
        empty_ends = []
        for side, (start, end) in enumerate([(domain[0], extent[0]), (extent[1], domain_end)]):
            if end - start <= MAX_EMPTY_SECONDS:
                continue
            is_bounded = bounds and abs(bounds[side] - extent[side]) <= _BOUND_TOLERANCE_SECONDS
            if not is_bounded and not partial:
                raise FpdetectError(
                    f"{self._path}: it has no annotation from {start:g} to {end:g} s; pass `whole` "
                    "if that interval has no events, `partial` if it is not annotated, or mark the "
                    "finished intervals for `annotated_tiers`"
                )
            empty_ends.append((start, end))
        if empty_ends:
            self._diagnostics.add_file(
                self._path,
                "with no annotation on any tier for over two minutes at the start or end",
                "those intervals are ignored; `whole` keeps them",
            )
        return empty_ends

    def _get_intervals(self, tiers: Sequence[Tier]) -> list[Interval]:
        return [
            (annotation.start, annotation.end)
            for tier in tiers
            for annotation in self._reader.iterate_annotations(tier)
        ]

    def _get_extent(self, tiers: Sequence[Tier]) -> Interval | None:
        tiers = [tier for tier in tiers if tier.annotations]
        if not tiers:
            return None
        start = min(annotation.start for tier in tiers for annotation in tier.annotations)
        end = max(annotation.end for tier in tiers for annotation in tier.annotations)
        return self._reader.shift_interval(round(start, 6), round(end, 6))
