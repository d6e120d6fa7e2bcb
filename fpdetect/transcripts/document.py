"""The in-memory form of a transcript, which every format reads into and writes from.

Times are seconds on the recording's clock. Placement does not reorder or rewrite tokens: it
attaches each filler to a neighboring token, so that a writer can patch the original file.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from fpdetect.core.types import Interval


@dataclass(eq=False, slots=True)
class Token:
    """A word of a transcript, or an inserted filler.

    Attributes:
        text: The word, without markup.
        start: Onset, if the transcript has word times.
        end: Offset, if the transcript has word times.
        speaker: Who says it, if known.
        start_offset: Index in the segment's text at which a preceding filler is written.
        end_offset: Index in the segment's text at which a following filler is written.
        score: The detection score of an inserted filler.
        is_inserted: Whether the token is an inserted filler.
        is_trimmed: Whether `start` or `end` was moved to make room for a filler.
        fillers_before: The fillers inserted directly before this token.
        fillers_after: The fillers inserted directly after this token.
    """

    text: str
    start: float | None = None
    end: float | None = None
    speaker: str | None = None
    start_offset: int = 0
    end_offset: int = 0
    score: float | None = None
    is_inserted: bool = False
    is_trimmed: bool = False
    fillers_before: tuple["Token", ...] = ()
    fillers_after: tuple["Token", ...] = ()

    def get_interval(self) -> Interval:
        """Return `(start, end)` of a token that has times, as every inserted filler does."""
        assert self.start is not None and self.end is not None
        return self.start, self.end


@dataclass(eq=False)
class Segment:
    """A subtitle cue, an utterance, a line of text, or a run of timed words.

    Attributes:
        tokens: The words in spoken order.
        text: The text as the file has it, with its markup.
        start: Onset, if known.
        end: Offset, if known.
        speaker: Who says it, if known.
        track: The tier or CTM channel. Segments of different tracks may overlap in time.
        channel: The audio channel, counted from 1, if the format states it.
        recording_id: The recording, in a format that can hold several.
    """

    tokens: list[Token]
    text: str = ""
    start: float | None = None
    end: float | None = None
    speaker: str | None = None
    track: str = ""
    channel: int | None = None
    recording_id: str | None = None

    @property
    def fillers(self) -> list[Token]:
        """The inserted fillers, in order."""
        return [
            filler for token in self.tokens for filler in token.fillers_before + token.fillers_after
        ]

    def get_interval(self) -> Interval:
        """Return `(start, end)` of a segment that has times."""
        assert self.start is not None and self.end is not None
        return self.start, self.end

    def iterate_tokens(self) -> Iterator[Token]:
        """Yield the original tokens and the inserted fillers, in spoken order."""
        for token in self.tokens:
            yield from token.fillers_before
            yield token
            yield from token.fillers_after

    def render_text(self, format_filler: Callable[[str], str] = str) -> str:
        """Return `text` with the inserted fillers, each spelled by `format_filler`."""
        edits = []
        for token in self.tokens:
            for filler in token.fillers_before:
                offset = token.start_offset
                edits.append((offset, offset, f"{format_filler(filler.text)} "))
            for filler in token.fillers_after:
                offset = token.end_offset
                edits.append((offset, offset, f" {format_filler(filler.text)}"))
        return apply_edits(self.text, edits)


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """How to read a transcript file.

    Attributes:
        encoding: The text encoding, for a file that is not UTF-8 and has no byte order mark.
        tiers: Names or patterns of the ELAN or Praat tiers that hold the transcript.
        token: A custom filler spelling, which is read as a word even if it looks like markup.
        recording_name: The recording's file name, which selects an ELAN file's time origin.
    """

    encoding: str | None = None
    tiers: Sequence[str] = ()
    token: str | None = None
    recording_name: str = ""


@dataclass(eq=False)
class Transcript:
    """A parsed transcript file.

    Attributes:
        segments: The segments in file order.
        serialize: Returns the original file with the fillers that have been inserted since.
        language: The language that the file states, if any.
    """

    segments: list[Segment]
    serialize: Callable[[], bytes] = field(repr=False)
    language: str | None = None


def create_word_segment(token: Token) -> Segment:
    """Return a segment that consists of one timed word, as in CTM or a word tier."""
    token.end_offset = len(token.text)
    return Segment([token], token.text, token.start, token.end, token.speaker)


def has_word_times(segments: Sequence[Segment]) -> bool:
    """Return whether most tokens have times. WhisperX, for one, gives numerals none."""
    is_timed = [token.start is not None for segment in segments for token in segment.tokens]
    return 2 * sum(is_timed) >= len(is_timed)


def apply_edits(text: str, edits: Sequence[tuple[int, int, str]]) -> str:
    """Return `text` with each `(start_offset, end_offset, replacement)` applied.

    Edits must not overlap. Insertions at one offset keep their order.
    """
    parts = []
    position = 0
    for start_offset, end_offset, replacement in sorted(edits, key=lambda edit: edit[:2]):
        parts += [text[position:start_offset], replacement]
        position = end_offset
    return "".join([*parts, text[position:]])
