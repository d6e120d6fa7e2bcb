"""Keys that decide whether two clips have the same speaker or the same recording."""

import unicodedata
from pathlib import Path

from fpdetect.core.types import Clip
from fpdetect.utils.files import resolve_directory

SPEAKER_ID_FIELDS = ("speaker_id", "speaker_name", "client_id", "spk_id", "participant")
"""The fields in which other corpora identify a clip's speaker."""
PARTICIPANTS = "participants"
"""The field that lists people who are audible in a clip, but whose events are not annotated."""
DRAWN_FROM = "drawn_from"
"""The field with the file name of the recording from which `sample` cut a clip."""


def normalize_name(name: str) -> str:
    """Return `name` in NFKC and case-folded, with its whitespace collapsed."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def get_speaker_names(clip: Clip) -> list[str]:
    """Return each speaker that `speaker`, `speakers`, a span, a word or a turn of `clip` names."""
    names = [clip.fields.get("speaker"), *_get_collection(clip, "speakers")]
    names += [span.speaker for span in clip.spans or ()]
    for key in ("words", "turns"):
        records = _get_collection(clip, key)
        names += [record.get("speaker") for record in records if isinstance(record, dict)]
    return _get_distinct_names(names)


def get_audible_speakers(clip: Clip) -> list[str]:
    """Return `get_speaker_names(clip)`, its `participants` and its `SPEAKER_ID_FIELDS`."""
    names: list[object] = [*get_speaker_names(clip), *_get_collection(clip, PARTICIPANTS)]
    names += [value for key, value in clip.fields.items() if key.lower() in SPEAKER_ID_FIELDS]
    return _get_distinct_names(names)


def resolve_recording(path: Path) -> Path:
    """Return the absolute path of a recording, with every symbolic link resolved."""
    return path.resolve() if path.is_symlink() else resolve_directory(path.parent) / path.name


def get_recording_key(path: Path) -> tuple[Path, str]:
    """Return a key that is equal for encodings of one recording, such as `a.wav` and `a.mp3`."""
    resolved = resolve_recording(path)
    # A numeric suffix, as in `take.1` and `take.2`, is a part of the name.
    stem = resolved.name if resolved.suffix[1:].isdecimal() else resolved.stem
    return resolved.parent, normalize_name(stem)


def _get_collection(clip: Clip, key: str) -> list:
    value = clip.fields.get(key)
    return list(value) if isinstance(value, list | tuple | dict) else []


def _get_distinct_names(names: list) -> list[str]:
    texts = dict.fromkeys(str(name) for name in names if name is not None)
    return [text for text in texts if text.strip()]
