"""Writing the edited recording. One time map drives every stream."""

import heapq
import itertools
import logging
import math
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer, OutputContainer

from fpdetect.audio.ffmpeg_source import FfmpegSource, get_decodable_streams, get_start_timestamp
from fpdetect.audio.packets import demux_packets, get_format_name
from fpdetect.editing import tags
from fpdetect.editing.audio_tracks import add_audio_stream, encode_audio_track
from fpdetect.editing.media import (
    OutputFormat,
    TimedPackets,
    is_cover_art,
    open_source,
    open_stream,
)
from fpdetect.editing.time_map import Edit, TimeMap
from fpdetect.editing.video_tracks import add_video_stream, encode_video_track
from fpdetect.errors import FpdetectError, summarize_exception
from fpdetect.utils.progress import create_audio_progress_bar

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class RenderJob:
    """An edited recording to write.

    Attributes:
        path: The source.
        output_path: The output's final path, for messages.
        output_format: Its format.
        edits: The edits in time order.
        time_map: Their time map.
        thread_count: The threads of each video codec.
    """

    path: Path
    output_path: Path
    output_format: OutputFormat
    edits: Sequence[Edit]
    time_map: TimeMap
    thread_count: int


def render_media(job: RenderJob, temporary_path: Path) -> None:
    """Write the edited recording to `temporary_path`, and log whatever it cannot hold.

    Raises:
        FpdetectError: A stream cannot be decoded, or cannot be encoded in the output's format.
    """
    options = dict(job.output_format.options)
    with open_source(job.path) as (source, container):
        if job.output_format.muxer == "wav" and "time_reference" in container.metadata:
            options["write_bext"] = "1"
        try:
            with av.open(
                temporary_path.absolute(), "w", job.output_format.muxer, container_options=options
            ) as output:
                tags.copy_tags_and_chapters(container, output, job.time_map)
                tracks = [
                    _add_track(job, source, container, stream, output)
                    for stream in container.streams
                ]
                _mux_tracks(output, [track for track in tracks if track], job.time_map)
            if temporary_path.is_file():
                tags.warn_about_lost_tags(container, temporary_path, job.output_path)
        except av.FFmpegError as error:
            raise FpdetectError(
                f"{job.output_path}: the streams of {job.path} cannot be written in this format "
                f"({summarize_exception(error)})"
            ) from error


def _mux_tracks(output: OutputContainer, tracks: list[TimedPackets], time_map: TimeMap) -> None:
    duration = time_map.source_duration - time_map.removed_seconds
    output.start_encoding()
    with ExitStack() as stack:
        bar = stack.enter_context(create_audio_progress_bar(duration, "writing"))
        for track in tracks:
            stack.enter_context(closing(track))
        reported_time = 0.0
        for time, packets in heapq.merge(*tracks, key=lambda batch: batch[0]):
            output.mux(packets)
            if time > reported_time:
                bar.update(time - reported_time)
                reported_time = time


def _add_track(
    job: RenderJob,
    source: FfmpegSource,
    container: InputContainer,
    stream: Any,
    output: OutputContainer,
) -> TimedPackets | None:
    """Add the output stream for `stream`, and return its packets if it has any."""
    output_format = job.output_format
    audio_indices = [audio.index for audio in get_decodable_streams(container)]
    is_video = stream.type == "video" and not is_cover_art(stream)
    packets = None
    if stream.index in audio_indices:
        output_stream = add_audio_stream(output, output_format, stream)
        track_index = audio_indices.index(stream.index)
        packets = encode_audio_track(
            source, track_index, stream, output_stream, job.edits, job.time_map
        )
    elif is_cover_art(stream) and output_format.muxer == "matroska":
        _attach_cover_art(source, stream.index, output)
        return None
    elif _can_copy(job, container, stream, output):
        output_stream = output.add_stream_from_template(stream, opaque=True)
        if stream.type != "attachment":
            packets = _copy_packets(source, stream.index, output_stream, job.time_map)
    elif is_video and output_format.video_codecs and stream.codec_context is not None:
        output_stream = add_video_stream(output, output_format, stream, job.thread_count)
        packets = encode_video_track(source, stream.index, output_stream, job.time_map)
    else:
        # The muxer writes its own chapter and timecode tracks.
        is_chapter_track = stream.name == "bin_data" and container.chapters()
        if stream.type != "data" or not (is_chapter_track or "timecode" in stream.metadata):
            kind = "cover art" if is_cover_art(stream) else stream.type
            log.warning(
                "%s: stream %d (%s, %s) was left out",
                job.output_path,
                stream.index,
                kind,
                stream.name or "unknown codec",
            )
        return None
    output_stream.metadata.update(tags.filter_tags(stream.metadata))
    output_stream.disposition = stream.disposition
    return packets


def _can_copy(
    job: RenderJob, container: InputContainer, stream: Any, output: OutputContainer
) -> bool:
    """Return whether the packets of `stream` can be written without decoding them."""
    if stream.type == "attachment":
        return job.output_format.muxer == "matroska"
    if stream.type not in ("video", "subtitle") or stream.codec_context is None:
        return False
    codec_name = stream.codec_context.codec.canonical_name
    if stream.type == "subtitle":
        return codec_name in output.supported_codecs
    if is_cover_art(stream):
        return job.output_format.has_cover and codec_name in ("mjpeg", "png")
    return (
        not job.time_map.removed
        and bool(job.output_format.video_codecs)
        and codec_name in output.supported_codecs
        and get_format_name(container) in ("mov", "matroska")  # Others may lack timestamps.
    )


def _attach_cover_art(source: FfmpegSource, stream_index: int, output: OutputContainer) -> None:
    """Add a picture as an attachment, which is how Matroska stores cover art."""
    with open_stream(source, stream_index) as (container, stream):
        subtype = "jpeg" if stream.name == "mjpeg" else stream.name
        name = stream.metadata.get("filename", f"cover.{subtype}")
        for packet in itertools.islice(demux_packets(container, stream), 1):
            output.add_attachment(name, f"image/{subtype}", bytes(packet))


def _copy_packets(
    source: FfmpegSource, stream_index: int, output_stream: Any, time_map: TimeMap
) -> TimedPackets:
    """Yield a stream's packets at their mapped times, without subtitles that a cut removes."""
    with open_stream(source, stream_index) as (container, stream):
        origin = get_start_timestamp(container)
        tick_seconds = float(stream.time_base or 1)

        def map_timestamp(timestamp: int) -> int:
            return round(time_map.map_time(timestamp * tick_seconds - origin) / tick_seconds)

        for packet in demux_packets(container, stream):
            if is_cover_art(stream):
                packet.stream = output_stream
                yield -math.inf, [packet]
                return
            if packet.pts is not None:
                end_timestamp = map_timestamp(packet.pts + (packet.duration or 0))
                packet.pts = map_timestamp(packet.pts)
                if packet.duration and end_timestamp == packet.pts:
                    continue
                packet.duration = end_timestamp - packet.pts
            if packet.dts is not None:
                packet.dts = map_timestamp(packet.dts)
            packet.stream = output_stream
            yield (packet.dts or packet.pts or 0) * tick_seconds, [packet]
