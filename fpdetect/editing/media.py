"""The source file as FFmpeg reads it, and the formats that can be written."""

from collections.abc import Generator, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from av.container import InputContainer
from av.stream import Discard, Disposition

from fpdetect.audio import probe_audio
from fpdetect.audio.containers import find_concatenated_files
from fpdetect.audio.ffmpeg_source import (
    FfmpegSource,
    get_declared_duration,
    get_decodable_streams,
    get_start_timestamp,
)
from fpdetect.errors import FpdetectError

TimedPackets = Generator[tuple[float, list[Any]], None, None]
"""The packets of one output stream, in batches, each with its output time in seconds."""


@dataclass(frozen=True)
class OutputFormat:
    """A container. A stream keeps its codec if that is listed, and otherwise gets the first.

    Attributes:
        muxer: FFmpeg's name for it.
        audio_codecs: "pcm" stands for every PCM codec that the muxer supports.
        video_codecs: Empty for an audio format.
        has_tracks: Whether it can hold several audio tracks.
        has_cover: Whether it can hold cover art.
        options: Options of the muxer.
    """

    muxer: str
    audio_codecs: tuple[str, ...]
    video_codecs: tuple[str, ...] = ()
    has_tracks: bool = True
    has_cover: bool = True
    options: Mapping[str, str] = field(default_factory=dict)


_FAST_START = {"movflags": "+faststart"}
_MP4_AUDIO = ("aac", "alac", "mp3", "ac3", "eac3", "opus", "flac", "pcm")
_MP4_VIDEO = ("h264", "hevc", "av1", "vp9")
_MP4 = OutputFormat("mp4", _MP4_AUDIO, _MP4_VIDEO, options=_FAST_START)
_M4A = OutputFormat("mp4", ("aac", "alac"), options={**_FAST_START, "brand": "M4A "})
_AIFF = OutputFormat(
    "aiff", ("pcm",), has_tracks=False, has_cover=False, options={"write_id3v2": "1"}
)
OUTPUT_FORMATS = {
    ".wav": OutputFormat(
        "wav", ("pcm",), has_tracks=False, has_cover=False, options={"rf64": "auto"}
    ),
    ".flac": OutputFormat("flac", ("flac",), has_tracks=False),
    ".aiff": _AIFF,
    ".aif": _AIFF,
    ".mp3": OutputFormat("mp3", ("mp3",), has_tracks=False),
    ".m4a": _M4A,
    ".m4b": _M4A,
    ".ogg": OutputFormat("ogg", ("opus", "flac"), has_cover=False),
    ".opus": OutputFormat("opus", ("opus",), has_cover=False),
    ".mka": OutputFormat("matroska", _MP4_AUDIO),
    ".mp4": _MP4,
    ".m4v": _MP4,
    ".mov": OutputFormat(
        "mov", ("aac", "alac", "ac3", "pcm"), ("h264", "hevc", "prores"), options=_FAST_START
    ),
    ".mkv": OutputFormat("matroska", _MP4_AUDIO, (*_MP4_VIDEO, "vp8", "prores", "ffv1")),
    ".webm": OutputFormat("webm", ("opus",), ("vp9", "vp8", "av1"), has_cover=False),
}


@dataclass(frozen=True)
class VideoInfo:
    """The first video track of a recording.

    Attributes:
        width: In pixels.
        height: In pixels.
        frame_rate: The nominal rate, or 0 if it is unknown.
        start: The time of the first frame on the player's clock.
        end: The time at which the track ends, or 0 if it is unknown.
    """

    width: int
    height: int
    frame_rate: float
    start: float
    end: float


@dataclass(frozen=True)
class MediaInfo:
    """What planning and cut lists need to know about a recording.

    Attributes:
        path: The recording.
        sample_rate: Of the first audio track, in Hz.
        track_channels: The channel count of each audio track.
        video: None for an audio file.
        timecode: The SMPTE timecode of the first frame, if the file has one.
    """

    path: Path
    sample_rate: int
    track_channels: tuple[int, ...]
    video: VideoInfo | None
    timecode: str | None


def get_output_format(output_path: Path, media: MediaInfo) -> OutputFormat:
    """Return the format that the suffix of `output_path` names.

    Raises:
        FpdetectError: The suffix is unknown, or the format cannot hold the tracks of `media`.
    """
    suffix = output_path.suffix.lower()
    if suffix not in OUTPUT_FORMATS:
        raise FpdetectError(f"{output_path}: the suffix must be one of {' '.join(OUTPUT_FORMATS)}")
    if len(media.track_channels) > 1 and not OUTPUT_FORMATS[suffix].has_tracks:
        raise FpdetectError(
            f"{output_path}: {suffix} holds one audio track, but {media.path} has "
            f"{len(media.track_channels)}; use .mkv, .mka or .mp4"
        )
    return OUTPUT_FORMATS[suffix]


@contextmanager
def open_source(path: Path) -> Iterator[tuple[FfmpegSource, InputContainer]]:
    """Open a recording, and yield it with a container whose headers may be read."""
    with ExitStack() as stack:
        file = stack.enter_context(path.open("rb"))
        source = FfmpegSource(path, find_concatenated_files(path, file), stack)
        with source.open_link(0) as container:
            yield source, container


@contextmanager
def open_stream(source: FfmpegSource, stream_index: int) -> Iterator[tuple[InputContainer, Any]]:
    """Open the file again to read one stream, so that no stream is buffered for another."""
    with source.open_link(0) as container:
        for stream in container.streams:
            if stream.index != stream_index:
                stream.discard = Discard.all
        yield container, container.streams[stream_index]


def is_cover_art(stream: Any) -> bool:
    """Return whether `stream` is an attached picture."""
    return bool(stream.disposition & Disposition.attached_pic)


def probe_media(path: Path) -> MediaInfo:
    """Read a recording's headers.

    Raises:
        FpdetectError: The file is unreadable, is a pipe, or has no audio.
    """
    probe_audio(path)
    with open_source(path) as (source, container):
        videos = [stream for stream in container.streams.video if not is_cover_art(stream)]
        video = None
        if videos and videos[0].codec_context is not None:
            stream = videos[0]
            tick_seconds = float(stream.time_base)
            start = (stream.start_time or 0) * tick_seconds - get_start_timestamp(container)
            end = get_declared_duration(container, stream) or 0.0
            video = VideoInfo(
                stream.codec_context.width,
                stream.codec_context.height,
                float(stream.guessed_rate or 0),
                start,
                end,
            )
        tag_sets = [container.metadata, *(stream.metadata for stream in container.streams)]
        timecode = next((tags["timecode"] for tags in tag_sets if "timecode" in tags), None)
        sample_rate = get_decodable_streams(container)[0].codec_context.sample_rate
        return MediaInfo(path, sample_rate, source.info.track_channels, video, timecode)
