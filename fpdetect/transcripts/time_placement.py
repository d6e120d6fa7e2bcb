"""Placing fillers in a transcript that has word times.

Recognizers stretch a word over a filler that they omit. Such a word is at one end of its interval:
the one that has more speech, or in doubt the one that is usual for the transcript's timing style.
"""

import bisect
import itertools
from collections.abc import Sequence

from fpdetect.core.types import Span
from fpdetect.transcripts.activity import SpeechActivity
from fpdetect.transcripts.document import Token
from fpdetect.transcripts.placement import (
    MAX_DISTANCE_SECONDS,
    InsertionCounts,
    attach_filler,
    measure_distance,
)
from fpdetect.transcripts.spelling import FillerSpelling
from fpdetect.transcripts.tracks import Track, TrackEntry
from fpdetect.transcripts.word_timing import estimate_timing_style, is_lexical

MIN_DURATION_SECONDS = 0.02
"""The least that trimming leaves of a word or a filler."""
WRITTEN_TOLERANCE_SECONDS = 0.3
"""A written filler this close to a detection is that detection, whatever lies between them."""
SAME_GAP_TOLERANCE_SECONDS = 2.0
"""The same, for a written filler that is between the same two words."""
BASE_WORD_SECONDS = 0.1
SECONDS_PER_LETTER = 0.06
"""The expected duration of a word."""
MIN_STRETCH_SECONDS = 0.15
"""A word that ends less far into a filler is not stretched over it."""


class _TrackEditor:
    """Finds positions in one track, and inserts fillers in time order."""

    def __init__(self, track: Track, spelling: FillerSpelling, activity: SpeechActivity) -> None:
        self.entries = track
        self.channel = track[0].segment.channel
        self._activity = activity
        self._is_filler = [spelling.is_filler(entry.token.text) for entry in track]
        self._claimed_indices: set[int] = set()
        self._last_filler_end = 0.0
        self._style = estimate_timing_style(track, activity)
        # Word times need not be monotonic, so the search keys are running extremes.
        self._max_ends = list(itertools.accumulate((entry.end for entry in track), max))
        starts = (entry.start for entry in reversed(track))
        self._min_starts = list(itertools.accumulate(starts, min))[::-1]

    def find_nearby(self, event: Span, tolerance: float) -> range:
        """Return the indices of the entries that may be within `tolerance` seconds of `event`."""
        start_index = bisect.bisect_right(self._max_ends, event.start - tolerance)
        end_index = bisect.bisect_left(self._min_starts, event.end + tolerance)
        return range(start_index, max(start_index, end_index))

    def compute_cost(self, event: Span) -> float | None:
        """Return how poorly `event` fits this track's speaker, or None if no word is near it."""
        distances = []
        overlap = 0.0
        for index in self.find_nearby(event, MAX_DISTANCE_SECONDS):
            entry = self.entries[index]
            if not self._is_filler[index]:
                distances.append(measure_distance(event, (entry.start, entry.end)))
                overlap += max(min(entry.end, event.end) - max(entry.start, event.start), 0.0)
        return min(distances) + overlap if distances else None

    def claim_overlapping_filler(self, event: Span) -> bool:
        """Return whether a written filler overlaps `event`, and reserve it for that event."""
        indices = [
            index
            for index in self.find_nearby(event, 0.0)
            if self._is_filler[index]
            and self.entries[index].start < event.end
            and event.start < self.entries[index].end
        ]
        self._claimed_indices.update(indices)
        return bool(indices)

    def claim_nearby_filler(self, event: Span) -> bool:
        """Return whether an unreserved written filler is `event` with inexact times."""
        gap = self.find_gap(event)
        for index in self.find_nearby(event, SAME_GAP_TOLERANCE_SECONDS):
            if self._is_filler[index] and index not in self._claimed_indices:
                entry = self.entries[index]
                distance = measure_distance(event, (entry.start, entry.end))
                if index in (gap - 1, gap) or distance <= WRITTEN_TOLERANCE_SECONDS:
                    self._claimed_indices.add(index)
                    return True
        return False

    def find_gap(self, event: Span) -> int:
        """Return the index of the first entry that is spoken after `event`."""
        overlapping = self.find_nearby(event, 0.0)
        following = (index for index in overlapping if self._follows(self.entries[index], event))
        return next(following, overlapping.stop)

    def _follows(self, entry: TrackEntry, event: Span) -> bool:
        """Return whether a word that overlaps `event` is spoken after it."""
        if event.start <= entry.start:
            return entry.start + entry.end > event.start + event.end
        if entry.end - event.start < min(MIN_STRETCH_SECONDS, event.duration / 2):
            return False
        measure_speech = self._activity.measure_speech
        duration = BASE_WORD_SECONDS + SECONDS_PER_LETTER * len(entry.token.text)
        start = entry.start + self._style.lag
        end = entry.end + self._style.lag
        before = measure_speech(start, min(start + duration, event.start))
        after = measure_speech(max(end - duration, event.end), end)
        return (after - before) / duration + self._style.bias > 0

    def coincides_with_word(self, event: Span) -> bool:
        """Return whether `event` is a word of the transcript, such as a lengthened "a"."""
        for index in self.find_nearby(event, 0.0):
            entry = self.entries[index]
            overlap = min(entry.end, event.end) - max(entry.start, event.start)
            is_covered = overlap >= 0.9 * (entry.end - entry.start)
            is_timed_word = entry.token.start is not None and is_lexical(entry.token.text)
            if is_timed_word and is_covered and overlap >= 0.6 * event.duration:
                return True
        return False

    def insert_filler(self, event: Span, text: str) -> bool:
        """Insert a filler and trim its neighbors. Return False if they leave it no time."""
        gap = self.find_gap(event)
        previous = self.entries[gap - 1] if gap else None
        following = self.entries[gap] if gap < len(self.entries) else None
        start = max(event.start, self._last_filler_end)
        end = event.end
        if previous:
            start = max(start, min(previous.start + MIN_DURATION_SECONDS, previous.end))
        if following:
            end = min(end, max(following.end - MIN_DURATION_SECONDS, following.start))
        start = round(start, 3)
        end = round(end, 3)
        if round(end - start, 3) < MIN_DURATION_SECONDS:
            return False
        if previous:
            _trim_entry(previous, previous.start, min(previous.end, start))
        if following:
            _trim_entry(following, max(following.start, end), following.end)
        filler = Token(text, start, end, score=event.score, is_inserted=True)
        neighbor = attach_filler(filler, previous, following)
        filler.speaker = neighbor.token.speaker
        if neighbor.token.start is not None and neighbor.segment.start is not None:
            segment_start, segment_end = neighbor.segment.get_interval()
            neighbor.segment.start = min(segment_start, start)
            neighbor.segment.end = max(segment_end, end)
        self._last_filler_end = end
        return True


def _trim_entry(entry: TrackEntry, start: float, end: float) -> None:
    """Shorten a word, and its segment if that starts or ends with the word."""
    token = entry.token
    if token.start is not None and (start, end) != token.get_interval():
        if token is entry.segment.tokens[0] and entry.segment.start == token.start:
            entry.segment.start = start
        if token is entry.segment.tokens[-1] and entry.segment.end == token.end:
            entry.segment.end = end
        token.start = start
        token.end = end
        token.is_trimmed = True
    entry.start = start
    entry.end = end


def place_by_times(
    tracks: Sequence[Track],
    events: Sequence[Span],
    activity: SpeechActivity,
    spelling: FillerSpelling,
) -> InsertionCounts:
    """Attach fillers to the tokens of `tracks`, and trim the tokens that overlap them.

    Args:
        tracks: The transcript, which is modified.
        events: The detected filled pauses, in time order.
        activity: The speech in the recording.
        spelling: How fillers are written.

    Returns:
        What became of the events.
    """
    editors = [_TrackEditor(track, spelling, activity) for track in tracks]
    unwritten = []
    for event in events:
        on_channel = [editor for editor in editors if editor.channel == event.channel]
        candidates = on_channel if event.channel and on_channel else editors
        if not any(editor.claim_overlapping_filler(event) for editor in candidates):
            unwritten.append((event, candidates))
    counts = InsertionCounts(already_written=len(events) - len(unwritten))
    for event, candidates in unwritten:
        if any(editor.claim_nearby_filler(event) for editor in candidates):
            counts += InsertionCounts(already_written=1)
            continue
        editor = _choose_editor(candidates, event)
        is_inserted = (
            editor is not None
            and not editor.coincides_with_word(event)
            and editor.insert_filler(event, spelling.spell_filler(event.type))
        )
        counts += InsertionCounts(inserted=int(is_inserted), skipped=int(not is_inserted))
    return counts


def _choose_editor(editors: Sequence[_TrackEditor], event: Span) -> _TrackEditor | None:
    costs = {editor: editor.compute_cost(event) for editor in editors}
    finite_costs = {editor: cost for editor, cost in costs.items() if cost is not None}
    return min(finite_costs, key=finite_costs.__getitem__, default=None)
