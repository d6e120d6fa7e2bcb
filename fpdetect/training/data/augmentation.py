"""Augmentation of tempo, voice and context, applied to band energies, where it is cheap.

Rows have 80 bands and are 10 ms apart, unless a function says otherwise.
"""

import itertools

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from fpdetect.audio.filterbank import BANDS, Array

_MIN_TEMPO = 0.85
_MAX_TEMPO = 1.18
_IDENTITY_PROBABILITY = 0.25  # of keeping the tempo, and separately of keeping the voice
_BAND_INDICES = np.arange(BANDS, dtype=np.float32)
_FORMANT_KNOTS = (0, 8, 18, 36, 52, BANDS - 1)  # about 40, 280, 600, 1,550, 3,000 and 7,700 Hz
_FORMANT_SHIFT_BANDS = (0, 0.7, 1.6, 2.2, 1, 0)  # standard deviation at each knot
_FADE = np.linspace(0, 1, 32, dtype=np.float32)


def draw_row_positions(rng: Generator, frame_count: int, max_frames: int) -> NDArray[np.float64]:
    """Return the source position of each 10 ms row of a crop, at a random tempo and phase.

    Args:
        rng: The random generator.
        frame_count: The number of source frames that are available.
        max_frames: The maximum length of the crop. Each frame is a pair of rows.
    """
    step = np.exp(rng.uniform(np.log(_MIN_TEMPO), np.log(_MAX_TEMPO)))
    phase = rng.uniform(0, 2)
    if rng.random() < _IDENTITY_PROBABILITY:
        step = 1
        phase = int(phase)
    pair_count = int(np.clip((2 * frame_count - phase) / step / 2, 1, max_frames))
    return phase + step * np.arange(2.0 * pair_count)


def interpolate_rows(rows: Array, positions: NDArray[np.floating]) -> Array:
    """Return `rows` linearly interpolated at fractional `positions`."""
    positions = np.clip(positions, 0, len(rows) - 1)
    lower = positions.astype(np.intp)
    upper = np.minimum(lower + 1, len(rows) - 1)
    fraction = (positions - lower).astype(np.float32)[:, None]
    return rows[lower] * (1 - fraction) + rows[upper] * fraction


def resample_rows(rows: Array, positions: NDArray[np.floating], rng: Generator) -> Array:
    """Resample by nearest neighbor or by interpolation, with equal probability.

    Interpolation smooths. A model trained only on smooth features loses several points of F1 on
    real audio.
    """
    if rng.random() < 0.5:
        return rows.take(np.rint(positions).astype(np.intp), axis=0, mode="clip")
    return interpolate_rows(rows, positions)


def draw_splice(
    frames: slice, frame_count: int, events: NDArray[np.intp], rng: Generator
) -> list[slice]:
    """Return the frame ranges to concatenate for a crop: `frames`, or an event in a new context.

    Splicing keeps the model from recognizing an event by its neighbors. Intervals that are not
    events are spliced too, so that a splice is not a cue.

    Args:
        frames: The crop's range in the clip.
        frame_count: The length of the clip.
        events: The `[start, end)` frames of the clip's events.
        rng: The random generator.
    """
    crop_start = frames.start
    crop_end = min(frames.stop, frame_count)
    if crop_end - crop_start < 50 or rng.random() > 0.4:
        return [frames]
    inner_events = events[(events[:, 0] > crop_start) & (events[:, 1] < crop_end)]
    start = int(rng.integers(crop_start, crop_end - 25))
    end = start + int(rng.integers(5, 25))
    if len(inner_events) and rng.random() < 0.7:
        start, end = inner_events[rng.integers(len(inner_events))].tolist()

    def shift_range(range_start: int, range_end: int) -> slice:
        shift = int(rng.integers(max(-range_start, -500), min(frame_count - range_end, 500) + 1))
        shift *= rng.random() < 0.7
        return slice(range_start + shift, range_end + shift)

    return [shift_range(crop_start, start), slice(start, end), shift_range(end, crop_end)]


def concatenate_with_fades(chunks: list[Array]) -> Array:
    """Concatenate sample arrays, with a 2 ms fade on each side of a joint to avoid clicks."""
    for left, right in itertools.pairwise(chunks):
        left[-len(_FADE) :] *= _FADE[::-1][: len(left)]
        right[: len(_FADE)] *= _FADE[: len(right)]
    return np.concatenate(chunks)


def warp_frequency_axis(log_energies: Array, rng: Generator) -> Array:
    """Shift the bands as another vocal tract would, and in half the crops move F1 and F2 apart.

    The second warp changes vowel quality, which differs between languages' filled pauses. It
    covers the whole crop, so that it is not a cue.
    """
    if rng.random() < _IDENTITY_PROBABILITY:
        return log_energies
    shift = rng.uniform(-3.5, 3.5) * np.minimum(1, 0.35 + _BAND_INDICES / 30)
    if rng.random() < 0.5:
        shift = shift + np.interp(
            _BAND_INDICES, _FORMANT_KNOTS, rng.normal(0, _FORMANT_SHIFT_BANDS)
        )
    return np.ascontiguousarray(resample_rows(log_energies.T, _BAND_INDICES + shift, rng).T)


def mask_bands(features: Array, rng: Generator) -> None:
    """Zero up to nine adjacent bands in place, in half of the calls."""
    if rng.random() < 0.5:
        start = rng.integers(BANDS)
        features.reshape(-1, BANDS)[:, start : start + rng.integers(1, 10)] = 0


def augment_spectrogram(log_energies: Array, rng: Generator) -> Array:
    """Apply a frequency shift, a gain, a tilt and a band mask to the CNN's 128-band input."""
    band_count = log_energies.shape[1]
    band_fractions = np.linspace(0, 1, band_count, dtype=np.float32)
    shift = rng.uniform(-5, 5) * np.minimum(1, 0.15 + 3 * band_fractions)
    shifted = interpolate_rows(log_energies.T, np.arange(band_count) + shift).T
    gain = np.float32(rng.normal(0, 1.5))
    tilt = np.float32(rng.normal(0, 1.5))
    augmented = shifted + gain + tilt * (band_fractions - 0.5)
    start = rng.integers(band_count)
    augmented[:, start : start + rng.integers(12)] = augmented.mean()
    return np.ascontiguousarray(augmented)
