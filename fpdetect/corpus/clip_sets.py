"""Manifests, datasets, annotation files and recordings, read as named sets of clips."""

import logging
import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, Union

from fpdetect import formats
from fpdetect.core.types import Clip
from fpdetect.corpus import records
from fpdetect.corpus.annotations.preparation import find_annotation_files, prepare
from fpdetect.corpus.annotations.selection import Selection
from fpdetect.corpus.inputs import collect_inputs
from fpdetect.corpus.recordings import is_recording

if TYPE_CHECKING:
    from datasets import Dataset, IterableDataset

_SHARD_SUFFIX = re.compile(r"-\d+-of-\d+(-[0-9a-f]+)?\.parquet$")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ClipSet:
    """Clips that were read together.

    Attributes:
        name: What tables and messages call the set.
        clips: The clips.
        paths: The manifests, annotation files and tables that were read.
    """

    name: str
    clips: Sequence[Clip]
    paths: tuple[Path, ...] = ()

    @property
    def inputs(self) -> list[Path]:
        """`paths` and the clips' recordings: the files that no output may replace."""
        return list(dict.fromkeys([*self.paths, *(clip.audio for clip in self.clips)]))


ClipSource: TypeAlias = Union[str, Path, Sequence[Clip], ClipSet, "Dataset", "IterableDataset"]
"""A manifest, a Parquet file, an annotation file, a recording, a directory of any of the last
three, a `datasets` dataset, or clips in memory."""


def to_source_list(data: ClipSource | Iterable[ClipSource]) -> list[ClipSource]:
    """Normalize one source or several to a list. A sequence of clips is one source."""
    if isinstance(data, str | os.PathLike | ClipSet) or records.is_dataset(data):
        return [data]
    items: list[Any] = list(data)
    return [items] if items and isinstance(items[0], Clip) else items


def read_clip_set(
    data: ClipSource, selection: Selection | None = None, name: str = "clips"
) -> ClipSet:
    """Read one source.

    Args:
        data: The source. A recording gives a clip that is not annotated.
        selection: How to read annotation files.
        name: The name of the set if `data` is not a path.

    Returns:
        The clips.

    Raises:
        FpdetectError: The source is empty, or any of its files cannot be read. No file is skipped,
            since a figure would then omit it.
    """
    if isinstance(data, ClipSet):
        return data
    if records.is_dataset(data):
        return ClipSet(name, list(records.iterate_records(data)))
    if not isinstance(data, str | os.PathLike):
        return ClipSet(name, list(data))
    path = Path(data)
    if records.is_record_source(path):
        return _read_record_files([path], selection, str(path))
    if path.is_dir():
        return _read_directory(path, selection)
    if formats.get_annotation_format(path):
        return _read_annotation_files([path], selection, str(path))
    if is_recording(path):
        return _read_recordings([path], str(path))
    return _read_record_files([path], selection, str(path))


def read_clip_sets(
    data: ClipSource | Iterable[ClipSource], selection: Selection | None = None
) -> list[ClipSet]:
    """Read several sources, each as a set.

    Annotation files that are named one by one form a single set. So do recordings, and the shards
    of one Parquet split, such as `train-00000-of-00002.parquet`.

    Args:
        data: One source or several.
        selection: How to read annotation files.

    Returns:
        The sets, in the order of their first sources.

    Raises:
        FpdetectError: A source is empty or cannot be read.
    """
    groups: dict[tuple[str, object], list[Any]] = {}
    for number, source in enumerate(to_source_list(data), 1):
        groups.setdefault(_get_group_key(source) or ("single", number), []).append(source)
    clip_sets = []
    for number, ((kind, key), sources) in enumerate(groups.items(), 1):
        if len(sources) == 1:
            clip_sets.append(read_clip_set(sources[0], selection, f"set {number}"))
            continue
        paths = [Path(source) for source in sources]
        if kind == "annotations":
            clip_sets.append(_read_annotation_files(paths, selection, f"{len(paths)} files"))
        elif kind == "recordings":
            clip_sets.append(_read_recordings(paths, f"{len(paths)} recordings"))
        else:
            clip_sets.append(_read_record_files(paths, selection, str(key)))
    return clip_sets


def read_merged_clip_set(
    data: ClipSource | Iterable[ClipSource], selection: Selection | None = None
) -> ClipSet:
    """Read several sources as one set. The arguments and errors are those of `read_clip_sets`."""
    clip_sets = read_clip_sets(data, selection)
    return ClipSet(
        ", ".join(clip_set.name for clip_set in clip_sets),
        [clip for clip_set in clip_sets for clip in clip_set.clips],
        tuple(path for clip_set in clip_sets for path in clip_set.paths),
    )


def shorten_names(names: Sequence[str]) -> list[str]:
    """Return the shortest form that keeps `names` distinct: stems, file names or whole paths."""
    stems = [Path(name).stem or name for name in names]
    file_names = [Path(name).name or name for name in names]
    for candidates in (stems, file_names, list(names)):
        if len(set(candidates)) == len(names):
            return candidates
    return [f"{name} ({number})" for number, name in enumerate(names, 1)]


def _get_group_key(source: ClipSource) -> tuple[str, str] | None:
    if not isinstance(source, str | os.PathLike):
        return None
    path = Path(source)
    if formats.get_annotation_format(path):
        return "annotations", ""
    if is_recording(path):
        return "recordings", ""
    split_name, shard_count = _SHARD_SUFFIX.subn("", str(path))
    return ("shards", split_name) if shard_count else None


def _read_directory(directory: Path, selection: Selection | None) -> ClipSet:
    """Read the annotation files, or else the Parquet files, or else the recordings."""
    name = str(directory)
    if find_annotation_files(directory):
        clip_set = _read_annotation_files([directory], selection, name)
        if clip_set.clips:
            return clip_set
    parquet_paths = records.find_parquet_files(directory)
    if parquet_paths:
        return _read_record_files(parquet_paths, selection, name)
    return _read_recordings([directory], name)


def _read_record_files(paths: Sequence[Path], selection: Selection | None, name: str) -> ClipSet:
    selection = selection or Selection()
    clips = [
        clip
        for path in paths
        for clip in records.iterate_records(path, selection.audio_dir, selection.encoding)
    ]
    return ClipSet(name, clips, tuple(paths))


def _read_recordings(paths: Sequence[Path], name: str) -> ClipSet:
    inputs = collect_inputs(paths)
    if inputs.errors:
        raise inputs.errors[0]
    return ClipSet(name, list(inputs))


def _read_annotation_files(
    paths: Sequence[Path], selection: Selection | None, name: str
) -> ClipSet:
    prepared = prepare(paths, selection)
    if prepared.errors:
        raise prepared.errors[0]
    for choice in prepared.diagnostics.choices:
        log.info("%s", choice)
    return ClipSet(name, prepared.clips, tuple(prepared.paths))
