"""Waveform augmentation: reverberation, noise, clipping, band limits, telephone and MP3 coding.

Rooms are synthetic, so that training needs no files for them and real ones are left to test on.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any

import av
import numpy as np
import soxr
from numpy.random import Generator
from scipy import signal

from fpdetect.audio.filterbank import Array
from fpdetect.core.grid import HOP, SAMPLE_RATE
from fpdetect.training.data.cache import CachedArray

_CLEAN_PROBABILITY = 0.2
_IMPULSE_RESPONSE_COUNT = 400
_BANDPASS_COUNT = 100
_NOISE_COLOR_COUNT = 12
_MU = 255


def augment_waveform(samples: Array, rng: Generator, noises: Sequence[CachedArray]) -> Array:
    """Apply a random chain of distortions, which keeps the length and the time alignment."""
    if rng.random() < _CLEAN_PROBABILITY or not samples.any():
        return samples
    if rng.random() < 0.4:
        samples = signal.fftconvolve(
            samples, _generate_impulse_response(rng.integers(_IMPULSE_RESPONSE_COUNT))
        )[: len(samples)]
    if noises and rng.random() < 0.45:
        samples = _mix_at_snr(
            samples, _draw_noise_excerpt(noises, len(samples), rng), rng.uniform(3, 25)
        )
    if rng.random() < 0.3:
        noise = _generate_colored_noise(rng.integers(_NOISE_COLOR_COUNT))
        samples = _mix_at_snr(samples, noise[rng.integers(len(noise) // 2) :], rng.uniform(8, 45))
    if rng.random() < 0.05:
        samples = np.tanh(samples * (rng.uniform(1, 4) / abs(samples).max()))
    channel_draw = rng.random()
    if channel_draw < 0.3:
        samples = signal.sosfilt(_design_bandpass(rng.integers(_BANDPASS_COUNT)), samples)
    if channel_draw < 0.2:
        samples = _simulate_telephone(samples, rng)
    if channel_draw > 0.85:
        samples = _apply_mp3_codec(samples, rng)
    return samples


def _mix_at_snr(speech: Array, noise: Array, snr: float) -> Array:
    noise = np.resize(noise, len(speech))
    ratio = float(speech @ speech) / (float(noise @ noise) + 1e-12)
    mixed: Array = speech + noise * (ratio * 10 ** (-snr / 10)) ** 0.5
    return mixed


def _draw_noise_excerpt(noises: Sequence[CachedArray], length: int, rng: Generator) -> Array:
    """Draw from the longer of two random recordings, which favors varied ones."""
    array = max((noises[index] for index in rng.integers(len(noises), size=2)), key=len)
    frames = length // HOP + 1
    start = int(rng.integers(max(1, len(array) - frames)))
    return array[start : start + frames].ravel()


def _simulate_telephone(samples: Array, rng: Generator) -> Array:
    """8 kHz, and 8 bits on the μ-law scale, at a loud or a faint level."""
    narrow = soxr.resample(samples, SAMPLE_RATE, 8000)
    narrow *= 10 ** rng.uniform(-1, 0) / (abs(narrow).max() + 1e-12)
    steps = np.float32(127 / np.log1p(_MU))
    coded = np.expm1(np.rint(np.log1p(_MU * abs(narrow)) * steps) / steps) / _MU
    return np.resize(soxr.resample(np.copysign(coded, narrow), 8000, SAMPLE_RATE), len(samples))


def _apply_mp3_codec(samples: Array, rng: Generator) -> Array:
    """Encode and decode at a bit rate that leaves spectral holes."""
    encoder: Any = av.CodecContext.create("libmp3lame", "w")
    decoder: Any = av.CodecContext.create("mp3float", "r")
    encoder.sample_rate = SAMPLE_RATE
    encoder.layout = "mono"
    encoder.format = "fltp"
    encoder.bit_rate = int(rng.choice([16_000, 16_000, 24_000, 32_000]))
    encoder.options = {"compression_level": "7"}  # LAME's quick setting
    gain = 10 ** rng.uniform(-1, -0.1) / (abs(samples).max() + 1e-12)
    frame = av.AudioFrame.from_ndarray((samples * gain)[None], "fltp", "mono")
    frame.sample_rate = SAMPLE_RATE
    packets = [*encoder.encode(frame), *encoder.encode(None)]
    parts = [part.to_ndarray()[0] for packet in packets for part in decoder.decode(packet)]
    return np.resize(np.concatenate(parts), len(samples))  # the decoder has cut the delay


@cache
def _generate_impulse_response(seed: int) -> Array:
    """The direct sound, sparse early echoes and a tail whose high frequencies decay first. It falls
    by 60 dB in 0.15 to 2 s, and holds from a tenth of the direct sound's energy to ten times it."""
    rng = np.random.default_rng(seed)
    seconds = 0.15 * (2 / 0.15) ** rng.random()
    time = np.arange(int(0.7 * seconds * SAMPLE_RATE)) / SAMPLE_RATE
    density = (time / rng.uniform(0.005, 0.06)).clip(0.1, 1) ** 2
    has_echo = (rng.random(len(time)) < density) & (time > rng.uniform(0.001, 0.02))
    echoes = rng.normal(size=len(time)) * has_echo / np.sqrt(density)
    low = signal.sosfilt(
        signal.butter(1, rng.uniform(500, 4000), fs=SAMPLE_RATE, output="sos"), echoes
    )
    decay = 10 ** (-3 * time / seconds)
    tail = low * decay + (echoes - low) * decay ** rng.uniform(1, 3) * rng.uniform(0.3, 1)
    response: Array = (tail / np.linalg.norm(tail) * 10 ** rng.uniform(-0.5, 0.5)).astype("f4")
    response[0] = 1
    return response


@cache
def _design_bandpass(seed: int) -> Array:
    rng = np.random.default_rng(seed)
    edges = rng.uniform(50, 400), 3000 * 2.4 ** (rng.random() ** 2)
    sections = signal.butter(rng.integers(2, 6), edges, "bandpass", fs=SAMPLE_RATE, output="sos")
    return np.asarray(sections, np.float32)


@cache
def _generate_colored_noise(color_index: int) -> Array:
    """Return 20 s of noise, whose slope goes from slightly blue to brown with `color_index`."""
    spectrum = np.fft.rfft(np.random.default_rng(color_index).normal(size=20 * SAMPLE_RATE))
    hertz = np.linspace(0, SAMPLE_RATE / 2, len(spectrum))
    slope = 0.25 - 1.25 * color_index / (_NOISE_COLOR_COUNT - 1)
    return np.fft.irfft(spectrum * np.maximum(hertz, 80) ** slope).astype(np.float32)
