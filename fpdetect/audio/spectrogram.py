"""The CNN's input: 128 log-mel bands, from 50 ms windows that overlap by half."""

import itertools
from collections.abc import Iterable, Iterator
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fpdetect.audio.filterbank import Array
from fpdetect.core.grid import SAMPLE_RATE

SPECTROGRAM_BANDS = 128
FRAMES = 121
"""Rows in a 3 s segment."""
RATE = 40
"""Rows per second."""

_HOP = SAMPLE_RATE // RATE
_POWER_FLOOR = 1e-7
# Slaney's mel scale is linear below 1 kHz and logarithmic above.
_BREAK_HERTZ = 1000.0
_BREAK_MEL = 15.0
_LOG_STEP = np.log(6.4) / 27


def compute_spectrogram(blocks: Iterable[Array]) -> Iterator[Array]:
    """Yield the log-mel spectrogram of 16 kHz `blocks`, in blocks shaped `(rows, 128)`.

    Row `i` is centered at `25 i` ms, so 3 s give 121 rows.
    """
    padding = np.zeros(_HOP, np.float32)
    window = np.hanning(2 * _HOP + 1)[:-1].astype(np.float32)
    filters = build_mel_filters(_HOP + 1, SPECTROGRAM_BANDS)
    buffer = padding
    for block in itertools.chain(blocks, [padding]):
        buffer = np.concatenate([buffer, block])
        row_count = len(buffer) // _HOP - 1
        if row_count > 0:
            segments = sliding_window_view(buffer, 2 * _HOP)[::_HOP]
            power = abs(np.fft.rfft(segments * window)) ** 2
            yield np.log(power @ filters + _POWER_FLOOR).astype(np.float32)
            buffer = buffer[row_count * _HOP :]


def pad_spectrogram(rows: np.ndarray) -> Array:
    """Return exactly 121 rows, padding a short segment with each band's minimum."""
    rows = rows[:FRAMES].astype(np.float32)
    if len(rows):
        fill = rows.min(axis=0)
    else:
        fill = np.full(SPECTROGRAM_BANDS, np.log(_POWER_FLOOR), np.float32)
    return np.concatenate([rows, np.tile(fill, (FRAMES - len(rows), 1))])


@cache
def build_mel_filters(bin_count: int, band_count: int) -> Array:
    """Return area-normalized triangular filters on Slaney's scale, shaped `(bins, bands)`."""
    max_mel = _BREAK_MEL + np.log(SAMPLE_RATE / 2 / _BREAK_HERTZ) / _LOG_STEP
    mels = np.linspace(0, max_mel, band_count + 2)
    corners = _BREAK_HERTZ * np.where(
        mels < _BREAK_MEL, mels / _BREAK_MEL, np.exp(_LOG_STEP * (mels - _BREAK_MEL))
    )
    frequencies = np.linspace(0, SAMPLE_RATE / 2, bin_count)[:, None]
    widths = np.diff(corners)
    rising = (frequencies - corners[:-2]) / widths[:-1]
    falling = (corners[2:] - frequencies) / widths[1:]
    triangles = np.maximum(0, np.minimum(rising, falling))
    return (triangles * 2 / (corners[2:] - corners[:-2])).astype(np.float32)
