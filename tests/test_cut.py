"""`cut` on audio: which samples change, where the cuts go, and bad input."""

import csv
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

import fpdetect
from fpdetect.editing.time_map import TimeMap
from tests.cut_media import make_events
from tests.support import (
    DEFAULT_EVENTS,
    SAMPLE_RATE,
    TONE_MODEL,
    TYPED_TONE_MODEL,
    assert_cli_error,
    assert_cli_success,
    make_record,
    synthesize_audio,
    write_jsonl,
    write_multichannel_recording,
    write_recording,
)

WORD = "laughter"  # A tone that the fixture model does not take for a filler.


def compute_rms(samples, start, end):
    return np.sqrt(np.mean(samples[round(start * SAMPLE_RATE) : round(end * SAMPLE_RATE)] ** 2))


def test_cli_removes_detected_fillers(cli):
    source_bytes = write_recording("talk.wav").read_bytes()
    result = assert_cli_success(
        cli("cut", "talk.wav", "--out=clean.wav", "--model", TONE_MODEL, "--time-map=map.csv")
    )
    assert result.stdout.count("removed") == 3
    assert "3 removed" in result.stderr
    assert Path("talk.wav").read_bytes() == source_bytes
    samples, _ = soundfile.read("clean.wav")
    assert abs(samples).max() < 0.01
    with Path("map.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == 4
    assert float(rows[-1]["source_end"]) == 6
    assert float(rows[-1]["output_end"]) == pytest.approx(len(samples) / SAMPLE_RATE, abs=1e-4)


def test_precision_preset_is_the_default(tmp_path):
    path = write_recording(tmp_path / "a.wav", [(1.0, 1.4, "uh"), (3.0, 3.4, "medium")])
    assert len(fpdetect.cut(path, model=TYPED_TONE_MODEL).fillers) == 1
    assert len(fpdetect.cut(path, model=TYPED_TONE_MODEL, preset="balanced").fillers) == 2


@pytest.mark.parametrize(
    ("name", "subtype", "output_name", "channel_count"),
    [
        ("a.wav", "PCM_16", "b.wav", 1),
        ("a.wav", "PCM_24", "b.flac", 2),
        ("a.wav", "PCM_32", "b.wav", 9),
        ("a.wav", "FLOAT", "b.wav", 2),
        ("a.flac", "PCM_16", "b.flac", 2),
        ("a.flac", "PCM_24", "b.aiff", 1),
    ],
)
def test_samples_outside_edits_are_bit_identical(
    tmp_path, name, subtype, output_name, channel_count
):
    rate = 22_050
    path = tmp_path / name
    mono = synthesize_audio(sample_rate=rate)
    soundfile.write(path, mono[:, None] * np.linspace(1, 0.7, channel_count), rate, subtype)
    summary = fpdetect.cut(path, tmp_path / output_name, events=make_events(path, DEFAULT_EVENTS))
    info = soundfile.info(tmp_path / output_name)
    assert (info.samplerate, info.channels, info.subtype) == (rate, channel_count, subtype)
    source, _ = soundfile.read(path)
    output, _ = soundfile.read(tmp_path / output_name)
    assert len(summary.edits) == 3
    assert len(output) == len(source) - round(summary.time_map.removed_seconds * rate)
    starts = [0, *(edit.end for edit in summary.edits)]
    ends = [*(edit.start for edit in summary.edits), 6]
    for start, end in zip(starts, ends, strict=True):
        expected = source[round(start * rate) : round(end * rate)]
        shift = round((start - summary.time_map.map_time(start)) * rate)
        assert np.array_equal(output[round(start * rate) - shift :][: len(expected)], expected)


def test_mute_keeps_times_and_inserts_room_tone(tmp_path):
    path = tmp_path / "a.wav"
    source = synthesize_audio([(2.0, 3.0), (3.5, 4.0, WORD)])
    source[:SAMPLE_RATE] = 0  # Padding, which is not room tone.
    soundfile.write(path, source, SAMPLE_RATE, "FLOAT")
    summary = fpdetect.cut(path, tmp_path / "b.wav", events=make_events(path, [(2, 3)]), mute=True)
    output, _ = soundfile.read(tmp_path / "b.wav", dtype="float32")
    assert summary.count_fillers("muted") == 1
    assert compute_rms(output, 2.05, 2.95) == pytest.approx(0.001, rel=0.2)
    unchanged = slice(round(3.02 * SAMPLE_RATE), None)  # The crossfade takes a frame of the pause.
    assert np.array_equal(output[unchanged], source[unchanged])


def test_cut_between_adjoining_words_spares_them_and_leaves_a_pause(tmp_path):
    path = write_recording(tmp_path / "a.wav", [(1, 2, WORD), (2, 2.4), (2.4, 3, WORD)])
    summary = fpdetect.cut(path, tmp_path / "b.wav", events=make_events(path, [(2, 2.4)]))
    (edit,) = summary.edits
    assert 2 <= edit.start < edit.end <= 2.4 + 1e-9
    assert edit.removed_seconds == pytest.approx(edit.end - edit.start - 0.1)
    output, _ = soundfile.read(tmp_path / "b.wav")
    assert compute_rms(output, edit.start + 0.01, edit.start + 0.09) < 0.002


def test_crossfade_leaves_no_click(tmp_path):
    path = tmp_path / "a.wav"
    hum = 0.5 * np.sin(2 * np.pi * 63 * np.arange(3 * SAMPLE_RATE) / SAMPLE_RATE)
    soundfile.write(path, hum, SAMPLE_RATE)
    summary = fpdetect.cut(path, tmp_path / "b.wav", events=make_events(path, [(1, 1.5)]), pause=0)
    assert summary.time_map.removed_seconds > 0.3
    output, _ = soundfile.read(tmp_path / "b.wav")
    assert abs(np.diff(output)).max() < 2 * abs(np.diff(hum)).max()


def test_pauses_on_both_sides_become_one(tmp_path):
    path = write_recording(tmp_path / "a.wav", [(1, 2, WORD), (2.6, 3), (3.5, 4, WORD)])
    time_map = fpdetect.cut(path, events=make_events(path, [(2.6, 3)])).time_map
    assert 0.6 <= time_map.map_time(3.5) - time_map.map_time(2) <= 0.8


def test_timed_words_are_never_cut(tmp_path):
    path = write_recording(tmp_path / "a.wav", [(1, 2), (4, 4.3)])
    words = [
        {"start": 0.5, "end": 1.2, "text": "so"},
        {"start": 1.2, "end": 1.7, "text": "Um,"},
        {"start": 1.7, "end": 2.5, "text": "yes"},
        {"start": 3.9, "end": 4.4, "text": "a"},
    ]
    summary = fpdetect.cut(path, events=make_events(path, [(1, 2), (4, 4.3)], words=words))
    assert [filler.action for filler in summary.fillers] == ["removed", "no_room"]
    assert (summary.edits[0].start, summary.edits[0].end) == (1.2, 1.7)


def test_filler_under_another_speakers_turn_is_left(cli):
    write_recording("a.wav")
    turns = [{"start": 0, "end": 6, "speaker": "A"}, {"start": 2.6, "end": 3.5, "speaker": "B"}]
    write_jsonl(Path("a.jsonl"), [make_record("a.wav", *DEFAULT_EVENTS, turns=turns)])
    result = assert_cli_success(cli("cut", "a.wav", "--events=a.jsonl", "--out=b.wav", "--mute"))
    assert "2 muted, 1 left (another speaker)" in result.stderr
    assert compute_rms(soundfile.read("b.wav")[0], 2.5, 2.8) > 0.1


def test_filler_under_speech_in_another_channel_is_left(tmp_path):
    path = write_multichannel_recording(tmp_path / "a.wav", [DEFAULT_EVENTS, [(2.3, 3.0, WORD)]])
    samples, _ = soundfile.read(path)
    soundfile.write(path, samples + 0.2 * samples[:, ::-1], SAMPLE_RATE)  # Microphone bleed.
    summary = fpdetect.cut(path, events=make_events(path, DEFAULT_EVENTS))
    assert [filler.action for filler in summary.fillers] == ["removed", "overlap", "removed"]


@pytest.mark.parametrize(
    "intervals", [[], [(0, 0.3), (5.7, 6.2)], [(1, 1.4), (1.2, 1.6), (1.62, 2), (3, 3)], [(0, 6)]]
)
def test_output_length_matches_time_map_for_edge_cases(tmp_path, intervals):
    path = write_recording(tmp_path / "a.wav", [item for item in intervals if item[0] < item[1]])
    summary = fpdetect.cut(path, tmp_path / "b.wav", events=make_events(path, intervals))
    assert bool(summary.edits) == bool(intervals)
    expected = 6 - summary.time_map.removed_seconds
    assert soundfile.info(tmp_path / "b.wav").duration == pytest.approx(expected, abs=1e-4)


def test_events_from_an_annotation_file(cli):
    write_recording("a.wav")
    assert_cli_success(
        cli("detect", "a.wav", "--model", TONE_MODEL, "--jobs=1", "--out=a.TextGrid")
    )
    result = assert_cli_success(cli("cut", "a.wav", "--events=a.TextGrid"))
    assert "3 removed" in result.stderr
    assert "nothing was written" in result.stderr


def test_memory_does_not_grow_with_length(tmp_path):
    peaks = []
    for minutes in (1, 1, 5):  # The first run also imports modules.
        path = write_recording(tmp_path / "a.wav", duration=60 * minutes, sample_rate=8000)
        events = make_events(path, DEFAULT_EVENTS)
        tracemalloc.start()
        fpdetect.cut(path, tmp_path / "b.wav", events=events, overwrite=True)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < peaks[1] + 3e6  # Four more minutes are 15 MB of samples.


@given(st.lists(st.integers(0, 1000), max_size=12), st.integers(0, 1000))
def test_time_map_counts_the_kept_time(boundaries, time):
    removed = list(zip(boundaries[::2], boundaries[1::2], strict=False))
    expected = sum(not any(start <= tick < end for start, end in removed) for tick in range(time))
    assert TimeMap(removed, 1000).map_time(time) == expected


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--out=a.wav", "--overwrite"], "also an input"),
        (["--out=other.wav"], "--overwrite"),
        (["--out=b.xyz"], "suffix must be one of"),
        (["--out=b.wav", "--cut-list=b.txt"], "suffix must be one of"),
        (["--cut-list=b.rpp", "--markers=b.rpp"], "two outputs"),
        (["--out=b.wav", "--pause=nan"], "--pause must be"),
        (["--out=b.wav", "--events=other.jsonl"], "no record is for"),
        (["--out=b.wav", "--events=longer.jsonl"], "recording of 60.0 s"),
        (["--out=b.wav", "--events=a.jsonl", "--threshold=0.9"], "--threshold needs --model"),
        (["--subtitles=a.srt"], "--subtitles needs"),
        (["--out=b.wav", "--subtitles=a.srt"], "a.srt"),
    ],
)
def test_bad_input_writes_nothing(cli, arguments, message):
    for name in ("a", "other"):
        write_recording(f"{name}.wav", [(1, 1.4)], 2.0)
        write_jsonl(Path(f"{name}.jsonl"), [make_record(f"{name}.wav", (1, 1.4))])
    write_jsonl(Path("longer.jsonl"), [make_record("a.wav", (1, 1.4), duration=60)])
    files = {path: path.read_bytes() for path in Path().iterdir()}
    assert_cli_error(cli("cut", "a.wav", *arguments), message)
    assert {path: path.read_bytes() for path in Path().iterdir()} == files


def test_truncated_recording_is_refused(tmp_path):
    path = write_recording(tmp_path / "a.wav")
    path.write_bytes(path.read_bytes()[:100_000])
    with pytest.raises(fpdetect.FpdetectError, match="damaged or cut short"):
        fpdetect.cut(path, tmp_path / "b.wav", events=make_events(path, [(1, 1.4)]))
    assert list(tmp_path.iterdir()) == [path]
