"""Paths of recordings as files spell them, and identifiers for formats that have no paths."""

import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from fpdetect.utils.files import canonicalize_path, resolve_directory


@dataclass(frozen=True)
class ReadOptions:
    """What the readers of clip lists take.

    Attributes:
        encoding: The encoding of text that is not valid Unicode.
        locate_recording: Maps a file and a recording identifier in it to the recording's path.
    """

    encoding: str | None = None
    locate_recording: Callable[[Path, str], Path] | None = None


class PathResolver:
    """Finds files whose names are spelled differently on disk than in a manifest or a link.

    macOS decomposes accents, Windows separates with backslashes, and word processors insert
    no-break spaces. Each directory is listed at most once.
    """

    def __init__(self) -> None:
        self._listings: dict[Path, dict[str, list[str]]] = {}

    def resolve(self, directory: Path, text: str) -> Path:
        """Return `directory / text`, or the one existing path that differs only in spelling."""
        path = directory / text
        has_one_spelling = text.isascii() and "\\" not in text and " " not in text
        if has_one_spelling or os.path.lexists(path):
            return path
        path = directory / text.replace("\\", "/")
        resolved = Path()
        for part in path.parts:
            if not os.path.lexists(resolved / part):
                names = self._list_directory(resolved).get(normalize_name(part), [])
                if len(names) != 1:
                    return path
                part = names[0]
            resolved /= part
        return resolved

    def search_upward(self, directory: Path, text: str) -> Path:
        """Resolve a path of a toolkit that counts from its recipe's directory.

        That is `directory`, one of its ancestors or the working directory.
        """
        bases = [] if Path(text).is_absolute() else [*directory.absolute().parents, Path()]
        for base in [directory, *bases]:
            path = self.resolve(base, text)
            if os.path.lexists(path):
                return path
        return self.resolve(directory, text)

    def _list_directory(self, directory: Path) -> dict[str, list[str]]:
        if directory not in self._listings:
            listing = self._listings[directory] = defaultdict(list)
            with suppress(OSError):
                for entry in directory.iterdir():
                    listing[normalize_name(entry.name)].append(entry.name)
        return self._listings[directory]


def normalize_name(name: str) -> str:
    """Return a file name with composed accents, and an ordinary space for any kind of space."""
    return re.sub(r"\s", " ", unicodedata.normalize("NFC", name))


def format_audio_path(audio: Path, directory: Path | None) -> str:
    """Return the path of a recording as a file in `directory` stores it.

    It is relative if the two share a top-level directory, and so are likely to move together.
    Otherwise, or if `directory` is None, it is absolute.
    """
    audio = canonicalize_path(audio)
    if directory is None or audio.parts[:2] != resolve_directory(directory).parts[:2]:
        return audio.as_posix()
    return Path(os.path.relpath(audio, resolve_directory(directory))).as_posix()


def get_distinguishing_paths(paths: Sequence[Path]) -> list[Path]:
    """Return each of `paths` relative to their deepest common directory.

    Paths on different Windows drives begin with a directory that is named after the drive.
    """
    directories = [resolve_directory(path.parent).parts for path in paths]
    common_count = len(os.path.commonprefix(directories))  # noqa: RUF071 (these are tuples)
    relative_paths = []
    for parts, path in zip(directories, paths, strict=True):
        if common_count == 0:
            parts = (re.sub(r"[:\\/]+", "_", parts[0]).strip("_"), *parts[1:])
        relative_paths.append(Path(*parts[common_count:], path.name))
    return relative_paths


def create_recording_ids(recordings: Iterable[Path]) -> dict[Path, str]:
    """Return a unique identifier without whitespace for each recording.

    It is the stem of the file. Where stems repeat, it includes the directories that differ, and
    then the suffix.
    """
    canonical = {path: canonicalize_path(path) for path in recordings}
    paths = list(dict.fromkeys(canonical.values()))
    stem_counts = Counter(to_identifier(path.stem) for path in paths)
    relative_paths = get_distinguishing_paths(paths)
    qualified_counts = Counter(path.with_suffix("") for path in relative_paths)
    identifiers = {}
    use_counts: Counter[str] = Counter()
    for path, relative_path in zip(paths, relative_paths, strict=True):
        identifier = to_identifier(path.stem)
        if stem_counts[identifier] > 1:
            is_unique = qualified_counts[relative_path.with_suffix("")] == 1
            qualified = relative_path.with_suffix("") if is_unique else relative_path
            identifier = to_identifier(qualified.as_posix())
        identifiers[path] = make_unique(identifier, use_counts)
    return {path: identifiers[canonical[path]] for path in canonical}


def to_identifier(text: str) -> str:
    """Return `text` as one token: whitespace and a leading comment mark become underscores."""
    return re.sub(r"[\s\x00-\x1f]|^[;#]", "_", text)


def make_unique(identifier: str, use_counts: Counter[str]) -> str:
    """Return `identifier`, with a number appended if `use_counts` has it, and count the use."""
    unique = identifier
    while use_counts[unique]:
        use_counts[identifier] += 1
        unique = f"{identifier}-{use_counts[identifier]}"
    use_counts[unique] += 1
    return unique
