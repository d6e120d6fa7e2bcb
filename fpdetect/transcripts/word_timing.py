"""How a transcript's word times relate to the pauses in its recording."""

import itertools
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fpdetect.core import grid
from fpdetect.transcripts.activity import SpeechActivity
from fpdetect.transcripts.tracks import Track

MIN_PAUSE_FRAMES = 15
BOUNDARY_TOLERANCE_SECONDS = 0.07
MIN_COINCIDENCE = 0.4
"""The fraction of pauses that must agree with word boundaries, to be more than chance."""

_NON_LEXICAL = re.compile(r"[<\[({].*|sil|sp|spn|pau|\W*", re.IGNORECASE | re.DOTALL)


class TimingStyle(NamedTuple):
    """Where a stretched word is spoken, relative to its times.

    Attributes:
        lag: The seconds by which the speech is later than the times.
        bias: Up to 1 if a word usually includes the pause before it, down to -1 if that after it.
    """

    lag: float
    bias: float


WHISPER_STYLE = TimingStyle(lag=0.15, bias=0.5)
"""Whisper starts a word shortly before the previous one ends, whatever lies between them."""


def is_lexical(text: str) -> bool:
    """Return whether `text` is a word, and not an aligner's symbol for a pause or a noise."""
    return not _NON_LEXICAL.fullmatch(text)


def estimate_timing_style(track: Track, activity: SpeechActivity) -> TimingStyle:
    """Compare word boundaries with the pauses, which include the detected fillers.

    Args:
        track: The timed words.
        activity: The speech in the recording.

    Returns:
        `WHISPER_STYLE`, unless words start at the ends or the midpoints of pauses.
    """
    runs = grid.find_runs(activity.weights < 0.5)
    pauses = activity.start + runs[runs[:, 1] - runs[:, 0] >= MIN_PAUSE_FRAMES] / grid.FRAME_RATE
    starts = np.sort([entry.start for entry in track])
    ends = np.sort([entry.end for entry in track])
    pauses = pauses[(pauses[:, 0] > starts[0]) & (pauses[:, 1] < ends[-1])]
    onset_fraction = _measure_coincidence(pauses[:, 1], starts)
    offset_fraction = _measure_coincidence(pauses[:, 0], ends)
    if _measure_coincidence(pauses.mean(axis=1), starts) >= MIN_COINCIDENCE:
        return TimingStyle(0.0, 0.0)
    if onset_fraction < max(MIN_COINCIDENCE, offset_fraction - 0.15):
        return WHISPER_STYLE
    return TimingStyle(0.0, float(np.clip(3 * (offset_fraction - onset_fraction), -1, 0)))


def _measure_coincidence(times: np.ndarray, boundaries: np.ndarray) -> float:
    """Return the fraction of `times` that are near one of the sorted `boundaries`."""
    start_indices = np.searchsorted(boundaries, times - BOUNDARY_TOLERANCE_SECONDS)
    end_indices = np.searchsorted(boundaries, times + BOUNDARY_TOLERANCE_SECONDS)
    return float((start_indices < end_indices).sum() / max(len(times), 1))


def find_timing_mismatch(tracks: Sequence[Track], activity: SpeechActivity) -> str | None:
    """Test whether word times belong to a recording, with no recognizer.

    The words of a matching transcript avoid the recording's silences. Those of another recording
    fall into them as often as they do when the times are rotated by an arbitrary amount.

    Args:
        tracks: The transcript.
        activity: The speech in the recording.

    Returns:
        The evidence of a mismatch, or None if there is none, or too little silence to tell.
    """
    padding_frames = 3
    min_expected_count = 12
    max_ratio = 0.7
    frame_ranges = [
        (activity.to_frame(entry.start), activity.to_frame(entry.end))
        for entry in itertools.chain(*tracks)
        if entry.token.start is not None
        and is_lexical(entry.token.text)
        and activity.start <= entry.start < entry.end <= activity.end
    ]
    if not frame_ranges:
        return None
    starts, ends = np.array(frame_ranges).T
    frame_count = len(activity.is_silent)
    sound_counts = np.concatenate([[0], np.cumsum(np.tile(~activity.is_silent, 2))])

    def count_silent_words(shift: int) -> int:
        first_frames = (starts - padding_frames + shift) % frame_count
        lengths = np.minimum(ends - starts + 2 * padding_frames, frame_count)
        return int((sound_counts[first_frames + lengths] == sound_counts[first_frames]).sum())

    shifts = np.linspace(0, frame_count, 22, dtype=int)[1:-1]
    expected_count = np.mean([count_silent_words(shift) for shift in shifts])
    silent_count = count_silent_words(0)
    if expected_count >= min_expected_count and silent_count > max_ratio * expected_count:
        return f"{silent_count} of its {len(starts)} words are timed where the audio is silent"
    return None
