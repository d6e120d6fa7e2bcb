"""Insertion into transcript files: planning the outputs, then reading, placing and writing."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from fpdetect import audio
from fpdetect.core.types import Clip
from fpdetect.errors import FpdetectError
from fpdetect.formats.document import Recording
from fpdetect.inference.detector import Detector
from fpdetect.transcripts import conversion, pairing
from fpdetect.transcripts.document import ReadOptions, Segment, Transcript
from fpdetect.transcripts.formats import TranscriptFormat, get_format
from fpdetect.transcripts.insertion import Detections, FillerInserter, detect_fillers
from fpdetect.transcripts.placement import InsertionCounts
from fpdetect.utils.files import check_output_path, write_output_bytes

BATCH_SIZE = 64
"""The number of transcript files that are in memory at once."""


@dataclass
class InsertionSummary:
    """The outcome of `insert`.

    Attributes:
        counts: How many filled pauses were inserted, already written and skipped.
        outputs: The files that were written.
        errors: Why each failed input has no output. A failure does not stop the other inputs.
    """

    counts: InsertionCounts = field(default_factory=InsertionCounts)
    outputs: list[Path] = field(default_factory=list)
    errors: list[FpdetectError] = field(default_factory=list)


@dataclass(frozen=True)
class Job:
    """One transcript file to process.

    Attributes:
        path: The transcript.
        input_format: Its format.
        clips: Its recordings. Only a CTM file can have several.
        output_path: The file to write.
        output_format: That file's format.
    """

    path: Path
    input_format: TranscriptFormat
    clips: Sequence[Clip]
    output_path: Path
    output_format: TranscriptFormat


def plan_jobs(
    clips: Sequence[Clip],
    transcript_path: Path,
    output_path: Path,
    output_format_name: str | None,
    input_format_name: str | None,
    summary: InsertionSummary,
) -> list[Job]:
    """Pair recordings with transcripts and outputs.

    Args:
        clips: A clip for each recording.
        transcript_path: A transcript, or a directory of them.
        output_path: A file or a directory, likewise.
        output_format_name: The format to write, if given.
        input_format_name: The format to read, if given.
        summary: Receives the error of each recording that has no transcript.

    Returns:
        A job for each transcript.

    Raises:
        FpdetectError: A format is unknown, or contradicts the suffix of `output_path`.
    """
    output_format = get_format(output_format_name, "`format`") if output_format_name else None
    input_format = None
    if input_format_name:
        input_format = get_format(input_format_name, "`transcript_format`")
    if not transcript_path.exists():
        raise FpdetectError(f"{transcript_path}: no such file or directory")
    if not transcript_path.is_dir():
        input_format = input_format or get_format(transcript_path.suffix, transcript_path)
        if output_path.suffix:
            implied_format = get_format(output_path.suffix, output_path)
            if output_format not in (None, implied_format):
                raise FpdetectError(f"{output_path}: its suffix contradicts `format`")
            output_format = implied_format
        job = Job(transcript_path, input_format, clips, output_path, output_format or input_format)
        return [job] if clips else []
    if output_path.exists() and not output_path.is_dir():
        raise FpdetectError(f"{output_path}: expected an output directory, but it is a file")
    index = pairing.TranscriptIndex(transcript_path, input_format, output_path)
    clips_by_path = defaultdict(list)
    for clip in clips:
        try:
            clips_by_path[index.find_transcript(clip.audio)].append(clip)
        except FpdetectError as error:
            summary.errors.append(error)
    jobs = []
    for path, paired_clips in clips_by_path.items():
        path_format = get_format(path.suffix, path)
        target = output_path / path.relative_to(transcript_path)
        target = target.with_suffix(output_format.suffix) if output_format else target
        jobs.append(Job(path, path_format, paired_clips, target, output_format or path_format))
    return jobs


@dataclass(frozen=True)
class _LoadedJob:
    job: Job
    transcript: Transcript
    segments_of_clips: Sequence[Sequence[Segment]]


@dataclass(frozen=True)
class JobRunner:
    """Runs jobs, and records their outcome.

    Attributes:
        detector: Finds the filled pauses.
        inserter: Places them.
        read_options: How to read the transcripts.
        overwrite: Whether existing outputs may be replaced.
        summary: Receives the counts, outputs and errors.
    """

    detector: Detector
    inserter: FillerInserter
    read_options: ReadOptions
    overwrite: bool
    summary: InsertionSummary

    def run_jobs(self, jobs: Sequence[Job], input_paths: Iterable[Path]) -> None:
        """Run `jobs`. No output may be one of `input_paths`, or a transcript."""
        protected_paths = {path.resolve() for path in [*input_paths, *(job.path for job in jobs)]}
        for start_index in range(0, len(jobs), BATCH_SIZE):
            batch = []
            for job in jobs[start_index : start_index + BATCH_SIZE]:
                try:
                    # A set lookup, since comparing each output with each input is quadratic.
                    conflicts = protected_paths & {job.output_path.resolve()}
                    check_output_path(job.output_path, self.overwrite, [job.path, *conflicts])
                    batch.append(self._load_job(job))
                except FpdetectError as error:
                    self.summary.errors.append(error)
            clips = [clip for loaded in batch for clip in loaded.job.clips]
            results = iter(list(detect_fillers(self.detector, clips)))
            for loaded in batch:
                try:
                    self._finish_job(loaded, [next(results) for _ in loaded.job.clips])
                except FpdetectError as error:
                    self.summary.errors.append(error)

    def _load_job(self, job: Job) -> _LoadedJob:
        options = replace(self.read_options, recording_name=job.clips[0].audio.name)
        transcript = job.input_format.import_module().read_transcript(job.path, options)
        if not any(segment.tokens for segment in transcript.segments):
            raise FpdetectError(f"{job.path}: the transcript has no words")
        if job.output_format != job.input_format:
            conversion.check_convertible(transcript.segments, job.path, job.output_format)
            if len(job.clips) > 1:
                raise FpdetectError(
                    f"{job.output_path}: it cannot hold the {len(job.clips)} recordings that were "
                    f"paired with {job.path}"
                )
        segments_of_clips = pairing.split_by_recording(transcript, job.path, job.clips)
        return _LoadedJob(job, transcript, segments_of_clips)

    def _finish_job(self, loaded: _LoadedJob, results: Sequence[Detections]) -> None:
        job = loaded.job
        counts = InsertionCounts()
        for segments, detections in zip(loaded.segments_of_clips, results, strict=True):
            counts += self.inserter.insert_into_segments(
                segments, detections, str(job.path), loaded.transcript.language
            )
        is_same_format = job.output_format == job.input_format
        data = loaded.transcript.serialize() if is_same_format else self._convert(loaded)
        write_output_bytes(job.output_path, data, self.overwrite, [job.path])
        self.summary.counts += counts
        self.summary.outputs.append(job.output_path)

    def _convert(self, loaded: _LoadedJob) -> bytes:
        job = loaded.job
        (clip,) = job.clips
        recording = Recording(clip.audio, audio.get_recording_duration(clip.audio))
        segments = conversion.flatten_segments(loaded.segments_of_clips[0], recording.duration)
        language = self.inserter.resolve_language(loaded.transcript.language or clip.language)
        path = job.output_path.with_suffix(job.output_format.suffix)
        data: bytes = job.output_format.import_module().create_file(
            path, segments, recording, language
        )
        return data
