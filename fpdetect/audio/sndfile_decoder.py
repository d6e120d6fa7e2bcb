"""Uncompressed formats and FLAC through libsndfile, which is fastest and seeks exactly."""

from collections.abc import Callable, Generator
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO

import numpy as np
import soundfile

from fpdetect.audio.blocks import (
    BLOCK_SAMPLES,
    AudioInfo,
    DecodedBlock,
    Decoder,
    LossHandler,
    Samples,
    trim_blocks,
)
from fpdetect.audio.containers import FileSlice, find_data_chunk

SNDFILE_MAGIC = (b"RIFF", b"RIFX", b"RF64", b"riff", b"fLaC", b"FORM", b"NIST", b".snd")
_UNKNOWN_FRAME_COUNT = 1 << 62


class SndfileDecoder:
    """A `Decoder` for one open `soundfile.SoundFile`.

    Args:
        file: The open file.
        declared_frames: The length in the header, which exceeds `file.frames` if it was cut short.
        open_fallback: Opens the decoder that continues after damage, where libsndfile stops.
    """

    def __init__(
        self, file: soundfile.SoundFile, declared_frames: int, open_fallback: Callable[[], Decoder]
    ) -> None:
        self._file = file
        self._declared_frames = declared_frames
        self._open_fallback = open_fallback
        duration = declared_frames / file.samplerate
        self.info = AudioInfo((file.channels,), file.samplerate, duration, exact=True)

    def decode(
        self, track_index: int, start: float, on_loss: LossHandler
    ) -> Generator[DecodedBlock, None, None]:
        """See `Decoder.decode`."""
        file = self._file
        rate = file.samplerate
        position = int(min(start * rate, file.frames)) if file.seekable() else 0
        try:
            if position:
                file.seek(position)
            while position < file.frames:
                samples = self._read_block(min(BLOCK_SAMPLES, file.frames - position))
                if not len(samples):
                    break
                yield DecodedBlock(samples.T, rate, position)
                position += len(samples)
        except soundfile.LibsndfileError:
            blocks = self._open_fallback().decode(track_index, position / rate, on_loss)
            yield from trim_blocks(blocks, position / rate, float("inf"))
        else:
            if position < self._declared_frames:
                on_loss(position / rate, self._declared_frames / rate)

    def _read_block(self, frame_count: int) -> Samples:
        if self._file.subtype == "PCM_16":  # NumPy converts several times faster than libsndfile.
            samples = self._file.read(frame_count, "int16", always_2d=True).astype(np.float32)
            samples *= 2.0**-15
            return samples
        return self._file.read(frame_count, "float32", always_2d=True)


def open_sndfile_decoder(
    path: Path, raw_file: BinaryIO, stack: ExitStack, open_fallback: Callable[[], Decoder]
) -> SndfileDecoder | None:
    """Open `path`, or return None if it is a file for FFmpeg.

    Args:
        path: The recording.
        raw_file: The same file, open for reading.
        stack: Closes what is opened.
        open_fallback: See `SndfileDecoder`.
    """
    try:
        file = stack.enter_context(soundfile.SoundFile(path))
    except (soundfile.LibsndfileError, UnicodeError):
        return None
    # libsndfile silently cuts an MP3 with no Xing header short.
    if file.subtype.startswith("MPEG") or file.frames >= _UNKNOWN_FRAME_COUNT:
        return None
    chunk = find_data_chunk(raw_file)
    if chunk and chunk.actual_size > chunk.declared_size:
        if not soundfile.check_format("RAW", file.subtype):
            return None
        is_big_endian = file.endian == "BIG" or (file.format == "AIFF" and file.endian == "FILE")
        data = FileSlice(raw_file, (chunk.offset, chunk.offset + chunk.actual_size))
        endian = "BIG" if is_big_endian else "LITTLE"
        file = stack.enter_context(
            soundfile.SoundFile(
                data, "r", file.samplerate, file.channels, file.subtype, endian, "RAW"
            )
        )
    elif chunk and 0 < chunk.actual_size < chunk.declared_size:
        declared_frames = round(file.frames * chunk.declared_size / chunk.actual_size)
        return SndfileDecoder(file, declared_frames, open_fallback)
    elif not file.frames and (chunk is None or chunk.declared_size):
        return None
    return SndfileDecoder(file, file.frames, open_fallback)
