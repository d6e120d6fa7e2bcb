"""The data types that every layer shares. Times are seconds on the recording's clock."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, TypeGuard

from fpdetect.errors import FpdetectError

FILLED_PAUSE = "filled_pause"
FILLER_WORDS = r"u+h+m*|u+m+|e+r+m*|e+h+m*|ee+m*|a+h+m*|aa+|h+m+|mm+|ä+h+m*|e+u+h+|yy+|ə+m*"
"""How transcripts spell filled pauses, as a pattern for a whole word in lower case."""
SAMPLING_PROBABILITY = "sampling_probability"
"""The field with the probability that a clip was drawn into a sample."""
CHECKED_FIELD = "checked"
"""The field with the `[start, end]` intervals that a listener checked."""
PREDICTED_FIELD = "predicted"
"""The field that is true if a clip's spans outside `checked` are a model's predictions."""
FILLER_TYPES = ("uh", "um")
"""The types of filled pause that the bundled models distinguish: oral, and with a nasal."""
MAX_SECONDS = 1e7
"""The latest valid time, about 115 days."""

Interval = tuple[float, float]
Row = dict[str, Any]
"""A table row, keyed by column name."""


class Word(NamedTuple):
    """A timed word of a transcript."""

    start: float
    end: float
    text: str
    speaker: str | None = None


class Turn(NamedTuple):
    """An interval in which one speaker talks."""

    start: float
    end: float
    speaker: str


@dataclass(frozen=True, slots=True)
class Span:
    """One event.

    Attributes:
        start: Onset in seconds.
        end: Offset in seconds.
        label: The event's class.
        score: The model's mean probability over the event. Reference spans have none.
        speaker: Who produced it, if known.
        fields: Every other key of the span in a manifest.
        type: The subclass of the event, such as "uh" or "um".
        channel: The channel, counted from 1, in which the event is strongest. It is set only when
            a recording's channels were analyzed separately.
    """

    start: float
    end: float
    label: str = FILLED_PAUSE
    score: float | None = None
    speaker: str | None = None
    fields: Mapping[str, Any] | None = field(default=None, hash=False, repr=False)
    type: str | None = None
    channel: int | None = None

    @property
    def duration(self) -> float:
        """Length in seconds."""
        return round(self.end - self.start, 6)


@dataclass(frozen=True, slots=True)
class Clip:
    """A manifest record: a recording, or a time range or a channel of one, with its annotations.

    Attributes:
        audio: Path of the recording.
        spans: The events. None if the clip is not annotated, and empty if it has no event.
        duration: Length of the whole recording in seconds, if known.
        ignore: Intervals that are unannotated or uncertain, and so have no loss and no score.
        start: Start of the time range, or None for the start of the recording.
        end: End of the time range, or None for the end of the recording.
        channel: The channel, counted from 1, or None for all channels.
        fields: Every other key of the record. `words`, `turns`, `speaker`, `language` and
            `utterance_label` are typed views of it.
    """

    audio: Path
    spans: tuple[Span, ...] | None = None
    duration: float | None = None
    ignore: tuple[Interval, ...] = ()
    start: float | None = None
    end: float | None = None
    channel: int | None = None
    fields: Mapping[str, Any] = field(default_factory=dict, hash=False)

    def __post_init__(self) -> None:
        if not isinstance(self.audio, Path):
            object.__setattr__(self, "audio", Path(self.audio))

    @property
    def time_range(self) -> Interval:
        """`(start, end)`, with 0 and infinity for the bounds that are not set."""
        return self.start or 0.0, float("inf") if self.end is None else self.end

    @property
    def name(self) -> str:
        """The path, time range and channel, for messages."""
        start, end = self.time_range
        suffix = f" [from {start:g} s]" if self.start is not None else ""
        if self.end is not None:
            suffix = f" [{start:g}-{end:g} s]"
        return f"{self.audio}{suffix}" + (f" (channel {self.channel})" if self.channel else "")

    @property
    def speaker(self) -> str | None:
        """The speaker, if the whole clip is one person's speech."""
        return _to_optional_text(self.fields.get("speaker"))

    @property
    def language(self) -> str | None:
        """The clip's language, as the manifest spells it."""
        return _to_optional_text(self.fields.get("language"))

    @property
    def utterance_label(self) -> bool | None:
        """Whether the clip as a whole is labeled as containing a filled pause."""
        value = self.fields.get(FILLED_PAUSE)
        return bool(value) if value in (True, False) else None

    @property
    def words(self) -> list[Word] | None:
        """The words in time order, parsed on each access. None if there is no transcript."""
        if self.fields.get("words") is None:
            return None
        return [
            Word(
                record["start"],
                record["end"],
                str(record.get("text") or "").strip(),
                _to_optional_text(record.get("speaker")),
            )
            for record in self.get_timed_records("words")
        ]

    @property
    def turns(self) -> list[Turn]:
        """The turns that name a speaker, in time order, parsed on each access."""
        return [
            Turn(record["start"], record["end"], str(record["speaker"]))
            for record in self.get_timed_records("turns")
            if record.get("speaker") is not None
        ]

    def get_timed_records(self, key: str) -> list[Row]:
        """Return the raw records of `fields[key]`, such as "words", in time order.

        Raises:
            FpdetectError: A record lacks a valid "start" or "end".
        """
        records = self.fields.get(key) or []
        if not isinstance(records, list | tuple) or not all(map(_is_timed_record, records)):
            raise FpdetectError(
                f'{self.name}: "{key}" must be a list of objects, each with a "start" and an '
                '"end" in seconds'
            )
        return sorted(records, key=lambda record: record["start"])

    def replace_words(self, words: Iterable[Word]) -> "Clip":
        """Return a copy whose transcript is `words`."""
        records = [
            {key: value for key, value in word._asdict().items() if value is not None}
            for word in words
        ]
        return replace(self, fields={**self.fields, "words": records})

    def remove_labels(self) -> "Clip":
        """Return a copy with no spans, `ignore` intervals, utterance label or review state."""
        label_fields = (FILLED_PAUSE, CHECKED_FIELD, PREDICTED_FIELD)
        fields = {key: value for key, value in self.fields.items() if key not in label_fields}
        return replace(self, spans=None, ignore=(), fields=fields)

    def get_spans_in_range(self) -> list[Span]:
        """Return the spans inside `time_range`, in time order, clipped to its boundaries."""
        start, end = self.time_range
        inside = []
        for span in self.spans or ():
            if start <= span.start and span.end <= end:
                inside.append(span)
            elif span.start < end and start < span.end:
                inside.append(replace(span, start=max(span.start, start), end=min(span.end, end)))
        return sorted(inside, key=lambda span: (span.start, span.end))


@dataclass(frozen=True)
class ClipResult:
    """The outcome for one clip of a batch, in which a failure does not stop the other clips.

    Attributes:
        clip: The processed clip, or the input clip if `error` is set.
        error: Why the clip failed.
    """

    clip: Clip
    error: FpdetectError | None = field(default=None, kw_only=True)

    def get_clip(self) -> Clip:
        """Return `clip`, or raise `error` if there is one."""
        if self.error:
            raise self.error
        return self.clip


@dataclass(frozen=True, slots=True)
class Score:
    """Event counts, which add up over clips. A ratio with a zero denominator is 0.

    Attributes:
        tp: True positives.
        fp: False positives.
        fn: False negatives.
    """

    tp: int = 0
    fp: int = 0
    fn: int = 0

    def __add__(self, other: "Score") -> "Score":
        return Score(self.tp + other.tp, self.fp + other.fp, self.fn + other.fn)

    @property
    def precision(self) -> float:
        """The fraction of predictions that are correct."""
        return self.tp / max(self.tp + self.fp, 1)

    @property
    def recall(self) -> float:
        """The fraction of reference events that are detected."""
        return self.tp / max(self.tp + self.fn, 1)

    @property
    def f1(self) -> float:
        """The harmonic mean of precision and recall."""
        return 2 * self.tp / max(2 * self.tp + self.fp + self.fn, 1)

    def as_dict(self) -> dict[str, float]:
        """Return the counts and the ratios by name."""
        names = ("tp", "fp", "fn", "precision", "recall", "f1")
        return {name: getattr(self, name) for name in names}


@dataclass(frozen=True, slots=True)
class MacroScore(Score):
    """The summed counts of several classes, with the macro-averaged F1."""

    classes: tuple[Score, ...] = ()

    @staticmethod
    def from_classes(classes: Sequence[Score]) -> "MacroScore":
        """Combine the score of each class."""
        total = sum(classes, Score())
        return MacroScore(total.tp, total.fp, total.fn, tuple(classes))

    def __add__(self, other: Score) -> "MacroScore":
        pairs = zip(self.classes, getattr(other, "classes", ()), strict=True)
        return MacroScore.from_classes([left + right for left, right in pairs])

    @property
    def f1(self) -> float:
        """The mean F1 of the classes that have any count."""
        present = [score.f1 for score in self.classes if score != Score()]
        return sum(present) / max(len(present), 1)


def get_labels(clips: Iterable[Clip]) -> tuple[str, ...]:
    """Return every span label in `clips`, sorted, with "filled_pause" first."""
    labels = {span.label for clip in clips for span in clip.spans or ()}
    return tuple(sorted(labels, key=lambda label: (label != FILLED_PAUSE, label)))


def get_reference_type(span: Span) -> str | None:
    """Return `span.type`, or the type that the span's transcript `text` spells, such as "uhm"."""
    if span.type is not None:
        return span.type
    text = str((span.fields or {}).get("text", "")).strip().lower()
    if not re.fullmatch(r"[aäeu]+(?:[hr]+m*|m+)", text):
        return None
    return "um" if text.endswith("m") else "uh"


def is_number(value: Any) -> TypeGuard[float]:
    """Return whether `value` is an int or a float, including `numpy.float64` but not a bool."""
    return isinstance(value, (int, float)) and not isinstance(value, bool)


def _is_timed_record(record: Any) -> bool:
    if not isinstance(record, Mapping):
        return False
    start = record.get("start")
    end = record.get("end")
    return is_number(start) and is_number(end) and 0 <= start <= end <= MAX_SECONDS


def _to_optional_text(value: Any) -> str | None:
    return None if value is None else str(value)
