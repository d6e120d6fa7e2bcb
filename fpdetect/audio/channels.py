"""Comparing and mixing channels. Arrays are shaped `(channels, samples)`."""

import numpy as np
from numpy.typing import NDArray

from fpdetect.audio.blocks import Samples
from fpdetect.core.grid import SAMPLE_RATE

_COVARIANCE_STRIDE = 7
_INVERTED_CORRELATION = -0.3
_MAX_COPY_RESIDUAL = 1e-3

_SEGMENT_SAMPLES = SAMPLE_RATE // 5
_LEVEL_FLOOR = 10**-2.5
_MAX_LEVEL_DIFFERENCE_DB = 12.0
_MIN_LEVEL_CORRELATION = 0.8
_STEADY_LEVEL_DB = 0.5

_MAX_DELAY_SAMPLES = SAMPLE_RATE // 10
# Reverberation lowers a sound's correlation with itself to about 0.4. Two voices give about 0.1.
_MIN_SAME_SOUND_CORRELATION = 0.3


def mix_channels(samples: Samples) -> Samples:
    """Return the mean of the channels, inverting any that would cancel those before it."""
    if len(samples) == 1:
        return np.ascontiguousarray(samples[0])
    return _get_mix_weights(_compute_covariance(samples)) @ samples


def factor_channels(samples: Samples) -> tuple[Samples, Samples] | None:
    """Return a gain per channel and the mix, if every channel is the mix times its gain."""
    covariance = _compute_covariance(samples)
    weights = _get_mix_weights(covariance)
    mix_covariance = covariance @ weights
    mix_power = weights @ mix_covariance
    if mix_power <= 0:
        return None
    gains = mix_covariance / mix_power
    powers = covariance.diagonal()
    if (powers - gains * mix_covariance > _MAX_COPY_RESIDUAL * powers).any():
        return None
    return gains.astype(np.float32), weights @ samples


def _compute_covariance(samples: Samples) -> NDArray[np.float64]:
    subset = samples[:, ::_COVARIANCE_STRIDE].astype(np.float64, order="C")
    subset -= subset.mean(axis=1, keepdims=True)
    covariance: NDArray[np.float64] = np.vecdot(subset[:, None], subset)
    return covariance


def _get_mix_weights(covariance: NDArray[np.float64]) -> Samples:
    polarity = np.ones(len(covariance))
    for index in range(1, len(polarity)):
        previous = polarity[:index]
        mix_power = previous @ covariance[:index, :index] @ previous
        norm = np.sqrt(abs(mix_power * covariance[index, index]))
        if previous @ covariance[:index, index] < _INVERTED_CORRELATION * norm:
            polarity[index] = -1
    return (polarity / len(polarity)).astype(np.float32)


def group_channels(samples: Samples) -> list[list[int]]:
    """Group the indices of 16 kHz channels that are near copies. Silent channels are left out.

    Near copies are channels whose levels rise and fall together, in segments of 0.2 s. A delay,
    another gain or another microphone in the same room does not change that; a second speaker does.
    """
    segment_count = max(samples.shape[1] // _SEGMENT_SAMPLES, 1)
    segments = samples[:, : segment_count * _SEGMENT_SAMPLES].reshape(
        len(samples), segment_count, -1
    )
    powers = np.vecdot(segments, segments)
    groups: list[list[int]] = []
    levels = {}
    for index in np.flatnonzero(powers.any(axis=1)).tolist():
        relative_powers = powers[index] / powers[index].mean(dtype=np.float64)
        levels[index] = 10 * np.log10(np.maximum(relative_powers, _LEVEL_FLOOR))
        for group in groups:
            if _have_similar_levels(levels[group[0]], levels[index]):
                group.append(index)
                break
        else:
            groups.append([index])
    return groups


def _have_similar_levels(first: NDArray[np.float64], second: NDArray[np.float64]) -> bool:
    difference = abs(first - second).max()
    if difference < _STEADY_LEVEL_DB:
        return True
    covariance = np.mean((first - first.mean()) * (second - second.mean()))
    is_correlated = covariance > _MIN_LEVEL_CORRELATION * first.std() * second.std()
    return bool(is_correlated and difference < _MAX_LEVEL_DIFFERENCE_DB)


def is_same_sound(
    first: Samples, second: Samples, min_correlation: float = _MIN_SAME_SOUND_CORRELATION
) -> bool:
    """Return whether two 16 kHz excerpts of equal length hold one sound, up to 0.1 s apart."""
    first = first - first.mean()
    second = second - second.mean()
    size = 1 << (len(first) + _MAX_DELAY_SAMPLES).bit_length()
    correlation = np.fft.irfft(np.fft.rfft(first, size) * np.fft.rfft(second, size).conj())
    peak = abs(np.roll(correlation, _MAX_DELAY_SAMPLES)[: 2 * _MAX_DELAY_SAMPLES + 1]).max()
    norm = np.linalg.norm(first) * np.linalg.norm(second)
    return bool(peak > min_correlation * norm)
