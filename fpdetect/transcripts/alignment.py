"""CTC alignment of a short excerpt to any part of a transcript.

The excerpt starts and ends anywhere in the text, and is centered on a filler. For each gap between
two words, the score is that of the best CTC path that is in the gap at the excerpt's center.
"""

import unicodedata
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

MAX_FRAME_COST = 6.0
"""Caps the cost of a frame, so that a misrecognized or untranscribed letter is one edit."""
WILDCARD_COST = 3.0
"""The cost of each letter that a numeral or another unspellable word absorbs."""
WILDCARD = -1
BLANK = -2


@dataclass(frozen=True)
class EncodedText:
    """Words as a sequence of vocabulary indices.

    Attributes:
        labels: A vocabulary index or `WILDCARD` for each letter.
        word_offsets: The index in `labels` of each word's first letter, and then its length.
    """

    labels: NDArray[np.intp]
    word_offsets: NDArray[np.intp]


@dataclass(frozen=True)
class GapScores:
    """The result of aligning an excerpt.

    Attributes:
        scores: The log score of each gap, at most 0.
        mismatch: From 0, if the text explains every recognized letter, to 1 if it explains none.
    """

    scores: NDArray[np.float32]
    mismatch: float


def encode_words(words: Sequence[str], vocabulary: Mapping[str, int]) -> EncodedText:
    """Spell words in a CTC model's vocabulary.

    Args:
        words: The words.
        vocabulary: The index of each of the model's characters.

    Returns:
        At least one label for each word. Punctuation is dropped, and a run of digits or unknown
        letters is one wildcard.
    """
    labels: list[int] = []
    word_offsets = [0]
    for word in words:
        word_labels: list[int] = []
        for character in filter(str.isalnum, unicodedata.normalize("NFC", word)):
            base = unicodedata.normalize("NFKD", character)[0]
            spellings = (character.lower(), character.upper(), base.lower(), base.upper())
            label = next((vocabulary[key] for key in spellings if key in vocabulary), WILDCARD)
            if label != WILDCARD or word_labels[-1:] != [WILDCARD]:
                word_labels.append(label)
        labels += word_labels or [WILDCARD]
        word_offsets.append(len(labels))
    return EncodedText(np.array(labels, np.intp), np.array(word_offsets, np.intp))


def compute_frame_scores(
    logits: NDArray[np.float32], blank_indices: Collection[int]
) -> NDArray[np.float32]:
    """Convert a CTC model's output to the scores that `score_gaps` takes.

    Args:
        logits: Shape `(frames, vocabulary)`.
        blank_indices: The blank and the word delimiter, which are treated alike.

    Returns:
        Shape `(frames, vocabulary + 2)`: log probabilities relative to each frame's best label.
        The last two columns are those of `BLANK` and `WILDCARD`.
    """
    scores = np.maximum(logits - logits.max(axis=1, keepdims=True), -MAX_FRAME_COST)
    blank_scores = scores[:, list(blank_indices)].max(axis=1)
    return np.column_stack([scores, blank_scores, np.maximum(blank_scores, -WILDCARD_COST)])


def score_gaps(
    frame_scores: NDArray[np.float32], center: range, text: EncodedText, words: range
) -> GapScores:
    """Score each position at which a filler may stand among some words.

    Args:
        frame_scores: The result of `compute_frame_scores` for the excerpt.
        center: The frames at which the filler was cut from the excerpt. Not empty.
        text: The transcript.
        words: The indices of the words to search.

    Returns:
        A score for the gap before each of `words`, and one for the gap after the last.
    """
    offsets = text.word_offsets[words.start : words.stop + 1]
    states = np.full(2 * (offsets[-1] - offsets[0]) + 1, BLANK)
    states[1::2] = text.labels[offsets[0] : offsets[-1]]
    forward = _run_viterbi(frame_scores[: center.stop], states, len(center))
    backward = _run_viterbi(frame_scores[center.start :][::-1], states[::-1], len(center))
    # Both passes include the frame at which they meet.
    totals = forward + backward[::-1, ::-1] - frame_scores[center.start : center.stop][:, states]
    state_scores = totals.max(axis=0)
    blank_path_score = min(float(frame_scores[:, BLANK].sum()), -MAX_FRAME_COST)
    mismatch = float(state_scores.max()) / blank_path_score
    return GapScores(state_scores[2 * (offsets - offsets[0])], mismatch)


def _run_viterbi(
    frame_scores: NDArray[np.float32], states: NDArray[np.intp], kept_count: int
) -> NDArray[np.float32]:
    """Return the best score of a path from any state to each state, at each of the last frames.

    `states` alternates blanks and letters. A path may stay, advance by one, or skip a blank.
    """
    scores = np.zeros(len(states), np.float32)
    kept = []
    for index, frame in enumerate(frame_scores):
        best = scores.copy()
        np.maximum(best[1:], scores[:-1], out=best[1:])
        np.maximum(best[3::2], scores[1:-2:2], out=best[3::2])
        scores = best + frame[states]
        if index >= len(frame_scores) - kept_count:
            kept.append(scores)
    return np.array(kept)
