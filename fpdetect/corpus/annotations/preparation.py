"""`prepare()`: annotation files and directories of them to clips."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from fpdetect import formats
from fpdetect.core.types import Clip
from fpdetect.corpus.annotations.conversion import ConvertedFile, convert_document
from fpdetect.corpus.annotations.sample_keys import SAMPLE_ID, SampleKeyIndex
from fpdetect.corpus.annotations.selection import Selection
from fpdetect.corpus.annotations.selection_check import SelectionCheck
from fpdetect.corpus.annotations.summary import (
    Diagnostics,
    describe_events,
    describe_totals,
    format_count,
    format_names,
    format_text_counts,
)
from fpdetect.corpus.annotations.tier_roles import assign_tier_roles
from fpdetect.corpus.identity import resolve_recording
from fpdetect.corpus.metadata import join_metadata
from fpdetect.corpus.metadata_table import MetadataTable
from fpdetect.corpus.recordings import AudioLocator
from fpdetect.corpus.validation import is_past_end
from fpdetect.errors import FpdetectError
from fpdetect.formats.audacity import NotLabelsError
from fpdetect.formats.document import read_document
from fpdetect.utils.files import to_path_list, walk_files

log = logging.getLogger(__name__)


@dataclass
class Prepared:
    """The result of `prepare`.

    Attributes:
        clips: A clip for each file that could be read.
        sources: The annotation file of each clip.
        errors: The error of each file that could not be read.
        diagnostics: What was chosen, and what was left out.
        paths: Every annotation file, table and sample key that was opened.
        predicted_sources: The `sources` whose events are on a tier that a model wrote.
    """

    clips: list[Clip] = field(default_factory=list)
    sources: list[Path] = field(default_factory=list)
    errors: list[FpdetectError] = field(default_factory=list)
    diagnostics: Diagnostics = field(default_factory=Diagnostics)
    paths: list[Path] = field(default_factory=list)
    predicted_sources: set[Path] = field(default_factory=set)

    @property
    def inputs(self) -> list[Path]:
        """`paths` and the clips' recordings: the files that no output may replace."""
        return [*self.paths, *(clip.audio for clip in self.clips)]

    def summary(self, warnings: bool = True) -> list[str]:
        """Return lines with the totals, the choices made and, if `warnings`, what was left out."""
        lines = [describe_totals(self.clips, "file"), *describe_events(self.clips)]
        lines += self.diagnostics.choices
        return lines + self.diagnostics.format_warnings() if warnings else lines


def prepare(
    paths: str | Path | Iterable[str | Path], selection: Selection | None = None
) -> Prepared:
    """Convert ELAN, Praat, EXMARaLDA or Audacity files to clips.

    Whatever is left out of the result is logged as a warning.

    Args:
        paths: Annotation files, or directories to search for them.
        selection: The tiers and labels to read.

    Returns:
        The clips. A file that cannot be read is in `errors`, and does not stop the others.

    Raises:
        FpdetectError: `selection` is ambiguous or fits no file, or a table cannot be joined.
    """
    selection = selection or Selection()
    roots = to_path_list(paths)
    result = Prepared()
    check = SelectionCheck(selection, format_names(roots, 3))
    files = list(_convert_files(roots, selection, check, result))
    text_counts: Counter[str] = Counter()
    files = _separate_predictions(files, selection, result.diagnostics)
    for file in files:
        text_counts.update(file.text_counts)
    result.clips = [file.clip for file in files]
    result.sources = [file.path for file in files]
    result.predicted_sources = {file.path for file in files if file.is_prediction}
    check.check_tiers(result.diagnostics)
    if any(clip.spans is not None for clip in result.clips):
        check.check_labels(text_counts, result.diagnostics)
    if text_counts:
        hint = "" if selection.labels or len(text_counts) == 1 else " (`labels` selects some)"
        result.diagnostics.choices.append(
            f"texts taken as events{hint}: {format_text_counts(text_counts)}"
        )
    if result.clips:
        _add_sample_fields(result, selection)
        _add_metadata(result, selection)
        _check_recordings(result)
    for warning in result.diagnostics.format_warnings():
        log.warning("%s", warning)
    return result


def find_annotation_files(directory: Path) -> list[Path]:
    """Return the files under `directory` that are named like annotation files, in name order."""
    return list(walk_files(directory, formats.get_annotation_format))


def _iterate_paths(roots: list[Path], errors: list[FpdetectError]) -> Iterator[tuple[Path, bool]]:
    """Yield each file once, with whether a directory search found it."""
    visited = set()
    for root in roots:
        paths = [root]
        if root.is_dir():
            paths = list(walk_files(root, formats.get_annotation_format, errors.append))
        if not paths:
            suffixes = formats.ANNOTATION_SUFFIX_LIST
            errors.append(FpdetectError(f"{root}: no annotation files ({suffixes}) in it"))
        for path in paths:
            resolved = path.resolve()
            if resolved not in visited:
                visited.add(resolved)
                yield path, path != root


def _convert_files(
    roots: list[Path], selection: Selection, check: SelectionCheck, result: Prepared
) -> Iterator[ConvertedFile]:
    locator = AudioLocator(Path(selection.audio_dir) if selection.audio_dir else None)
    diagnostics = result.diagnostics
    for path, is_discovered in _iterate_paths(roots, result.errors):
        result.paths.append(path)
        try:
            document = read_document(path, selection.encoding)
            recordings = locator.locate_all(path, document)
            if is_discovered and not recordings[0].exists and not path.stat().st_size:
                raise NotLabelsError
            roles = assign_tier_roles(document, selection)
            check.add_document(path, document, roles)
            file = convert_document(path, document, roles, recordings, selection, diagnostics)
        except FpdetectError as error:
            if is_discovered and isinstance(error, NotLabelsError):
                diagnostics.add_file(path, "of text that is not Audacity labels", "skipped")
            else:
                result.errors.append(error)
            continue
        if not recordings[0].exists:
            consequence = "written without a duration; see `audio_dir`"
            diagnostics.add_file(path, "whose recording is missing", consequence)
        elif not all(recording.exists for recording in recordings):
            consequence = "it is not analyzed; see `audio_dir`"
            diagnostics.add_file(path, "with a linked recording that is missing", consequence)
        yield file


def _separate_predictions(
    files: list[ConvertedFile], selection: Selection, diagnostics: Diagnostics
) -> list[ConvertedFile]:
    """Keep files that `detect` wrote from joining people's annotations by default."""
    predicted = [file for file in files if file.is_prediction]
    others = [file for file in files if not file.is_prediction]
    if selection.tiers or not any(file.clip.spans is not None for file in others):
        if predicted:
            diagnostics.choices.append(
                f"the events of {format_count(len(predicted), 'file')} are on a tier that a model "
                "wrote"
            )
        return files
    for file in predicted:
        diagnostics.add_file(
            file.path, "with only a model's detections", "skipped; `tiers` selects them by name"
        )
    return others


def _add_sample_fields(result: Prepared, selection: Selection) -> None:
    """Restore the fields that `sample` withheld from the annotator."""
    keys = SampleKeyIndex(Path(selection.sample_key) if selection.sample_key else None)
    for index, (clip, path) in enumerate(zip(result.clips, result.sources, strict=True)):
        if SAMPLE_ID not in clip.fields:
            continue
        fields = keys.find_fields(str(clip.fields[SAMPLE_ID]), path)
        if fields is None:
            consequence = "no speakers or sampling probabilities; see `sample_key`"
            result.diagnostics.add_file(path, "of a sample whose key is missing", consequence)
        else:
            result.clips[index] = replace(clip, fields={**clip.fields, **fields})
    result.paths += keys.paths


def _add_metadata(result: Prepared, selection: Selection) -> None:
    for path in to_path_list(selection.metadata):
        table = MetadataTable(
            path, result.clips, result.sources, selection.metadata_keys, selection.encoding
        )
        joined = join_metadata(table, result.clips)
        result.clips = joined.clips
        result.paths.append(path)
        result.diagnostics.choices.append(table.describe_join())
        if joined.missing_names:
            result.diagnostics.messages.append(
                f"{format_count(len(joined.missing_names), 'name')} with no row in {path}: "
                f"{format_names(joined.missing_names)}"
            )


def _check_recordings(result: Prepared) -> None:
    recording_counts = Counter(resolve_recording(clip.audio) for clip in result.clips)
    for clip, path in zip(result.clips, result.sources, strict=True):
        if recording_counts[resolve_recording(clip.audio)] > 1:
            condition = "about the same recording as another"
            result.diagnostics.add_file(path, condition, "each has its own record")
        duration = clip.duration
        if duration is not None and any(is_past_end(span, duration) for span in clip.spans or ()):
            condition = "with events past the end of the recording"
            result.diagnostics.add_file(path, condition, "check that it is the right recording")
