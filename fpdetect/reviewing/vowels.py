"""Steady vowels: candidates for filled pauses that do not depend on what a model detects."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from fpdetect import audio
from fpdetect.audio.filterbank import BANDS, Array, compute_mel_energies
from fpdetect.core import grid
from fpdetect.core.types import Clip
from fpdetect.core.windowing import Windowing

MEL_BANDS_PER_GROUP = 4
VOWEL_GROUPS = slice(1, 15)  # About 110 Hz to 4 kHz, which telephone speech also covers.
VOICED_GROUPS = slice(1, 12)
FRICATIVE_GROUPS = slice(14, None)
STEADY_FRAMES = 11
MAX_DB_BELOW_SPEECH = 20
MIN_PEAK_DISTANCE_FRAMES = 20
MAX_PEAKS_PER_MINUTE = 15
MAX_HALF_LENGTH_FRAMES = 50
MAX_BOUNDARY_DISTANCE_DB = 7

_WINDOWING = Windowing(3000, STEADY_FRAMES)
_GROUP_COUNT = VOWEL_GROUPS.stop - VOWEL_GROUPS.start


@dataclass(frozen=True)
class VowelTrack:
    """Acoustic measures of a clip, for each 20 ms frame.

    Attributes:
        spectra: Band levels in dB relative to the surrounding minute of speech, shaped
            `(frames, bands)`.
        steadiness: From 0 to 1: how little the spectral shape changes in `STEADY_FRAMES` frames.
            It is 0 where those frames are not all loud and voiced.
    """

    spectra: NDArray[np.float16]
    steadiness: Array

    def find_steady_vowels(self) -> list[tuple[int, int]]:
        """Return the `[start, end)` frames of the steadiest vowels, in time order."""
        if not self.steadiness.size:
            return []
        maxima = ndimage.maximum_filter1d(self.steadiness, 2 * MIN_PEAK_DISTANCE_FRAMES + 1)
        peaks = np.flatnonzero((self.steadiness == maxima) & (self.steadiness > 0))
        minutes = len(self.steadiness) / grid.FRAME_RATE / 60
        count = int(np.ceil(MAX_PEAKS_PER_MINUTE * minutes)) + 1
        steadiest = peaks[np.argsort(-self.steadiness[peaks], kind="stable")[:count]]
        return sorted({self._find_boundaries(peak) for peak in steadiest.tolist()})

    def get_steadiness(self, start_frame: int, end_frame: int) -> float:
        """Return the highest steadiness in a range of frames."""
        return float(self.steadiness[start_frame:end_frame].max(initial=0))

    def compute_embedding(self, start_frame: int, end_frame: int) -> Array:
        """Return the mean spectral shape of a non-empty range of frames, in dB."""
        spectrum: Array = self.spectra[start_frame:end_frame].mean(axis=0, dtype=np.float32)
        return spectrum - spectrum.mean()

    def _find_boundaries(self, peak: int) -> tuple[int, int]:
        """Extend the steady frames around `peak` while the spectrum stays close to theirs."""
        offset = max(0, peak - MAX_HALF_LENGTH_FRAMES)
        spectra = self.spectra[offset : peak + MAX_HALF_LENGTH_FRAMES].astype(np.float32)
        center = peak - offset
        steady = slice(max(0, center - STEADY_FRAMES // 2), center + STEADY_FRAMES // 2 + 1)
        distances = np.sqrt(np.square(spectra - spectra[steady].mean(axis=0)).mean(axis=1))
        is_close = distances < MAX_BOUNDARY_DISTANCE_DB
        is_close[steady] = True
        runs = grid.find_runs(is_close).tolist()
        return next((offset + start, offset + end) for start, end in runs if end > center)


def compute_vowel_track(clip: Clip) -> VowelTrack:
    """Measure a clip, a minute at a time.

    Raises:
        FpdetectError: The recording cannot be read.
    """
    spectra = [np.zeros((0, _GROUP_COUNT), np.float16)]
    steadiness = [np.zeros(0, np.float32)]
    for window in _WINDOWING.over_samples(audio.stream_clip(clip)):
        track = _measure_window(window.data)
        spectra.append(track.spectra[window.keep])
        steadiness.append(track.steadiness[window.keep])
    return VowelTrack(np.concatenate(spectra), np.concatenate(steadiness))


def _measure_window(samples: Array) -> VowelTrack:
    shape = (-1, 2, BANDS // MEL_BANDS_PER_GROUP, MEL_BANDS_PER_GROUP)
    energies = compute_mel_energies(samples).reshape(shape).mean(axis=(1, 3), dtype=np.float64)
    voiced_energy = energies[:, VOICED_GROUPS].sum(axis=1)
    min_energy = np.percentile(voiced_energy, 90) * 10 ** (-MAX_DB_BELOW_SPEECH / 10)
    fricative_energy = energies[:, FRICATIVE_GROUPS].sum(axis=1)
    is_voiced = voiced_energy > np.maximum(min_energy, fricative_energy)
    spectra = 10 * np.log10(energies[:, VOWEL_GROUPS] + 1e-3)
    spectra -= (spectra[is_voiced] if is_voiced.any() else spectra).mean(axis=0)
    shapes = spectra - spectra.mean(axis=1, keepdims=True)
    mean = ndimage.uniform_filter1d(shapes, STEADY_FRAMES, axis=0)
    mean_square = ndimage.uniform_filter1d(np.square(shapes), STEADY_FRAMES, axis=0)
    variance = (mean_square - np.square(mean)).mean(axis=1)
    is_sustained = ndimage.minimum_filter1d(is_voiced, STEADY_FRAMES, mode="constant")
    steadiness = np.where(is_sustained, 1 / (1 + variance), 0)
    return VowelTrack(spectra.astype(np.float16), steadiness.astype(np.float32))
