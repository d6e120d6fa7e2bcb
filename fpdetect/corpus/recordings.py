"""Finding the recordings that an annotation file or an identifier refers to."""

import logging
import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from fpdetect import audio, formats
from fpdetect.core.types import Clip
from fpdetect.corpus.audio_tree import AudioTree, choose_format, fold_name, is_recording
from fpdetect.errors import FpdetectError
from fpdetect.formats.clip_lists import read_clips
from fpdetect.formats.document import Document, Medium
from fpdetect.formats.links import get_link_paths, is_relative_link
from fpdetect.formats.paths import PathResolver, ReadOptions

__all__ = [
    "AudioLocator",
    "LocatedRecording",
    "create_linked_clip",
    "is_recording",
    "read_clip_list",
]

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class LocatedRecording:
    """A recording of an annotation file.

    Attributes:
        path: The file, or where it is expected if `exists` is false.
        origin: The time in the recording at which the annotations' clock starts.
        exists: Whether the file exists.
    """

    path: Path
    origin: float
    exists: bool


def create_linked_clip(recordings: Sequence[LocatedRecording]) -> Clip:
    """Return one clip for all `recordings` of an annotation file, on the clock of the first."""
    first, *others = recordings
    offsets = [(other.path, first.origin - other.origin) for other in others if other.exists]
    return audio.link_recordings(Clip(first.path), offsets)


def read_clip_list(
    path: Path, audio_dir: str | Path | None = None, encoding: str | None = None
) -> list[Clip]:
    """Read a manifest, an event table or a Kaldi data directory.

    Args:
        path: The file or directory. An unknown suffix is read as a manifest.
        audio_dir: Where else to look for the recordings that a CTM file names.
        encoding: The encoding of text that is not Unicode.

    Raises:
        FpdetectError: The file is unreadable or invalid.
    """
    locator = AudioLocator(Path(audio_dir) if audio_dir else None)
    return read_clips(path, ReadOptions(encoding, locator.locate_by_id))


class AudioLocator:
    """Tries a file's links, then its directory by name, then everything under `audio_dir`.

    Args:
        audio_dir: A directory that is searched recursively, on first use.

    Raises:
        FpdetectError: `audio_dir` is not a directory.
    """

    def __init__(self, audio_dir: Path | None = None) -> None:
        if audio_dir and not audio_dir.is_dir():
            raise FpdetectError(f"{audio_dir}: no such directory")
        self._tree = AudioTree(audio_dir) if audio_dir else None
        self._listings: dict[Path, dict[str, list[Path]]] = {}
        self._resolver = PathResolver()

    def locate(self, path: Path, document: Document) -> LocatedRecording:
        """Return the first of `locate_all`."""
        return self.locate_all(path, document)[0]

    def require(self, path: Path, document: Document) -> LocatedRecording:
        """Return the first recording that exists.

        Raises:
            FpdetectError: None exists, or the match is ambiguous.
        """
        recording = self.locate(path, document)
        if not recording.exists:
            raise _create_missing_error(path, recording)
        return recording

    def require_all(
        self,
        path: Path,
        document: Document,
        on_error: Callable[[FpdetectError], object] | None = None,
    ) -> list[LocatedRecording]:
        """Return the recordings that exist. `on_error` receives the error of each missing one.

        Raises:
            FpdetectError: None exists, a match is ambiguous, or one is missing and `on_error` is
                None.
        """
        recordings = self.locate_all(path, document)
        for recording in recordings:
            if not recording.exists:
                if on_error is None or not recordings[0].exists:
                    raise _create_missing_error(path, recording)
                on_error(_create_missing_error(path, recording))
        return [recording for recording in recordings if recording.exists]

    def require_clip(
        self,
        path: Path,
        document: Document,
        on_error: Callable[[FpdetectError], object] | None = None,
    ) -> Clip:
        """Return the recordings of `require_all` as one clip."""
        return create_linked_clip(self.require_all(path, document, on_error))

    def locate_all(self, path: Path, document: Document) -> list[LocatedRecording]:
        """Return every recording of the annotation file `path`, those that exist first.

        There is at least one. A missing video, or a missing copy in another format, is omitted if
        another recording exists.

        Raises:
            FpdetectError: Several recordings match, or only a namesake in another directory does.
        """
        media = [medium for medium in document.media if _get_targets(medium)]
        located = [self._locate_medium(path, medium) for medium in media]
        existing = list({item.path.resolve(): item for item in located if item.exists}.values())
        if not existing:
            stem = formats.get_stem(path)
            default_name = stem if is_recording(Path(stem)) else f"{stem}.wav"
            match = self._search(path, Path(default_name))
            if match is None:
                return located or [LocatedRecording(path.with_name(default_name), 0.0, False)]
            return [LocatedRecording(match, media[0].origin if media else 0.0, True)]
        stems = {fold_name(item.path.stem) for item in existing}
        missing = []
        for medium, item in zip(media, located, strict=True):
            if item.exists or fold_name(item.path.stem) in stems:
                continue
            if medium.is_video:
                log.warning("%s: its video %s is missing, and is not analyzed", path, item.path)
            else:
                missing.append(item)
        return [*existing, *missing]

    def locate_by_id(self, path: Path, recording_id: str) -> Path:
        """Return the recording that `path` calls `recording_id`, or else where it is expected.

        Raises:
            FpdetectError: Several recordings match.
        """
        name = recording_id if is_recording(Path(recording_id)) else f"{recording_id}.wav"
        target = Path(name)
        if target.is_absolute() and os.path.isfile(target):  # noqa: PTH113
            return target
        match = self._search_directory(path.parent / target.parent, target)
        if match is None and self._tree:
            match = self._tree.find_by_relative_path(path, target)
        return match or path.parent / target

    def _locate_medium(self, path: Path, medium: Medium) -> LocatedRecording:
        targets = _get_targets(medium)
        for _, target in targets:
            resolved = self._resolver.resolve(path.parent, target)
            if os.path.isfile(resolved):  # noqa: PTH113 (`Path.is_file` raises on a long name)
                return LocatedRecording(resolved, medium.origin, True)
        match = self._search(path, *(Path(target) for _, target in targets))
        if match:
            return LocatedRecording(match, medium.origin, True)
        link = targets[0][0]
        expected = Path(get_link_paths(link)[-1])
        expected = path.parent / (expected if is_relative_link(link) else expected.name)
        return LocatedRecording(expected, medium.origin, False)

    def _search(self, path: Path, *targets: Path) -> Path | None:
        """Return a recording with the stem of one of `targets`, beside `path` or in the tree."""
        # ROG's files link to a directory AVD, which its download calls WAV.
        renamed = [
            path.parent / target.parent.with_name("WAV")
            for target in targets
            if target.parent.name == "AVD"
        ]
        for directory in [path.parent, *renamed]:
            for target in targets:
                match = self._search_directory(directory, target)
                if match:
                    return match
        return self._tree.find_recording(path, targets) if self._tree else None

    def _search_directory(self, directory: Path, target: Path) -> Path | None:
        if directory not in self._listings:
            listing = self._listings[directory] = defaultdict(list)
            if os.path.isdir(directory):  # noqa: PTH112
                for file in filter(is_recording, sorted(directory.iterdir())):
                    listing[fold_name(file.stem)].append(file)
        return choose_format(self._listings[directory].get(fold_name(target.stem), []), target)


def _get_targets(medium: Medium) -> list[tuple[str, str]]:
    return [(link, target) for link in medium.links for target in get_link_paths(link)]


def _create_missing_error(path: Path, recording: LocatedRecording) -> FpdetectError:
    return FpdetectError(f"{path}: its recording {recording.path} is missing; see `audio_dir`")
