"""Accumulation of the numerators and denominators of rates: events, minutes and words."""

import logging
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from fpdetect import audio
from fpdetect.analysis.words import ClipTranscript
from fpdetect.core.intervals import Timeline
from fpdetect.core.types import Clip, Interval, Span
from fpdetect.core.words import normalize_token
from fpdetect.corpus.fields import get_group, get_speaker_fields
from fpdetect.corpus.filler_words import AMBIGUOUS_SPELLINGS
from fpdetect.corpus.identity import get_speaker_names
from fpdetect.corpus.speakers import SpeakerResolver
from fpdetect.evaluation.bootstrap import get_recording_unit, get_speaker_unit

Category = tuple[str, ...]
"""The kind of an event: its label, and optionally its type."""

log = logging.getLogger(__name__)


@dataclass
class UnitTotals:
    """One group's data from one speaker in one recording.

    Attributes:
        durations: The duration of each event, by category.
        transcribed_counts: The number of those events that lie in transcribed time.
        intervals: The time in which they could occur, by recording and speaker.
        has_unknown_time: Whether `intervals` is incomplete.
        word_count: The number of words, or None if nothing is transcribed.
    """

    durations: dict[Category, list[float]] = field(default_factory=lambda: defaultdict(list))
    transcribed_counts: Counter[Category] = field(default_factory=Counter)
    intervals: dict[Hashable, list[Interval]] = field(default_factory=lambda: defaultdict(list))
    has_unknown_time: bool = False
    word_count: int | None = None

    @property
    def minutes(self) -> float:
        """The length of `intervals`, or NaN if some time is unknown."""
        if self.has_unknown_time:
            return math.nan
        return sum(Timeline(intervals).duration for intervals in self.intervals.values()) / 60


class ExposureCounter:
    """Sums clips into groups.

    Args:
        keys: The fields of clips or speakers that define a group.
        get_category: Returns the category of an event.

    Attributes:
        groups: The totals by the values of `keys`, and then by `(speaker, recording)`.
    """

    def __init__(self, keys: Sequence[str], get_category: Callable[[Span], Category]) -> None:
        self.groups: dict[tuple[str, ...], dict[tuple, UnitTotals]] = defaultdict(dict)
        self._keys = keys
        self._get_category = get_category
        self._ambiguous_speaker_count = 0
        self._untranscribed_count = 0
        self._ignored_count = 0
        self._ambiguous_spellings: Counter[str] = Counter()

    def add_clip(self, clip: Clip) -> None:
        """Add the events, time and words of an annotated clip."""
        by_channel = "channel" in self._keys or (
            "speaker" in self._keys and not get_speaker_names(clip)
        )
        for channel_clip in _split_channels(clip) if by_channel else [clip]:
            self._add_channel(channel_clip)

    def _add_channel(self, clip: Clip) -> None:
        resolver = SpeakerResolver(clip)
        transcript = ClipTranscript(clip)
        by_speaker = "speaker" in self._keys or any(
            key in get_speaker_fields(clip, name) for name in resolver.names for key in self._keys
        )
        find_speaker = resolver.find_speaker if by_speaker else lambda _: None
        events = [(find_speaker(span), span) for span in resolver.get_events()]
        self._ignored_count += len(clip.get_spans_in_range()) - len(events)
        words = [word for word in transcript.words if not resolver.is_ignored(word)]
        word_counts = Counter(map(find_speaker, words))
        speakers = resolver.get_speakers() if by_speaker else [None]
        clip_start = clip.time_range[0]
        clip_end = clip_start + audio.get_clip_duration(clip, default=math.nan)
        totals_by_speaker = {}
        for speaker in dict.fromkeys([*speakers, *(speaker for speaker, _ in events)]):
            totals = self._get_totals(clip, speaker)
            totals_by_speaker[speaker] = totals
            intervals = resolver.get_speaking_time(speaker) if by_speaker else [clip.time_range]
            if intervals is None or math.isnan(clip_end):
                totals.has_unknown_time = True
            else:
                for start, end in intervals:
                    gaps = resolver.ignored.find_gaps(max(start, clip_start), min(end, clip_end))
                    totals.intervals[clip.audio, speaker] += gaps
            if transcript.exists:
                totals.word_count = (totals.word_count or 0) + word_counts[speaker]
        for speaker, span in events:
            category = self._get_category(span)
            is_transcribed = transcript.covers(span)
            totals_by_speaker[speaker].durations[category].append(span.duration)
            totals_by_speaker[speaker].transcribed_counts[category] += is_transcribed
            self._untranscribed_count += not is_transcribed
            self._ambiguous_speaker_count += by_speaker and resolver.is_ambiguous(span)
        if not clip.language:
            self._count_ambiguous_spellings(transcript, clip)

    def _get_totals(self, clip: Clip, speaker: str | None) -> UnitTotals:
        group = tuple(get_group(clip, key, speaker) for key in self._keys)
        unit = speaker or get_speaker_unit(clip), get_recording_unit(clip)
        return self.groups[group].setdefault(unit, UnitTotals())

    def _count_ambiguous_spellings(self, transcript: ClipTranscript, clip: Clip) -> None:
        events = Timeline((span.start, span.end) for span in clip.spans or ())
        for token in transcript.fillers:
            spelling = normalize_token(token.text)
            if spelling in AMBIGUOUS_SPELLINGS and not events.overlaps(token.start, token.end):
                self._ambiguous_spellings[spelling] += 1

    def log_warnings(self) -> None:
        """Report what was left out of a rate, and what was decided without evidence."""
        all_totals = [totals for group in self.groups.values() for totals in group.values()]
        if self._ignored_count:
            log.warning("Events left out for lying in ignored time: %d", self._ignored_count)
        if self._untranscribed_count and any(totals.word_count for totals in all_totals):
            log.warning(
                "Events outside the transcribed time, and so not in the rate per 100 words: %d",
                self._untranscribed_count,
            )
        if self._ambiguous_speaker_count:
            log.warning(
                "Events in the turns of several speakers, given to the turn that began first: %d",
                self._ambiguous_speaker_count,
            )
        if self._ambiguous_spellings:
            log.warning(
                "Counted as fillers and not as words, since the language is not stated: %s. "
                "If the speech is not English, give `language`",
                ", ".join(f"{text!r} {count}" for text, count in self._ambiguous_spellings.items()),
            )
        if any(totals.has_unknown_time for totals in all_totals):
            log.warning(
                "A group has no rate per minute where a recording's duration is unknown, or a "
                "speaker has no turns; `speakers` or `utterance_tiers` gives those"
            )


def _split_channels(clip: Clip) -> Iterator[Clip]:
    """Yield a clip for each channel that has events. Words belong to no channel."""
    channels = dict.fromkeys(span.channel for span in clip.spans or ())
    if clip.channel or not any(channels):
        yield clip
        return
    fields = {key: value for key, value in clip.fields.items() if key != "words"}
    for channel in channels:
        spans = tuple(span for span in clip.spans or () if span.channel == channel)
        yield replace(clip, channel=channel, spans=spans, fields=fields)
