"""The events that a listener can decide, with identifiers that survive moving the corpus."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Literal

from fpdetect.core.types import Clip, Span, get_labels
from fpdetect.evaluation.clip_scoring import split_by_label
from fpdetect.evaluation.counts import list_errors
from fpdetect.utils.files import canonicalize_path
from fpdetect.utils.hashing import hash_values

Kind = Literal["event", "candidate", "false_alarm", "miss", "gold", "added", "split"]
"""An "event" is a span of the manifest, and a "candidate" a suggestion that is not in it. Against
gold, a span is a "false_alarm", a "miss", or "gold" if both sides have it. The listener creates
"added" and "split" events."""

ID_LENGTH = 16


@dataclass(frozen=True)
class ReviewItem:
    """An event on the review page.

    Attributes:
        id: A hash of the recording's name, the clip's time range, the span and the kind.
        clip_index: The index in `ReviewCorpus.clips`.
        span: The event, clipped to the clip's time range.
        kind: Where the event comes from.
    """

    id: str
    clip_index: int
    span: Span
    kind: Kind


class ReviewCorpus:
    """The clips under review, with the names by which decisions files refer to them.

    Attributes:
        clips: The clips that decisions correct: the gold, if there is any.
        recording_names: Each clip's path from the directory that holds all the recordings.
        clip_ids: A hash of each clip's recording name, channel and time range.
    """

    def __init__(self, clips: Sequence[Clip]) -> None:
        self.clips = clips
        paths = [canonicalize_path(clip.audio).parts for clip in clips]
        # Unlike `os.path.commonpath`, this accepts paths on different Windows drives.
        levels = zip(*{parts[:-1] for parts in paths}, strict=False)
        root_length = len(list(takewhile(lambda names: len(set(names)) == 1, levels)))
        self.recording_names = ["/".join(parts[root_length:]) for parts in paths]
        self.clip_ids = [self._hash_clip(clip_index) for clip_index in range(len(clips))]

    def create_item(self, clip_index: int, span: Span, kind: Kind) -> ReviewItem:
        """Return the item for `span` in the clip at `clip_index`."""
        item_id = self._hash_clip(clip_index, span.start, span.end, span.label, kind)
        return ReviewItem(item_id, clip_index, span, kind)

    def _hash_clip(self, clip_index: int, *values: object) -> str:
        """Stored decisions files hold these hashes, so the hashed values must not change."""
        clip = self.clips[clip_index]
        name = self.recording_names[clip_index]
        return hash_values(name, clip.channel, clip.start, clip.end, *values)[:ID_LENGTH]


def list_events(corpus: ReviewCorpus) -> list[ReviewItem]:
    """Return an "event" item for each distinct span of `corpus`."""
    return _deduplicate_items(
        corpus.create_item(clip_index, span, "event")
        for clip_index, clip in enumerate(corpus.clips)
        for span in clip.get_spans_in_range()
    )


def list_disagreements(corpus: ReviewCorpus, predictions: dict[int, Clip]) -> list[ReviewItem]:
    """Return the false alarms and misses, and the remaining gold spans as context.

    Args:
        corpus: The gold clips.
        predictions: The predicted clip for each annotated gold clip's index.
    """
    items = []
    for clip_index, prediction in predictions.items():
        reference = corpus.clips[clip_index]
        labels = get_labels([reference, prediction])
        errors = [
            span
            for labeled_clip in split_by_label(reference, prediction.spans or (), labels)
            for span in list_errors(labeled_clip, labeled_clip.match("one-to-one"))
        ]
        missed_keys = set()
        for span in sorted(errors, key=lambda span: span.start):
            is_miss = (span.fields or {})["error"] == "miss"
            items.append(corpus.create_item(clip_index, span, "miss" if is_miss else "false_alarm"))
            if is_miss:
                missed_keys.add((span.start, span.end, span.label))
        for span in reference.get_spans_in_range():
            if (span.start, span.end, span.label) not in missed_keys:
                items.append(corpus.create_item(clip_index, span, "gold"))
    return _deduplicate_items(items)


def _deduplicate_items(items: Iterable[ReviewItem]) -> list[ReviewItem]:
    return list({item.id: item for item in items}.values())
