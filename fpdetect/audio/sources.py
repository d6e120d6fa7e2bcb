"""Everything that a detector accepts as audio, as an `AudioReader`."""

import io
import numbers
import os
from collections.abc import Generator, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fpdetect.audio.blocks import (
    BLOCK_SAMPLES,
    MAX_CHANNELS,
    AudioInfo,
    DecodedBlock,
    Decoder,
    LossHandler,
    Samples,
)
from fpdetect.audio.decoders import copy_to_temporary_file, open_decoder
from fpdetect.audio.reader import AudioReader
from fpdetect.audio.resampling import check_sampling_rate
from fpdetect.core.types import Clip
from fpdetect.errors import FpdetectError, summarize_exception

Source = (
    str
    | os.PathLike[str]
    | Clip
    | bytes
    | BinaryIO
    | Mapping[str, Any]
    | tuple[int, ArrayLike]
    | ArrayLike
)
"""A path, a clip, an encoded file as bytes or a file object, a cell of a `datasets` audio column,
Gradio's `(sampling_rate, samples)`, or samples."""

_PCM_BITS = (16, 24, 32, 64)


def create_reader(
    source: Source, sampling_rate: int | None = None, channel: int | None = None
) -> AudioReader:
    """Return a reader for any `Source`.

    Args:
        source: The audio.
        sampling_rate: In Hz, for bare samples.
        channel: The only channel to read, counted from 1.

    Raises:
        FpdetectError: `source` is not audio, or samples have no `sampling_rate`.
    """
    value: Any = source
    if isinstance(value, Clip):
        return AudioReader(value if channel is None else replace(value, channel=channel))
    if isinstance(value, str | os.PathLike):
        return AudioReader(Clip(Path(value), channel=channel))
    if isinstance(value, Mapping) or hasattr(value, "get_all_samples"):
        return _create_cell_reader(value, sampling_rate, channel)
    if isinstance(value, bytes | bytearray | memoryview):
        return _create_file_reader(io.BytesIO(value), "bytes", channel)
    if hasattr(value, "read"):
        name = getattr(value, "name", None)
        return _create_file_reader(value, name if isinstance(name, str) else "file object", channel)
    if isinstance(value, tuple) and len(value) == 2:
        rate, samples = value
        if isinstance(rate, numbers.Real) and not isinstance(samples, numbers.Number):
            return _create_array_reader(samples, rate, channel)
    return _create_array_reader(value, sampling_rate, channel)


def _create_cell_reader(cell: Any, sampling_rate: int | None, channel: int | None) -> AudioReader:
    if not isinstance(cell, Mapping):
        decoded = cell.get_all_samples()
        return _create_array_reader(decoded.data, decoded.sample_rate, channel)
    if cell.get("array") is not None:
        rate = cell.get("sampling_rate", sampling_rate)
        return _create_array_reader(cell["array"], rate, channel)
    if cell.get("bytes") is not None:
        return _create_file_reader(io.BytesIO(cell["bytes"]), cell.get("path") or "bytes", channel)
    if cell.get("path"):
        return create_reader(cell["path"], channel=channel)
    raise FpdetectError('an audio cell must have "array" and "sampling_rate", "bytes" or "path"')


def _create_file_reader(file: BinaryIO, name: str, channel: int | None) -> AudioReader:
    if isinstance(file, io.TextIOBase):
        raise FpdetectError(f'{name}: the file is open in text mode; open it with "rb"')

    @contextmanager
    def open_copy() -> Iterator[Decoder]:
        with copy_to_temporary_file(file, name) as path, open_decoder(path) as decoder:
            yield decoder

    return AudioReader(Clip(Path(name), channel=channel), [(open_copy, 0.0)])


def _create_array_reader(samples: ArrayLike, rate: Any, channel: int | None) -> AudioReader:
    if rate is None:
        raise FpdetectError("samples need their rate: detector(samples, sampling_rate=...)")
    array = to_sample_array(samples)
    if 0 < array.shape[0] < array.shape[1]:
        array = array.T
    if not 0 < array.shape[1] <= MAX_CHANNELS:
        raise FpdetectError(
            f"samples: expected 1 to {MAX_CHANNELS} channels, got shape {array.shape}"
        )
    check_sampling_rate(int(rate), "samples")
    decoder = _ArrayDecoder(array, int(rate))
    return AudioReader(
        Clip(Path("samples"), channel=channel), [(lambda: nullcontext(decoder), 0.0)]
    )


def to_sample_array(samples: ArrayLike) -> NDArray[Any]:
    """Return `samples` as a numeric array with two axes; a vector becomes one column.

    Raises:
        FpdetectError: `samples` is not a numeric array with one or two axes.
    """
    try:
        array = np.asarray(samples)
    except (ValueError, TypeError, RuntimeError) as error:
        raise FpdetectError(f"samples: not an array ({summarize_exception(error)})") from error
    if array.ndim not in (1, 2) or array.dtype.kind not in "fiu":
        raise FpdetectError(f"samples: not audio (shape {array.shape}, type {array.dtype})")
    return array[:, None] if array.ndim == 1 else array


def scale_pcm(array: NDArray[Any], bits: int) -> Samples:
    """Convert to floats, in which integers of `bits` bits span -1 to 1."""
    if array.dtype.kind == "f":
        return array.astype(np.float32, copy=False)
    samples = np.multiply(array, 2.0 ** (1 - bits), dtype=np.float32)
    if array.dtype.kind == "u":
        samples -= 1
    return samples


def _get_pcm_bits(array: NDArray[Any]) -> int:
    """Return the bit depth. A wide type, as `tolist()` gives, often holds narrower samples."""
    type_bits = 8 * array.dtype.itemsize
    if array.dtype.kind == "f" or type_bits <= _PCM_BITS[0] or not array.size:
        return type_bits
    magnitude_bits = max(int(array.max()), ~int(array.min())).bit_length()
    sign_bits = array.dtype.kind == "i"
    return next(bits for bits in _PCM_BITS if magnitude_bits + sign_bits <= bits)


class _ArrayDecoder:
    """A `Decoder` for an array shaped `(samples, channels)`."""

    def __init__(self, array: NDArray[Any], rate: int) -> None:
        self._array = array
        self._rate = rate
        self.info = AudioInfo((array.shape[1],), rate, len(array) / rate, exact=True)

    def decode(
        self, track_index: int, start: float, on_loss: LossHandler
    ) -> Generator[DecodedBlock, None, None]:
        bits = _get_pcm_bits(self._array)
        for position in range(0, len(self._array), BLOCK_SAMPLES):
            samples = scale_pcm(self._array[position : position + BLOCK_SAMPLES], bits)
            yield DecodedBlock(samples.T, self._rate, position)
