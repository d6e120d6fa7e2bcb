"""Word times from Whisper's cross-attention, by dynamic time warping."""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from tokenizers.decoders import ByteLevel

from fpdetect.core.types import Word

MEDIAN_FILTER_FRAMES = 7
UNSPACED_LANGUAGES = ("zh", "ja", "th", "lo", "my", "yue")
"""In these languages, each token that completes a character is a word."""
OPENING_PUNCTUATION = "\"'“¿¡([{-"


def find_start_frames(attention: NDArray[np.float32]) -> list[int]:
    """Return the frame at which each token starts.

    Args:
        attention: The cross-attention of the alignment heads while each token was predicted, with
            shape `(heads, tokens, frames)`.
    """
    deviation = attention.std(axis=1, keepdims=True) + 1e-10
    standardized = (attention - attention.mean(axis=1, keepdims=True)) / deviation
    padding = ((0, 0), (0, 0), (MEDIAN_FILTER_FRAMES // 2,) * 2)
    windows = sliding_window_view(np.pad(standardized, padding, "reflect"), MEDIAN_FILTER_FRAMES, 2)
    scores = np.sort(windows)[..., MEDIAN_FILTER_FRAMES // 2].mean(axis=0, dtype=float)
    # totals[j] is the best score of a path that ends with the current token at frame j.
    frames = np.arange(scores.shape[1])
    totals = np.cumsum(scores[0])
    steps = []
    for row in scores[1:]:
        diagonal = np.concatenate([[-np.inf], totals[:-1]])
        cumulative = np.cumsum(row)
        entries = np.maximum(totals, diagonal) + row - cumulative
        best_entries = np.maximum.accumulate(entries)
        entry_frames = np.maximum.accumulate(np.where(entries == best_entries, frames, 0))
        steps.append((entry_frames, diagonal > totals))
        totals = best_entries + cumulative
    start_frames = []
    frame = len(frames) - 1
    for entry_frames, is_diagonal in reversed(steps):
        start_frames.append(int(entry_frames[frame]))
        frame = start_frames[-1] - int(is_diagonal[start_frames[-1]])
    return [0, *reversed(start_frames)]


def group_tokens(tokens: Sequence[str], times: Sequence[float], language: str | None) -> list[Word]:
    """Join tokens into words. Punctuation joins a neighboring word, and adds no time to it.

    Args:
        tokens: The tokens, as the byte-level vocabulary spells them.
        times: The start of each token, and then the end of the last.
        language: The language code.
    """
    decoder = ByteLevel()
    words: list[Word] = []
    start_index = 0
    for end_index in range(1, len(tokens) + 1):
        text = decoder.decode(list(tokens[start_index:end_index]))
        # A character has at most four bytes, each of which may be a token.
        if text.endswith("\ufffd") and end_index < min(start_index + 4, len(tokens)):
            continue
        word = Word(times[start_index], times[end_index], text)
        start_index = end_index
        is_spoken = any(map(str.isalnum, text))
        starts_word = text.startswith(" ") or (is_spoken and language in UNSPACED_LANGUAGES)
        if words and not words[-1].text.strip().strip(OPENING_PUNCTUATION):
            words[-1] = word._replace(text=words[-1].text + text)
        elif words and not starts_word:
            end = word.end if is_spoken else words[-1].end
            words[-1] = Word(words[-1].start, end, words[-1].text + text)
        else:
            words.append(word)
    return words
