"""Decoding, editing and encoding one audio track."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import suppress
from fractions import Fraction
from typing import Any

import av
import numpy as np
from av.container import OutputContainer

from fpdetect.audio.clock import Gap, TrackClock
from fpdetect.audio.ffmpeg_source import FfmpegSource
from fpdetect.audio.ffmpeg_track import Checkpoint, TrackReader
from fpdetect.editing.media import OutputFormat, TimedPackets
from fpdetect.editing.sample_buffer import SampleBuffer
from fpdetect.editing.splicing import BLOCK_SAMPLES, Block, splice_samples
from fpdetect.editing.time_map import Edit, TimeMap

_MIN_CHANNEL_BIT_RATE = 48_000
_DEFAULT_CHANNEL_BIT_RATE = 96_000
_MAX_COMPRESSED_BITS = 24  # The limit of the FLAC and ALAC encoders.

log = logging.getLogger(__name__)


def add_audio_stream(output: OutputContainer, output_format: OutputFormat, stream: Any) -> Any:
    """Add a stream that is as close to the source `stream` as `output_format` allows."""
    decoder = stream.codec_context
    codec = av.Codec(_choose_codec(output, output_format, decoder), "w")
    rates = codec.audio_rates or [decoder.sample_rate]
    rate = min((rate for rate in rates if rate >= decoder.sample_rate), default=max(rates))
    if rate != decoder.sample_rate:
        log.warning(
            "%s does not support %d Hz; the audio was resampled to %d Hz",
            codec.canonical_name,
            decoder.sample_rate,
            rate,
        )
    layout = decoder.layout
    if layout.name.endswith("channels") and not codec.name.startswith("pcm_"):
        with suppress(ValueError):  # Compressed formats need named channels.
            layout = av.AudioLayout(f"{decoder.channels}c")
    output_stream = output.add_stream(codec.name, rate, layout=layout)
    encoder: Any = output_stream.codec_context
    encoder.time_base = Fraction(1, rate)
    if codec.name in ("flac", "alac"):
        bit_depth = _get_bit_depth(decoder)
        if bit_depth > _MAX_COMPRESSED_BITS:
            log.warning("%d-bit samples were rounded to 24 bits; .wav keeps them", bit_depth)
        sample_bits = 16 if bit_depth <= 16 else 32
        encoder.format = next(
            item for item in codec.audio_formats or () if item.bits == sample_bits
        )
        encoder.bits_per_raw_sample = min(sample_bits, _MAX_COMPRESSED_BITS)
    elif not codec.name.startswith("pcm_"):
        encoder.bit_rate = _DEFAULT_CHANNEL_BIT_RATE * decoder.channels
        if codec.canonical_name == decoder.codec.canonical_name and decoder.bit_rate:
            encoder.bit_rate = max(decoder.bit_rate, _MIN_CHANNEL_BIT_RATE * decoder.channels)
    return output_stream


def _choose_codec(output: OutputContainer, output_format: OutputFormat, decoder: Any) -> str:
    name: str = decoder.codec.canonical_name
    family = name.partition("_")[0]
    if family not in output_format.audio_codecs:
        family = output_format.audio_codecs[0]
    if family != "pcm":
        return family
    byte_order = "be" if output_format.muxer == "aiff" else "le"
    is_companded = name in ("pcm_alaw", "pcm_mulaw")
    is_native = name.startswith("pcm_") and (name.endswith((byte_order, "8")) or is_companded)
    if is_native and name in output.supported_codecs:
        return name
    bit_depth = _get_bit_depth(decoder)
    is_float = decoder.codec.lossless and decoder.format.packed.name in ("flt", "dbl")
    return f"pcm_{'f' if is_float else 's'}{max(-(-bit_depth // 8) * 8, 16)}{byte_order}"


def _get_bit_depth(decoder: Any) -> int:
    """Return the bits per sample of a lossless source, and 16 for a lossy one."""
    if not decoder.codec.lossless:
        return 16
    return int(decoder.bits_per_raw_sample or decoder.format.bits)


def encode_audio_track(
    source: FfmpegSource,
    track_index: int,
    stream: Any,
    output_stream: Any,
    edits: Sequence[Edit],
    time_map: TimeMap,
) -> TimedPackets:
    """Yield the packets of an edited track.

    Args:
        source: The recording.
        track_index: Among its decodable audio streams.
        stream: That stream, for its header.
        output_stream: From `add_audio_stream`.
        edits: The edits in time order.
        time_map: Their time map.
    """
    rate = stream.codec_context.sample_rate
    layout = stream.codec_context.layout
    buffer = SampleBuffer(_decode_track(source, track_index, rate, layout), layout.nb_channels)
    position = 0
    for block in splice_samples(buffer, rate, edits, time_map):
        samples = np.ascontiguousarray(block, np.float64).reshape(1, -1)
        frame = av.AudioFrame.from_ndarray(samples, "dbl", output_stream.codec_context.layout)
        frame.sample_rate = rate
        frame.time_base = Fraction(1, rate)
        frame.pts = position
        position += len(block)
        yield position / rate, _encode_frame(output_stream, frame)
    yield position / rate, _encode_frame(output_stream, None)


def _encode_frame(output_stream: Any, frame: av.AudioFrame | None) -> list[Any]:
    """Encode `frame`, and declare the whole encoder delay in the first packet of an MP3 file.

    Below 32 kHz the delay spans two packets. The muxer reads only the first, which would make the
    audio 529 samples late.
    """
    packets: list[Any] = output_stream.encode(frame)
    delay = output_stream.codec_context.initial_padding
    for packet in packets if output_stream.container.format.name == "mp3" else ():
        if packet.pts == -delay and packet.has_sidedata("skip_samples"):
            side_data = packet.get_sidedata("skip_samples")
            side_data.update(delay.to_bytes(4, "little") + bytes(side_data)[4:])
            packet.set_sidedata(side_data)
    return packets


def _decode_track(
    source: FfmpegSource, track_index: int, rate: int, layout: av.AudioLayout
) -> Iterator[Block]:
    """Yield a track on the player's clock, on which a late start or a gap is silence."""
    # `scan_recording` has already refused a recording with lost audio.
    reader = TrackReader(source, track_index, Checkpoint(0, TrackClock()), lambda *_: None)
    resampler = None
    frame_format = None

    def convert_frame(frame: av.AudioFrame | None) -> list[Block]:
        frames: list[Any] = resampler.resample(frame) if resampler else []
        return [item.to_ndarray().reshape(-1, layout.nb_channels) for item in frames]

    for item in reader:
        if isinstance(item, Gap):
            yield from convert_frame(None)
            resampler = None
            sample_count = round(item.sample_count * rate / reader.clock.rate)
            for offset in range(0, sample_count, BLOCK_SAMPLES):
                yield np.zeros((min(BLOCK_SAMPLES, sample_count - offset), layout.nb_channels))
        elif isinstance(item, av.AudioFrame):
            item_format = (item.format.name, item.layout.name, item.sample_rate)
            if resampler is None or item_format != frame_format:
                yield from convert_frame(None)
                resampler = av.AudioResampler("dbl", layout, rate, BLOCK_SAMPLES)
                frame_format = item_format
            item.pts = None
            yield from convert_frame(item)
    yield from convert_frame(None)
