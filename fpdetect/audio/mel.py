"""Mel band energies: Kaldi's 80 bands from 25 ms windows every 10 ms, as w2v-bert-2.0 uses them.

The 512-point transform is one Cooley-Tukey step, 32 x 16, written as matrix products over a batch
of windows. BLAS runs those faster than NumPy runs its FFT, and the window function is part of the
first product. With sample `n = 16 n1 + n2` and bin `k = k1 + 32 k2`:

    Y[k1, n2] = sum over n1 of w[n] x[n] exp(-2 pi i k1 n1 / 32)
    X[k] = sum over n2 of Y[k1, n2] exp(-2 pi i k n2 / 512)

The input is real, so `Y[32 - k1]` is the conjugate of `Y[k1]`, and only 17 of 32 are computed.
"""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from fpdetect.core.grid import HOP, SAMPLE_RATE, count_frames

Array = NDArray[np.float32]

BANDS = 80
FRAME_SIZE = 2 * BANDS
"""Two rows of bands make one 20 ms frame."""
PREEMPHASIS = 0.97

_WINDOW_SAMPLES = 400
_STEP_SAMPLES = HOP // 2
_FFT_SIZE = 512
_OUTER_SIZE = 32
_INNER_SIZE = _FFT_SIZE // _OUTER_SIZE
_UNIQUE_OUTER_BINS = _OUTER_SIZE // 2 + 1
_BIN_COUNT = _FFT_SIZE // 2  # No filter reads the Nyquist bin.
_BAND_GROUPS = (slice(0, 40), slice(40, 64), slice(64, BANDS))
_BATCH_ROWS = 256  # The intermediate arrays then fit in the CPU's cache.


def get_povey_window() -> Array:
    """Return Kaldi's window function, scaled to 16-bit samples. Its shape is `(400,)`."""
    return (np.hanning(_WINDOW_SAMPLES) ** 0.85 * 2**15).astype(np.float32)


def get_mel_filters() -> Array:
    """Return the triangular filters for an unscaled power spectrum, shaped `(257, 80)`."""
    low, high = _hertz_to_mel(np.array([20.0, SAMPLE_RATE / 2]))
    corners, width = np.linspace(low, high, BANDS + 2, retstep=True)
    bins = _hertz_to_mel(np.fft.rfftfreq(_FFT_SIZE, 1 / SAMPLE_RATE))
    filters: Array = np.maximum(0, 1 - abs(bins[:, None] - corners[1:-1]) / width).astype(
        np.float32
    )
    return filters


def _hertz_to_mel(hertz: NDArray[np.floating]) -> NDArray[np.floating]:
    return 1127 * np.log1p(hertz / 700)


@cache
def _build_filter_groups() -> list[tuple[slice, slice, Array]]:
    """Return `(bins, bands, weights)` for groups of filters, without the bins that none reads."""
    filters = get_mel_filters()[:_BIN_COUNT]
    groups = []
    for bands in _BAND_GROUPS:
        used_bins = np.flatnonzero(filters[:, bands].any(axis=1))
        bins = slice(used_bins[0], used_bins[-1] + 1)
        groups.append((bins, bands, filters[bins, bands].copy()))
    return groups


@cache
def _build_transform_matrices() -> tuple[Array, Array]:
    """Return the two stages, indexed `[n2, (k1, part), n1]` and `[k1, (part, k2), (part, n2)]`.

    `part` selects the real or the imaginary part.
    """
    window = get_povey_window().reshape(-1, _INNER_SIZE).T
    k1, n1 = np.ogrid[:_UNIQUE_OUTER_BINS, : window.shape[1]]
    outer = window[:, None, :] * np.exp(-2j * np.pi * k1 * n1 / _OUTER_SIZE)
    first = np.stack([outer.real, outer.imag], axis=2).reshape(_INNER_SIZE, -1, window.shape[1])
    k1, k2, n2 = np.ogrid[:_OUTER_SIZE, : _BIN_COUNT // _OUTER_SIZE, :_INNER_SIZE]
    inner = np.exp(-2j * np.pi * (k1 + _OUTER_SIZE * k2) * n2 / _FFT_SIZE)
    sign = np.where(k1 < _UNIQUE_OUTER_BINS, 1, -1)
    second = np.block([[inner.real, -sign * inner.imag], [inner.imag, sign * inner.real]])
    return first.astype(np.float32, order="C"), second.astype(np.float32, order="C")


def compute_mel_energies(samples: Array) -> Array:
    """Return the band energies of 16 kHz mono `samples`, shaped `(frames, 160)`."""
    row_count = 2 * count_frames(len(samples))
    energies = np.empty((row_count, BANDS), np.float32)
    for start_row in range(0, row_count, _BATCH_ROWS):
        batch = energies[start_row : start_row + _BATCH_ROWS]
        power = _compute_power(_extract_windows(samples[start_row * _STEP_SAMPLES :], len(batch)))
        for bins, bands, weights in _build_filter_groups():
            np.matmul(power[bins].T, weights, out=batch[:, bands])
    return energies.reshape(-1, FRAME_SIZE)


def _extract_windows(samples: Array, row_count: int) -> Array:
    """Return the first windows, pre-emphasized and without their means, shaped `(400, rows)`."""
    samples = samples[: (row_count - 1) * _STEP_SAMPLES + _WINDOW_SAMPLES]
    # Kaldi removes each window's mean and then applies pre-emphasis. The reverse order does it once
    # for all windows, and differs only in a window's first sample, whose weight is 0.
    emphasized = np.zeros((row_count + 2) * _STEP_SAMPLES, np.float32)
    np.multiply(samples[:-1], -PREEMPHASIS, out=emphasized[1 : len(samples)])
    emphasized[: len(samples)] += samples
    half_step = _STEP_SAMPLES // 2
    scale = np.full(half_step, (1 - PREEMPHASIS) / _WINDOW_SAMPLES, np.float32)
    sums = samples.reshape(-1, half_step) @ scale
    pair_sums = sums[:-1:2] + sums[1::2]
    means = pair_sums[:-1] + pair_sums[1:] + sums[4::2]
    columns = np.ascontiguousarray(emphasized.reshape(-1, _STEP_SAMPLES).T)
    windows = np.empty((_WINDOW_SAMPLES, row_count), np.float32)
    for shift, offset in enumerate(range(0, _WINDOW_SAMPLES, _STEP_SAMPLES)):
        part = windows[offset : offset + _STEP_SAMPLES]
        part[:] = columns[: len(part), shift : shift + row_count]
    windows -= means
    return windows


def _compute_power(windows: Array) -> Array:
    """Return the power spectrum of each column of `windows`, shaped `(256, rows)`."""
    first, second = _build_transform_matrices()
    row_count = windows.shape[1]
    outer = np.empty((2 * _UNIQUE_OUTER_BINS, _INNER_SIZE, row_count), np.float32)
    decimated = windows.reshape(-1, _INNER_SIZE, row_count)
    np.matmul(first, decimated.swapaxes(0, 1), out=outer.swapaxes(0, 1))
    outer_by_k1 = outer.reshape(_UNIQUE_OUTER_BINS, -1, row_count)
    spectrum = np.empty((2, _BIN_COUNT, row_count), np.float32)
    by_k1 = spectrum.reshape(-1, _OUTER_SIZE, row_count).swapaxes(0, 1)
    np.matmul(second[:_UNIQUE_OUTER_BINS], outer_by_k1, out=by_k1[:_UNIQUE_OUTER_BINS])
    np.matmul(second[_UNIQUE_OUTER_BINS:], outer_by_k1[-2:0:-1], out=by_k1[_UNIQUE_OUTER_BINS:])
    np.square(spectrum, out=spectrum)
    power: Array = np.add(spectrum[0], spectrum[1], out=spectrum[0])
    return power
