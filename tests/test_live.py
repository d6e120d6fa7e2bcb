"""The live stream, and `detect - --live`."""

import io
import json
import subprocess
import threading
import tracemalloc

import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st

import fpdetect
from fpdetect.inference.live_input import detect_live
from tests.support import (
    DEFAULT_EVENTS,
    MULTILABEL_TONE_MODEL,
    SAMPLE_RATE,
    TONE_MODEL,
    assert_cli_error,
    assert_spans_close,
    build_command,
    synthesize_audio,
    write_recording,
)


@pytest.fixture(scope="module")
def detector():
    return fpdetect.load(TONE_MODEL)


def push_chunks(detector, samples, sample_rate, chunk_size):
    """Return each event with the seconds of audio that had been pushed when it was returned."""
    stream = detector.stream(sample_rate)
    events = []
    for index in range(0, len(samples), chunk_size):
        spans = stream.push(samples[index : index + chunk_size])
        events += [(span, (index + chunk_size) / sample_rate) for span in spans]
    return events + [(span, len(samples) / sample_rate) for span in stream.flush()]


def detect_in_chunks(detector, samples, sample_rate=SAMPLE_RATE, chunk_size=1000):
    return [span for span, _ in push_chunks(detector, samples, sample_rate, chunk_size)]


@pytest.mark.parametrize("sample_rate", [SAMPLE_RATE, 44_100])
def test_chunk_size_has_no_effect(detector, sample_rate):
    samples = synthesize_audio(sample_rate=sample_rate)
    expected = detect_in_chunks(detector, samples, sample_rate, len(samples))
    assert_spans_close(expected, DEFAULT_EVENTS)

    @settings(max_examples=5)
    @given(st.integers(37, 20_000))
    def check_chunk_size(chunk_size):
        assert detect_in_chunks(detector, samples, sample_rate, chunk_size) == expected

    check_chunk_size()


@pytest.mark.parametrize("sample_rate", [8000, SAMPLE_RATE, 48_000])
def test_event_arrives_within_half_a_second(detector, sample_rate):
    events = [(1 + 1.14 * index, 1.3 + 1.14 * index) for index in range(8)]
    samples = synthesize_audio(events, 11, sample_rate=sample_rate)
    arrivals = push_chunks(detector, samples, sample_rate, sample_rate // 100)
    assert_spans_close([span for span, _ in arrivals], events)
    assert max(time - span.end for span, time in arrivals) <= 0.5


@pytest.mark.parametrize("options", [{}, {"max_gap": 0.3}, {"drop_edges": True}])
def test_decoding_matches_offline_detection(options):
    detector = fpdetect.load(MULTILABEL_TONE_MODEL, **options)
    events = [(2.0, 2.3), (2.5, 2.8), (2.8, 3.3, "laughter"), (4.4, 4.43), (5.7, 6.0)]
    samples = synthesize_audio(events)
    spans = detect_in_chunks(detector, samples)
    expected = detector(samples, SAMPLE_RATE)
    assert_spans_close(spans, expected)
    assert [span.label for span in spans] == [span.label for span in expected]


def test_channels_are_merged(detector):
    first = synthesize_audio([(1.0, 1.4), (4.2, 4.7)], seed=0)
    second = synthesize_audio([(2.5, 2.8)], seed=1)
    spans = detect_in_chunks(detector, np.stack([first + 0.2 * second, second + 0.2 * first], 1))
    assert_spans_close(spans, DEFAULT_EVENTS)
    assert [span.channel for span in spans[1:]] == [2, 1]
    assert_spans_close(
        detect_in_chunks(detector, np.stack([first, -first], 1)), DEFAULT_EVENTS[::2]
    )


def test_memory_is_constant(detector):
    stream = detector.stream(SAMPLE_RATE)
    samples = synthesize_audio()
    tracemalloc.start()
    try:
        sizes = []
        for _ in range(6):
            stream.push(samples)
            sizes.append(tracemalloc.get_traced_memory()[0])
    finally:
        tracemalloc.stop()
    assert sizes[-1] - sizes[2] < 100_000  # The samples of one second are 64 kB.


def test_invalid_use_is_refused(detector):
    with pytest.raises(fpdetect.FpdetectError, match="2 to 768 kHz"):
        detector.stream(16)
    stream = detector.stream(SAMPLE_RATE)
    assert stream.push([]) == stream.push(np.zeros(10)) == []
    with pytest.raises(fpdetect.FpdetectError, match="expected 1 channel"):
        stream.push(np.zeros((10, 2)))
    assert stream.flush() == []
    with pytest.raises(fpdetect.FpdetectError, match="flushed"):
        stream.push(np.zeros(10))


@pytest.mark.parametrize("name", ["a.mp3", "a.flac", "a.ogg"])
def test_encoded_stream(detector, tmp_path, name):
    with write_recording(tmp_path / name).open("rb") as file:
        assert_spans_close(list(detect_live(detector, file)), DEFAULT_EVENTS, 0.1)


@pytest.mark.parametrize("container", ["WAV", "RAW"])
def test_command_prints_an_event_while_the_input_is_open(container):
    data = io.BytesIO()
    samples = synthesize_audio([(0.6, 1.0), (2.5, 3.0)], 3)
    soundfile.write(data, samples, SAMPLE_RATE, "PCM_16", format=container)
    half = 3 * SAMPLE_RATE + 1  # 1.5 s, and half a sample.
    rate_option = ["--sampling-rate", SAMPLE_RATE] if container == "RAW" else []
    command = build_command(
        "detect", "-", "--live", "--model", TONE_MODEL, "--format", "jsonl", *rate_option
    )
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        watchdog = threading.Timer(90, process.kill)
        watchdog.start()
        try:
            process.stdin.write(data.getvalue()[:half])
            process.stdin.flush()
            first_line = process.stdout.readline()
            assert first_line
            remaining_output, _ = process.communicate(data.getvalue()[half:])
        finally:
            watchdog.cancel()
    assert process.returncode == 0
    assert_spans_close(json.loads(first_line)["spans"], [(0.6, 1.0)])
    assert_spans_close(json.loads(remaining_output)["spans"], [(2.5, 3.0)])


def test_command_names_the_option_for_raw_pcm(cli):
    soundfile.write("a.pcm", synthesize_audio(), SAMPLE_RATE, "PCM_16", format="RAW")
    command = ["detect", "a.pcm", "--live", "--model", TONE_MODEL]
    assert_cli_error(cli(*command), "a.pcm", "--sampling-rate")
    assert_cli_error(cli(*command, "--out", "a.jsonl"), "--live", "--out")
