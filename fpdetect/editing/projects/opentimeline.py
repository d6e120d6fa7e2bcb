"""OpenTimelineIO's own format, Final Cut Pro 7 XML and CMX 3600 EDL."""

import itertools
import re
from collections.abc import Sequence
from typing import Any

from fpdetect.editing.projects.project import Project, Segment, get_marker_name
from fpdetect.errors import FpdetectError

_EDL_EVENT = re.compile(r"^\d+  (AX {7})([VA]) ", re.MULTILINE)


def serialize_otio(project: Project) -> str:
    """Return `project` as an .otio file."""
    return _write_timeline(_create_timeline(project, float(project.frame_rate)), "otio_json")


def serialize_xml(project: Project) -> str:
    """Return `project` as Final Cut Pro 7 XML, which Premiere Pro and Resolve import."""
    return _write_timeline(_create_timeline(project, float(project.frame_rate)), "fcp_xml")


def serialize_edl(project: Project) -> str:
    """Return `project` as an EDL, with the video events followed by the audio events."""
    import opentimelineio as otio

    # The adapter writes drop-frame timecode at 29.97 frames a second, and non-drop at 30.
    is_drop_frame = ";" in (project.media.timecode or "")
    rate = float(project.frame_rate if is_drop_frame else round(project.frame_rate))
    # It writes only a timeline's first track, and requires a video track.
    project_timeline = _create_timeline(project, rate)  # Its tracks are freed with it.
    parts = []
    for track in project_timeline.tracks:
        for clip in track.find_clips():  # Its URL would become a percent-encoded clip name.
            clip.media_reference.target_url = project.name
        tracks = [track.clone()]
        if track.kind == otio.schema.TrackKind.Audio:
            tracks.append(otio.schema.Track(kind=otio.schema.TrackKind.Video))
        timeline = otio.schema.Timeline(tracks=tracks)
        options = {"rate": rate, "style": "premiere", "reelname_len": None}
        parts.append(_write_timeline(timeline, "cmx_3600", **options))
    numbers = itertools.count(1)
    channels = {"V": "V ", "A": "AA" if project.media.track_channels[0] > 1 else "A "}
    events = _EDL_EVENT.sub(
        lambda match: f"{next(numbers):03}  {match[1]}{channels[match[2]]}", "".join(parts)
    )
    mode = "DROP FRAME" if is_drop_frame else "NON-DROP FRAME"
    return f"TITLE: {project.name}\nFCM: {mode}\n\n{events}"


def get_start_frame(project: Project) -> int:
    """Return the frame number of the source's start timecode, by which editors address it.

    Raises:
        FpdetectError: The timecode is invalid at the timeline's frame rate.
    """
    import opentimelineio as otio

    timecode = project.media.timecode
    if timecode is None:
        return 0
    try:
        return round(otio.opentime.from_timecode(timecode, float(project.frame_rate)).value)
    except ValueError as error:
        raise FpdetectError(
            f"{project.media.path}: the timecode {timecode} is invalid at "
            f"{float(project.frame_rate):g} frames a second"
        ) from error


def _write_timeline(timeline: Any, adapter_name: str, **options: Any) -> str:
    import opentimelineio as otio

    return str(otio.adapters.write_to_string(timeline, adapter_name, **options))


def _create_timeline(project: Project, rate: float) -> Any:
    import opentimelineio as otio

    media = project.media
    first_frame = get_start_frame(project)

    def create_range(start_frame: float, frame_count: float) -> Any:
        return otio.opentime.TimeRange(
            otio.opentime.RationalTime(start_frame, rate),
            otio.opentime.RationalTime(frame_count, rate),
        )

    # The XML adapter takes these from metadata, and otherwise guesses from the file's suffix.
    audio_format = {"samplerate": media.sample_rate}
    streams: dict[str, Any] = {
        "audio": {"samplecharacteristics": audio_format, "channelcount": media.track_channels[0]}
    }
    timeline = otio.schema.Timeline(project.name)
    timeline.global_start_time = otio.opentime.RationalTime(0, rate)
    if media.video:
        size = {"samplecharacteristics": {"width": media.video.width, "height": media.video.height}}
        streams = {"video": size, **streams}
        timeline.metadata["fcp_xml"] = {"media": {"video": {"format": size}}}

    def add_track(kind: str, segments: Sequence[Segment]) -> None:
        track = otio.schema.Track(kind=kind)
        position = 0.0
        for segment in project.to_frame_segments(segments):
            if segment.position > position:
                track.append(
                    otio.schema.Gap(source_range=create_range(0, segment.position - position))
                )
            reference = otio.schema.ExternalReference(
                media.path.absolute().as_uri(),
                create_range(first_frame, project.to_frame(project.duration)),
                metadata={"fcp_xml": {"media": streams}},
            )
            source_range = create_range(first_frame + segment.source_start, segment.duration)
            track.append(otio.schema.Clip(project.name, reference, source_range))
            position = segment.position + segment.duration
        timeline.tracks.append(track)

    if media.video:
        add_track(otio.schema.TrackKind.Video, project.picture)
    add_track(otio.schema.TrackKind.Audio, project.sound)
    for clip in timeline.tracks[0][:1]:
        for span in project.markers:
            start_frame = project.to_frame(span.start)
            frame_count = project.to_frame(span.end) - start_frame
            marked_range = create_range(first_frame + start_frame, frame_count)
            clip.markers.append(otio.schema.Marker(get_marker_name(span), marked_range))
    return timeline
