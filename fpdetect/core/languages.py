"""The codes and names under which transcripts and manifests state a language."""

import re

_NAMES = {
    "af": "afr afrikaans",
    "bs": "bos bosnian",
    "cs": "ces cze czech",
    "cy": "cym welsh",
    "da": "dan danish",
    "de": "deu ger german deutsch",
    "en": "eng english",
    "es": "spa spanish",
    "fo": "fao faroese",
    "fr": "fra fre french",
    "fy": "fry frisian",
    "gl": "glg galician",
    "hr": "hrv croatian",
    "is": "isl ice icelandic",
    "it": "ita italian",
    "lb": "ltz luxembourgish",
    "nb": "nob",
    "nl": "nld dut dutch",
    "nn": "nno",
    "no": "nor norwegian",
    "pl": "pol polish",
    "pt": "por portuguese",
    "ru": "rus russian",
    "sk": "slk slo slovak",
    "sl": "slv slovenian slovene",
    "sr": "srp serbian",
    "sv": "swe swedish",
    "tr": "tur turkish",
}
"""By ISO 639-1 code: the ISO 639-3 code, and then the other names."""
_CODES = {name: code for code, names in _NAMES.items() for name in names.split()}


def normalize_language(language: str | None) -> str | None:
    """Return "en" for "en-US", "eng" or "English". An unknown name gives its primary subtag."""
    subtag = re.split(r"[-_ ]", (language or "").strip().lower())[0]
    return _CODES.get(subtag, subtag) or None


def to_three_letter_code(language: str | None) -> str:
    """Return the ISO 639-3 code of a normalized language, or "und" if it is not known."""
    if language in _NAMES:
        return _NAMES[language].split()[0]
    return language if language and len(language) == 3 else "und"
