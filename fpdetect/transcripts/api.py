"""`insert()`: recordings and transcript files in, transcripts with their filled pauses out."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Unpack

from fpdetect.core.types import Clip
from fpdetect.corpus.inputs import collect_inputs
from fpdetect.errors import FpdetectError
from fpdetect.formats.clip_lists import check_clip_list_output, write_clips
from fpdetect.inference.detector import Detector, load_detector
from fpdetect.inference.options import DetectorKeywords, DetectorOptions
from fpdetect.transcripts import pairing
from fpdetect.transcripts.document import ReadOptions
from fpdetect.transcripts.insertion import Detections, FillerInserter, detect_fillers
from fpdetect.transcripts.jobs import InsertionSummary, JobRunner, plan_jobs
from fpdetect.utils.files import to_path_list


def insert(
    paths: str | Path | Iterable[str | Path],
    transcript: str | Path | None = None,
    *,
    out: str | Path,
    format: str | None = None,
    transcript_format: str | None = None,
    tier: str | Sequence[str] = (),
    language: str | None = None,
    token: str | None = None,
    aligner: str | Path | None = None,
    encoding: str | None = None,
    model: str | Path | Detector | None = None,
    overwrite: bool = False,
    **options: Unpack[DetectorKeywords],
) -> InsertionSummary:
    """Detect filled pauses, and write them into transcripts between the right two words.

    Args:
        paths: Recordings, directories of them, or manifests.
        transcript: A transcript file, or a directory with one for each recording, named like it.
            With None, the transcripts are the `words` or `text` of the manifests' records.
        out: The output file, or a directory if `transcript` is one. With no `transcript`, a
            manifest.
        format: The output format, such as "srt". The default is that of the suffix of `out`, or
            else that of the transcript.
        transcript_format: The format to take from a directory that has several.
        tier: The ELAN or Praat tiers that hold the transcript, by name or pattern.
        language: Chooses the spelling and the aligner. The default is what the transcript or the
            manifest states, or else English.
        token: One spelling for every filled pause.
        aligner: A CTC model for transcripts with no word times: a Hub id or a directory.
        encoding: The encoding of transcripts that are not UTF-8 and have no byte order mark.
        model: The detector, named as for `load`, or loaded.
        overwrite: Whether existing outputs may be replaced. An input never is.
        **options: The fields of `DetectorOptions`.

    Returns:
        The counts, the files written, and an error for each input that failed.

    Raises:
        FpdetectError: An argument is invalid, or the detector cannot be loaded.
    """
    detector_options = DetectorOptions(**options)
    aligner_name = None if aligner is None else str(aligner)
    inserter = FillerInserter(
        language, token, aligner_name, detector_options.device, detector_options.jobs
    )
    input_paths = to_path_list(paths)
    inputs = collect_inputs(input_paths)
    input_paths += [clip.audio for clip in inputs]
    summary = InsertionSummary(errors=list(inputs.errors))
    output_path = Path(out)
    if transcript is None:
        clips = _select_transcribed_clips(inputs, summary)
        if clips:
            check_clip_list_output(output_path, format, overwrite=overwrite, inputs=input_paths)
            detections = detect_fillers(load_detector(model, detector_options), clips)
            clips = list(_insert_into_clips(detections, inserter, summary))
        if clips:
            write_clips(clips, output_path, format, overwrite=overwrite, inputs=input_paths)
            summary.outputs.append(output_path)
        return summary
    clips = pairing.merge_clips_by_recording(inputs)
    jobs = plan_jobs(clips, Path(transcript), output_path, format, transcript_format, summary)
    tiers = [tier] if isinstance(tier, str) else tier
    runner = JobRunner(
        load_detector(model, detector_options),
        inserter,
        ReadOptions(encoding=encoding, tiers=tiers, token=token),
        overwrite,
        summary,
    )
    runner.run_jobs(jobs, input_paths)
    return summary


def _select_transcribed_clips(clips: Iterable[Clip], summary: InsertionSummary) -> list[Clip]:
    selected = []
    for clip in clips:
        if clip.fields.get("words") is not None or isinstance(clip.fields.get("text"), str):
            selected.append(clip)
        else:
            message = f'{clip.name}: it has no "words" or "text"; `transcript` names a transcript'
            summary.errors.append(FpdetectError(message))
    return selected


def _insert_into_clips(
    results: Iterable[Detections], inserter: FillerInserter, summary: InsertionSummary
) -> Iterator[Clip]:
    for detections in results:
        try:
            clip, counts = inserter.insert_into_clip(detections)
        except FpdetectError as error:
            summary.errors.append(error)
        else:
            summary.counts += counts
            yield clip
