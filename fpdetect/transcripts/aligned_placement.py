"""Placing fillers in a transcript that has no word times, by aligning the speech around each."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from fpdetect import audio
from fpdetect.core import grid
from fpdetect.core.types import Clip, Span
from fpdetect.transcripts.activity import SpeechActivity
from fpdetect.transcripts.alignment import WILDCARD, compute_frame_scores
from fpdetect.transcripts.document import Token
from fpdetect.transcripts.excerpts import Excerpt, Surroundings, iterate_surroundings
from fpdetect.transcripts.gap_search import GapMatch, GapSearch
from fpdetect.transcripts.placement import InsertionCounts, TranscriptMismatchError, attach_filler
from fpdetect.transcripts.spelling import FillerSpelling
from fpdetect.transcripts.tracks import Track
from fpdetect.utils.concurrency import map_ordered
from fpdetect.utils.progress import create_progress_bar

CONTEXT_SECONDS = (0.8, 2.0)
"""Speech on each side of a filler. The longer is aligned if the shorter cannot locate the passage.

Between neighboring gaps, the longer context decides no better.
"""
MIN_MARGIN = 4.0
"""A match with a lower `passage_margin` is discarded."""
MIN_PASSAGE_MARGIN = 10.0
"""The `passage_margin` of a conclusive match, which also bounds the search for later fillers."""
MAX_MISMATCH = 0.5
"""Above this, an excerpt does not fit the text."""
MAX_CONSECUTIVE_MISMATCHES = 15
MIN_EXCERPT_COUNT = 5
"""With fewer detections, other speech is aligned as well, to check that the transcript fits."""
CENTER_TOLERANCE_SECONDS = 0.06
MIN_EXCERPT_SAMPLES = grid.SAMPLE_RATE // 10


class Aligner(Protocol):
    """What placement needs of a CTC model. `ctc.CtcModel` documents the members."""

    vocabulary: Mapping[str, int]
    blank_indices: Sequence[int]

    def compute_logits(self, samples: audio.Samples) -> NDArray[np.float32]:
        """Return the logits of 16 kHz `samples`, with shape `(frames, vocabulary)`."""


@dataclass(frozen=True)
class _ScoredExcerpt:
    excerpt: Excerpt
    frame_scores: NDArray[np.float32]
    center: range


def place_by_alignment(
    tracks: Sequence[Track],
    events: Sequence[Span],
    activity: SpeechActivity,
    spelling: FillerSpelling,
    clip: Clip,
    aligner: Aligner,
    jobs: int,
) -> InsertionCounts:
    """Attach fillers to the tokens of `tracks`. No time in the transcript changes.

    Args:
        tracks: The transcript, which is modified.
        events: The detected filled pauses, in time order.
        activity: The speech in the recording.
        spelling: How fillers are written.
        clip: The audio.
        aligner: The CTC model.
        jobs: The number of threads that run it.

    Returns:
        What became of the events.

    Raises:
        TranscriptMismatchError: The speech does not match the text.
    """
    searches = [GapSearch(track, spelling, aligner.vocabulary, activity) for track in tracks]
    searches = [search for search in searches if search.words]
    if searches and np.mean(np.concatenate([s.text.labels for s in searches]) == WILDCARD) > 0.5:
        raise TranscriptMismatchError("the aligner lacks the letters of most of its words")
    near_events = [event for event in events if any(s.is_near(event) for s in searches)]
    probes = _choose_probes(searches, activity, MIN_EXCERPT_COUNT - len(near_events))
    matches = dict(_match_events([*near_events, *probes], searches, activity, clip, aligner, jobs))
    placed = [
        (event, matches[event])
        for event in near_events
        if matches[event].passage_margin >= MIN_MARGIN
    ]
    # An exact position has priority over an adjacent one, so that a second run changes nothing.
    unwritten = [pair for pair in placed if not _claim_written_filler(pair[1], [0])]
    unwritten = [pair for pair in unwritten if not _claim_written_filler(pair[1], [-1, 1])]
    for event, match in unwritten:
        words = match.search.words
        text = spelling.spell_filler(event.type)
        attach_filler(
            Token(text, event.start, event.end, score=event.score, is_inserted=True),
            words[match.gap - 1] if match.gap else None,
            words[match.gap] if match.gap < len(words) else None,
        )
    return InsertionCounts(len(unwritten), len(placed) - len(unwritten), len(events) - len(placed))


def _choose_probes(
    searches: Sequence[GapSearch], activity: SpeechActivity, count: int
) -> list[Span]:
    """Return up to `count` instants that are evenly spread over the transcribed speech."""
    is_transcribed = np.zeros(len(activity.weights), bool)
    for start, end in {entry.bounds for search in searches for entry in search.words}:
        is_transcribed[activity.to_frame(start) : activity.to_frame(end)] = True
    frames = np.flatnonzero(is_transcribed & (activity.weights > 0.5))
    count = min(count, -(-len(frames) // (3 * grid.FRAME_RATE)))
    indices = [len(frames) * (2 * index + 1) // (2 * count) for index in range(count)]
    times = [grid.frame_to_seconds(int(frames[index]), activity.start) for index in indices]
    return [Span(time, time, "probe") for time in times]


def _match_events(
    events: Sequence[Span],
    searches: Sequence[GapSearch],
    activity: SpeechActivity,
    clip: Clip,
    aligner: Aligner,
    jobs: int,
) -> Iterator[tuple[Span, GapMatch]]:
    """Yield each event with its best position, and stop early if the text does not fit."""

    def score_short_excerpt(surroundings: Surroundings) -> tuple[Surroundings, _ScoredExcerpt]:
        return surroundings, _score_excerpt(surroundings, CONTEXT_SECONDS[0], aligner)

    is_mismatch: list[bool] = []
    ordered_events = sorted(events, key=lambda event: (event.channel or 0, event.start))
    with ThreadPoolExecutor(jobs) as pool, create_progress_bar("aligning", len(events)) as bar:
        for channel, group in itertools.groupby(ordered_events, lambda event: event.channel):
            for search in searches:
                search.reset_anchors()
            blocks = audio.stream_clip(replace(clip, channel=channel or clip.channel))
            windows = iterate_surroundings(blocks, list(group), activity)
            for surroundings, scored in map_ordered(pool, score_short_excerpt, windows, 2 * jobs):
                event = surroundings.event
                match = _find_best_gap(searches, event, scored)
                if not _is_conclusive(match, event):
                    scored = _score_excerpt(surroundings, CONTEXT_SECONDS[1], aligner)
                    match = _find_best_gap(searches, event, scored)
                is_mismatch.append(match.mismatch > MAX_MISMATCH)
                if not is_mismatch[-1] and match.passage_margin >= MIN_PASSAGE_MARGIN:
                    match.search.add_anchor(event, match.gap)
                if sum(is_mismatch[-MAX_CONSECUTIVE_MISMATCHES:]) == MAX_CONSECUTIVE_MISMATCHES:
                    raise TranscriptMismatchError(
                        f"none of the {MAX_CONSECUTIVE_MISMATCHES} aligned passages up to "
                        f"{event.end:.0f} s matches the text"
                    )
                bar.update()
                yield event, match
    if 2 * sum(is_mismatch) > len(is_mismatch):
        raise TranscriptMismatchError(
            f"{sum(is_mismatch)} of {len(is_mismatch)} aligned passages do not match the text"
        )


def _score_excerpt(surroundings: Surroundings, seconds: float, aligner: Aligner) -> _ScoredExcerpt:
    excerpt = surroundings.cut_excerpt(seconds)
    if len(excerpt.samples) < MIN_EXCERPT_SAMPLES:
        # With no speech nearby, one uninformative frame leaves the choice to the cue times.
        logits = np.zeros((1, max(aligner.vocabulary.values()) + 1), np.float32)
        return _ScoredExcerpt(excerpt, compute_frame_scores(logits, [0]), range(1))
    logits = aligner.compute_logits(excerpt.samples)
    frame_rate = len(logits) * grid.SAMPLE_RATE / len(excerpt.samples)
    tolerance = round(CENTER_TOLERANCE_SECONDS * frame_rate)
    center = min(round(excerpt.center * len(logits)), len(logits) - 1)
    frames = range(max(center - tolerance, 0), min(center + tolerance + 1, len(logits)))
    return _ScoredExcerpt(excerpt, compute_frame_scores(logits, aligner.blank_indices), frames)


def _find_best_gap(searches: Sequence[GapSearch], event: Span, scored: _ScoredExcerpt) -> GapMatch:
    matches = [
        search.find_gap(event, scored.excerpt, scored.frame_scores, scored.center)
        for search in searches
        if search.is_near(event)
    ]
    return max(matches, key=lambda match: match.score)


def _is_conclusive(match: GapMatch, event: Span) -> bool:
    is_probe = event.start == event.end
    is_located = match.passage_margin >= MIN_PASSAGE_MARGIN
    return is_located and match.mismatch <= MAX_MISMATCH and not is_probe


def _claim_written_filler(match: GapMatch, gap_offsets: Sequence[int]) -> bool:
    """Return whether a gap near `match` has a written filler that no other event has claimed."""
    counts = match.search.written_counts
    for gap in (match.gap + offset for offset in gap_offsets):
        if 0 <= gap < len(counts) and counts[gap]:
            counts[gap] -= 1
            return True
    return False
