"""Manifest fields as grouping keys."""

import json
from collections.abc import Iterable
from typing import Any

from fpdetect.core.types import Clip
from fpdetect.errors import FpdetectError

UNKNOWN = "(unknown)"
"""The group of the clips that lack a field."""


def get_field(clip: Clip, name: str, speaker: str | None = None) -> Any:
    """Return the value of a field.

    Args:
        clip: The clip.
        name: A key of `clip.fields`, or "audio", "recording" or "channel".
        speaker: A speaker whose entry in the clip's `speakers` takes precedence.

    Returns:
        The value, or None if the field is absent.
    """
    if name == "speaker" and speaker is not None:
        return speaker
    if name in ("audio", "recording") and name not in clip.fields:
        return str(clip.audio)
    if name == "channel":
        return clip.channel
    return get_speaker_fields(clip, speaker).get(name, clip.fields.get(name))


def get_speaker_fields(clip: Clip, speaker: str | None) -> dict[str, Any]:
    """Return the entry of `speaker` in the clip's `speakers`, or an empty dict."""
    speakers = clip.fields.get("speakers")
    speaker_fields = speakers.get(speaker) if isinstance(speakers, dict) else None
    return speaker_fields if isinstance(speaker_fields, dict) else {}


def get_scalar_fields(clip: Clip, speaker: str | None = None) -> dict[str, Any]:
    """Return the fields of `clip` and of `speaker` that are not lists or objects."""
    fields = {**clip.fields, **get_speaker_fields(clip, speaker)}
    return {key: value for key, value in fields.items() if not isinstance(value, list | dict)}


def get_group(clip: Clip, name: str, speaker: str | None = None) -> str:
    """Return `get_field(clip, name, speaker)` as text, or `UNKNOWN` if it is absent or blank."""
    value = get_field(clip, name, speaker)
    if value is None:
        return UNKNOWN
    text = value.strip() if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return text or UNKNOWN


def check_field(clips: Iterable[Clip], name: str, source_name: str) -> None:
    """Check that at least one clip or speaker has a field.

    Args:
        clips: The clips to search.
        name: The field.
        source_name: Where the clips came from, for the error message.

    Raises:
        FpdetectError: No clip has the field. The message lists the available fields.
    """
    available_fields = {"audio"}
    for clip in clips:
        speakers = clip.fields.get("speakers")
        speaker_names = [None, *speakers] if isinstance(speakers, dict) else [None]
        for speaker in speaker_names:
            if get_field(clip, name, speaker) is not None:
                return
            available_fields |= get_scalar_fields(clip, speaker).keys()
    raise FpdetectError(
        f"{source_name}: no record has the field {name!r}; "
        f"the fields are {', '.join(sorted(available_fields))}"
    )
