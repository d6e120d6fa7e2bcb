"""Retiming and encoding one video track."""

import itertools
import logging
import math
import struct
from collections.abc import Iterator
from typing import Any

import av
from av.codec.context import Flags
from av.container import InputContainer, OutputContainer
from av.video.frame import PictureType
from av.video.reformatter import ColorRange, Colorspace

from fpdetect.audio.ffmpeg_source import FfmpegSource, get_start_timestamp
from fpdetect.audio.packets import demux_packets
from fpdetect.editing.media import OutputFormat, TimedPackets, open_stream
from fpdetect.editing.time_map import TimeMap

_ENCODERS = {
    "h264": ("libx264", {"crf": "18", "preset": "fast"}),
    "hevc": ("libx265", {"crf": "20", "preset": "fast", "x265-params": "log-level=error"}),
    "vp8": ("libvpx", {"crf": "8", "b": "20M", "cpu-used": "4"}),
    "vp9": ("libvpx-vp9", {"crf": "24", "b": "0", "cpu-used": "4", "row-mt": "1"}),
    "av1": ("libsvtav1", {"crf": "24"}),
    "prores": ("prores_ks", {}),
    "ffv1": ("ffv1", {}),
}
_COPIED_ATTRIBUTES = "width height color_range color_primaries color_trc colorspace field_order"
_PROGRESSIVE_FIELD_ORDERS = (0, 1)  # AV_FIELD_UNKNOWN and AV_FIELD_PROGRESSIVE
_DEFAULT_FRAME_RATE = 25
_MIN_VISIBLE_SECONDS = 0.05
_MIN_RESTART_SECONDS = 0.5

log = logging.getLogger(__name__)


def add_video_stream(
    output: OutputContainer, output_format: OutputFormat, stream: Any, thread_count: int
) -> Any:
    """Add a stream with the size, colors, rotation and time base of the source `stream`."""
    decoder = stream.codec_context
    name = decoder.codec.canonical_name
    if name not in output_format.video_codecs:
        name = output_format.video_codecs[0]
    encoder_name, options = _ENCODERS[name]
    frame_rate = stream.guessed_rate or _DEFAULT_FRAME_RATE
    output_stream: Any = output.add_stream(encoder_name, frame_rate, options)
    encoder = output_stream.codec_context
    for attribute in _COPIED_ATTRIBUTES.split():
        setattr(encoder, attribute, getattr(decoder, attribute))
    pixel_format = decoder.pix_fmt
    supported_formats = [item.name for item in encoder.codec.video_formats]
    if name != decoder.codec.canonical_name or pixel_format not in supported_formats:
        # Players support 4:2:0 best, but it needs an even width and height.
        is_even = decoder.width % 2 == decoder.height % 2 == 0
        pixel_format = "yuv420p" if is_even else "yuv444p"
        if pixel_format not in supported_formats:
            pixel_format = supported_formats[-1]
        encoder.color_range = ColorRange.MPEG
        if decoder.format and decoder.format.is_rgb:
            encoder.colorspace = Colorspace.ITU709
    encoder.pix_fmt = pixel_format
    encoder.time_base = stream.time_base
    output_stream.time_base = stream.time_base
    encoder.thread_count = thread_count
    encoder.thread_type = "AUTO"
    if stream.sample_aspect_ratio:
        encoder.sample_aspect_ratio = stream.sample_aspect_ratio
    if decoder.field_order not in _PROGRESSIVE_FIELD_ORDERS:
        encoder.flags |= Flags.interlaced_dct
    if name == "hevc" and output_format.muxer in ("mp4", "mov"):
        encoder.codec_tag = "hvc1"  # Apple's players refuse the default, hev1.
    display_matrix = decoder.coded_side_data.get("display_matrix")
    if display_matrix:
        output_stream.set_display_matrix(struct.unpack("9i", display_matrix))
    return output_stream


def encode_video_track(
    source: FfmpegSource, stream_index: int, output_stream: Any, time_map: TimeMap
) -> TimedPackets:
    """Yield the packets of a video track in which each frame is at its mapped time.

    A frame is dropped if the cuts leave less than half of it, and under 50 ms. The decision uses
    timestamps alone, so it holds for a variable frame rate, and no error accumulates.
    """
    with open_stream(source, stream_index) as (container, stream):
        time_base = stream.time_base
        tick_seconds = float(time_base)
        stream.codec_context.thread_type = "AUTO"
        stream.codec_context.thread_count = output_stream.codec_context.thread_count
        previous_pts = -1
        durations: dict[int | None, int] = {}

        def encode_frame(frame: av.VideoFrame | None) -> list[Any]:
            packets: list[Any] = output_stream.encode(frame)
            for packet in packets:  # Encoders drop durations, and the last frame needs its own.
                packet.duration = durations.pop(packet.pts, packet.duration)
            return packets

        timed_frames = _decode_frames(source, container, stream)
        for (frame, start), (_, end) in itertools.pairwise(timed_frames):
            output_start = time_map.map_time(max(start, 0.0))
            output_end = time_map.map_time(end)
            pts = round(output_start / tick_seconds)
            min_seconds = min((end - start) / 2, _MIN_VISIBLE_SECONDS)
            if output_end - output_start < min_seconds or pts <= previous_pts:
                continue
            frame = _convert_pixel_format(frame, output_stream.codec_context)
            frame.pts = pts
            frame.time_base = time_base
            frame.duration = max(round(output_end / tick_seconds) - pts, 1)
            frame.pict_type = PictureType.NONE
            durations[pts] = frame.duration
            previous_pts = pts
            yield output_start, encode_frame(frame)
        yield previous_pts * tick_seconds, encode_frame(None)


def _convert_pixel_format(frame: av.VideoFrame, encoder: Any) -> av.VideoFrame:
    if frame.format.name == encoder.pix_fmt:
        return frame
    return frame.reformat(
        format=encoder.pix_fmt,
        src_color_range=frame.color_range,
        dst_color_range=encoder.color_range,
        dst_colorspace=Colorspace.ITU709 if frame.format.is_rgb else None,
    )


def _decode_frames(
    source: FfmpegSource, container: InputContainer, stream: Any
) -> Iterator[tuple[Any, float]]:
    """Yield each frame with its time on the player's clock, and then None with the end time."""
    origin = get_start_timestamp(container)
    tick_seconds = float(stream.time_base)
    nominal_seconds = 1 / float(stream.guessed_rate or _DEFAULT_FRAME_RATE)
    previous_time = -math.inf
    end_time = 0.0
    error_count = 0
    for packet in itertools.chain(demux_packets(container, stream), [None]):
        try:
            frames = stream.decode(packet)
        except av.InvalidDataError:
            error_count += 1
            continue
        for frame in frames:
            timestamp = frame.best_effort_timestamp
            time = end_time if timestamp is None else timestamp * tick_seconds - origin
            if time < previous_time - _MIN_RESTART_SECONDS:  # As in joined broadcast streams.
                origin += time - end_time
                time = end_time
            previous_time = time
            end_time = time + (frame.duration * tick_seconds or nominal_seconds)
            yield frame, time
    if error_count:
        log.warning("%s: %d damaged video packet(s) were left out", source.path, error_count)
    yield None, end_time
