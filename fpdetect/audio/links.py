"""Clips that consist of several recordings of one session, such as a microphone per speaker."""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from fpdetect.core.types import Clip, is_number
from fpdetect.errors import FpdetectError
from fpdetect.utils.files import canonicalize_path, resolve_directory

LINKED_RECORDINGS = "linked_recordings"
"""The field that lists a clip's other recordings, each with its "audio" and "offset"."""
_MAX_OFFSET_SECONDS = 24 * 3600


def link_recordings(clip: Clip, recordings: Iterable[tuple[Path, float]]) -> Clip:
    """Return `clip` with other recordings of the same session, whose channels follow its own.

    Args:
        clip: The clip of the first recording, whose clock all times use.
        recordings: Each other recording's path, and the time on that clock at which it starts.
            Paths are stored relative to the first recording's directory.
    """
    records = []
    for path, offset in recordings:
        stored_path = canonicalize_path(path)
        with suppress(ValueError):  # Windows has no relative path across drives.
            stored_path = Path(os.path.relpath(stored_path, resolve_directory(clip.audio.parent)))
        records.append({"audio": stored_path.as_posix(), "offset": round(offset, 6)})
    if not records:
        return clip
    return replace(clip, fields={**clip.fields, LINKED_RECORDINGS: records})


def get_clip_recordings(clip: Clip) -> list[tuple[Path, float]]:
    """Return the path and offset of `clip.audio` and of each recording that is linked to it.

    Raises:
        FpdetectError: The clip's "linked_recordings" field is malformed.
    """
    records = clip.fields.get(LINKED_RECORDINGS) or []
    if not isinstance(records, list) or not all(map(_is_valid_record, records)):
        raise FpdetectError(
            f'{clip.name}: "{LINKED_RECORDINGS}" must be a list of objects, each with an "audio" '
            f'path and an "offset" of at most {_MAX_OFFSET_SECONDS} seconds'
        )
    linked = [(clip.audio.parent / record["audio"], record.get("offset", 0)) for record in records]
    return [(clip.audio, 0.0), *linked]


def _is_valid_record(record: object) -> bool:
    if not isinstance(record, Mapping) or not isinstance(record.get("audio"), str):
        return False
    offset = record.get("offset", 0)
    return is_number(offset) and abs(offset) <= _MAX_OFFSET_SECONDS
