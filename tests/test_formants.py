"""`formants`, on synthetic vowels with known resonances."""

import csv
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import soundfile
import soxr
from scipy import signal

import fpdetect
from fpdetect import Clip, Span
from tests.support import (
    SAMPLE_RATE,
    SHARED,
    TONE_MODEL,
    assert_cli_error,
    assert_cli_success,
    make_record,
    write_jsonl,
    write_recording,
)

pytestmark = pytest.mark.phonetics

SCHWA = 500, 1400, 2500, 3500, 4500
NASAL = 250, 1050, 2200, 3300, 4400


def synthesize_vowel(f0, resonances, duration=0.5):
    times = np.arange(round(duration * SAMPLE_RATE)) / SAMPLE_RATE
    phase = 2 * np.pi * np.cumsum(f0 * (1 + 0.04 * np.sin(2 * np.pi * 4 * times))) / SAMPLE_RATE
    samples = sum(np.cos(harmonic * phase) / harmonic for harmonic in range(1, int(7000 / f0)))
    radius = np.exp(-np.pi * 90 / SAMPLE_RATE)
    for frequency in resonances:
        denominator = [1, -2 * radius * np.cos(2 * np.pi * frequency / SAMPLE_RATE), radius**2]
        samples = signal.lfilter([1], denominator, samples)
    return 0.5 * samples / abs(samples).max()


def measure_span(path, span):
    (row,) = fpdetect.formants([Clip(path, (span,))])
    return row


@pytest.mark.parametrize(
    ("f0", "resonances", "ceiling"),
    [
        (100, SCHWA, 5000),
        (120, (300, 2200, 2900, 3600, 4500), 5000),
        (220, (650, 1700, 2900, 4000, 5000), 5500),
    ],
)
def test_pitch_and_formants_of_a_vowel(tmp_path, f0, resonances, ceiling):
    soundfile.write(tmp_path / "a.wav", synthesize_vowel(f0, resonances), SAMPLE_RATE)
    row = measure_span(tmp_path / "a.wav", Span(0.05, 0.45))
    assert row["ceiling"] == ceiling
    assert (row["f0"], row["f1"], row["f2"]) == pytest.approx((f0, *resonances[:2]), rel=0.07)


def test_vowel_is_measured_and_not_the_longer_nasal(tmp_path):
    parts = [synthesize_vowel(110, SCHWA, 0.2), synthesize_vowel(110, NASAL, 0.5)]
    soundfile.write(tmp_path / "a.wav", np.concatenate(parts), SAMPLE_RATE)
    row = measure_span(tmp_path / "a.wav", Span(0, 0.7))
    assert (row["f1"], row["f2"]) == pytest.approx(SCHWA[:2], rel=0.07)
    assert row["vowel_end"] == pytest.approx(0.2, abs=0.03)
    assert measure_span(tmp_path / "a.wav", Span(0.2, 0.7, fields={"text": "mm"}))["f1"] is None


@pytest.mark.parametrize("stored_rate", [8000, 44100])
def test_narrowband_audio_is_analyzed_within_its_bandwidth(tmp_path, stored_rate):
    resonances = 600, 1700, 2900, 4100, 5000
    narrowband = soxr.resample(synthesize_vowel(200, resonances), SAMPLE_RATE, 8000)
    soundfile.write(tmp_path / "a.wav", soxr.resample(narrowband, 8000, stored_rate), stored_rate)
    row = measure_span(tmp_path / "a.wav", Span(0.1, 0.4))
    assert 3000 <= row["ceiling"] <= 4000
    assert (row["f1"], row["f2"]) == pytest.approx(resonances[:2], rel=0.07)


def test_event_is_measured_on_its_channel(tmp_path):
    channels = [synthesize_vowel(110, NASAL), synthesize_vowel(200, SCHWA)]
    soundfile.write(tmp_path / "a.wav", np.stack(channels, axis=1), SAMPLE_RATE)
    row = measure_span(tmp_path / "a.wav", Span(0.1, 0.4, channel=2))
    assert row["f0"] == pytest.approx(200, rel=0.05)


def test_command_writes_tables_and_a_valid_plot(cli):
    samples = np.concatenate([np.zeros(SAMPLE_RATE), synthesize_vowel(100, SCHWA)])
    soundfile.write("a.wav", samples, SAMPLE_RATE)
    spans = (0.2, 0.6), (1.05, 1.45), (1.2, 1.2), (20, 21)
    write_jsonl("events.jsonl", [make_record("a.wav", *spans, language="$x^$\x01")])
    write_jsonl("phones.jsonl", [make_record("a.wav", (1.1, 1.3, "a"), (1.3, 1.4, "t"))])
    arguments = "formants", "events.jsonl", "--out", "out", "--vowels", "phones.jsonl"
    result = cli(*arguments)
    assert_cli_success(result)
    assert "1 of 4 spans past the end" in result.stderr
    rows = csv.DictReader(Path("out/formants.csv").read_text().splitlines())
    assert [bool(row["f1"]) for row in rows] == [False, True, False]
    rows = csv.DictReader(Path("out/vowels.csv").read_text().splitlines())
    assert [row["group"] for row in rows] == ["a"]
    assert r"$x^$\x01" in "".join(ElementTree.parse("out/vowel-plot.svg").getroot().itertext())
    assert_cli_error(cli(*arguments), "formants.csv", "--overwrite")


def test_recording_is_detected_first(tmp_path):
    write_recording(tmp_path / "a.wav", [(1, 1.4), (3, 3.4)])
    rows = fpdetect.formants(tmp_path / "a.wav", model=TONE_MODEL)
    assert [row["start"] for row in rows] == pytest.approx([1, 3], abs=0.05)


def test_contour_of_a_gaussian():
    from fpdetect.plotting.vowels import CONTOUR_LEVEL, estimate_density

    points = np.random.default_rng(0).normal((1400, 550), (100, 40), (4000, 2))
    f2, f1, density = estimate_density(points)
    expected_width = 2 * 100 * np.sqrt(-2 * np.log(0.8))  # The kernel widens it a little.
    assert np.ptp(f2[density >= CONTOUR_LEVEL]) == pytest.approx(expected_width, rel=0.25)
    assert f1[density >= CONTOUR_LEVEL].mean() == pytest.approx(550, abs=8)


@pytest.mark.shared_data
def test_croatian_fillers_are_near_schwa():
    path = SHARED / "data/speech/croatian-train.jsonl"
    rows = fpdetect.formants(path, balance="gender", limit=100)
    assert sum(row["gender"] == "F" for row in rows) == len(rows) / 2 == 50
    assert 480 < np.median([row["f1"] for row in rows]) < 620
    assert 1280 < np.median([row["f2"] for row in rows]) < 1520
