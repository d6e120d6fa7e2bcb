"""Every channel, track and linked recording is analyzed, and one sound is one event."""

from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
import soundfile

import fpdetect
from fpdetect import audio
from fpdetect.inference.base import BaseDetector
from tests.annotation_files import write_eaf
from tests.support import (
    DEFAULT_EVENTS,
    SAMPLE_RATE,
    TONE_MODEL,
    assert_cli_error,
    assert_cli_success,
    assert_spans_close,
    read_example_audio,
    read_jsonl,
    synthesize_audio,
    write_multichannel_recording,
    write_recording,
)


@pytest.fixture(scope="module")
def detector():
    return fpdetect.load(TONE_MODEL)


def detect_counting_passes(detector, channels, sample_rate=SAMPLE_RATE):
    """Return the events, and how many times the model ran."""
    calls = []

    def run_model(features):
        calls.append(len(features))
        return detector._scorer.backend(features)

    return BaseDetector(run_model, detector.settings)(np.stack(channels), sample_rate), len(calls)


def get_channels(spans):
    return [span["channel"] if isinstance(span, dict) else span.channel for span in spans]


@pytest.mark.parametrize("sample_rate", [SAMPLE_RATE, 44_100])
@pytest.mark.parametrize("gains", [(1, 1), (1, -1), (0.1, 1), (1,) * 6])
def test_copies_cost_one_pass(detector, gains, sample_rate):
    samples = synthesize_audio(sample_rate=sample_rate)
    channels = [gain * samples for gain in gains]
    spans, pass_count = detect_counting_passes(detector, channels, sample_rate)
    assert_spans_close(spans, DEFAULT_EVENTS)
    assert (pass_count, get_channels(spans)) == (1, [None] * 3)


def test_spaced_microphones_cost_one_pass(detector):
    speech = read_example_audio()
    noise = np.random.default_rng(0).normal(0, 0.03 * speech.std(), len(speech))
    other = 0.6 * np.roll(speech, 37) + 0.25 * np.roll(speech, 410) + noise
    assert detect_counting_passes(detector, [speech, other])[1] == 1


def test_silent_channel_costs_no_pass(detector):
    samples = synthesize_audio()
    spans, pass_count = detect_counting_passes(detector, [0 * samples, samples])
    assert (pass_count, get_channels(spans)) == (1, [2] * 3)


def test_loud_timecode_does_not_mask_the_other_channel(detector):
    samples = synthesize_audio(amplitude=0.02)
    timecode = np.random.default_rng(0).choice([-0.9, 0.9], len(samples) // 4).repeat(4)
    spans = detector(np.stack([timecode, samples]), SAMPLE_RATE)
    assert_spans_close(spans, DEFAULT_EVENTS)
    assert get_channels(spans) == [2] * 3


def test_bleed_is_one_event_on_the_strongest_channel(detector):
    first = synthesize_audio([(1.0, 1.4), (4.2, 4.7)], seed=0)
    second = synthesize_audio([(2.5, 2.8)], seed=1)
    channels = np.stack([first + 0.2 * np.roll(second, 90), second + 0.2 * np.roll(first, 90)])
    assert len(detector(channels, SAMPLE_RATE, channel=2)) == 3
    spans = detector(channels, SAMPLE_RATE)
    assert_spans_close(spans, DEFAULT_EVENTS)
    assert get_channels(spans) == [1, 2, 1]


def test_two_sounds_at_once_are_two_events(detector):
    first = synthesize_audio([(1.0, 1.5, "uh"), (4.0, 4.4)], seed=0)
    second = synthesize_audio([(1.2, 1.7, "um")], seed=1)
    spans = detector(np.stack([first, second]), SAMPLE_RATE)
    assert_spans_close(spans, [(1.0, 1.5), (1.2, 1.7), (4.0, 4.4)])
    assert get_channels(spans) == [1, 2, 1]


def test_event_across_a_window_boundary_stays_whole(detector):
    windowing = detector.settings.windowing
    boundary = (windowing.length - windowing.context) / 50
    duration = 1.6 * windowing.length / 50
    event = (boundary - 0.2, boundary + 0.2)
    first = synthesize_audio([(1.0, 1.4)], duration, seed=0)
    second = synthesize_audio([event], duration, seed=1)
    spans = detector(np.stack([first + 0.2 * second, second]), SAMPLE_RATE)
    assert_spans_close(spans, [(1.0, 1.4), event])
    assert get_channels(spans) == [1, 2]


def test_channels_are_numbered_through_all_tracks(detector, tmp_path):
    path = tmp_path / "a.mkv"
    tracks = {
        "stereo": np.stack([synthesize_audio([(1.0, 1.4)], 3)] * 2),
        "mono": synthesize_audio([(4.0, 4.4)], seed=1)[None],
    }
    with av.open(path, "w") as container:
        streams = [container.add_stream("flac", SAMPLE_RATE, layout=layout) for layout in tracks]
        for stream, (layout, samples) in zip(streams, tracks.items(), strict=True):
            frame = av.AudioFrame.from_ndarray(samples, "fltp", layout)
            frame.sample_rate = SAMPLE_RATE
            frame.time_base = Fraction(1, SAMPLE_RATE)
            frame.pts = 0
            container.mux([*stream.encode(frame), *stream.encode(None)])
    spans = detector(path)
    assert_spans_close(spans, [(1.0, 1.4), (4.0, 4.4)])
    assert get_channels(spans) == [1, 3]
    assert_spans_close(detector(path, channel=3), [(4.0, 4.4)])
    assert_spans_close(detector(audio.read(fpdetect.Clip(path)), SAMPLE_RATE), spans)


@pytest.mark.parametrize("offset", [-0.5, 1.5])
def test_linked_recording_is_placed_by_its_offset(detector, tmp_path, offset):
    first = write_recording(tmp_path / "a.wav", [(1.0, 1.4)])
    second = write_recording(tmp_path / "other" / "b.flac", [(3.0, 3.4)], seed=1)
    clip = audio.link_recordings(fpdetect.Clip(first, start=0.2), [(second, offset)])
    spans = detector(clip)
    assert_spans_close(spans, [(1.0, 1.4), (3.0 + offset, 3.4 + offset)])
    assert get_channels(spans) == [1, 2]


def test_annotation_file_stands_for_all_its_recordings(cli):
    write_recording("a.wav", DEFAULT_EVENTS[:2])
    write_recording("b.wav", DEFAULT_EVENTS[1:], seed=1)
    write_eaf(Path("talk.eaf"), {"words": [(0, 1, "well")]}, media=["a.wav", "b.wav"])
    assert_cli_success(cli("detect", "talk.eaf", "--model", TONE_MODEL, "--out", "out/a.jsonl"))
    result = cli("detect", "out/a.jsonl", "--model", TONE_MODEL, "--format", "jsonl")
    for (record,) in read_jsonl(Path("out/a.jsonl")), read_jsonl(result.stdout):
        assert_spans_close(record["spans"], DEFAULT_EVENTS)


def test_channel_option(cli):
    write_multichannel_recording("two.wav", [[], DEFAULT_EVENTS])
    command = ["detect", "two.wav", "--model", TONE_MODEL, "--format", "jsonl", "--channel"]
    first, second = read_jsonl(cli(*command, "each").stdout)
    assert (first["channel"], first["spans"], second["channel"]) == (1, [], 2)
    assert_spans_close(second["spans"], DEFAULT_EVENTS)
    assert read_jsonl(cli(*command, "2").stdout) == [second]
    assert_cli_error(cli(*command, "3"), "two.wav", "no channel 3")


def test_too_many_channels_are_refused(detector, tmp_path):
    soundfile.write(tmp_path / "a.wav", np.zeros((100, 65)), SAMPLE_RATE)
    with pytest.raises(fpdetect.FpdetectError, match="limit of 64"):
        detector(tmp_path / "a.wav")
