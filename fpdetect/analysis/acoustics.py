"""Measurements on the audio of one event: pitch, vowel interval, bandwidth and formants."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import parselmouth
from numpy.lib.stride_tricks import sliding_window_view

from fpdetect import audio
from fpdetect.core.grid import SAMPLE_RATE, find_runs
from fpdetect.core.types import Clip, Interval, Span

MAX_MEASURED_SECONDS = 5.0
"""Of a longer span, only the middle is measured."""
VOWEL_BAND_HZ = 500, 3400
"""The band in which a nasal murmur is much weaker than a vowel."""
VOWEL_RANGE_DB = 6.0
"""How far below the event's peak in that band a frame still belongs to the vowel."""

_MARGIN_SECONDS = 0.05  # so that analysis windows reach the boundaries of the event
_MIN_EXCERPT_SECONDS = 0.06
_SILENCE_AMPLITUDE = 1e-5
_TIME_STEP_SECONDS = 0.01
_PITCH_RANGE_HZ = 60, 500
_FORMANT_COUNT = 5
_WINDOW_LENGTH = 512
_BAND_WIDTH_HZ = 250
_REFERENCE_BAND_HZ = 2000, 3000
_MIN_BANDWIDTH_HZ = 3000
_NARROWBAND_HZ = 4000
# Audio is narrowband if all above that is this far below the reference band and the peak.
_MIN_BAND_DROP_DB = 20.0
_MIN_PEAK_DROP_DB = 50.0
_PASSBAND_RANGE_DB = 15.0
_FREQUENCIES = np.fft.rfftfreq(_WINDOW_LENGTH, 1 / SAMPLE_RATE)


@dataclass(frozen=True)
class Excerpt:
    """The audio of an event with a margin.

    Attributes:
        sound: The samples, on the recording's clock.
        interval: The part to measure.
        frame_times: The center of each spectral frame.
        power: The power spectra, shaped `(frames, frequencies)`.
    """

    sound: parselmouth.Sound
    interval: Interval
    frame_times: np.ndarray
    power: np.ndarray


def read_excerpt(clip: Clip, span: Span) -> Excerpt | None:
    """Read the audio of `span` from its channel, or return None if it is silent or empty."""
    excess = max(0.0, span.duration - MAX_MEASURED_SECONDS) / 2
    start = span.start + excess
    end = span.end - excess
    offset = max(0.0, start - _MARGIN_SECONDS)
    channel = span.channel or clip.channel
    samples = audio.read(replace(clip, start=offset, end=end + _MARGIN_SECONDS, channel=channel))
    event = samples[round((start - offset) * SAMPLE_RATE) : round((end - offset) * SAMPLE_RATE)]
    is_silent = abs(event).max(initial=0) <= _SILENCE_AMPLITUDE
    if is_silent or len(samples) <= _MIN_EXCERPT_SECONDS * SAMPLE_RATE:
        return None
    frames = sliding_window_view(samples, _WINDOW_LENGTH)[
        :: round(_TIME_STEP_SECONDS * SAMPLE_RATE)
    ]
    power = abs(np.fft.rfft(frames * np.blackman(_WINDOW_LENGTH))) ** 2
    first_center = offset + _WINDOW_LENGTH / 2 / SAMPLE_RATE
    frame_times = first_center + np.arange(len(frames)) * _TIME_STEP_SECONDS
    sound = parselmouth.Sound(samples.astype(float), SAMPLE_RATE, offset)
    return Excerpt(sound, (start, end), frame_times, power)


def measure_pitch(excerpt: Excerpt) -> float | None:
    """Return the median F0 in Hz, or None if no frame is voiced."""
    track = excerpt.sound.to_pitch(_TIME_STEP_SECONDS, *_PITCH_RANGE_HZ)
    frequencies = track.selected_array["frequency"]
    return _compute_positive_median(frequencies[_is_inside(track.xs(), excerpt.interval)])


def find_vowel(excerpt: Excerpt) -> Interval:
    """Return the longest part of the event that is within `VOWEL_RANGE_DB` of its peak."""
    is_inside = _is_inside(excerpt.frame_times, excerpt.interval)
    times = excerpt.frame_times[is_inside]
    if len(times) < 3:
        return excerpt.interval
    energy = excerpt.power[is_inside][:, _is_inside(_FREQUENCIES, VOWEL_BAND_HZ)].sum(axis=1)
    peak = np.quantile(energy, 0.9)  # not the maximum, which may be a click
    runs = find_runs(energy >= peak * 10 ** (-VOWEL_RANGE_DB / 10))
    start_frame, end_frame = runs[np.diff(runs).argmax()]
    start = max(times[start_frame] - _TIME_STEP_SECONDS / 2, excerpt.interval[0])
    end = min(times[end_frame - 1] + _TIME_STEP_SECONDS / 2, excerpt.interval[1])
    return round(float(start), 3), round(float(end), 3)


def estimate_bandwidth(excerpts: Sequence[Excerpt], sample_rate: int) -> int:
    """Return the frequency in Hz above which the excerpts are empty, as telephone speech is.

    The file's `sample_rate` is only a bound, since narrowband audio is often stored upsampled.
    """
    spectrum = np.mean([excerpt.power.mean(axis=0) for excerpt in excerpts], axis=0)
    band_count = SAMPLE_RATE // 2 // _BAND_WIDTH_HZ
    levels = 10 * np.log10(spectrum[:-1].reshape(band_count, -1).mean(axis=1) + 1e-20)
    band_starts = np.arange(band_count) * _BAND_WIDTH_HZ
    speech_level = levels[_is_inside(band_starts, _REFERENCE_BAND_HZ)].mean()
    high_level = levels[band_starts > _NARROWBAND_HZ].max()
    if high_level > min(speech_level - _MIN_BAND_DROP_DB, levels.max() - _MIN_PEAK_DROP_DB):
        return sample_rate // 2
    is_passband = (levels >= speech_level - _PASSBAND_RANGE_DB) & (band_starts < _NARROWBAND_HZ)
    edge = int(band_starts[is_passband].max()) + _BAND_WIDTH_HZ
    return min(max(edge, _MIN_BANDWIDTH_HZ), sample_rate // 2)


def measure_formants(
    excerpt: Excerpt, interval: Interval, ceiling: int, bandwidth: int
) -> list[float | None]:
    """Return the median F1 and F2 in Hz by Praat's Burg analysis, or None where it finds none.

    Args:
        excerpt: The audio.
        interval: The part to measure.
        ceiling: The frequency below which the voice has five formants.
        bandwidth: If it is under `ceiling`, the analysis stops there, with fewer formants.
    """
    max_frequency = min(ceiling, bandwidth)
    formant_count = round(2 * _FORMANT_COUNT * max_frequency / ceiling) / 2
    track = excerpt.sound.to_formant_burg(_TIME_STEP_SECONDS, formant_count, max_frequency)
    times = track.xs()[_is_inside(track.xs(), interval)]
    return [
        _compute_positive_median(
            np.array([track.get_value_at_time(number, time) for time in times])
        )
        for number in (1, 2)
    ]


def _is_inside(values: np.ndarray, interval: Interval) -> np.ndarray:
    return (interval[0] <= values) & (values <= interval[1])


def _compute_positive_median(values: np.ndarray) -> float | None:
    positive_values = values[values > 0]
    return round(float(np.median(positive_values)), 1) if len(positive_values) else None
