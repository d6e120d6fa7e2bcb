"""Decoding one track with FFmpeg, from its start or from a checkpoint."""

import itertools
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from typing import Any

import av
from av.container import InputContainer
from av.stream import Discard

from fpdetect.audio import ffmpeg_source, packets
from fpdetect.audio.blocks import LossHandler
from fpdetect.audio.clock import MAX_EXCESS_GAP_SECONDS, Gap, TrackClock
from fpdetect.audio.ffmpeg_source import FfmpegSource
from fpdetect.audio.packets import PacketLocation
from fpdetect.errors import FpdetectError

CHECKPOINT_SECONDS = 2.0
"""The distance between checkpoints, and so the time that a decoder gets to converge."""

_UNTIMED_FORMATS = frozenset("aac ac3 aiff amr au caf dts eac3 loas mp3 w64 wav".split())
"""Demuxers that invent timestamps, which are wrong after damage or a change of sampling rate."""
_REGULAR_FORMATS = frozenset("flac matroska mov mp3 ogg wav".split())
_REGULAR_CODECS = ("aac", "ac3", "alac", "eac3", "flac", "mp3", "opus", "pcm_")
"""In `_REGULAR_FORMATS`, packets of equal duration in these codecs hold equally many samples."""
_PADDING_SECONDS = 0.25  # A header's duration may include the encoder's delay and padding.


@dataclass(frozen=True)
class Checkpoint:
    """The state before one packet, from which decoding continues as if it had begun at the start.

    Attributes:
        link_index: The link that holds the packet.
        clock: The clock before the packet. It must be copied before use.
        location: The packet, or None for the start of the link.
        warm_up_location: Where the decoder starts, or None for the start of the link.
    """

    link_index: int
    clock: TrackClock
    location: PacketLocation | None = None
    warm_up_location: PacketLocation | None = None


class TrackReader:
    """One pass over a track.

    Args:
        source: The file.
        track_index: Among the decodable audio streams.
        checkpoint: Where to start.
        on_loss: Receives a lost end. Holes are yielded as gaps.
        is_scan: Yield checkpoints, and count samples without decoding where that is exact.

    Attributes:
        clock: The clock after the last item that was yielded.
    """

    def __init__(
        self,
        source: FfmpegSource,
        track_index: int,
        checkpoint: Checkpoint,
        on_loss: LossHandler,
        is_scan: bool = False,
    ) -> None:
        self._source = source
        self._track_index = track_index
        self._checkpoint = checkpoint
        self._on_loss = on_loss
        self._is_scan = is_scan
        self._junk_byte_seconds: float | None = None
        self._damage_end: int | None = None
        self.clock = replace(checkpoint.clock)

    def __iter__(self) -> Iterator[av.AudioFrame | Gap | Checkpoint]:
        while True:
            with ExitStack() as stack:
                yield from self._read_link(stack)
            link_index = self._checkpoint.link_index + 1
            if link_index == len(self._source.links):
                return
            self._checkpoint = Checkpoint(link_index, replace(self.clock))
            if self._is_scan:
                yield self._checkpoint

    def _open_track(self, stack: ExitStack) -> tuple[InputContainer, Any]:
        container = stack.enter_context(self._source.open_link(self._checkpoint.link_index))
        track = ffmpeg_source.get_decodable_streams(container)[self._track_index]
        for stream in container.streams:
            if stream.index != track.index:
                stream.discard = Discard.all
        return container, track

    def _open_at_checkpoint(
        self, stack: ExitStack
    ) -> tuple[InputContainer, Any, Iterator[packets.FramePacket]]:
        container, stream = self._open_track(stack)
        warm_up = self._checkpoint.warm_up_location
        indexed = packets.seek_to_packet(container, stream, warm_up) if warm_up else None
        if indexed is None:
            if warm_up:
                container, stream = self._open_track(stack)
            indexed = enumerate(packets.demux_packets(container, stream))
            indexed = itertools.islice(indexed, warm_up.packet_index if warm_up else 0, None)
        frames = packets.find_frames(indexed, packets.get_format_name(container))
        location = self._checkpoint.location
        if location is None:
            self.clock.origin = ffmpeg_source.get_start_timestamp(container) - self.clock.time
            self.clock.regular_duration = None
            return container, stream, frames
        for index, packet, junk_bytes in frames:
            if index >= location.packet_index:
                return container, stream, itertools.chain([(index, packet, junk_bytes)], frames)
            with suppress(av.FFmpegError):
                stream.decode(packet)
        raise FpdetectError(f"{self._source.path}: the file changed while it was being read")

    def _read_link(self, stack: ExitStack) -> Iterator[av.AudioFrame | Gap | Checkpoint]:
        container, stream, frame_packets = self._open_at_checkpoint(stack)
        clock = self.clock
        is_scan = self._is_scan
        format_name = packets.get_format_name(container)
        is_timed = format_name not in _UNTIMED_FORMATS
        codec_name = stream.codec_context.name
        is_regular = format_name in _REGULAR_FORMATS and codec_name.startswith(_REGULAR_CODECS)
        tick_seconds = float(stream.time_base)
        for index, packet, junk_bytes in itertools.chain(frame_packets, [(0, None, 0)]):
            if is_scan and packet is not None:
                if clock.time >= self._checkpoint.clock.time + CHECKPOINT_SECONDS:
                    yield self._create_checkpoint(index, packet)
                if not junk_bytes and self._is_predictable(packet):
                    yield from self._skip_packet(packet, is_timed, tick_seconds)
                    continue
            clock.junk_bytes += junk_bytes
            try:
                frames = stream.decode(packet)
            except av.FFmpegError:
                if packet is not None and not junk_bytes and self._is_predictable(packet):
                    yield from self._skip_packet(packet, is_timed, tick_seconds)
                    self._damage_end = clock.position
                    yield Gap(clock.frame_samples, is_lost=True)
                elif packet is not None:
                    clock.junk_bytes += packet.size
                continue
            clock.regular_duration = None
            for frame in frames:
                if frame.sample_rate != clock.rate:
                    clock.set_rate(frame.sample_rate)
                if is_timed or clock.junk_bytes:
                    gap = self._find_gap(frame.pts, is_timed, tick_seconds)
                    if gap:
                        yield gap
                clock.frame_samples = frame.samples
                clock.position += clock.frame_samples
                yield frame
            if is_regular and len(frames) == 1 and packet is not None:
                duration = packet.duration or 0
                if abs(clock.frame_samples / clock.rate / tick_seconds - duration) < 1:
                    clock.regular_duration = duration
        self._check_end(container, stream)

    def _create_checkpoint(self, index: int, packet: Any) -> Checkpoint:
        location = PacketLocation(index, packet.pos, packet.pts, packet.size)
        previous = self._checkpoint
        self._checkpoint = Checkpoint(
            previous.link_index, replace(self.clock), location, previous.location
        )
        return self._checkpoint

    def _is_predictable(self, packet: Any) -> bool:
        """Return whether `packet` holds `clock.frame_samples` samples."""
        return (
            packet.duration == self.clock.regular_duration is not None
            and not packet.is_discard
            and not packet.has_sidedata("skip_samples")
        )

    def _skip_packet(self, packet: Any, is_timed: bool, tick_seconds: float) -> list[Gap]:
        """Advance the clock past a predictable packet, and return the gap before it."""
        gap = self._find_gap(packet.pts, is_timed, tick_seconds)
        self.clock.position += self.clock.frame_samples
        return [gap] if gap else []

    def _find_gap(self, pts: int | None, is_timed: bool, tick_seconds: float) -> Gap | None:
        clock = self.clock
        gap = None
        if is_timed and pts is not None:
            gap = clock.follow_timestamp(pts * tick_seconds)
        elif clock.junk_bytes and clock.frame_samples:
            frame_count = round(self._estimate_junk_seconds() * clock.rate / clock.frame_samples)
            gap = clock.skip(frame_count * clock.frame_samples, is_lost=True)
        clock.junk_bytes = 0
        if gap and clock.exceeds_gap_limit:
            raise FpdetectError(
                f"{self._source.path}: the gaps in the timestamps exceed the audio by more than "
                f"the limit of {MAX_EXCESS_GAP_SECONDS // 3600} hours"
            )
        return gap

    def _estimate_junk_seconds(self) -> float:
        if self._junk_byte_seconds is None:
            with ExitStack() as stack:
                container, stream = self._open_track(stack)
                self._junk_byte_seconds = packets.estimate_junk_byte_seconds(
                    container, stream, self._source.path
                )
        return self.clock.junk_bytes * self._junk_byte_seconds

    def _check_end(self, container: InputContainer, stream: Any) -> None:
        """Compare the decoded length with the header, or else look for junk at the end."""
        clock = self.clock
        path = self._source.path
        if clock.junk_bytes and not clock.frame_samples:
            raise FpdetectError(f"{path}: the audio is damaged (no packet can be decoded)")
        ends_in_damage = clock.junk_bytes > 0 or self._damage_end == clock.position
        declared = ffmpeg_source.get_declared_duration(container, stream)
        if declared is None or len(self._source.links) > 1:
            junk_seconds = self._estimate_junk_seconds() if clock.junk_bytes else 0.0
            if junk_seconds > _PADDING_SECONDS:
                self._on_loss(clock.time, clock.time + junk_seconds)
        elif declared - clock.time > (0 if ends_in_damage else _PADDING_SECONDS):
            describes_track = packets.get_format_name(container) in ("flac", "mov", "mp3")
            end_timestamp = declared + ffmpeg_source.get_start_timestamp(container)
            if describes_track or not self._source.has_packets_until(0, end_timestamp):
                self._on_loss(clock.time, declared)
        clock.junk_bytes = 0
