"""Which words of a transcript are filled pauses, by language."""

import re
from functools import lru_cache

from fpdetect.core.languages import normalize_language
from fpdetect.core.types import FILLER_WORDS

AMBIGUOUS_SPELLINGS = ("er", "um")
"""Spellings of English fillers that are common words in other languages."""

_OTHER_SPELLINGS = r"[øö]+h+m*|э(?:-?э)*м*"
_HOMOGRAPHS = {
    "de gsw": "er|um|eh",
    "is fo lb": "er|um",
    "nl af fy tr cy da no nb nn sv": "er",
    "pt gl hr sr bs sl cs sk": "um",
}


@lru_cache(maxsize=256)
def get_filler_pattern(language: str | None) -> re.Pattern[str]:
    """Return the pattern that a word from `normalize_token` fully matches if it is a filler.

    Args:
        language: A code such as "de", "deu" or "de-AT", or an English name. Words of that
            language that are spelled like fillers, such as German "er" and "um", do not match.
    """
    code = normalize_language(language)
    exclusion = ""
    for codes, homographs in _HOMOGRAPHS.items():
        if code in codes.split():
            exclusion = f"(?!(?:{homographs})$)"
    return re.compile(f"{exclusion}(?:{FILLER_WORDS}|{_OTHER_SPELLINGS})")
