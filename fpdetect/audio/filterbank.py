"""Model inputs, with the same numbers in training and in detection.

There are three ways to normalize log-mel energies, and one kind of input that has none:

- `stock`: that of transformers, for checkpoints that were trained with it.
- `window`: each band's mean and variance over the window, as `stock`, but robust to silence.
- `sliding`: each band's mean over the seconds around a frame, wherever the window starts.
- `waveform`: the samples that each frame covers, for models with their own feature encoder.

`window` and `sliding` floor the energy 70 dB below the level of the audio, so that gain has no
effect, and leave digital silence out of their statistics.
"""

import math
from typing import Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from fpdetect.audio.mel import BANDS as BANDS
from fpdetect.audio.mel import FRAME_SIZE as FRAME_SIZE
from fpdetect.audio.mel import Array as Array
from fpdetect.audio.mel import compute_mel_energies as compute_mel_energies
from fpdetect.core.grid import FRAME_RATE, HOP, OVERHANG

Normalization = Literal["stock", "window", "sliding", "waveform"]

SLIDING_RADIUS_FRAMES = 4 * FRAME_RATE
"""The frames on either side that the `sliding` mean includes."""
SLIDING_SCALE = 3
"""`sliding` features are log energies divided by this."""
STOCK_FLOOR = float(np.finfo(np.float32).eps)
RELATIVE_FLOOR = 1e-7
SILENCE_ENERGY = 1e-3
"""A mean band energy, on the 16-bit scale, that is 40 dB below its quantization noise."""

_ROLLING_FRAMES = SLIDING_RADIUS_FRAMES + FRAME_RATE // 2
_DECAY_FRAMES = 15 * FRAME_RATE


def compute_features(
    samples: Array, normalization: Normalization, energies: Array | None = None
) -> Array:
    """Return a model's input, with a row for each frame.

    Args:
        samples: At least one frame of 16 kHz mono audio.
        normalization: The kind of input.
        energies: `compute_mel_energies(samples)`, if the caller has it already.
    """
    if normalization == "waveform":
        return sliding_window_view(samples, HOP + OVERHANG)[::HOP].copy()
    if energies is None:
        energies = compute_mel_energies(samples)
    return normalize_energies(energies, normalization)


def find_non_silent_frames(energies: Array) -> NDArray[np.bool_]:
    """Return which frames of `energies` are not digital silence."""
    return _compute_frame_means(energies) > SILENCE_ENERGY


def normalize_energies(energies: Array, normalization: Normalization) -> Array:
    """Return a model's input from at least one frame of band energies, shaped `(frames, 160)`.

    Raises:
        ValueError: `normalization` is "waveform", which is not computed from energies.
    """
    if normalization == "waveform":
        raise ValueError("waveform features need the samples; use compute_features")
    rows = energies.reshape(-1, BANDS)
    if normalization == "stock":
        return _standardize(np.log(np.maximum(rows, STOCK_FLOOR)), slice(None))
    frame_means = _compute_frame_means(energies)
    non_silent_mask = frame_means > SILENCE_ENERGY
    if not non_silent_mask.any():
        return np.zeros_like(energies)
    if normalization == "window":
        floor = RELATIVE_FLOOR * energies[non_silent_mask].mean()
        return _standardize(np.log(np.maximum(rows, floor)), non_silent_mask.repeat(2))
    counts = np.maximum(_compute_sliding_sum(non_silent_mask.astype(np.float32)), 1)[:, None]
    levels = _compute_sliding_sum(frame_means.astype(np.float64))[:, None] / counts
    logs = _compute_floored_logs(energies, levels)
    pair_sums = logs[:, 0] + logs[:, 1]
    pair_sums[~non_silent_mask] = 0
    band_means = _compute_sliding_sum(pair_sums)
    band_means /= 2 * counts
    logs -= band_means[:, None]
    logs /= SLIDING_SCALE
    return logs.reshape(-1, FRAME_SIZE)


class RollingNormalizer:
    """`sliding` features for a live stream.

    Half of the interval that the `sliding` mean covers lies in the future. The mean over a longer
    past, with exponential decay, stands in for that half.
    """

    def __init__(self) -> None:
        self._logs = np.zeros((0, FRAME_SIZE), np.float32)
        self._frame_means = np.zeros(0, np.float32)
        self._decayed_sums = np.zeros(FRAME_SIZE, np.float32)
        self._decayed_count = 0.0

    def add(self, energies: Array) -> None:
        """Append frames of band energies."""
        frame_means = _compute_frame_means(energies)
        self._frame_means = np.concatenate([self._frame_means, frame_means])[-_ROLLING_FRAMES:]
        count = max(np.count_nonzero(self._frame_means > SILENCE_ENERGY), 1)
        logs = _compute_floored_logs(energies, self._frame_means.sum(keepdims=True) / count)
        logs = logs.reshape(-1, FRAME_SIZE)
        self._logs = np.concatenate([self._logs, logs])[-_ROLLING_FRAMES:]
        non_silent_logs = logs[frame_means > SILENCE_ENERGY]
        decay = math.exp(-len(non_silent_logs) / _DECAY_FRAMES)
        self._decayed_sums = decay * self._decayed_sums + non_silent_logs.sum(axis=0)
        self._decayed_count = decay * self._decayed_count + len(non_silent_logs)

    def get_features(self, frame_count: int) -> tuple[Array, NDArray[np.bool_]]:
        """Return the features of the last `frame_count` frames, and which are not silence."""
        non_silent_mask = self._frame_means > SILENCE_ENERGY
        weights = non_silent_mask / np.float32(np.count_nonzero(non_silent_mask) or 1)
        means = weights @ self._logs + self._decayed_sums / max(self._decayed_count, 1)
        band_means = (means[:BANDS] + means[BANDS:]) / 4
        features = (self._logs[-frame_count:].reshape(-1, BANDS) - band_means) / SLIDING_SCALE
        return features.reshape(-1, FRAME_SIZE), non_silent_mask[-frame_count:]


def _compute_frame_means(energies: Array) -> Array:
    return energies @ np.full(FRAME_SIZE, 1 / FRAME_SIZE, np.float32)


def _compute_floored_logs(energies: Array, levels: NDArray[np.floating]) -> Array:
    floor = (RELATIVE_FLOOR * np.maximum(levels, SILENCE_ENERGY)).astype(np.float32)
    floored = np.maximum(energies, floor)
    logs: Array = np.log(floored, out=floored)
    return logs.reshape(-1, 2, BANDS)


def _standardize(logs: Array, counted_rows: slice | NDArray[np.bool_]) -> Array:
    sample = logs[counted_rows].astype(np.float64)
    scaled = (logs - sample.mean(axis=0)) / np.sqrt(sample.var(axis=0, ddof=1) + 1e-7)
    return scaled.astype(np.float32).reshape(-1, FRAME_SIZE)


def _compute_sliding_sum(values: NDArray[np.floating]) -> NDArray[np.floating]:
    """Return, for each row, the sum of the rows within `SLIDING_RADIUS_FRAMES` of it."""
    radius = SLIDING_RADIUS_FRAMES
    totals = np.empty((len(values) + 2 * radius + 1, *values.shape[1:]), values.dtype)
    totals[: radius + 1] = 0
    np.cumsum(values, axis=0, out=totals[radius + 1 : -radius])
    totals[-radius:] = totals[-radius - 1]
    return totals[2 * radius + 1 :] - totals[: len(values)]
