"""The messages of `prepare`: what the files contain, what was chosen, and what was left out."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from fpdetect.core.intervals import get_annotated_seconds
from fpdetect.core.types import Clip
from fpdetect.formats.document import Tier

_MAX_LISTED_TIERS = 40
_MAX_TEXTS_PER_TIER = 4
_MAX_TEXT_LENGTH = 30


@dataclass
class Diagnostics:
    """Messages about many files, aggregated so that each cause takes one line.

    Attributes:
        files: The files for each `(condition, consequence)`.
        counts: The number of annotations for each description.
        messages: Other warnings.
        choices: Decisions that were not ambiguous, which are not warnings.
    """

    files: dict[tuple[str, str], list[Path]] = field(default_factory=lambda: defaultdict(list))
    counts: Counter[str] = field(default_factory=Counter)
    messages: list[str] = field(default_factory=list)
    choices: list[str] = field(default_factory=list)

    def add_file(self, path: Path, condition: str, consequence: str) -> None:
        """Record a file for the warning "N files {condition} ({consequence})"."""
        self.files[condition, consequence].append(path)

    def format_warnings(self) -> list[str]:
        """Return a line for each cause."""
        lines = [
            f"{format_count(len(paths), 'file')} {condition} ({consequence}): {format_names(paths)}"
            for (condition, consequence), paths in self.files.items()
        ]
        lines += [
            f"{format_count(count, 'annotation')} {description}"
            for description, count in self.counts.items()
            if count
        ]
        return lines + self.messages


def describe_tiers(tiers: Iterable[Tier]) -> str:
    """List tier names, each with its annotation count and its most frequent texts."""
    text_counts: dict[str, Counter[str]] = defaultdict(Counter)
    for tier in tiers:
        texts = (annotation.text[:_MAX_TEXT_LENGTH] for annotation in tier.annotations)
        text_counts[tier.name].update(texts)
    text_limit = _MAX_TEXTS_PER_TIER * (3 if len(text_counts) == 1 else 1)
    descriptions = []
    for name, counts in text_counts.items():
        examples = ", ".join(f"{text!r} {count}" for text, count in counts.most_common(text_limit))
        descriptions.append(f"{name!r} ({counts.total()}{': ' if examples else ''}{examples})")
    return format_names(descriptions, _MAX_LISTED_TIERS) or "none"


def describe_totals(clips: Sequence[Clip], noun: str) -> str:
    """Return the number of clips, called `noun`, with their hours and events."""
    event_count = sum(len(clip.get_spans_in_range()) for clip in clips)
    hours = sum(get_annotated_seconds(replace(clip, ignore=())) or 0 for clip in clips) / 3600
    return (
        f"{format_count(len(clips), noun)}, {hours:.2f} hours of audio, "
        f"{format_count(event_count, 'event')}"
    )


def describe_events(clips: Sequence[Clip]) -> list[str]:
    """Return a line of event counts for each of label, type and speaker that the spans have."""
    lines = []
    for attribute in ("label", "type", "speaker"):
        values = (getattr(span, attribute) for clip in clips for span in clip.spans or ())
        counts = Counter(filter(None, values))
        if counts:
            items = [f"{value} {count}" for value, count in counts.most_common()]
            lines.append(f"events by {attribute}: {format_names(items)}")
    return lines


def format_text_counts(counts: Counter[str]) -> str:
    """List annotation texts with their counts, the most frequent first."""
    return format_names(
        [f"{text[:_MAX_TEXT_LENGTH]!r} {count}" for text, count in counts.most_common()]
    )


def format_count(count: int, noun: str) -> str:
    """Return `count` and `noun`, in the plural unless `count` is 1."""
    return f"{count} {noun}{'' if count == 1 else 's'}"


def format_names(names: Sequence[object], limit: int = 30) -> str:
    """Join at most `limit` names with commas, and count the rest."""
    text = ", ".join(map(str, names[:limit]))
    return f"{text}, and {len(names) - limit} more" if len(names) > limit else text
