"""New annotation files: their paths, and their content from clips."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from fpdetect import audio, formats
from fpdetect.audio.links import get_clip_recordings
from fpdetect.core.types import Clip
from fpdetect.errors import FpdetectError
from fpdetect.formats.document import Recording, Tier
from fpdetect.formats.paths import get_distinguishing_paths, make_unique
from fpdetect.utils.files import Inputs


class InputFiles:
    """An index of the files that a run reads, so that checking many outputs takes linear time."""

    def __init__(self, inputs: Inputs) -> None:
        self._inputs = inputs

    def find(self, path: Path) -> list[Path]:
        """Return `[path]` if it is one of the files, for `check_output_path`; otherwise `[]`."""
        return [path] if path.exists() and path.resolve() in self._resolved_paths else []

    @cached_property
    def _resolved_paths(self) -> set[Path]:
        return {Path(path).resolve() for path in self._inputs if isinstance(path, str | Path)}


def get_output_paths(
    source_paths: Sequence[Path], format_name: str | None, output_path: Path | None
) -> list[Path]:
    """Return the path of the annotation file to write for each of `source_paths`.

    Args:
        source_paths: Distinct recordings or annotation files.
        format_name: The format, which sets the suffix. With None, each file keeps its name.
        output_path: None to write beside each source; a directory, under which the directories
            that distinguish the sources are recreated; or, for one source, a file.

    Raises:
        FpdetectError: `output_path` is a file but there are several sources, or it would change
            the suffix of a copy.
    """
    if not source_paths:
        return []
    paths = list(source_paths)
    if output_path is not None:
        if formats.get_format_by_suffix(output_path) and not output_path.is_dir():
            _check_single_output(source_paths, format_name, output_path)
            return [output_path]
        paths = [output_path / path for path in get_distinguishing_paths(source_paths)]
    if format_name is None:
        return paths
    suffix = formats.get_format_module(format_name).SUFFIX
    renamed = [path.with_name(formats.get_stem(path) + suffix) for path in paths]
    use_counts = Counter(str(path).casefold() for path in renamed)
    # a.wav and a.mp3 become a.wav.eaf and a.mp3.eaf.
    return [
        new_path
        if use_counts[str(new_path).casefold()] == 1
        else path.with_name(path.name + suffix)
        for path, new_path in zip(paths, renamed, strict=True)
    ]


def describe_recording(clips: Sequence[Clip]) -> Recording:
    """Return the recording that `clips` share. It is opened only if none has a duration.

    If it is missing too, it ends with the last clip or span.

    Raises:
        FpdetectError: The recording is needed and is unreadable.
    """
    clip = clips[0]
    duration = next((clip.duration for clip in clips if clip.duration), None)
    if duration is None and clip.audio.exists():
        duration = audio.get_recording_duration(clip.audio)
    if duration is None:
        ends = [clip.end or 0.0 for clip in clips]
        ends += [span.end for clip in clips for span in clip.spans or ()]
        ends += [word.end for clip in clips for word in clip.words or ()]
        duration = max(ends)
    linked = [(path, -offset) for path, offset in get_clip_recordings(clip)[1:]]
    return Recording(clip.audio, duration, linked)


def create_annotation_file(
    path: Path,
    format_name: str,
    recording: Recording,
    tiers: Sequence[Tier],
    fields: Mapping[str, Any] | None = None,
) -> bytes:
    """Return the content of a new annotation file that will be saved at `path`.

    Tier names that repeat are numbered.

    Raises:
        FpdetectError: A text has a character that the format forbids.
    """
    use_counts: Counter[str] = Counter()
    tiers = [replace(tier, name=make_unique(tier.name or "tier", use_counts)) for tier in tiers]
    data: bytes = formats.load_writer(format_name)(path, recording, tiers, fields)
    return data


def _check_single_output(
    source_paths: Sequence[Path], format_name: str | None, output_path: Path
) -> None:
    if len(source_paths) > 1:
        raise FpdetectError(
            f"{output_path}: there are {len(source_paths)} files to write, so `out` must be a "
            "directory"
        )
    source_format = formats.get_annotation_format(source_paths[0])
    if format_name is None and source_format != formats.get_annotation_format(output_path):
        raise FpdetectError(
            f"{output_path}: a copy keeps the format and suffix of {source_paths[0]}"
        )
