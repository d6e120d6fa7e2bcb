"""What insertion knows about each language: its filler spellings and aligner."""

from typing import NamedTuple


class Language(NamedTuple):
    """A language.

    Attributes:
        spellings: The usual spelling of the oral and of the nasal filler.
        aligner: A CTC model on the Hub, if one is known.
    """

    spellings: tuple[str, str]
    aligner: str | None = None


_XLSR = "jonatasgrosman/wav2vec2-large-xlsr-53"
LANGUAGES = {
    "bs": Language(("eee", "eem")),
    "cs": Language(("eee", "ehm"), "comodoro/wav2vec2-xls-r-300m-cs-250"),
    "da": Language(("øh", "øhm")),
    "de": Language(("äh", "ähm"), f"{_XLSR}-german"),
    "en": Language(("uh", "um"), "facebook/wav2vec2-base-960h"),
    "es": Language(("eh", "em"), f"{_XLSR}-spanish"),
    "fr": Language(("euh", "euh"), f"{_XLSR}-french"),
    "hr": Language(("eee", "eem"), "classla/wav2vec2-xls-r-parlaspeech-hr"),
    "it": Language(("eh", "ehm"), f"{_XLSR}-italian"),
    "nl": Language(("uh", "uhm"), f"{_XLSR}-dutch"),
    "pl": Language(("yyy", "yyy"), f"{_XLSR}-polish"),
    "pt": Language(("eh", "hum"), f"{_XLSR}-portuguese"),
    "ru": Language(("э-э", "эм"), f"{_XLSR}-russian"),
    "sl": Language(("eee", "eem")),
    "sr": Language(("eee", "eem")),
    "sv": Language(("eh", "ehm")),
}
"""The languages by ISO 639-1 code."""
