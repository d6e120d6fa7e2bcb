"""Attribution of a clip's events, words and time to speakers."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

from fpdetect.core.intervals import Timeline, TurnIndex
from fpdetect.core.types import Clip, Interval, Span, Word
from fpdetect.corpus.identity import get_speaker_names

MAX_WORD_GAP_SECONDS = 2.0
"""An event between two words of one speaker that are at most this far apart is that speaker's."""
MAX_TURN_DISTANCE_SECONDS = 1.0
"""An event outside every turn belongs to the nearest turn within this distance."""


class SpeakerResolver:
    """Finds who speaks in `clip`.

    Attributes:
        clip: The clip.
        names: Every speaker that the clip names.
        ignored: The union of its `ignore` intervals.
    """

    def __init__(self, clip: Clip) -> None:
        self.clip = clip
        self.names = get_speaker_names(clip)
        self.ignored = Timeline(clip.ignore)
        self._turns = TurnIndex(clip.turns)

    def get_events(self) -> list[Span]:
        """Return the spans in the clip's time range and outside `ignore`, in time order."""
        return [span for span in self.clip.get_spans_in_range() if not self.is_ignored(span)]

    def is_ignored(self, item: Span | Word) -> bool:
        """Return whether the midpoint of `item` is in an `ignore` interval."""
        midpoint = (item.start + item.end) / 2
        return self.ignored.overlaps(midpoint, midpoint)

    def find_speaker(self, item: Span | Word) -> str | None:
        """Return the speaker of an event or a word, or None if it is unknown.

        In order of precedence it is the item's own, that of the turn that overlaps it the longest,
        that of the words around it, that of a nearby turn, the clip's, or a name for the channel.
        """
        return (
            item.speaker
            or self._turns.find_speaker(item.start, item.end)
            or self._word_runs.find_speaker(item.start, item.end)
            or self._find_nearest_speaker(item)
            or self._get_default_speaker(getattr(item, "channel", None))
        )

    def is_ambiguous(self, span: Span) -> bool:
        """Return whether `span` names no speaker, and lies wholly in the turns of several."""
        turns = self._turns.find_overlapping(span.start, span.end)
        speakers = {name for start, end, name in turns if start <= span.start and span.end <= end}
        return not span.speaker and len(speakers) > 1

    def get_speakers(self) -> list[str | None]:
        """Return `names`, or if there are none, the name of the clip's channel or None."""
        return [*self.names] or [self._get_default_speaker(None)]

    def get_speaking_time(self, speaker: str | None) -> list[Interval] | None:
        """Return a speaker's turns, or the time range if it is theirs alone. None is unknown."""
        if self._turns.items:
            return self._turns_by_speaker.get(speaker)
        is_only_speaker = self.get_speakers() == [speaker] and speaker in (None, self.clip.speaker)
        return [self.clip.time_range] if is_only_speaker else None

    @cached_property
    def _turns_by_speaker(self) -> dict[str | None, list[Interval]]:
        intervals: dict[str | None, list[Interval]] = {}
        for start, end, speaker in self._turns.items:
            intervals.setdefault(speaker, []).append((start, end))
        return intervals

    @cached_property
    def _word_runs(self) -> TurnIndex:
        return TurnIndex(_merge_word_runs(self.clip.words or ()))

    def _find_nearest_speaker(self, item: Span | Word) -> str | None:
        turns = self._turns.find_overlapping(
            item.start - MAX_TURN_DISTANCE_SECONDS, item.end + MAX_TURN_DISTANCE_SECONDS
        )
        distances = [(max(start - item.end, item.start - end), name) for start, end, name in turns]
        return min(distances)[1] if distances else None

    def _get_default_speaker(self, channel: int | None) -> str | None:
        if self.clip.speaker:
            return self.clip.speaker
        channel = self.clip.channel or channel
        return f"{self.clip.audio.stem} channel {channel}" if channel and not self.names else None


def _merge_word_runs(words: Iterable[Word]) -> list[tuple[float, float, str]]:
    """Return each speaker's words as turns, merged across short gaps."""
    runs_by_speaker: dict[str, list[Interval]] = defaultdict(list)
    for word in words:
        if not word.speaker:
            continue
        runs = runs_by_speaker[word.speaker]
        if runs and word.start - runs[-1][1] <= MAX_WORD_GAP_SECONDS:
            runs[-1] = runs[-1][0], max(runs[-1][1], word.end)
        else:
            runs.append((word.start, word.end))
    return [(*run, speaker) for speaker, runs in runs_by_speaker.items() for run in runs]
