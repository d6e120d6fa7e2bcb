"""An index of the recordings under a directory, for `audio_dir`."""

import logging
import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from fpdetect import audio
from fpdetect.errors import FpdetectError
from fpdetect.formats.paths import normalize_name, to_identifier
from fpdetect.utils.files import resolve_directory, walk_files

_GENERIC_DIRECTORY = re.compile(
    r"(?:audio|sound|media|video|recording|wav|flac|mp3|annotation|ann|transcript|transcription|label"
    r"|textgrid|grid|praat|eaf|elan|exb|corpus|data|in|input|out|output|result|gold)s?(?:[-_]?(?:files|\d+k))?"
)
"""Directories that are named after a kind of file, and so do not identify a speaker or session."""

Directories = tuple[str, ...]

log = logging.getLogger(__name__)


@dataclass
class _Index:
    """The files by stem and directories, and by stem and each suffix of their directories."""

    by_directories: dict[tuple[str, Directories], list[Path]] = field(default_factory=dict)
    by_suffix: dict[tuple[str, Directories], list[Path]] = field(default_factory=dict)
    directory_names: set[str] = field(default_factory=set)


class AudioTree:
    """The recordings under `root`, indexed by stem and by the directories that they lie in.

    Corpora reuse file names across speakers, so `ana/interview.TextGrid` must not be paired with
    `bo/interview.flac`. A recording matches if its directories, without the generic ones, end with
    those of the annotation file or of its link, or the reverse.
    """

    def __init__(self, root: Path) -> None:
        self._root = root

    def find_recording(self, path: Path, targets: Sequence[Path]) -> Path | None:
        """Return the recording of the annotation file `path`, which links to `targets`."""
        directory = resolve_directory(path.parent)
        root = resolve_directory(self._root)
        shared_count = len(os.path.commonprefix([directory.parts, root.parts]))  # noqa: RUF071
        own_key = _to_key(directory.parts[shared_count:])
        for target in targets:
            link_key = _to_key(part for part in target.parent.parts if part != "..")
            for key in filter(None, (link_key, own_key)):
                match = self._find_by_directories(path, target, key)
                if match:
                    return match
        for target in targets:
            namesakes = self._index.by_suffix.get((fold_name(target.stem), ()), [])
            if namesakes:
                match = _choose_one(namesakes, path, target)
                if own_key and not self._is_unrelated_layout(directory, own_key, match):
                    raise FpdetectError(
                        f"{path}: {match} has the name of its recording, but is in another "
                        f"directory; if it is the right one, give {match.parent} as `audio_dir`"
                    )
                return match
        return None

    def find_by_relative_path(self, path: Path, target: Path) -> Path | None:
        """Return the recording that the file `path` names by `target`, the end of its path."""
        return self._find_by_directories(path, target, _to_key(target.parent.parts))

    def _find_by_directories(self, path: Path, target: Path, key: Directories) -> Path | None:
        """Return the recording whose directories end with `key`, or are the end of `key`."""
        by_directories = self._index.by_directories
        stem = fold_name(target.stem)
        candidates = by_directories.get((stem, key)) or self._index.by_suffix.get((stem, key))
        for index in range(1, len(key)):
            candidates = candidates or by_directories.get((stem, key[index:]))
        return _choose_one(candidates, path, target) if candidates else None

    def _is_unrelated_layout(self, directory: Path, own_key: Directories, match: Path) -> bool:
        """Return whether different directories are no evidence of a different recording."""
        match_key = _to_key(match.relative_to(self._root).parent.parts)
        if not match_key or match_key[-1] in fold_name(match.stem):
            return True
        return not _to_key([directory.name]) and own_key[-1] not in self._index.directory_names

    @cached_property
    def _index(self) -> _Index:
        index = _Index()
        for file in walk_files(self._root, is_recording, lambda error: log.warning("%s", error)):
            stem = fold_name(file.stem)
            key = _to_key(file.relative_to(self._root).parent.parts)
            index.by_directories.setdefault((stem, key), []).append(file)
            for start in range(len(key) + 1):
                index.by_suffix.setdefault((stem, key[start:]), []).append(file)
            index.directory_names.update(key)
        return index


def is_recording(path: Path) -> bool:
    """Return whether `path` has the suffix of an audio or video file."""
    return path.suffix.lower() in audio.SUFFIXES


def _choose_one(candidates: Sequence[Path], path: Path, target: Path) -> Path:
    """Return the best of `candidates`, which must lie in one directory."""
    same_name = [item for item in candidates if item.suffix.lower() == target.suffix.lower()]
    candidates = same_name or candidates
    for candidate in candidates:
        if candidate.parent != candidates[0].parent:
            raise FpdetectError(
                f"{path}: both {candidates[0].parent} and {candidate.parent} have a recording "
                f"{target.stem}; give the right one as `audio_dir`"
            )
    return choose_format(candidates, target) or candidates[0]


def choose_format(candidates: Sequence[Path], target: Path) -> Path | None:
    """Prefer the suffix of `target`, and then a lossless format."""
    preferred = (target.suffix.lower(), ".wav", ".flac")
    return min(
        candidates,
        key=lambda path: [path.suffix.lower() != suffix for suffix in preferred],
        default=None,
    )


def _to_key(directory_names: Iterable[str]) -> Directories:
    names = map(fold_name, directory_names)
    return tuple(name for name in names if not _GENERIC_DIRECTORY.fullmatch(name))


def fold_name(name: str) -> str:
    """Return a file name without differences of case, Unicode normalization and whitespace."""
    return to_identifier(normalize_name(name)).casefold()
