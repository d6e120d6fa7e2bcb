"""Excerpts: the intervals of audio that a page plays, each with the events to decide in it."""

import random
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from fpdetect.core.intervals import IntervalIndex
from fpdetect.reviewing.items import ReviewItem

CONTEXT_SECONDS = 1.5
MAX_EVENT_SECONDS = 10.0


@dataclass(frozen=True)
class Excerpt:
    """An interval of a clip's recording.

    Attributes:
        clip_index: The index in `ReviewCorpus.clips`.
        start: In seconds. Context may lie outside the clip's time range.
        end: In seconds. It may be past the end of the recording.
        targets: The events that the listener is asked to decide.
        channel: The only channel to play, if the event was detected in one of several.
    """

    clip_index: int
    start: float
    end: float
    targets: tuple[ReviewItem, ...]
    channel: int | None = None


class ItemIndex:
    """Looks up `items` by clip and time."""

    def __init__(self, items: Iterable[ReviewItem]) -> None:
        by_clip = defaultdict(list)
        for item in items:
            by_clip[item.clip_index].append((item.span.start, item.span.end, item))
        self._indices = {index: IntervalIndex(entries) for index, entries in by_clip.items()}

    def find_overlapping(self, clip_index: int, start: float, end: float) -> list[ReviewItem]:
        """Return the clip's items that overlap `(start, end)`, in time order."""
        if clip_index not in self._indices:
            return []
        return [item for _, _, item in self._indices[clip_index].find_overlapping(start, end)]


def create_event_excerpt(item: ReviewItem) -> Excerpt:
    """Return `item` with context on both sides. A long event is cut at `MAX_EVENT_SECONDS`."""
    span = item.span
    start = max(0.0, span.start - CONTEXT_SECONDS)
    end = min(span.end, span.start + MAX_EVENT_SECONDS) + CONTEXT_SECONDS
    return Excerpt(item.clip_index, round(start, 3), round(end, 3), (item,), span.channel)


def limit_items(items: Sequence[ReviewItem], limit: int, seed: int | None) -> list[ReviewItem]:
    """Return a random sample of `limit` items or, if `seed` is None, the least certain ones."""
    shuffled = random.Random(seed or 0).sample(items, len(items))
    if seed is None:
        shuffled.sort(key=_get_certainty)
    return shuffled[:limit]


def _get_certainty(item: ReviewItem) -> float:
    """An item with no score, such as a miss, is the least certain."""
    return 0.0 if item.span.score is None else abs(item.span.score - 0.5)
