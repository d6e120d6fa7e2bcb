"""How filled pauses are spelled in each language."""

import re
from dataclasses import dataclass
from functools import cached_property

from fpdetect.core.words import normalize_token
from fpdetect.corpus.filler_words import get_filler_pattern
from fpdetect.errors import FpdetectError
from fpdetect.transcripts.languages import LANGUAGES


@dataclass(frozen=True)
class FillerSpelling:
    """Spells detected fillers, and recognizes those that a transcript already has.

    Attributes:
        language: The language code, or None if it is unknown.
        token: One spelling for every filler, instead of the language's.
    """

    language: str | None = None
    token: str | None = None

    def __post_init__(self) -> None:
        if self.token is not None and not (self.token.isprintable() and is_one_word(self.token)):
            raise FpdetectError(f"`token` must be one word with no spaces, got {self.token!r}")

    def spell_filler(self, filler_type: str | None) -> str:
        """Return the spelling of a filler whose `Span.type` is `filler_type`."""
        return self.token or self._get_spellings()[filler_type == "um"]

    def is_filler(self, text: str) -> bool:
        """Return whether the word `text` is a written filler."""
        word = normalize_token(text)
        is_spelled = text == self.token or word in self._get_spellings()
        return is_spelled or bool(self._pattern.fullmatch(word))

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        return get_filler_pattern(self.language)

    def _get_spellings(self) -> tuple[str, str]:
        return LANGUAGES.get(self.language or "en", LANGUAGES["en"]).spellings


def is_one_word(text: str) -> bool:
    """Return whether `text` is non-empty and has no white space."""
    return text.split() == [text]
