"""The input of an analysis: validated clips with events, speakers and a language."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from fpdetect.analysis.diarization import SpeakerFiles, apply_speaker_files, list_speaker_files
from fpdetect.core.types import Clip
from fpdetect.corpus.annotations.selection import Selection
from fpdetect.corpus.clip_sets import ClipSet, ClipSource, read_clip_sets
from fpdetect.corpus.detections import read_or_detect
from fpdetect.corpus.duplicates import deduplicate_clips
from fpdetect.corpus.validation import check_times, drop_late_spans
from fpdetect.errors import FpdetectError
from fpdetect.inference.options import DetectorOptions

if TYPE_CHECKING:
    from fpdetect.inference.detector import Detector

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class EventSource:
    """Inputs that have been read, and on which no model has run yet.

    Attributes:
        clip_sets: The clips of each source.
        speaker_files: The RTTM and WhisperX files that were applied to them.
        model: The model to run on every source, or None to run the default one where needed.
        options: Overrides of the model's settings.
    """

    clip_sets: Sequence[ClipSet]
    speaker_files: Sequence[Path] = ()
    model: "str | Path | Detector | None" = None
    options: DetectorOptions = field(default_factory=DetectorOptions)

    @property
    def inputs(self) -> list[Path]:
        """The files that no output may replace."""
        paths = [path for clip_set in self.clip_sets for path in clip_set.inputs]
        return [*paths, *self.speaker_files]

    def load_events(self, by: Sequence[str] = (), skip_late_spans: bool = False) -> ClipSet:
        """Detect where there are no events, and return clips in which each event occurs once.

        Args:
            by: Fields in which two records of one interval may differ and still both count.
            skip_late_spans: Drop spans past the end of their recording instead of raising.

        Returns:
            The annotated clips of all the sources.

        Raises:
            FpdetectError: A recording cannot be read, a time is out of range, or an interval has
                two different annotations.
        """
        clip_set = read_or_detect(self.clip_sets, model=self.model, options=self.options)
        clips = [clip for clip in clip_set.clips if clip.spans is not None]
        if not clips:
            raise FpdetectError(f"{clip_set.name}: no record is annotated")
        if len(clips) < len(clip_set.clips):
            log.warning("Records left out as not annotated: %d", len(clip_set.clips) - len(clips))
        if skip_late_spans:
            clips = drop_late_spans(clips, clip_set.name)
        else:
            check_times(clips, clip_set.name)
        return replace(clip_set, clips=deduplicate_clips(clips, clip_set.name, by))


def read_event_source(
    data: ClipSource | Iterable[ClipSource] | EventSource,
    selection: Selection | None = None,
    speakers: SpeakerFiles = (),
    language: str | None = None,
    model: "str | Path | Detector | None" = None,
    options: DetectorOptions | None = None,
) -> EventSource:
    """Read the inputs of an analysis.

    Args:
        data: Recordings, manifests, annotation files or directories. An `EventSource` is returned
            unchanged.
        selection: How to read annotation files.
        speakers: RTTM or WhisperX files, or directories of them.
        language: The language of the clips that do not state one.
        model: A model whose detections replace any spans.
        options: Overrides of the model's settings.

    Returns:
        The source.

    Raises:
        FpdetectError: An input cannot be read.
    """
    if isinstance(data, EventSource):
        return data
    clip_sets = read_clip_sets(data, selection)
    clips = [_set_language(clip, language) for clip_set in clip_sets for clip in clip_set.clips]
    if not clips:
        raise FpdetectError("no records to analyze")
    speaker_paths = speakers if isinstance(speakers, str | Path) else list(speakers)
    if speaker_paths:
        clips = apply_speaker_files(clips, speaker_paths, selection.encoding if selection else None)
    offset = 0
    for index, clip_set in enumerate(clip_sets):
        clip_sets[index] = replace(clip_set, clips=clips[offset : offset + len(clip_set.clips)])
        offset += len(clip_set.clips)
    speaker_files = list_speaker_files(speaker_paths)
    return EventSource(clip_sets, speaker_files, model, options or DetectorOptions())


def _set_language(clip: Clip, language: str | None) -> Clip:
    if clip.language or not language:
        return clip
    return replace(clip, fields={**clip.fields, "language": language})
