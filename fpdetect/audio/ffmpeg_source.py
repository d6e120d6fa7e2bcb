"""Opening a file with FFmpeg, and what its header declares."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer

from fpdetect.audio.blocks import AudioInfo
from fpdetect.audio.containers import ByteRange, FileSlice, find_data_chunk
from fpdetect.audio.errors import NoAudioTrackError
from fpdetect.audio.packets import demux_packets, get_format_name
from fpdetect.errors import FpdetectError, summarize_exception

MAX_RECORDING_SECONDS = 7 * 24 * 3600
FILE_ONLY_OPTIONS = {"protocol_whitelist": "file"}
"""FFmpeg options that keep a playlist from reaching the network."""

_END_TOLERANCE_SECONDS = 1.0


class FfmpegSource:
    """A file, or several that are concatenated in one, each of which is called a link.

    Args:
        path: The recording.
        links: The byte range of each link.
        stack: Closes the container that is kept open after probing.

    Attributes:
        info: What the headers declare.

    Raises:
        FpdetectError: The file has no track that can be decoded, or is too long.
    """

    def __init__(self, path: Path, links: list[ByteRange], stack: ExitStack) -> None:
        self.path = path
        self.links = links
        self._unread_container: InputContainer | None = None
        container = stack.enter_context(self.open_link(0))
        infos = [self._probe_container(container)]
        for link_index in range(1, len(links)):
            with self.open_link(link_index) as link:
                infos.append(self._probe_container(link))
        self._unread_container = container
        channel_counts = zip(*(info.track_channels for info in infos), strict=False)
        self.info = AudioInfo(
            tuple(map(max, channel_counts)),
            infos[0].sample_rate,
            sum(info.duration or 0 for info in infos) or None,
            all(info.exact for info in infos),
            infos[0].unsupported_track_count,
        )
        if self.info.exact and (self.info.duration or 0) > MAX_RECORDING_SECONDS:
            raise FpdetectError(f"{path}: the recording is longer than the limit of 7 days")

    @contextmanager
    def open_link(self, link_index: int) -> Iterator[InputContainer]:
        """Open a link at its first packet. FFmpeg's errors become `FpdetectError`."""
        try:
            with ExitStack() as stack:
                container = self._unread_container if link_index == 0 else None
                if container is None:
                    container = self._open_container(link_index, stack)
                else:
                    self._unread_container = None
                yield container
        except av.FFmpegError as error:
            cause = summarize_exception(error)
            raise FpdetectError(f"{self.path}: not readable as audio ({cause})") from error

    def _open_container(self, link_index: int, stack: ExitStack) -> InputContainer:
        file = stack.enter_context(self.path.open("rb"))
        options = dict(FILE_ONLY_OPTIONS)
        source: Any = self.path.absolute()  # A relative name with a colon would be a protocol.
        if len(self.links) > 1:
            source = FileSlice(file, self.links[link_index])
        else:
            chunk = find_data_chunk(file)
            if chunk and chunk.actual_size > chunk.declared_size:
                options["ignore_length"] = "1"
        return stack.enter_context(av.open(source, "r", options=options))

    def _probe_container(self, container: InputContainer) -> AudioInfo:
        if not container.streams.audio:
            raise NoAudioTrackError(f"{self.path}: the file has no audio track")
        streams = get_decodable_streams(container)
        format_name = get_format_name(container)
        if not streams:
            cause = "not readable as audio (no valid audio header)"
            if format_name == "nistsphere":
                cause = "compressed SPHERE audio is not supported; convert it with sph2pipe"
            elif container.streams.audio[0].codec_context is None:
                cause = "the audio track's codec is not supported"
            raise FpdetectError(f"{self.path}: {cause}")
        duration = container.duration / av.time_base if container.duration else None
        return AudioInfo(
            tuple(stream.codec_context.channels for stream in streams),
            streams[0].codec_context.sample_rate,
            duration,
            exact=duration is not None and format_name in ("ogg", "mov", "matroska"),
            unsupported_track_count=len(container.streams.audio) - len(streams),
        )

    def has_packets_until(self, link_index: int, timestamp: float) -> bool:
        """Return whether any stream reaches `timestamp`, as a longer video track does."""
        threshold = timestamp - _END_TOLERANCE_SECONDS
        with self.open_link(link_index) as container:
            with suppress(av.FFmpegError):
                container.seek(int(threshold * av.time_base))
            return any(
                (packet.pts + (packet.duration or 0)) * float(packet.time_base) >= threshold
                for packet in demux_packets(container)
                if packet.pts is not None
            )


def get_decodable_streams(container: InputContainer) -> list[Any]:
    """Return the audio streams that have a decoder and a valid header."""
    return [
        stream
        for stream in container.streams.audio
        if stream.codec_context is not None and stream.codec_context.channels
    ]


def get_start_timestamp(container: InputContainer) -> float:
    """Return the timestamp, in seconds, at which a player's clock starts."""
    return max(container.start_time or 0, 0) / av.time_base


def get_declared_duration(container: InputContainer, stream: Any) -> float | None:
    """Return the time at which the header says the track ends, or None if it is an estimate."""
    if container.duration_estimation_method != "stream" or not container.duration:
        return None
    start_timestamp = get_start_timestamp(container)
    format_name = get_format_name(container)
    if format_name == "mov" and stream.duration:
        end_timestamp = ((stream.start_time or 0) + stream.duration) * float(stream.time_base)
        return float(end_timestamp - start_timestamp)
    if format_name in ("matroska", "flv", "asf", "nut"):  # These count from timestamp 0.
        return container.duration / av.time_base - start_timestamp
    return container.duration / av.time_base
