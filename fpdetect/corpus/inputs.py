"""Recordings, directories, clip lists and datasets as the clips to process."""

import logging
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from fpdetect import audio, formats
from fpdetect.audio.decoders import copy_to_temporary_file, is_pipe
from fpdetect.core.types import Clip
from fpdetect.corpus import records
from fpdetect.corpus.recordings import AudioLocator, is_recording
from fpdetect.errors import FpdetectError, summarize_exception
from fpdetect.formats.document import read_document
from fpdetect.utils.files import canonicalize_path, walk_files

Channel = int | Literal["each"] | None

STANDARD_INPUT = Path("/dev/stdin")
"""The `audio` of a clip that is read from standard input, on every platform."""
RUN_DIRECTORY_SUFFIX = ".unfinished"
_MAX_LISTED_SUFFIXES = 6

log = logging.getLogger(__name__)


class InputList:
    """Clips in order. A plain recording is stored as a string, so that millions fit in memory.

    Args:
        channel: The channel to set on every clip, or "each" for a clip per channel.

    Attributes:
        errors: Why some inputs could not be listed.
        paths: The clip lists and annotation files that were read.
        skipped_count: The number of files in directories that are not recordings.

    Raises:
        FpdetectError: `channel` is invalid.
    """

    def __init__(self, channel: Channel = None) -> None:
        if channel not in (None, "each") and (isinstance(channel, str) or channel < 1):
            raise FpdetectError(f'`channel` must be "each" or a number from 1, got {channel!r}')
        self.errors: list[FpdetectError] = []
        self.paths: list[Path] = []
        self.skipped_count = 0
        self._channel = channel
        self._items: list[str | Clip] = []
        self._pipe_copies: dict[Path, Path] = {}
        self._stack = ExitStack()

    def __len__(self) -> int:
        return len(self._items)

    def __getitem__(self, index: int) -> Clip:
        item = self._items[index]
        return Clip(Path(item)) if isinstance(item, str) else item

    def __iter__(self) -> Iterator[Clip]:
        return map(self.__getitem__, range(len(self)))

    def add(self, clip: Clip) -> range:
        """Append `clip`, and return the indices of what it became: one clip, or one per channel.

        Raises:
            FpdetectError: The channels must be counted, and the recording is unreadable.
        """
        start_index = len(self)
        if self._channel is None or (self._channel == "each" and clip.channel):
            self._items.append(str(clip.audio) if clip == Clip(clip.audio) else clip)
        elif self._channel == "each":
            channel_count = audio.count_channels(self.get_readable_clip(clip))
            self._items += [replace(clip, channel=index + 1) for index in range(channel_count)]
        else:
            self._items.append(replace(clip, channel=self._channel))
        return range(start_index, len(self))

    def iterate_input_paths(self) -> Iterator[Path]:
        """Yield every file that processing the clips reads, none of which may be an output."""
        yield from self.paths
        for clip in self:
            yield clip.audio

    def get_readable_clip(self, clip: Clip) -> Clip:
        """Return `clip` with a path that any local process can read repeatedly.

        A pipe is copied to a temporary file, which lasts until `close`.

        Raises:
            FpdetectError: The pipe cannot be copied.
        """
        path = clip.audio
        if path not in self._pipe_copies and (path == STANDARD_INPUT or is_pipe(path)):
            try:
                if path == STANDARD_INPUT:
                    file = sys.stdin.buffer
                else:
                    file = self._stack.enter_context(path.open("rb"))
                copy_path = self._stack.enter_context(copy_to_temporary_file(file, str(path)))
            except OSError as error:
                raise FpdetectError(f"{path}: {summarize_exception(error)}") from error
            self._pipe_copies[path] = copy_path
        return replace(clip, audio=self._pipe_copies.get(path) or path.absolute())

    def close(self) -> None:
        """Delete the copies of pipes."""
        self._stack.close()


def collect_inputs(
    paths: Iterable[Any],
    channel: Channel = None,
    audio_dir: Path | None = None,
    encoding: str | None = None,
) -> InputList:
    """List the clips of several sources. A recording that is named twice is listed once.

    Args:
        paths: Recordings, directories, clip lists, `datasets` datasets, "-" for standard input, and
            annotation files, which stand for their recordings.
        channel: See `InputList`.
        audio_dir: Where else to look for the recordings of annotation files.
        encoding: The encoding of text files that are not Unicode.

    Returns:
        The clips. A source that cannot be listed is in its `errors`, and does not stop the others.
    """
    inputs = InputList(channel)
    collector = _InputCollector(inputs, audio_dir, encoding)
    for source in paths:
        try:
            collector.add_source(source)
        except FpdetectError as error:
            inputs.errors.append(error)
        except OSError as error:
            inputs.errors.append(FpdetectError(f"{source}: {summarize_exception(error)}"))
    return inputs


class _InputCollector:
    def __init__(self, inputs: InputList, audio_dir: Path | None, encoding: str | None) -> None:
        self._inputs = inputs
        self._audio_dir = audio_dir
        self._encoding = encoding
        self._locator = AudioLocator(audio_dir)
        self._seen: set[str] = set()

    def add_source(self, source: Any) -> None:
        if records.is_dataset(source):
            self._add_clips(records.iterate_records(source))
            return
        path = STANDARD_INPUT if source == "-" else Path(source)
        if formats.is_clip_list(path):
            self._add_clip_list(path)
        elif path.is_dir():
            self._add_directory(path)
        elif formats.get_annotation_format(path) in formats.TIERED_FORMATS:
            self._inputs.paths.append(path)
            document = read_document(path, self._encoding)
            clip = self._locator.require_clip(path, document, self._inputs.errors.append)
            self._add_clips([clip], is_unique=True)
        else:
            self._add_clips([Clip(path)], is_unique=True)

    def _add_clip_list(self, path: Path) -> None:
        self._inputs.paths.append(path)
        self._add_clips(records.iterate_records(path, self._audio_dir, self._encoding))

    def _add_directory(self, directory: Path) -> None:
        skipped_suffixes: Counter[str] = Counter()
        has_recordings = False
        for path in walk_files(directory, _is_outside_run_directory, self._inputs.errors.append):
            if is_recording(path):
                has_recordings = True
                self._add_clips([Clip(path)], is_unique=True)
            else:
                skipped_suffixes[path.suffix.lower()] += 1
        if not has_recordings and skipped_suffixes.pop(".parquet", 0):
            for path in records.find_parquet_files(directory):
                self._add_clip_list(path)
        elif not has_recordings:
            skipped = f" ({_describe_suffixes(skipped_suffixes)})" if skipped_suffixes else ""
            raise FpdetectError(f"{directory}: no recordings in this directory{skipped}")
        if skipped_suffixes:
            self._inputs.skipped_count += skipped_suffixes.total()
            log.warning("%s: %s", directory, _describe_suffixes(skipped_suffixes))

    def _add_clips(self, clips: Iterable[Clip], is_unique: bool = False) -> None:
        for clip in clips:
            key = f"{canonicalize_path(clip.audio)}{clip.fields.get(audio.LINKED_RECORDINGS, '')}"
            if is_unique and key in self._seen:
                continue
            self._seen.add(key)
            try:
                self._inputs.add(clip)
            except FpdetectError as error:
                self._inputs.errors.append(error)


def _is_outside_run_directory(path: Path) -> bool:
    return path.parent.suffix != RUN_DIRECTORY_SUFFIX


def _describe_suffixes(counts: Counter[str]) -> str:
    most_common = counts.most_common(_MAX_LISTED_SUFFIXES)
    parts = [f"{count} {suffix or 'with no suffix'}" for suffix, count in most_common]
    if len(counts) > len(parts):
        parts.append("...")
    return f"skipped {counts.total()} file(s) with no audio suffix: {', '.join(parts)}"
