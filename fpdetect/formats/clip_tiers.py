"""The clips of one recording as tiers."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from fpdetect.core.intervals import Timeline
from fpdetect.core.types import Clip, Interval, Span, get_reference_type
from fpdetect.formats.document import Annotation, Tier, TierRole
from fpdetect.formats.event_text import format_event_text

MIN_ANNOTATION_SECONDS = 0.001
"""Shorter annotations are lengthened, since Praat and ELAN cannot hold an interval of no length."""


def create_event_tiers(
    clips: Sequence[Clip],
    labels: Sequence[str],
    duration: float,
    role: TierRole,
    name: str | None = None,
) -> list[Tier]:
    """Return a tier for each label, and for each channel and speaker where there are several.

    Args:
        clips: Clips of one recording.
        labels: The labels that get a tier even if they have no span.
        duration: The length of the recording. Time that no clip covers becomes `Tier.ignore`.
        role: "predictions" or "events".
        name: One name for the tiers of all labels.
    """
    channels = sorted({clip.channel or 0 for clip in clips})
    tiers = []
    for channel in channels:
        channel_clips = [clip for clip in clips if (clip.channel or 0) == channel]
        spans = _collect_spans(channel_clips, role)
        annotations: dict[str, dict[str | None, list[Annotation]]] = {
            name or label: {} for label in [*labels, *(span.label for span in spans)]
        }
        for span in spans:
            text = format_event_text(span.label, get_reference_type(span), span.channel)
            by_speaker = annotations[name or span.label]
            by_speaker.setdefault(span.speaker, []).append(Annotation(span.start, span.end, text))
        suffix = f"-{channel}" if len(channels) > 1 else ""
        ignore = _find_uncovered_intervals(channel_clips, spans, duration)
        for group, by_speaker in annotations.items():
            for tier in _create_tier_group(group + suffix, by_speaker or {None: []}, role):
                tiers.append(replace(tier, group=group, ignore=ignore))
    return tiers


def create_speech_tiers(clips: Sequence[Clip], duration: float) -> list[Tier]:
    """Return the tiers "utterances", "words" and "turns", if `clips` have those fields."""
    utterances = defaultdict(list)
    words = defaultdict(list)
    turns = []
    for clip in clips:
        turn_texts = [turn for turn in clip.get_timed_records("turns") if turn.get("text")]
        for turn in turn_texts:
            speaker = None if turn.get("speaker") is None else str(turn["speaker"])
            utterances[speaker].append(Annotation(turn["start"], turn["end"], str(turn["text"])))
        start, end = clip.time_range
        if clip.fields.get("text") and not turn_texts:
            text = str(clip.fields["text"])
            utterances[clip.speaker].append(Annotation(start, min(end, duration), text))
        for word in clip.words or ():
            words[word.speaker or clip.speaker].append(Annotation(word.start, word.end, word.text))
        turns += [Annotation(*turn) for turn in clip.turns]
    return [
        *_create_tier_group("utterances", utterances, "utterances"),
        *_create_tier_group("words", words, "words"),
        *_create_tier_group("turns", {None: turns} if turns else {}, "turns"),
    ]


def split_overlapping(tier: Tier) -> list[Tier]:
    """Return `tier` in time order, followed by tiers "NAME (2)" and so on for any overlaps."""
    lanes: list[list[Annotation]] = [[]]
    for start, end, text in sorted(tier.annotations, key=lambda annotation: annotation[:2]):
        lane = next((lane for lane in lanes if not lane or lane[-1].end <= start), None)
        if lane is None:
            lane = []
            lanes.append(lane)
        lane.append(Annotation(start, max(end, round(start + MIN_ANNOTATION_SECONDS, 6)), text))
    return [
        replace(tier, name=f"{tier.name} ({number})" if number > 1 else tier.name, annotations=lane)
        for number, lane in enumerate(lanes, 1)
    ]


def move_tier(tier: Tier, offset: float, domain: Interval) -> Tier:
    """Return `tier` with `offset` added to its times, and clipped to `domain`."""

    def move_interval(start: float, end: float) -> Interval:
        return max(round(start + offset, 6), domain[0]), min(round(end + offset, 6), domain[1])

    annotations = (Annotation(*move_interval(*item[:2]), item.text) for item in tier.annotations)
    ignore = (move_interval(*interval) for interval in tier.ignore)
    return replace(
        tier,
        annotations=[annotation for annotation in annotations if annotation.start < annotation.end],
        ignore=tuple((start, end) for start, end in ignore if start < end),
    )


def _collect_spans(clips: Iterable[Clip], role: TierRole) -> list[Span]:
    """Return the spans in time order. One that lies in several clips is returned once."""
    spans = [
        replace(
            span,
            channel=span.channel or clip.channel,
            speaker=span.speaker or (clip.speaker if role == "events" else None),
        )
        for clip in clips
        for span in clip.get_spans_in_range()
    ]
    spans.sort(key=lambda span: (span.start, span.end))
    if role == "events":
        return list(dict.fromkeys(spans))
    merged: list[Span] = []
    last_indices: dict[tuple[str, int | None], int] = {}
    for span in spans:
        index = last_indices.get((span.label, span.channel))
        if index is not None and span.start < merged[index].end:
            merged[index] = replace(merged[index], end=max(span.end, merged[index].end))
        else:
            last_indices[span.label, span.channel] = len(merged)
            merged.append(span)
    return merged


def _find_uncovered_intervals(
    clips: Iterable[Clip], spans: Iterable[Span], duration: float
) -> tuple[Interval, ...]:
    covered = [(span.start, max(span.end, span.start + MIN_ANNOTATION_SECONDS)) for span in spans]
    for clip in clips:
        if clip.spans is not None:
            covered += Timeline(clip.ignore).find_gaps(*clip.time_range)
    gaps = Timeline(covered).find_gaps(0.0, duration)
    return tuple(
        (round(start, 6), round(end, 6))
        for start, end in gaps
        if end - start > MIN_ANNOTATION_SECONDS
    )


def _create_tier_group(
    name: str, annotations_by_speaker: dict[str | None, list[Annotation]], role: TierRole
) -> list[Tier]:
    """Return a tier for each speaker, named "NAME@speaker" if there are several."""
    tiers = []
    for speaker, annotations in annotations_by_speaker.items():
        tier_name = f"{name}@{speaker}" if speaker and len(annotations_by_speaker) > 1 else name
        distinct = [item for item in dict.fromkeys(annotations) if item.text.strip()]
        tiers += split_overlapping(Tier(tier_name, distinct, speaker, role=role, group=name))
    return tiers
