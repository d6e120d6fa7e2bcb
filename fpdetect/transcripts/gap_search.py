"""Choosing the gap between two words in which a filler stands, from its aligned excerpt."""

import bisect
import itertools
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fpdetect.core.types import Span
from fpdetect.transcripts.activity import SpeechActivity
from fpdetect.transcripts.alignment import encode_words, score_gaps
from fpdetect.transcripts.excerpts import Excerpt
from fpdetect.transcripts.placement import MAX_DISTANCE_SECONDS
from fpdetect.transcripts.spelling import FillerSpelling
from fpdetect.transcripts.tracks import Track

CUE_TOLERANCE_SECONDS = 1.0
"""How far a cue's words may lie outside its times and still be searched."""
OUTSIDE_COST_PER_SECOND = 4.0
"""The cost of a gap whose cue does not contain the filler."""
ESTIMATE_COST_PER_SECOND = 1.0
MAX_ESTIMATE_COST = 3.0
"""The distance from a gap's estimated time only breaks ties, as between repeated words."""
LONG_PASSAGE_LETTERS = 1000
"""In text that has no times for this many letters, the search is bounded by earlier matches."""
MAX_LETTERS_PER_SECOND = 35
PASSAGE_RADIUS_WORDS = 5


@dataclass(frozen=True)
class GapMatch:
    """The best position for a filler in one track.

    Attributes:
        search: The track.
        gap: The index in `search.words` of the word that follows the filler.
        score: The position's log score.
        mismatch: See `GapScores.mismatch`.
        passage_margin: How much better it is than any position in another passage. It is infinite
            if the transcript's times already determine the passage.
    """

    search: "GapSearch"
    gap: int
    score: float
    mismatch: float
    passage_margin: float


class GapSearch:
    """The gaps of one track, searched for one filler after another in time order.

    Args:
        track: The transcript's track.
        spelling: Recognizes written fillers, which are not aligned.
        vocabulary: The index of each of the aligner's characters.
        activity: The speech in the recording.

    Attributes:
        words: The entries that are not fillers.
        written_counts: The number of written fillers in each gap.
        text: The words in the aligner's vocabulary.
    """

    def __init__(
        self,
        track: Track,
        spelling: FillerSpelling,
        vocabulary: Mapping[str, int],
        activity: SpeechActivity,
    ) -> None:
        self.words: Track = []
        self.written_counts = [0]
        for entry in track:
            if spelling.is_filler(entry.token.text):
                self.written_counts[-1] += 1
            else:
                self.words.append(entry)
                self.written_counts.append(0)
        self.text = encode_words([entry.token.text for entry in self.words], vocabulary)
        self._activity = activity
        self._starts = [entry.bounds[0] for entry in self.words]
        self._max_ends = list(itertools.accumulate((entry.bounds[1] for entry in self.words), max))
        self._times = np.array([(*entry.bounds, entry.start, entry.end) for entry in self.words])
        self._anchors: deque[tuple[float, int]] = deque(maxlen=3)
        self.reset_anchors()

    def reset_anchors(self) -> None:
        """Restart the search from the beginning of the recording."""
        self._anchors.clear()
        self._anchors.append((self._activity.start, 0))

    def add_anchor(self, event: Span, gap: int) -> None:
        """Record a reliable match, which bounds the search for later fillers."""
        self._anchors.append((event.start, gap))

    def is_near(self, event: Span) -> bool:
        """Return whether a word may lie within `MAX_DISTANCE_SECONDS` of `event`."""
        margin = MAX_DISTANCE_SECONDS
        return bool(self._find_words(event.start - margin, event.end + margin))

    def find_gap(
        self, event: Span, excerpt: Excerpt, frame_scores: NDArray[np.float32], center: range
    ) -> GapMatch:
        """Return the best position for `event`, given the aligner's output for its excerpt."""
        start, end = excerpt.interval
        words = self._find_words(start - CUE_TOLERANCE_SECONDS, end + CUE_TOLERANCE_SECONDS)
        offsets = self.text.word_offsets
        is_bounded = offsets[words.stop] - offsets[words.start] < LONG_PASSAGE_LETTERS
        if not is_bounded:
            words = self._limit_by_anchors(words, end)
        result = score_gaps(frame_scores, center, self.text, words)
        scores = result.scores - self._compute_time_costs(event, words)
        best_index = int(scores.argmax())
        best_score = float(scores[best_index])
        distances = abs(np.arange(len(scores)) - best_index)
        other_passages = scores[distances > (np.inf if is_bounded else PASSAGE_RADIUS_WORDS)]
        passage_margin = best_score - float(other_passages.max(initial=-np.inf))
        gap = words.start + best_index
        return GapMatch(self, gap, best_score, result.mismatch, passage_margin)

    def _find_words(self, start: float, end: float) -> range:
        end_index = bisect.bisect_right(self._starts, end)
        return range(min(bisect.bisect_left(self._max_ends, start), end_index), end_index)

    def _limit_by_anchors(self, words: range, end: float) -> range:
        """Search from the oldest anchor on, so that one wrong anchor does not derail the rest."""
        offsets = self.text.word_offsets
        time, gap = self._anchors[-1]
        max_letter_count = MAX_LETTERS_PER_SECOND * self._activity.measure_speech(time, end)
        limit = offsets[max(gap, words.start)] + max_letter_count + LONG_PASSAGE_LETTERS / 2
        end_index = min(int(np.searchsorted(offsets, limit)), words.stop)
        context_word_count = 30
        start_index = min(gap for _, gap in self._anchors) - context_word_count
        return range(min(max(start_index, words.start), end_index), end_index)

    def _compute_time_costs(self, event: Span, words: range) -> NDArray[np.float64]:
        """Return the cost of each gap's distance from `event`, by the transcript's own times."""
        gaps = np.arange(words.start, words.stop + 1)
        previous = self._times[np.maximum(gaps - 1, 0)]
        following = self._times[np.minimum(gaps, len(self.words) - 1)]
        outside = np.maximum(previous[:, 0] - event.end, event.start - following[:, 1]).clip(0)
        distance = np.maximum(previous[:, 3] - event.end, event.start - following[:, 2]).clip(0)
        estimate_costs = np.minimum(ESTIMATE_COST_PER_SECOND * distance, MAX_ESTIMATE_COST)
        return OUTSIDE_COST_PER_SECOND * outside + estimate_costs
