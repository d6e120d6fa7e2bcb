"""`fpdetect.cut`."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Unpack

from fpdetect.core.types import FILLED_PAUSE, Clip, Span
from fpdetect.corpus.annotations.selection import Selection
from fpdetect.corpus.clip_sets import ClipSource
from fpdetect.corpus.speakers import SpeakerResolver
from fpdetect.editing import projects
from fpdetect.editing.events import check_durations, detect_missing_events, read_events
from fpdetect.editing.media import MediaInfo, get_output_format, probe_media
from fpdetect.editing.overlaps import find_annotated_overlaps, scan_recording
from fpdetect.editing.planning import (
    DEFAULT_PAUSE_SECONDS,
    FillerOutcome,
    FrameGrid,
    PlanOptions,
    plan_edits,
)
from fpdetect.editing.projects.project import (
    create_cut_project,
    create_marker_project,
    get_timeline_rate,
)
from fpdetect.editing.rendering import RenderJob, render_media
from fpdetect.editing.subtitles import SubtitleFile
from fpdetect.editing.time_map import Edit, TimeMap
from fpdetect.errors import FpdetectError
from fpdetect.formats.tables import get_table_delimiter, write_records
from fpdetect.inference.detector import Detector
from fpdetect.inference.options import DetectorKeywords, DetectorOptions
from fpdetect.utils.concurrency import resolve_job_count
from fpdetect.utils.files import check_output_path, open_output_paths, open_text_file, to_path_list

MAX_PAUSE_SECONDS = 2.0

_MIN_GRID_FRAME_RATE = 14  # Longer frames would leave too much of each filler's time.

Paths = str | Path | Iterable[str | Path]


@dataclass(frozen=True)
class CutSummary:
    """The result of `cut`.

    Attributes:
        fillers: Each filler with what happened to it, in time order.
        edits: The intervals of the source that were replaced, in time order.
        time_map: Converts source times to output times, with `map_time(seconds)`.
        outputs: The files that were written.
    """

    fillers: Sequence[FillerOutcome]
    edits: Sequence[Edit]
    time_map: TimeMap
    outputs: Sequence[Path]

    def count_fillers(self, action: str) -> int:
        """Return how many fillers have the `action` "removed", "muted", "overlap" or "no_room"."""
        return sum(filler.action == action for filler in self.fillers)


def cut(
    path: str | Path,
    out: str | Path | None = None,
    *,
    events: ClipSource | None = None,
    selection: Selection | None = None,
    mute: bool = False,
    pause: float = DEFAULT_PAUSE_SECONDS,
    time_map: str | Path | None = None,
    subtitles: str | Path | None = None,
    subtitles_out: str | Path | None = None,
    cut_list: Paths = (),
    markers: Paths = (),
    model: str | Path | Detector | None = None,
    overwrite: bool = False,
    **options: Unpack[DetectorKeywords],
) -> CutSummary:
    """Remove the filled pauses from an audio or video file.

    No output appears until all are complete. With no output, the edits are only planned.

    Args:
        path: The recording, which is never modified.
        out: The edited recording. Its suffix selects the format.
        events: A manifest, an annotation file or clips with the fillers to remove. Its words are
            never cut, and its speakers reveal overlaps. If it has no spans, they are detected.
        selection: How to read `events`. Its `encoding` also applies to `subtitles`.
        mute: Replace each filler with room tone, and keep every time.
        pause: The shortest pause that a cut leaves, in seconds. Room tone makes up any shortfall,
            up to the length of the filler.
        time_map: A .csv or .tsv file for the source and output times of each kept interval.
        subtitles: An .srt or .vtt file to retime.
        subtitles_out: The retimed file. By default it is `out` with the suffix of `subtitles`.
        cut_list: Files that describe the edits: .otio, .xml, .edl, .fcpxml or .rpp.
        markers: Files in those formats with the uncut recording and a marker on each filler.
        model: The detector, whose detections replace the spans of `events`. Unless it is already
            open, its "precision" preset is the default.
        overwrite: Whether existing outputs may be replaced.
        **options: The fields of `DetectorOptions`.

    Returns:
        What happened to each filler, and the time map.

    Raises:
        FpdetectError: An input is unreadable or damaged, `events` describes another recording, or
            an output cannot be written.
    """
    if not 0 <= pause <= MAX_PAUSE_SECONDS:
        raise FpdetectError(f"`pause` must be from 0 to {MAX_PAUSE_SECONDS:g} s, got {pause:g}")
    detector_options = DetectorOptions(**options)
    thread_count = resolve_job_count(detector_options.jobs)
    media = probe_media(Path(path))
    media_path = Path(out) if out else None
    table_path = Path(time_map) if time_map else None
    subtitle_path = _get_subtitle_output_path(subtitles, subtitles_out, media_path)
    cut_list_paths = to_path_list(cut_list)
    marker_paths = to_path_list(markers)
    output_format = get_output_format(media_path, media) if media_path else None
    delimiter = get_table_delimiter(table_path)
    for project_path in [*cut_list_paths, *marker_paths]:
        projects.check_project_path(project_path)
    encoding = selection.encoding if selection else None
    subtitle_file = SubtitleFile(Path(subtitles), encoding) if subtitles else None
    clip_set = read_events(media.path, events, selection)
    inputs = [*clip_set.inputs, subtitles]
    outputs = [*filter(None, (media_path, table_path, subtitle_path)), *cut_list_paths]
    outputs += marker_paths
    _check_output_paths(outputs, overwrite, inputs)

    with open_output_paths(outputs, overwrite, inputs) as temporary_list:
        temporary_paths = dict(zip(outputs, temporary_list, strict=True))
        clip_set = detect_missing_events(clip_set, model, detector_options)
        spans = _collect_fillers(clip_set.clips)
        scan = scan_recording(media.path, spans)
        check_durations(clip_set, scan.duration)
        overlapped = scan.overlapped | find_annotated_overlaps(clip_set.clips, spans)
        plan_options = PlanOptions(mute, pause, _get_frame_grid(media, cut_list_paths))
        fillers = plan_edits(clip_set.clips, spans, overlapped, scan, plan_options)
        edits = list(dict.fromkeys(filler.edit for filler in fillers if filler.edit))
        duration = max(scan.duration, media.video.end if media.video else 0.0)
        mapping = TimeMap((edit.removed for edit in edits), duration)

        for project_path in [*cut_list_paths, *marker_paths]:
            if project_path in marker_paths:
                project = create_marker_project(media, duration, spans)
            else:
                project = create_cut_project(media, edits, mapping)
            content = projects.serialize_project(project, project_path)
            temporary_paths[project_path].write_bytes(content)
        if table_path:
            with open_text_file(temporary_paths[table_path]) as file:
                write_records(file, mapping.to_rows(), delimiter=delimiter)
        if subtitle_file and subtitle_path:
            temporary_paths[subtitle_path].write_bytes(subtitle_file.retime(mapping))
        if media_path and output_format:
            job = RenderJob(media.path, media_path, output_format, edits, mapping, thread_count)
            render_media(job, temporary_paths[media_path])
    return CutSummary(fillers, edits, mapping, outputs)


def _get_subtitle_output_path(
    subtitles: str | Path | None, subtitles_out: str | Path | None, media_path: Path | None
) -> Path | None:
    if subtitles is None:
        if subtitles_out is not None:
            raise FpdetectError("`subtitles_out` needs `subtitles`")
        return None
    suffix = Path(subtitles).suffix
    if subtitles_out is None:
        if media_path is None:
            raise FpdetectError("`subtitles` needs `out` or `subtitles_out`")
        return media_path.with_suffix(suffix)
    if Path(subtitles_out).suffix.lower() != suffix.lower():
        raise FpdetectError(f"{subtitles_out}: the suffix must be that of `subtitles`, {suffix}")
    return Path(subtitles_out)


def _check_output_paths(paths: Sequence[Path], overwrite: bool, inputs: Sequence[object]) -> None:
    resolved_paths = [path.resolve() for path in paths]
    for path in paths:
        check_output_path(path, overwrite, inputs)
        if resolved_paths.count(path.resolve()) > 1:
            raise FpdetectError(f"{path}: two outputs have this path")


def _collect_fillers(clips: Sequence[Clip]) -> list[Span]:
    """Return the distinct filled pauses of `clips` in time order, with their speakers."""
    spans = []
    for resolver in map(SpeakerResolver, clips):
        for span in resolver.get_events():
            if span.label == FILLED_PAUSE:
                # The resolver names an unknown speaker after the channel, which is no evidence.
                speaker = resolver.find_speaker(span) if resolver.names else None
                spans.append(replace(span, speaker=speaker))
    return sorted(dict.fromkeys(spans), key=lambda span: (span.start, span.end))


def _get_frame_grid(media: MediaInfo, cut_list_paths: Sequence[Path]) -> FrameGrid | None:
    """Return the frames that cuts must align with, so that a constant frame rate stays constant."""
    origin = media.video.start if media.video else 0.0
    if any(map(projects.is_frame_based, cut_list_paths)):
        return FrameGrid(float(get_timeline_rate(media)), origin)
    if media.video and media.video.frame_rate >= _MIN_GRID_FRAME_RATE:
        return FrameGrid(media.video.frame_rate, origin)
    return None
