"""Pairing recordings with their transcript files."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from fpdetect.core.types import Clip
from fpdetect.errors import FpdetectError
from fpdetect.transcripts.document import Segment, Transcript
from fpdetect.transcripts.formats import TranscriptFormat, find_format
from fpdetect.utils.files import canonicalize_path, resolve_directory, walk_files


def merge_clips_by_recording(clips: Iterable[Clip]) -> list[Clip]:
    """Return a clip for each recording: its only one, or else the whole recording."""
    merged: dict[Path, Clip] = {}
    for clip in clips:
        key = canonicalize_path(clip.audio)
        merged[key] = Clip(clip.audio, fields=clip.fields) if key in merged else clip
    return list(merged.values())


class TranscriptIndex:
    """The transcript files under a directory, by the name of their recording.

    Args:
        directory: The root of the search.
        only_format: The one format to consider, or None for all.
        output_directory: A subdirectory to skip, since it holds the results of an earlier run.

    Raises:
        FpdetectError: A subdirectory is unreadable.
    """

    def __init__(
        self, directory: Path, only_format: TranscriptFormat | None, output_directory: Path
    ) -> None:
        self._directory = directory
        self._paths: dict[tuple[str, ...], list[Path]] = defaultdict(list)
        skipped_directory = output_directory.resolve()
        is_nested = directory.resolve() in skipped_directory.parents
        for path in walk_files(directory, find_format):
            is_output = is_nested and skipped_directory in canonicalize_path(path).parents
            if only_format in (None, find_format(path)) and not is_output:
                parts = _normalize_parts(path.relative_to(directory).with_suffix(""))
                for index in range(len(parts)):
                    self._paths[parts[index:]].append(path)

    def find_transcript(self, recording: Path) -> Path:
        """Return the transcript that is named like `recording`, with or without its suffix.

        Of several, it is the one whose parent directories are also named like the recording's.

        Raises:
            FpdetectError: There is none, or more than one.
        """
        matches: list[Path] = []
        for stem_path in recording.absolute().with_suffix(""), recording.absolute():
            parts = _normalize_parts(stem_path)
            for index in range(len(parts)):
                if parts[index:] in self._paths:
                    matches += self._paths[parts[index:]]
                    break
        if not matches:
            raise FpdetectError(f"{recording}: {self._directory} has no transcript of that name")
        siblings = [
            path
            for path in matches
            if resolve_directory(path.parent) == resolve_directory(recording.parent)
        ]
        matches = siblings or matches
        if len(matches) > 1:
            is_one_format = len(set(map(find_format, matches))) == 1
            advice = "" if is_one_format else "; `transcript_format` chooses one"
            raise FpdetectError(
                f"{recording}: both {matches[0]} and {matches[1]} may be its transcript{advice}"
            )
        return matches[0]


def split_by_recording(
    transcript: Transcript, path: Path, clips: Sequence[Clip]
) -> list[list[Segment]]:
    """Return the segments of a transcript file that belong to each clip.

    Args:
        transcript: The file's content. Only CTM can hold several recordings, by their names.
        path: The file, for error messages.
        clips: The recordings that were paired with it.

    Raises:
        FpdetectError: The file has nothing for a clip, or one transcript for several clips.
    """
    segments_by_name = defaultdict(list)
    for segment in transcript.segments:
        segments_by_name[_normalize_name(segment.recording_id or "")].append(segment)
    if len(segments_by_name) == len(clips) == 1:
        return [transcript.segments]
    if "" in segments_by_name:
        raise FpdetectError(
            f"{path}: one transcript for both {clips[0].audio} and {clips[1].audio}"
        )
    groups = []
    for clip in clips:
        names = [_normalize_name(name) for name in (clip.audio.stem, clip.audio.name)]
        group = segments_by_name.pop(names[0], None) or segments_by_name.pop(names[1], None)
        if group is None:
            raise FpdetectError(f"{path}: it has no words for the recording {clip.audio}")
        groups.append(group)
    return groups


def _normalize_name(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _normalize_parts(path: Path) -> tuple[str, ...]:
    return tuple(map(_normalize_name, path.parts))
