"""Detections as annotations: a new file for each recording, or a tier in an existing file."""

import logging
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from dataclasses import replace as replace_fields
from pathlib import Path

from fpdetect import formats
from fpdetect.batch.session import Session
from fpdetect.core.types import Clip
from fpdetect.corpus.inputs import InputList
from fpdetect.corpus.recordings import AudioLocator, create_linked_clip
from fpdetect.errors import FpdetectError
from fpdetect.formats import tier_editing
from fpdetect.formats.annotation_files import (
    InputFiles,
    create_annotation_file,
    describe_recording,
    get_output_paths,
)
from fpdetect.formats.clip_tiers import create_event_tiers, move_tier
from fpdetect.formats.document import Document, Tier, read_document
from fpdetect.utils.files import (
    Inputs,
    canonicalize_path,
    check_output_path,
    lock_file,
    walk_files,
    write_output_bytes,
)

log = logging.getLogger(__name__)


def write_annotation_files(
    session: Session,
    inputs: InputList,
    format_name: str,
    output_path: Path | None,
    overwrite: bool,
    input_paths: Inputs = (),
) -> None:
    """Detect, and write an annotation file for each recording. Failures go to `session`.

    Args:
        session: Runs the detector.
        inputs: The clips.
        format_name: One of `formats.ANNOTATION_FORMATS`.
        output_path: See `get_output_paths`.
        overwrite: Whether an existing file may be replaced.
        input_paths: Files that must not be replaced, even with `overwrite`.

    Raises:
        FpdetectError: `output_path` is a file, but there are several recordings.
    """
    indices_by_recording = defaultdict(list)
    for index, clip in enumerate(inputs):
        indices_by_recording[canonicalize_path(clip.audio)].append(index)
    targets = get_output_paths(list(indices_by_recording), format_name, output_path)
    protected = InputFiles(input_paths)
    indices_by_target = {}
    for target, indices in zip(targets, indices_by_recording.values(), strict=True):
        try:
            check_output_path(target, overwrite, protected.find(target))
            indices_by_target[target] = indices
        except FpdetectError as error:
            session.fail(error)

    def write_file(target: Path, clips: list[Clip]) -> None:
        recording = describe_recording(clips)
        labels = session.spec.settings.labels
        tiers = create_event_tiers(clips, labels, recording.duration, "predictions")
        data = create_annotation_file(target, format_name, recording, tiers)
        write_output_bytes(target, data, overwrite)

    _detect_and_write(session, inputs, indices_by_target, write_file)


def add_tiers_to_files(
    session: Session,
    paths: Iterable[Path],
    inputs: InputList,
    locator: AudioLocator,
    name: str,
    *,
    replace: bool,
    output_path: Path | None,
    overwrite: bool,
    encoding: str | None = None,
) -> None:
    """Detect in the recordings of annotation files, and add the events as a tier.

    A file is locked and read again just before it is written, so edits that were saved during
    detection stay. Failures go to `session`.

    Args:
        session: Runs the detector.
        paths: ELAN, Praat or EXMARaLDA files, or directories of them.
        inputs: An empty list with the channel setting, to which the recordings are added.
        locator: Finds the recordings.
        name: The name of the new tier.
        replace: Whether a tier of that name may be replaced.
        output_path: None to edit in place, or else where the copies go; see `get_output_paths`.
        overwrite: Whether a copy may replace an existing file.
        encoding: The encoding of a TextGrid that is not Unicode.

    Raises:
        FpdetectError: `name` or `output_path` is invalid.
    """
    if not name.strip() or not name.isprintable():
        raise FpdetectError(f"{name!r} cannot be the name of a tier")
    sources = list(_find_tiered_files(paths, session))
    protected = InputFiles(sources)
    adder = _TierAdder(session, name, replace, overwrite, encoding)
    indices_by_target = {}
    origins = {}
    for source, target in zip(sources, get_output_paths(sources, None, output_path), strict=True):
        try:
            if not _is_same_file(source, target):
                check_output_path(target, overwrite, protected.find(target))
            document = read_document(source, encoding)
            recordings = locator.require_all(source, document, on_error=session.fail)
            indices = inputs.add(create_linked_clip(recordings))
            # Fail before detection if the tier exists or the file cannot be edited.
            empty_tiers = adder.create_tiers([inputs[index] for index in indices], 0.0)
            adder.add_to_file(source, document, empty_tiers)
            indices_by_target[target] = list(indices)
            origins[target] = source, recordings[0].origin
        except FpdetectError as error:
            session.fail(error)

    def write_file(target: Path, clips: list[Clip]) -> None:
        adder.write_file(target, *origins[target], clips)

    _detect_and_write(session, inputs, indices_by_target, write_file)


@dataclass(frozen=True)
class _TierAdder:
    """Adds the tier `name` to annotation files. For the attributes, see `add_tiers_to_files`."""

    session: Session
    name: str
    replace: bool
    overwrite: bool
    encoding: str | None

    def create_tiers(self, clips: Sequence[Clip], duration: float) -> list[Tier]:
        labels = self.session.spec.settings.labels
        return create_event_tiers(clips, labels, duration, "predictions", self.name)

    def add_to_file(self, source: Path, document: Document, tiers: Sequence[Tier]) -> bytes:
        """Return the edited file. The tiers of an earlier run's other channels are emptied."""
        names = {tier.name for tier in tiers}
        stale_tiers = [
            replace_fields(tier, annotations=[], ignore=())
            for tier in document.tiers
            if tier.is_prediction and tier.group == self.name and tier.name not in names
        ]
        return tier_editing.add_tiers(source, [*tiers, *stale_tiers], self.replace, self.encoding)

    def write_file(self, target: Path, source: Path, origin: float, clips: list[Clip]) -> None:
        detected = self.create_tiers(clips, describe_recording(clips).duration)
        is_in_place = _is_same_file(source, target)
        with lock_file(source) if is_in_place else nullcontext():
            document = read_document(source, self.encoding)
            domain = document.start or 0.0, math.inf if document.end is None else document.end
            tiers = [move_tier(tier, -origin, domain) for tier in detected]
            data = self.add_to_file(source, document, tiers)
            write_output_bytes(target, data, self.overwrite or is_in_place)
        outside_count = _count_annotations(detected) - _count_annotations(tiers)
        if outside_count:
            self.session.summary.events -= outside_count
            log.warning(
                "%s: %d of %d events lie outside the file's time domain, and were not written",
                source,
                outside_count,
                _count_annotations(detected),
            )


def _detect_and_write(
    session: Session,
    inputs: InputList,
    indices_by_target: dict[Path, list[int]],
    write_file: Callable[[Path, list[Clip]], None],
) -> None:
    """Write each file as soon as all its clips are done. A file with a failed clip is skipped."""
    targets = {index: target for target, indices in indices_by_target.items() for index in indices}
    finished_clips: dict[Path, list[Clip]] = defaultdict(list)
    for index, result in session.run(inputs, sorted(targets)):
        target = targets[index]
        if result.error is None:
            finished_clips[target].append(result.clip)
        if len(finished_clips[target]) == len(indices_by_target[target]):
            try:
                write_file(target, finished_clips.pop(target))
            except FpdetectError as error:
                session.fail(error)


def _find_tiered_files(paths: Iterable[Path], session: Session) -> Iterator[Path]:
    seen = set()
    for path in paths:
        if path.is_dir():
            files = list(walk_files(path, _has_tiers, on_error=session.fail))
        else:
            files = [path] if _has_tiers(path) else []
        if not files:
            cause = "`add_tier` takes .eaf, .TextGrid and .exb files, or directories of them"
            session.fail(FpdetectError(f"{path}: {cause}"))
        for file in files:
            if file.resolve() not in seen:
                seen.add(file.resolve())
                yield file


def _has_tiers(path: Path) -> bool:
    return formats.get_annotation_format(path) in formats.TIERED_FORMATS


def _is_same_file(source: Path, target: Path) -> bool:
    return target.exists() and source.exists() and target.samefile(source)


def _count_annotations(tiers: Iterable[Tier]) -> int:
    return sum(len(tier.annotations) for tier in tiers)
