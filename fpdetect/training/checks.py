"""Validation of the training data, before a run starts."""

import functools
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from fpdetect import audio
from fpdetect.core.intervals import Timeline
from fpdetect.core.types import Clip
from fpdetect.errors import FpdetectError
from fpdetect.training.data.sources import DataSource, join_source_names, list_clips
from fpdetect.utils.hashing import hash_file

_TOLERANCE_SECONDS = 0.1  # by which a span may pass the end: tools round, and codecs pad


def check_audio(train: Sequence[DataSource], dev: Sequence[DataSource]) -> None:
    """Raise `FpdetectError` if a recording is missing, or is shorter than its annotations."""
    for source in [*train, *dev]:
        missing = list(dict.fromkeys(c.audio for c in source.clips if not c.audio.is_file()))
        if missing:
            suffix = f", and {len(missing) - 1} more" if len(missing) > 1 else ""
            raise FpdetectError(f"{source.name}: missing audio: {missing[0]}{suffix}")
        max_times: dict[Path, float] = defaultdict(float)
        for clip in source.clips:
            ends = [span.end for span in clip.get_spans_in_range()]
            max_times[clip.audio] = max(max_times[clip.audio], clip.time_range[0], *ends)
        for path, max_time in max_times.items():
            duration = audio.get_recording_duration(path)
            if max_time > duration + _TOLERANCE_SECONDS:
                raise FpdetectError(
                    f"{source.name}: {path} is annotated up to {max_time:g} s, "
                    f"past the end of the audio at {duration:.2f} s"
                )


class AudioOverlapIndex:
    """Index `clips` by file content and time range, to detect train/dev overlap."""

    def __init__(self, clips: Sequence[Clip]) -> None:
        self._by_size: dict[int, dict[Path, list[Clip]]] = defaultdict(lambda: defaultdict(list))
        for clip in clips:
            self._by_size[_get_file_size(clip.audio)][clip.audio.resolve()].append(clip)
        self._hash_file = functools.cache(hash_file)

    def find_overlap(self, clip: Clip) -> Path | None:
        """Return the path of an indexed recording that shares audio with `clip`, if any."""
        resolved = clip.audio.resolve()
        size = _get_file_size(clip.audio)
        for path, candidates in self._by_size[size].items():
            if path == resolved or (size and self._hash_file(path) == self._hash_file(resolved)):
                ranges = [
                    other.time_range
                    for other in candidates
                    if None in (other.channel, clip.channel) or other.channel == clip.channel
                ]
                if Timeline(ranges).overlaps(*clip.time_range):
                    return path
        return None


def _get_file_size(path: Path) -> int:
    return path.stat().st_size if path.is_file() else 0


def check_no_overlap(train: Sequence[DataSource], dev: Sequence[DataSource]) -> None:
    """Raise `FpdetectError` if the same audio, or a copy of it, is in `train` and `dev`."""
    index = AudioOverlapIndex(list_clips(train))
    for source in dev:
        for clip in source.clips:
            path = index.find_overlap(clip)
            if path:
                suffix = "" if path == clip.audio.resolve() else f", as {path}"
                raise FpdetectError(
                    f"{source.name}: the same audio is in train and dev: {clip.name}{suffix}"
                )


def check_labels(
    labels: Sequence[str], train: Sequence[DataSource], dev: Sequence[DataSource]
) -> None:
    """Raise `FpdetectError` if `train` lacks any of `labels`, or `dev` lacks all of them."""
    train_labels = _get_usable_labels(train)
    for label in labels:
        if train and label not in train_labels:
            names = join_source_names(train)
            raise FpdetectError(f"{names}: no positive example of {label!r} to train on")
    if _get_usable_labels(dev).isdisjoint(labels):
        expected = " or ".join(map(repr, labels))
        raise FpdetectError(
            f"{join_source_names(dev)}: no positive example of {expected}, so dev F1 is undefined"
        )


def _get_usable_labels(sources: Sequence[DataSource]) -> set[str]:
    labels = set()
    for clip in list_clips(sources):
        ignored = Timeline(clip.ignore)
        spans = clip.get_spans_in_range()
        labels |= {s.label for s in spans if s.duration and not ignored.contains(s.start, s.end)}
    return labels
