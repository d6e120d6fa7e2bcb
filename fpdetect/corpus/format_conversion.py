"""`convert()`: manifests and annotation files in another format, without running a model."""

import itertools
import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, fields, replace
from pathlib import Path

from fpdetect import formats
from fpdetect.core.types import FILLED_PAUSE, Clip, get_labels
from fpdetect.corpus.annotations.preparation import prepare
from fpdetect.corpus.annotations.selection import Selection
from fpdetect.corpus.checked import PREDICTED_FIELD
from fpdetect.corpus.recordings import AudioLocator, create_linked_clip, read_clip_list
from fpdetect.errors import FpdetectError
from fpdetect.formats import clip_lists, clip_tiers
from fpdetect.formats.annotation_files import (
    InputFiles,
    create_annotation_file,
    describe_recording,
    get_output_paths,
)
from fpdetect.formats.document import TierRole, read_document
from fpdetect.formats.records import drop_missing
from fpdetect.formats.tier_copies import copy_tier
from fpdetect.utils.files import canonicalize_path, to_path_list, walk_files, write_output_bytes

log = logging.getLogger(__name__)


@dataclass
class ConversionSummary:
    """What `convert` did.

    Attributes:
        output_paths: The files, or the Kaldi directory, that were written.
        annotation_count: The number of events written; where whole files were copied, the number
            of annotations on all their tiers.
        errors: An error for each input or output that failed, and stopped no other.
    """

    output_paths: list[Path] = field(default_factory=list)
    annotation_count: int = 0
    errors: list[FpdetectError] = field(default_factory=list)


def convert(
    paths: str | Path | Iterable[str | Path],
    out: str | Path | None = None,
    *,
    format: str | None = None,
    selection: Selection | None = None,
    overwrite: bool = False,
) -> ConversionSummary:
    """Write manifests and annotation files in another format.

    Between annotation formats every tier is copied, unless `selection` chooses events.

    Args:
        paths: Manifests in any format, Kaldi data directories, annotation files, or directories
            of annotation files.
        out: The output file; a directory for Kaldi or for several annotation files. By default a
            clip list goes to standard output, and an annotation file beside its source.
        format: One of `fpdetect.formats.OUTPUT_FORMATS`. By default the suffix of `out` decides.
        selection: How to read annotation files.
        overwrite: Whether existing files may be replaced. An input never is.

    Returns:
        What was written, and what failed.

    Raises:
        FpdetectError: The format is unknown, `selection` matches nothing, or a single output file
            cannot be written.
    """
    source_paths = to_path_list(paths)
    output_path = None if out is None else Path(out)
    if format is None and output_path is not None and output_path.is_dir():
        raise FpdetectError(f"{output_path}: it is a directory, so `format` is required")
    format_name = formats.resolve_output_format(output_path, format)
    converter = _Converter(format_name, output_path, selection or Selection(), overwrite)
    if format_name not in formats.ANNOTATION_FORMATS:
        converter.write_clip_list(source_paths)
    elif _selects_events(converter.selection) or not all(map(_is_annotation_source, source_paths)):
        converter.write_annotation_files(source_paths)
    else:
        converter.copy_annotation_files(source_paths)
    return converter.summary


@dataclass
class _Converter:
    """The state of one call of `convert`."""

    format_name: str
    output_path: Path | None
    selection: Selection
    overwrite: bool
    summary: ConversionSummary = field(default_factory=ConversionSummary)
    predicted_recordings: set[Path] = field(default_factory=set)

    def write_clip_list(self, source_paths: Sequence[Path]) -> None:
        clip_lists.check_clip_list_output(
            self.output_path, self.format_name, overwrite=self.overwrite, inputs=source_paths
        )
        clips, inputs = self._read_clips(source_paths)
        if self.summary.errors and not clips:
            return
        clip_lists.write_clips(
            clips, self.output_path, self.format_name, overwrite=self.overwrite, inputs=inputs
        )
        clip_lists.warn_of_omissions(clips, self.format_name)
        self.summary.output_paths += [self.output_path] if self.output_path else []
        self.summary.annotation_count = sum(len(clip.get_spans_in_range()) for clip in clips)

    def write_annotation_files(self, source_paths: Sequence[Path]) -> None:
        clips, inputs = self._read_clips(source_paths)
        protected = InputFiles(inputs)
        clips_by_recording = defaultdict(list)
        for clip in clips:
            clips_by_recording[canonicalize_path(clip.audio)].append(clip)
        labels = get_labels(clips) or (FILLED_PAUSE,)
        targets = get_output_paths(list(clips_by_recording), self.format_name, self.output_path)
        for target, group in zip(targets, clips_by_recording.values(), strict=True):
            with self._collect_error():
                recording = describe_recording(group)
                is_predicted = canonicalize_path(recording.path) in self.predicted_recordings
                role: TierRole = "predictions" if is_predicted else "events"
                tiers = clip_tiers.create_event_tiers(group, labels, recording.duration, role)
                event_count = sum(len(tier.annotations) for tier in tiers)
                if self.format_name in formats.TIERED_FORMATS:
                    tiers += clip_tiers.create_speech_tiers(group, recording.duration)
                shared = _get_shared_fields(group)
                data = create_annotation_file(target, self.format_name, recording, tiers, shared)
                self._write_file(target, data, event_count, protected)
        clip_lists.warn_of_omissions(clips, self.format_name)

    def copy_annotation_files(self, source_paths: Sequence[Path]) -> None:
        sources = list(dict.fromkeys(self._find_annotation_files(source_paths)))
        protected = InputFiles(sources)
        locator = AudioLocator(Path(self.selection.audio_dir) if self.selection.audio_dir else None)
        targets = get_output_paths(sources, self.format_name, self.output_path)
        for source, target in zip(sources, targets, strict=True):
            with self._collect_error():
                document = read_document(source, self.selection.encoding)
                located = locator.locate_all(source, document)
                ends = [item.end for tier in document.tiers for item in tier.annotations]
                end = max([document.end or 0.0, *ends]) + located[0].origin
                clip = replace(create_linked_clip(located), end=end)
                recording = describe_recording([clip])
                tiers = [
                    copy
                    for tier in document.tiers
                    for copy in copy_tier(tier, source, located[0].origin, recording.duration)
                ]
                data = create_annotation_file(
                    target, self.format_name, recording, tiers, document.fields
                )
                self._write_file(
                    target, data, sum(len(tier.annotations) for tier in tiers), protected
                )

    def _read_clips(self, source_paths: Sequence[Path]) -> tuple[list[Clip], list[Path]]:
        """Return the clips of all sources, and every file that they come from or refer to."""
        clips = []
        inputs = list(source_paths)
        for path in dict.fromkeys(itertools.filterfalse(_is_annotation_source, source_paths)):
            with self._collect_error():
                listed = read_clip_list(path, self.selection.audio_dir, self.selection.encoding)
                clips += listed
                if any(map(_has_predictions, listed)):
                    self.predicted_recordings.update(
                        canonicalize_path(clip.audio) for clip in listed
                    )
        annotation_paths = list(filter(_is_annotation_source, source_paths))
        if annotation_paths:
            prepared = prepare(annotation_paths, self.selection)
            clips += prepared.clips
            inputs += prepared.paths
            for clip, source in zip(prepared.clips, prepared.sources, strict=True):
                if source in prepared.predicted_sources:
                    self.predicted_recordings.add(canonicalize_path(clip.audio))
            for error in prepared.errors:
                self._add_error(error)
            if prepared.clips:
                log.info("%s", "\n".join(prepared.summary(warnings=False)))
        return clips, [*inputs, *dict.fromkeys(clip.audio for clip in clips)]

    def _find_annotation_files(self, source_paths: Sequence[Path]) -> Iterator[Path]:
        """Yield the files. In a directory, text files count only if there are no tiered files."""
        for path in source_paths:
            files = [path]
            if path.is_dir():
                files = list(walk_files(path, formats.get_annotation_format, self._add_error))
                files = [file for file in files if file.suffix.lower() != ".txt"] or files
            if not files:
                cause = f"no annotation files ({formats.ANNOTATION_SUFFIX_LIST}) in it"
                self._add_error(FpdetectError(f"{path}: {cause}"))
            yield from files

    def _write_file(self, target: Path, data: bytes, count: int, protected: InputFiles) -> None:
        write_output_bytes(target, data, self.overwrite, protected.find(target))
        self.summary.output_paths.append(target)
        self.summary.annotation_count += count

    @contextmanager
    def _collect_error(self) -> Iterator[None]:
        try:
            yield
        except FpdetectError as error:
            self._add_error(error)

    def _add_error(self, error: FpdetectError) -> None:
        log.error("%s", error)
        self.summary.errors.append(error)


def _is_annotation_source(path: Path) -> bool:
    return not formats.is_clip_list(path) and bool(
        path.is_dir() or formats.get_annotation_format(path)
    )


def _has_predictions(clip: Clip) -> bool:
    has_scores = any(span.score is not None for span in clip.spans or ())
    return has_scores or bool(clip.fields.get(PREDICTED_FIELD))


def _selects_events(selection: Selection) -> bool:
    names = {option.name for option in fields(selection)} - {"audio_dir", "encoding"}
    return any(getattr(selection, name) for name in names)


def _get_shared_fields(clips: Sequence[Clip]) -> dict[str, str]:
    """Return the speaker and the language if all `clips` agree. Other metadata stays private."""
    speakers = {clip.speaker for clip in clips}
    languages = {clip.language for clip in clips}
    return drop_missing(
        {
            "speaker": speakers.pop() if len(speakers) == 1 else None,
            "language": languages.pop() if len(languages) == 1 else None,
        }
    )
