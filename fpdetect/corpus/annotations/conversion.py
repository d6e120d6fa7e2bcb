"""The conversion of one annotation file to a clip."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from fpdetect import audio
from fpdetect.core.intervals import Timeline
from fpdetect.core.types import FILLED_PAUSE, FILLER_WORDS, Clip, Interval, Span
from fpdetect.corpus.annotations import status
from fpdetect.corpus.annotations.coverage import CoverageResolver
from fpdetect.corpus.annotations.selection import Selection, fold_text
from fpdetect.corpus.annotations.speech import SpeechReader
from fpdetect.corpus.annotations.summary import Diagnostics
from fpdetect.corpus.annotations.tier_roles import TierRoles
from fpdetect.corpus.annotations.timing import TierReader
from fpdetect.corpus.recordings import LocatedRecording, create_linked_clip
from fpdetect.formats.document import Document, Tier
from fpdetect.formats.event_text import parse_event_text
from fpdetect.formats.records import CLIP_KEYS


@dataclass(frozen=True)
class ConvertedFile:
    """An annotation file as a clip.

    Attributes:
        path: The annotation file.
        clip: The clip.
        text_counts: How often each annotation text was taken as an event, with times or without.
        is_prediction: Whether the events come from tiers that a model wrote.
    """

    path: Path
    clip: Clip
    text_counts: Counter[str]
    is_prediction: bool


class _EventClass(NamedTuple):
    """What an annotation text means. Spans with the same text share one `fields` mapping."""

    label: str
    type: str | None
    channel: int | None
    fields: Mapping[str, Any]


@dataclass
class _Events:
    """The events of a file, the intervals that contain one at an unknown time, and their tiers."""

    spans: list[Span] = field(default_factory=list)
    compound_intervals: list[Interval] = field(default_factory=list)
    unaligned_intervals: list[Interval] = field(default_factory=list)
    text_counts: Counter[str] = field(default_factory=Counter)
    tiers: list[Tier] = field(default_factory=list)


def convert_document(
    path: Path,
    document: Document,
    roles: TierRoles,
    recordings: Sequence[LocatedRecording],
    selection: Selection,
    diagnostics: Diagnostics,
) -> ConvertedFile:
    """Convert an annotation file.

    Args:
        path: The file.
        document: Its content.
        roles: The roles of its tiers.
        recordings: Its recordings. The first is the clip's, and the others are linked to it.
        selection: The user's options.
        diagnostics: Receives warnings about what is left out.

    Returns:
        The clip, whose `spans` is None if the file is not annotated.

    Raises:
        FpdetectError: The recording is unreadable, or the annotated time is ambiguous.
    """
    recording = recordings[0]
    duration = audio.get_recording_duration(recording.path) if recording.exists else None
    reader = TierReader(recording.origin, diagnostics)
    speech = SpeechReader(document, roles, reader)
    events = _Events()
    spans = None
    ignore: list[Interval] = []
    if _is_annotated(path, document, roles, selection, diagnostics):
        tiers = roles.events or []
        events = _read_events(tiers, reader, speech, selection)
        is_search = bool(selection.labels) and not selection.tiers and len(tiers) > 1
        spans = tuple(_deduplicate_spans(events.spans) if is_search else events.spans)
        ignore = _find_uncertain_intervals(events, is_search, diagnostics)
        coverage = CoverageResolver(path, document, duration, reader, diagnostics)
        event_tiers = events.tiers if is_search and events.tiers else tiers
        ignore += coverage.find_unannotated(event_tiers, roles.annotated, selection)
    excluded_keys = (status.ORIGINAL_HASH_FIELD, *CLIP_KEYS)
    fields = {key: value for key, value in document.fields.items() if key not in excluded_keys}
    clip = create_linked_clip(recordings)
    fields |= {**clip.fields, **speech.build_fields()}
    clip = replace(
        clip, spans=spans, duration=duration, ignore=tuple(Timeline(ignore)), fields=fields
    )
    is_prediction = any(tier.is_prediction for tier in roles.events or ())
    return ConvertedFile(path, clip, events.text_counts, is_prediction)


def _is_annotated(
    path: Path, document: Document, roles: TierRoles, selection: Selection, diagnostics: Diagnostics
) -> bool:
    status_tier = status.get_status_tier(document)
    if status_tier and not status.is_done(status_tier):
        condition = "edited but not marked done" if status.is_edited(document) else "still to do"
    elif not roles.events:
        condition = "without the tier" if selection.tiers else "without a tier of events"
    elif selection.annotated_tiers and not roles.annotated:
        condition = "without the tier of finished intervals"
    else:
        return True
    diagnostics.add_file(path, condition, "not annotated")
    return False


def _read_events(
    tiers: Sequence[Tier], reader: TierReader, speech: SpeechReader, selection: Selection
) -> _Events:
    events = _Events()
    for tier in tiers:
        event_classes: dict[str, _EventClass | None] = {}
        for start, end, text, enclosing in reader.iterate_annotations(tier):
            if text not in event_classes:
                event_classes[text] = _classify_text(text, tier, selection)
            event_class = event_classes[text]
            if event_class is None:
                if selection.contains_label(text):
                    events.compound_intervals.append(enclosing or (start, end))
                continue
            events.text_counts[text] += 1
            if enclosing is not None:
                events.unaligned_intervals.append(enclosing)
                continue
            label, span_type, channel, fields = event_class
            speaker = speech.find_speaker(tier, start, end)
            events.spans.append(Span(start, end, label, None, speaker, fields, span_type, channel))
        if any(event_classes.values()):
            events.tiers.append(tier)
    events.spans.sort(key=lambda span: (span.start, span.end))
    return events


def _classify_text(text: str, tier: Tier, selection: Selection) -> _EventClass | None:
    parsed = parse_event_text(text, tier)
    label: str | None = _get_default_label(parsed.label, tier)
    if selection.labels:
        candidates = filter(None, (text, parsed.type, parsed.label))
        label = next(filter(None, map(selection.get_label, candidates)), None)
    if label is None:
        return None
    span_type = parsed.type
    if selection.types and label == FILLED_PAUSE and parsed.label != FILLED_PAUSE:
        span_type = span_type or fold_text(text)
    return _EventClass(label, span_type, parsed.channel, {"text": text})


def _get_default_label(text: str, tier: Tier) -> str:
    """Return the label that fpdetect wrote, or "filled_pause" for a text that a person typed."""
    if not tier.role:
        return FILLED_PAUSE
    group = tier.group or tier.name
    is_typed = group == FILLED_PAUSE or re.fullmatch(FILLER_WORDS, fold_text(text))
    return FILLED_PAUSE if is_typed and text != group else text


def _deduplicate_spans(spans: list[Span]) -> list[Span]:
    """A search of every tier finds an event twice where a child tier repeats its parent's text."""
    return list({(span.start, span.end, span.label, span.speaker): span for span in spans}.values())


def _find_uncertain_intervals(
    events: _Events, is_search: bool, diagnostics: Diagnostics
) -> list[Interval]:
    """Return the time around events whose own times are unknown."""
    if not events.compound_intervals and not events.unaligned_intervals:
        return []
    located = Timeline((span.start, span.end) for span in events.spans)
    ignore = []
    for description, intervals in (
        ("with the label among other text, ignored", events.compound_intervals),
        ("of an event with no times of its own, ignored", events.unaligned_intervals),
    ):
        if is_search:
            # A transcript also spells out the events that another tier locates.
            intervals = [interval for interval in intervals if not located.overlaps(*interval)]
        diagnostics.counts[description] += len(intervals)
        ignore += [gap for interval in intervals for gap in located.find_gaps(*interval)]
    return ignore
