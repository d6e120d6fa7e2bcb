"""Lookup and normalization of a clip's timed words."""

import re
import unicodedata

from fpdetect.core.intervals import IntervalIndex
from fpdetect.core.types import Clip, Word


class WordIndex(IntervalIndex[Word]):
    """The words of `clip`, without punctuation tokens and words that match `excluded_pattern`.

    Attributes:
        has_transcript: Whether the clip has a `words` field at all.
    """

    def __init__(self, clip: Clip, excluded_pattern: str = "") -> None:
        words = clip.words
        self.has_transcript = words is not None
        pattern = re.compile(excluded_pattern)
        tokens = ((word, normalize_token(word.text)) for word in words or ())
        super().__init__(word for word, token in tokens if token and not pattern.fullmatch(token))


def normalize_token(text: str) -> str:
    """Return a word in NFC and lower case, without leading and trailing punctuation."""
    text = unicodedata.normalize("NFC", text).lower()
    indices = [index for index, char in enumerate(text) if unicodedata.category(char)[0] in "LMN"]
    return text[indices[0] : indices[-1] + 1] if indices else ""
