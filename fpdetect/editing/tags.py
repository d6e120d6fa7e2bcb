"""Carrying tags and chapters over to the edited file."""

import logging
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer, OutputContainer

from fpdetect.audio.ffmpeg_source import FILE_ONLY_OPTIONS, get_start_timestamp
from fpdetect.audio.packets import get_format_name
from fpdetect.editing.time_map import TimeMap
from fpdetect.transcripts.formats.subtitles import format_timestamp

_STALE_TAGS = re.compile(
    r"encoder|major_brand|minor_version|compatible_brands|vendor_id|itunsmpb|tlen"
    r"|(duration|bps|number_of_\w+|_statistics_\w+)(-\w+)?",
    re.IGNORECASE,
)
"""Tags that describe the source's encoding or length."""

log = logging.getLogger(__name__)


def filter_tags(tags: Mapping[str, str]) -> dict[str, str]:
    """Return the tags that remain true after editing."""
    return {key: value for key, value in tags.items() if not _STALE_TAGS.fullmatch(key)}


def copy_tags_and_chapters(
    container: InputContainer, output: OutputContainer, time_map: TimeMap
) -> None:
    """Give `output` the tags of `container`, and its chapters at their mapped times."""
    output.metadata.update(_get_file_tags(container))
    origin = get_start_timestamp(container)
    chapters: list[Any] = container.chapters()
    for index, chapter in enumerate(chapters):
        tick_seconds = float(chapter["time_base"])
        for key in ("start", "end"):
            time = max(chapter[key] * tick_seconds - origin, 0.0)
            chapter[key] = round(time_map.map_time(time) / tick_seconds)
        if output.format.name == "flac":  # Its muxer ignores chapters, which are Vorbis comments.
            key = f"CHAPTER{index:03}"
            output.metadata[key] = format_timestamp(chapter["start"] * tick_seconds, ".")
            output.metadata[f"{key}NAME"] = chapter.get("metadata", {}).get("title", "")
    output.set_chapters(chapters)


def warn_about_lost_tags(container: InputContainer, written_path: Path, name: Path) -> None:
    """Log the tags and chapters of `container` that the file `name`, at `written_path`, lacks."""
    with av.open(written_path.absolute(), "r", options=FILE_ONLY_OPTIONS) as written:
        written_tags = _get_file_tags(written)
        written_chapter_count = len(written.chapters())
    written_keys = {key.lower() for key in written_tags}
    lost_keys = [
        key
        for key, value in _get_file_tags(container).items()
        if key.lower() not in written_keys and value not in written_tags.values()
    ]
    if lost_keys:
        log.warning("%s: the format cannot hold these tags: %s", name, ", ".join(lost_keys))
    lost_chapter_count = len(container.chapters()) - written_chapter_count
    if lost_chapter_count > 0:
        log.warning("%s: %d chapter(s) were left out", name, lost_chapter_count)


def _get_file_tags(container: InputContainer) -> dict[str, str]:
    """Return the tags of the whole file, which Ogg stores in its stream."""
    is_ogg = get_format_name(container) == "ogg"
    stream_tags = container.streams.audio[0].metadata if is_ogg else {}
    return filter_tags({**stream_tags, **container.metadata})
