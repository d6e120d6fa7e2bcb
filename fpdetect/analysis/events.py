"""A table row for each event, with its speaker and its context."""

import bisect
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar, Unpack

from fpdetect.analysis.diarization import SpeakerFiles
from fpdetect.analysis.sources import read_event_source
from fpdetect.analysis.words import ClipTranscript, get_midpoint
from fpdetect.core.intervals import Timeline
from fpdetect.core.types import Clip, Row, Span, Word, get_reference_type
from fpdetect.corpus.annotations.selection import Selection
from fpdetect.corpus.clip_sets import ClipSource
from fpdetect.corpus.fields import get_scalar_fields
from fpdetect.corpus.speakers import SpeakerResolver
from fpdetect.inference.options import DetectorKeywords, DetectorOptions

if TYPE_CHECKING:
    from fpdetect.inference.detector import Detector

COLUMNS = ("audio", "channel", "speaker", "start", "end", "duration", "label", "score")
"""The first columns of the event table."""

T = TypeVar("T", bound=Span | Word)


def event_rows(
    data: ClipSource | Iterable[ClipSource],
    *,
    selection: Selection | None = None,
    speakers: SpeakerFiles = (),
    language: str | None = None,
    model: "str | Path | Detector | None" = None,
    **options: Unpack[DetectorKeywords],
) -> Iterator[Row]:
    """Return a row for each event, with its fields, neighboring words and silences.

    `word_before` and `word_after` are the same speaker's, and never fillers. `silence_before` and
    `silence_after` are the seconds to that speaker's nearest word or filler. Each is None where
    the transcript does not tell.

    Args:
        data: Manifests, annotation files, or recordings to detect in.
        selection: How to read annotation files.
        speakers: RTTM or WhisperX files that say who speaks when.
        language: The language of the records that do not state one.
        model: A model whose detections replace any spans.
        **options: The fields of `DetectorOptions`.

    Returns:
        The rows, in the order of the records.

    Raises:
        FpdetectError: An input is invalid.
    """
    source = read_event_source(
        data, selection, speakers, language, model, DetectorOptions(**options)
    )
    return iterate_event_rows(source.load_events().clips)


def iterate_event_rows(clips: Iterable[Clip]) -> Iterator[Row]:
    """Yield the rows of `event_rows` for clips that have been loaded."""
    for clip in clips:
        resolver = SpeakerResolver(clip)
        events = resolver.get_events()
        context = _ContextIndex(resolver, events)
        for span in events:
            speaker = resolver.find_speaker(span)
            yield describe_event(clip, span, speaker) | context.describe_context(span, speaker)


def describe_event(clip: Clip, span: Span, speaker: str | None) -> Row:
    """Return the columns that identify an event, and the scalar fields of its clip and speaker."""
    fields = get_scalar_fields(clip, speaker)
    source = {"audio": str(clip.audio), "channel": span.channel or clip.channel, "speaker": speaker}
    event = {
        "start": span.start,
        "end": span.end,
        "duration": span.duration,
        "label": span.label,
        "score": span.score,
        "event_type" if "type" in fields else "type": get_reference_type(span),
    }
    excluded_keys = {*source, *event, "text"}
    return source | {key: fields[key] for key in fields if key not in excluded_keys} | event


class _ContextIndex:
    """Each speaker's words, and all that they utter, sorted by midpoint.

    A recognizer that omits a filler stretches a neighboring word over it, so a word is before or
    after an event by its midpoint, whether or not they overlap.
    """

    def __init__(self, resolver: SpeakerResolver, events: Sequence[Span]) -> None:
        self._resolver = resolver
        self._transcript = ClipTranscript(resolver.clip)
        self._words = self._group_by_speaker(self._transcript.words)
        utterances: list[Span | Word] = [
            *self._transcript.words,
            *self._transcript.fillers,
            *events,
        ]
        self._utterances = self._group_by_speaker(utterances)
        self._interpolated = Timeline(token[:2] for token in self._transcript.interpolated)

    def _group_by_speaker(self, items: Sequence[T]) -> dict[str | None, list[T]]:
        """The key None has every item."""
        groups: dict[str | None, list[T]] = defaultdict(list)
        for item in sorted(items, key=get_midpoint):
            for speaker in {None, self._resolver.find_speaker(item)}:
                groups[speaker].append(item)
        return groups

    def describe_context(self, span: Span, speaker: str | None) -> Row:
        row: Row = dict.fromkeys(("word_before", "word_after", "silence_before", "silence_after"))
        if not self._transcript.covers(span) or self._interpolated.overlaps(span.start, span.end):
            return row
        speaker = speaker if speaker in self._words else None
        words = self._words[speaker]
        utterances = self._utterances[speaker]
        midpoint = get_midpoint(span)
        index = bisect.bisect_left(words, midpoint, key=get_midpoint)
        if index > 0 and self._is_transcribed(words[index - 1].end, span.start):
            word = words[index - 1]
            row["word_before"] = word.text
            position = bisect.bisect_left(utterances, span.start, key=get_midpoint)
            end = max(word.end, utterances[position - 1].end) if position else word.end
            row["silence_before"] = self._round_silence(span.start - end, word)
        if index < len(words) and self._is_transcribed(span.end, words[index].start):
            word = words[index]
            row["word_after"] = word.text
            position = bisect.bisect_right(utterances, span.end, key=get_midpoint)
            start = min([word.start, *(item.start for item in utterances[position : position + 1])])
            row["silence_after"] = self._round_silence(start - span.end, word)
        return row

    def _is_transcribed(self, start: float, end: float) -> bool:
        return not self._transcript.untranscribed.overlaps(start, end)

    def _round_silence(self, seconds: float, word: Word) -> float | None:
        return None if word in self._transcript.interpolated else round(max(seconds, 0.0), 3)
