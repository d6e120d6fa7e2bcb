"""Encoding of timed words as the two token sequences that the text heads read."""

import math
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from fpdetect.core.types import Clip, Word
from fpdetect.core.words import WordIndex, normalize_token
from fpdetect.errors import FpdetectError

PADDING_ID = 0
SILENCE_ID = 1
UNKNOWN_ID = 2
SPECIAL_TOKEN_COUNT = 3
CELL_SECONDS = 0.05
"""The resolution of the temporal grid."""


def build_vocabulary(words: Iterable[str]) -> dict[str, int]:
    """Return the token id of each word of a text head's `config.vocabulary`."""
    return {word: token_id for token_id, word in enumerate(words, SPECIAL_TOKEN_COUNT)}


def get_required_words(clip: Clip, excluded_pattern: str) -> WordIndex:
    """Return the words of `clip` that do not match `excluded_pattern`.

    Raises:
        FpdetectError: The clip has no transcript.
    """
    words = WordIndex(clip, excluded_pattern)
    if not words.has_transcript:
        raise FpdetectError(f"{clip.name}: the clip has no words; `fpdetect transcribe` adds them")
    return words


def build_temporal_grid(words: Sequence[Word], start: float, end: float) -> list[int | None]:
    """Assign a word to each 50 ms cell of an interval.

    Args:
        words: The words that overlap the interval.
        start: Its start in seconds.
        end: Its end in seconds.

    Returns:
        For each cell, the index of the word that overlaps it the most, or None for silence.
    """
    cell_count = max(1, math.ceil(round((end - start) / CELL_SECONDS, 6)))
    word_indices: list[int | None] = [None] * cell_count
    best_overlaps = [-1.0] * cell_count
    for index, word in enumerate(words):
        word_start = round((word.start - start) / CELL_SECONDS, 6)
        word_end = round((word.end - start) / CELL_SECONDS, 6)
        start_cell = math.floor(word_start)
        end_cell = max(math.ceil(word_end), start_cell + 1)
        for cell in range(max(start_cell, 0), min(end_cell, cell_count)):
            overlap = min(word_end, cell + 1) - max(word_start, cell)
            if overlap > best_overlaps[cell]:
                word_indices[cell] = index
                best_overlaps[cell] = overlap
    return word_indices


def encode_words(
    words: WordIndex, start: float, end: float, vocabulary: Mapping[str, int]
) -> dict[str, NDArray[np.int64]]:
    """Encode the words of an interval.

    Args:
        words: The clip's words.
        start: The start of the interval in seconds.
        end: Its end in seconds.
        vocabulary: The result of `build_vocabulary`.

    Returns:
        Under "words" an id for each word, or one silence; under "temporal" one for each 50 ms.
    """
    overlapping = words.find_overlapping(start, end)
    word_ids = [vocabulary.get(normalize_token(word.text), UNKNOWN_ID) for word in overlapping]
    cell_ids = [
        SILENCE_ID if index is None else word_ids[index]
        for index in build_temporal_grid(overlapping, start, end)
    ]
    return {
        "words": np.array(word_ids or [SILENCE_ID], np.int64),
        "temporal": np.array(cell_ids, np.int64),
    }
