"""A clip's transcript as countable words, and the time that it covers."""

import re
from collections.abc import Iterator
from functools import cached_property

from fpdetect.core.intervals import Timeline
from fpdetect.core.types import MAX_SECONDS, Clip, Row, Span, Word
from fpdetect.core.words import normalize_token
from fpdetect.corpus.filler_words import get_filler_pattern
from fpdetect.errors import FpdetectError
from fpdetect.inference.results import UNTRANSCRIBED

MAX_TRANSCRIPT_GAP_SECONDS = 30.0
"""A longer run of annotated time with no word is not transcribed."""
_GAP_MARGIN_SECONDS = 2.0  # at each end of such a gap, where a filler still belongs to the words
_TAG = re.compile(r"\[[^\[\]]*\]|<[^<>]*>")  # such as [noise] and <unk>


class ClipTranscript:
    """The tokens of `clip`, in time order. A record that holds several words gives a token each.

    Attributes:
        exists: Whether the clip has a transcript.
        words: The tokens that are not fillers, punctuation or bracketed tags.
        fillers: The tokens that spell a filled pause in the clip's language.
        interpolated: The tokens whose times are only an equal part of their utterance's.
    """

    def __init__(self, clip: Clip) -> None:
        self._clip = clip
        self.exists = clip.fields.get("words") is not None
        self.words: list[Word] = []
        self.fillers: list[Word] = []
        self.interpolated: set[Word] = set()
        filler_pattern = get_filler_pattern(clip.language)
        start, end = clip.time_range
        for record in clip.get_timed_records("words"):
            tokens = list(_split_record(record))
            if len(tokens) > 1 or record.get("interpolated"):
                self.interpolated.update(tokens)
            for token in tokens:
                if start <= get_midpoint(token) < end:
                    is_filler = filler_pattern.fullmatch(normalize_token(token.text))
                    (self.fillers if is_filler else self.words).append(token)

    def covers(self, span: Span) -> bool:
        """Return whether `span` lies in transcribed time."""
        midpoint = get_midpoint(span)
        return self.exists and not self.untranscribed.overlaps(midpoint, midpoint)

    @cached_property
    def untranscribed(self) -> Timeline:
        """The intervals that the record lists as untranscribed, and long gaps between tokens."""
        try:
            listed_intervals = self._clip.fields.get(UNTRANSCRIBED) or ()
            intervals = [(float(start), float(end)) for start, end in listed_intervals]
        except (TypeError, ValueError) as error:
            raise FpdetectError(
                f'{self._clip.name}: "{UNTRANSCRIBED}" must be a list of [start, end] pairs'
            ) from error
        clip_start, clip_end = self._clip.time_range
        clip_end = min(clip_end, self._clip.duration or MAX_SECONDS)
        token_intervals = [(token.start, token.end) for token in self.words + self.fillers]
        explained = Timeline([*token_intervals, *self._clip.ignore, *intervals])
        for start, end in explained.find_gaps(clip_start, clip_end):
            if end - start > MAX_TRANSCRIPT_GAP_SECONDS:
                margin_before = _GAP_MARGIN_SECONDS if start > clip_start else 0
                margin_after = _GAP_MARGIN_SECONDS if end < clip_end else 0
                intervals.append((start + margin_before, end - margin_after))
        return Timeline(intervals)


def get_midpoint(item: Span | Word) -> float:
    """Return the time halfway through `item`."""
    return (item.start + item.end) / 2


def _split_record(record: Row) -> Iterator[Word]:
    texts = _TAG.sub(" ", str(record.get("text") or "")).split()
    texts = [text for text in texts if normalize_token(text)]
    speaker = None if record.get("speaker") is None else str(record["speaker"])
    step = (record["end"] - record["start"]) / max(len(texts), 1)
    for index, text in enumerate(texts):
        start = record["start"] + index * step
        yield Word(start, start + step, text, speaker)
