"""Editing clips according to decisions files."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from fpdetect.core.intervals import Timeline
from fpdetect.core.types import CHECKED_FIELD, Clip, Interval, Span
from fpdetect.corpus.checked import get_checked_intervals, subtract_intervals
from fpdetect.errors import FpdetectError
from fpdetect.reviewing.decisions_file import ClipInterval, Decision, DecisionsFile
from fpdetect.reviewing.inputs import ReviewSet
from fpdetect.reviewing.items import Kind, ReviewItem

MANIFEST_KINDS: tuple[Kind, ...] = ("event", "miss", "gold")
"""The kinds of event that are spans of the manifest that is being corrected."""
CREATED_KINDS: tuple[Kind, ...] = ("candidate", "added", "split")
"""The kinds of event that are in neither manifest, and that only the decisions file describes."""

_SpanKey = tuple[float, float, str]


@dataclass(frozen=True)
class ResolvedDecision:
    """A decision with the event that it is about."""

    item: ReviewItem
    decision: Decision


def resolve_decisions(file: DecisionsFile, review_set: ReviewSet) -> list[ResolvedDecision]:
    """Find the event of each decision in `file`.

    The events of a page for training come from a model's run, so the file alone describes them.

    Raises:
        FpdetectError: The file refers to clips or events that `review_set` does not have.
    """
    clip_indices = {clip_id: index for index, clip_id in enumerate(review_set.corpus.clip_ids)}
    sampled = (
        [member for stratum in file.sample.strata for member in stratum.members]
        if file.sample
        else []
    )
    records: list[Decision | ClipInterval] = [*file.decisions, *file.checked, *sampled]
    unknown_clip_ids = {record.clip_id for record in records} - {None, *clip_indices}
    if unknown_clip_ids:
        raise FpdetectError(
            f"{file.path}: {len(unknown_clip_ids)} of its recordings or time ranges are not in "
            "this input; pass the input that the page was made from"
        )
    items = {item.id: item for item in review_set.items}
    resolved = []
    for decision in file.decisions:
        is_self_contained = file.purpose == "training" or decision.kind in CREATED_KINDS
        if is_self_contained and decision.clip_id and decision.span and decision.kind:
            clip_index = clip_indices[decision.clip_id]
            item = ReviewItem(decision.id, clip_index, decision.span, decision.kind)
            resolved.append(ResolvedDecision(item, decision))
        elif decision.id in items:
            resolved.append(ResolvedDecision(items[decision.id], decision))
    if len(resolved) < len(file.decisions):
        raise FpdetectError(
            f"{file.path}: {len(file.decisions) - len(resolved)} decisions are about events that "
            "this input does not have; pass the input and `model` that the page was made from"
        )
    return resolved


def correct_clips(
    review_set: ReviewSet, files: Iterable[tuple[DecisionsFile, Sequence[ResolvedDecision]]]
) -> list[Clip]:
    """Return the clips with the files applied in order. A later file overrides an earlier one."""
    corpus = review_set.corpus
    editors: dict[str, _ClipEditor] = {}
    clips_by_id = dict(zip(corpus.clip_ids, corpus.clips, strict=True))
    for file, resolved in files:
        decisions = defaultdict(list)
        for entry in resolved:
            decisions[corpus.clip_ids[entry.item.clip_index]].append(entry)
        checked = _group_by_clip(file.checked)
        undecided = _group_by_clip(file.undecided)
        for clip_id in {*decisions, *checked}:
            if clip_id not in editors:
                editors[clip_id] = _ClipEditor(clips_by_id[clip_id].time_range)
            context = subtract_intervals(checked[clip_id], undecided[clip_id])
            editors[clip_id].apply(decisions[clip_id], context, file.purpose == "training")
    return [
        editors[clip_id].build_clip(clip) if clip_id in editors else clip
        for clip_id, clip in zip(corpus.clip_ids, corpus.clips, strict=True)
    ]


def _group_by_clip(intervals: Iterable[ClipInterval]) -> dict[str, list[Interval]]:
    groups = defaultdict(list)
    for interval in intervals:
        groups[interval.clip_id].append((interval.start, interval.end))
    return groups


class _ClipEditor:
    """The decisions about one clip. Records that repeat the clip share an editor."""

    def __init__(self, time_range: Interval) -> None:
        self._time_range = time_range
        self._span_decisions: dict[_SpanKey, ResolvedDecision] = {}
        self._new_spans: list[Span] = []
        self._checked: list[Interval] = []
        self._relabeled: list[Interval] = []

    def apply(
        self, resolved: Sequence[ResolvedDecision], context: list[Interval], replaces_labels: bool
    ) -> None:
        """Apply one file, in which the listener also checked the intervals in `context`.

        With `replaces_labels`, the page did not show the clip's own spans, so the checked time
        gets only the accepted events.
        """
        checked = list(context)
        new_spans = []
        for entry in resolved:
            shown = entry.item.span
            corrected = _correct_span(replace(shown, score=None, fields=None), entry)
            checked += [(span.start, span.end) for span in (shown, corrected or shown)]
            if entry.item.kind in MANIFEST_KINDS and not replaces_labels:
                self._span_decisions[self._get_key(shown)] = entry
            elif corrected:
                new_spans.append(corrected)
        timeline = Timeline(checked)
        earlier = [span for span in self._new_spans if not timeline.overlaps(span.start, span.end)]
        self._new_spans = list(dict.fromkeys([*earlier, *new_spans]))
        self._checked += checked
        if replaces_labels:
            self._relabeled += checked
            for key in [key for key in self._span_decisions if timeline.overlaps(*key[:2])]:
                del self._span_decisions[key]

    def build_clip(self, clip: Clip) -> Clip:
        """Return `clip` with its corrected spans and its `checked` field."""
        relabeled = Timeline(self._relabeled)
        spans: list[Span | None] = []
        for span in clip.spans or ():
            entry = self._span_decisions.get(self._get_key(span))
            if entry:
                spans.append(_correct_span(span, entry))
            elif not relabeled.overlaps(span.start, span.end):
                spans.append(span)
        kept_spans = [*filter(None, spans), *self._new_spans]
        ignore = subtract_intervals(clip.ignore, relabeled) if self._relabeled else clip.ignore
        checked = Timeline([*get_checked_intervals(clip), *self._checked])
        return replace(
            clip,
            spans=tuple(sorted(kept_spans, key=lambda span: span.start)),
            ignore=tuple(ignore),
            fields={**clip.fields, CHECKED_FIELD: [list(interval) for interval in checked]},
        )

    def _get_key(self, span: Span) -> _SpanKey:
        """The page shows spans clipped to the time range."""
        start, end = self._time_range
        return max(span.start, start), min(span.end, end), span.label


def _correct_span(span: Span, entry: ResolvedDecision) -> Span | None:
    """Return `span` with the listener's edits, or None if the event was not accepted."""
    if entry.decision.verdict != "accept":
        return None
    shown = entry.item.span
    corrected = entry.decision.corrected
    if corrected is None:
        return span
    # A boundary that was not moved keeps any part of the span outside the time range.
    return replace(
        span,
        start=span.start if corrected.start == shown.start else corrected.start,
        end=span.end if corrected.end == shown.end else corrected.end,
        label=corrected.label,
        type=corrected.type,
        score=None,
    )
