"""Synthetic recordings with events at known times."""

from fractions import Fraction
from pathlib import Path

import numpy as np
import soundfile

from tests.support.manifests import make_record, write_jsonl
from tests.support.paths import EXAMPLE

SAMPLE_RATE = 16_000

TONE_FREQUENCIES = {"uh": 700, "um": 1110, "medium": 1640, "weak": 2310, "laughter": 3150}
"""The frequency in Hz of each kind of event."""
TONE_SCORES = {"uh": 0.95, "um": 0.9, "medium": 0.65, "weak": 0.35, "laughter": 0.85}
"""The probability that the tone models give to each kind of event."""

DEFAULT_EVENTS = ((1.0, 1.4), (2.5, 2.8), (4.2, 4.7))
FADE_SECONDS = 0.008


def synthesize_audio(
    events=DEFAULT_EVENTS, duration=6.0, *, sample_rate=SAMPLE_RATE, seed=0, amplitude=0.3
):
    """Return mono float32 samples: quiet noise, with a tone for each event.

    The tone models subtract a mean over 8 s, so they need the noise, and events of one kind must
    fill under half of any 8 s. Events that overlap in one channel are detected as one kind.

    Args:
        events: `(start, end)` or `(start, end, kind)` in seconds. The kind is a key of
            `TONE_FREQUENCIES`, and "uh" by default.
        duration: The length in seconds.
        sample_rate: In Hz, from 8000.
        seed: For the noise.
        amplitude: Of the tones.
    """
    rng = np.random.default_rng(seed)
    samples = 0.001 * rng.standard_normal(round(duration * sample_rate), dtype=np.float32)
    for start, end, *kind in events:
        frequency = TONE_FREQUENCIES[kind[0] if kind else "uh"]
        segment = samples[round(start * sample_rate) : round(end * sample_rate)]
        times = np.arange(len(segment)) / sample_rate
        fade = np.minimum(np.minimum(times, times[::-1]) / FADE_SECONDS, 1)
        segment += amplitude * np.sin(fade * np.pi / 2) ** 2 * np.sin(2 * np.pi * frequency * times)
    return samples


def write_recording(path, events=DEFAULT_EVENTS, duration=6.0, *, sample_rate=SAMPLE_RATE, seed=0):
    """Write `synthesize_audio` as a mono file (.wav, .flac, .ogg, .mp3), and return its path."""
    return write_multichannel_recording(
        path, [events], duration, sample_rate=sample_rate, seed=seed
    )


def write_multichannel_recording(
    path, events_by_channel, duration=6.0, *, sample_rate=SAMPLE_RATE, seed=0
):
    """Write a file with a list of events for each channel, and return its path."""
    channels = [
        synthesize_audio(events, duration, sample_rate=sample_rate, seed=seed + index)
        for index, events in enumerate(events_by_channel)
    ]
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, np.stack(channels, axis=1), sample_rate)
    return path


def read_example_audio():
    """Return the samples of the example recording, which is real speech at 16 kHz."""
    return soundfile.read(EXAMPLE, dtype="float32")[0]


def encode_audio(path, samples, codec, sample_rate=SAMPLE_RATE, options=None, delay=0.0):
    """Encode 16 kHz mono `samples` with FFmpeg, and return `path`.

    With a `delay`, the file has a video track, and the audio starts that many seconds after it.
    """
    import av

    with av.open(path, "w", options=options or {}) as container:
        video = container.add_stream("mpeg4", 5) if delay else None
        stream = container.add_stream(codec, sample_rate, layout="mono")
        stream.codec_context.bit_rate = 64_000
        if video:
            video.codec_context.width = 16
            video.codec_context.height = 16
            for _ in range(int(5 * (delay + len(samples) / SAMPLE_RATE))):
                container.mux(video.encode(av.VideoFrame(16, 16, "yuv420p")))
            container.mux(video.encode(None))
        frame = av.AudioFrame.from_ndarray(samples[None], "fltp", "mono")
        frame.sample_rate = SAMPLE_RATE
        frame.pts = round(delay * SAMPLE_RATE)
        frame.time_base = Fraction(1, SAMPLE_RATE)
        container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path


def write_training_corpus(directory, name, clip_count, seed):
    """Write 6 s clips and the manifest `{name}.jsonl`, for tests that train a model.

    Each clip has two hums (filled_pause), a whistle (laughter) and two unlabeled noise bursts.
    The tone models do not detect these.
    """
    rng = np.random.default_rng(seed)
    records = []
    for clip_index in range(clip_count):
        samples = rng.normal(0, 0.003, 6 * SAMPLE_RATE)
        spans = []
        labels = ["filled_pause"] * 2 + ["laughter", "noise", "noise"]
        for slot, label in enumerate(rng.permutation(labels).tolist()):
            start = round(0.4 + 1.1 * slot + rng.integers(10) / 50, 2)
            length = rng.integers(15, 25) / 50
            times = np.arange(round(length * SAMPLE_RATE)) / SAMPLE_RATE
            phase = 2 * np.pi * rng.uniform(110, 150) * times
            sounds = {
                "filled_pause": 0.1 * sum(np.sin(n * phase) / n for n in range(1, 8)),
                "laughter": 0.1 * np.sin(20 * phase),
                "noise": rng.normal(0, 0.05, len(times)),
            }
            samples[round(start * SAMPLE_RATE) :][: len(times)] += sounds[label]
            if label != "noise":
                spans.append((start, round(start + length, 2), label))
        stem = f"{name}{clip_index}"
        soundfile.write(directory / f"{stem}.wav", samples, SAMPLE_RATE)
        records.append(
            make_record(f"{stem}.wav", *spans, duration=6.0, language="xx", speaker=stem)
        )
    return write_jsonl(directory / f"{name}.jsonl", records)
