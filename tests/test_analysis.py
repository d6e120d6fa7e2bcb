"""`stats`: rates, speakers, words, event tables and plots."""

import csv
import json
import time
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import soundfile

import fpdetect
from tests.compatibility.annotation_files import write_textgrid
from tests.support import (
    SAMPLE_RATE,
    TONE_MODEL,
    TYPED_TONE_MODEL,
    assert_cli_error,
    assert_cli_success,
    make_record,
    read_jsonl,
    write_jsonl,
    write_recording,
)


def make_timed_records(*items, key="text"):
    return [dict(zip(("start", "end", key, "speaker"), item, strict=False)) for item in items]


def read_csv(path):
    with Path(path).open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def select_columns(rows, *keys):
    return {name: tuple(row[key] for key in keys) for name, row in rows.items()}


@pytest.fixture
def get_rates(cli):
    """Run `stats` on records or a path, and return the rows by their first cell."""

    def run(source, *args):
        path = write_jsonl("events.jsonl", source) if isinstance(source, list) else source
        result = cli("stats", path, "--json", *args)
        assert_cli_success(result)
        return {next(iter(row.values())): row for row in json.loads(result.stdout)}

    return run


CONVERSATION = make_record(
    "a.wav",
    (1, 1.2),
    (10, 10.4),
    (35, 36),
    (100, 100.6),
    duration=120,
    ignore=[[30, 60]],
    turns=make_timed_records((0, 90, "Ana"), (90, 120, "Bo"), key="speaker"),
    speakers={"Ana": {"gender": "F"}, "Bo": {"gender": "M"}},
    words=make_timed_records(
        (0.2, 0.7, "=so"), (1, 1.2, "uh"), (1.5, 2, "then"), (40, 41, "ignored"), (95, 96, "yes")
    ),
)


def test_rates_use_each_speakers_turns_and_words(get_rates):
    rows = get_rates([CONVERSATION], "--by", "speaker")
    assert select_columns(rows, "count", "minutes", "per_minute", "per_100_words") == {
        "Ana": (2, 1, 2, 100),
        "Bo": (1, 0.5, 2, 100),
    }
    interval = rows["Ana"]["per_minute_low"], rows["Ana"]["per_minute_high"]
    assert interval == pytest.approx((0.242, 7.225), abs=1e-3)
    assert get_rates([CONVERSATION], "--by", "gender")["M"]["minutes"] == 0.5
    assert get_rates([CONVERSATION])["filled_pause"]["duration_median"] == 0.4


def test_unknown_speaking_time_gives_no_rate(get_rates):
    words = make_timed_records((0, 0.9, "a", "Ana"), (1.5, 2, "b", "Ana"), (9, 9.5, "c", "Bo"))
    records = [
        make_record("a.wav", (1, 1.2), duration=60, words=words),
        make_record("b.wav", (1, 2), duration=60, channel=2),
        make_record("c.wav", (1, 2), duration=600, start=0, end=30, speaker="Cy"),
    ]
    assert select_columns(get_rates(records, "--by", "speaker"), "count", "per_minute") == {
        "Ana": (1, None),
        "Bo": (0, None),
        "Cy": (1, 2),
        "b channel 2": (1, None),
    }


def test_rates_by_the_type_or_channel_of_each_event(get_rates, cli):
    spans = [
        {"start": 1, "end": 2, "type": "uh", "channel": 1},
        {"start": 3, "end": 4, "text": "Uh", "channel": 2},
        {"start": 5, "end": 6, "type": "um", "channel": 2},
    ]
    records = [make_record("a.wav", *spans, duration=30)]
    assert select_columns(get_rates(records, "--by", "type"), "count", "per_minute") == {
        "uh": (2, 4),
        "um": (1, 2),
    }
    assert select_columns(get_rates(records, "--by", "channel"), "count") == {"1": (1,), "2": (2,)}
    assert get_rates([records[0] | {"type": "read"}], "--by", "type")["read"]["count"] == 3
    write_jsonl("untyped.jsonl", [CONVERSATION])
    assert_cli_error(
        cli("stats", "untyped.jsonl", "--by", "type"), "no event has a type", "--types"
    )


def test_duplicate_records_count_once_and_conflicts_are_refused(get_rates, cli):
    spans = (20, 20.5), (35, 35.5)
    windows = [make_record("a.wav", *spans, start=start, end=start + 30) for start in (0, 15, 30)]
    rows = get_rates(windows + windows, "--events", "events.csv")
    assert select_columns(rows, "count", "minutes") == {"filled_pause": (2, 1)}
    assert len(read_csv("events.csv")) == 2
    records = [
        make_record("a.wav", (1, 2), duration=60, annotator="x"),
        make_record("a.wav", (3, 4), duration=60, annotator="y"),
    ]
    assert_cli_error(cli("stats", write_jsonl("two.jsonl", records)), "two different annotations")
    assert get_rates(records, "--by", "annotator").keys() == {"x", "y"}


def test_times_in_milliseconds_are_refused(cli):
    write_jsonl("late.jsonl", [make_record("a.wav", (2760, 3300), duration=12)])
    assert_cli_error(cli("stats", "late.jsonl"), "late.jsonl", "milliseconds")


def test_words_are_counted_in_the_records_language(get_rates, cli):
    words = make_timed_records((0, 4, "Er kommt, äh, um acht . [lacht]"))
    record = make_record("a.wav", (1.7, 2), duration=10, words=words)
    assert get_rates([record | {"language": "de-AT"}])["filled_pause"]["per_100_words"] == 25
    assert get_rates([record], "--language", "German")["filled_pause"]["words"] == 4
    assert get_rates([record | {"language": "en"}])["filled_pause"]["words"] == 2
    assert "--language" in cli("stats", write_jsonl("unknown.jsonl", [record])).stderr


def test_rate_per_word_covers_only_transcribed_time(get_rates):
    words = make_timed_records(*[(index, index + 0.5, "word") for index in range(10)])
    records = [
        make_record("a.wav", (1.6, 1.9), (100, 101), (200, 201), duration=300, words=words),
        make_record("b.wav", (1.6, 1.9), (15, 16), duration=20, words=words),
        make_record("c.wav", (1, 2), duration=40),
    ]
    records[1]["untranscribed"] = [[10, 20]]
    row = get_rates(records)["filled_pause"]
    assert (row["count"], row["per_minute"], row["words"], row["per_100_words"]) == (6, 1, 20, 10)


def test_segments_of_one_recording_are_not_resampled(get_rates):
    def make_records(get_name):
        return [
            make_record(get_name(index), (index, index + 0.5), start=index, end=index + 1)
            for index in range(12)
        ]

    assert get_rates(make_records(lambda _: "a.wav"))["filled_pause"]["interval"] == "poisson"
    assert get_rates(make_records("{}.wav".format))["filled_pause"]["interval"] == "bootstrap"


def test_time_is_linear_in_the_number_of_groups():
    def measure_seconds(clip_count):
        spans = (fpdetect.Span(1, 2),) * 4
        clips = [fpdetect.Clip(f"{index}.wav", spans, 10.0) for index in range(clip_count)]
        start_time = time.process_time()
        assert len(fpdetect.stats(clips, "audio")) == clip_count
        return time.process_time() - start_time

    measure_seconds(1)
    assert measure_seconds(3000) < 25 * measure_seconds(300)


def test_recording_with_rttm_gives_rates_by_speaker(get_rates):
    write_recording(Path("my talk.wav"), [(1, 1.4), (3, 3.4, "um"), (5, 5.4)], duration=6)
    Path("turns.rttm").write_text(
        "SPEAKER my_talk 1 0 2.4 <NA> <NA> Ana <NA> <NA>\n"
        "SPEAKER my_talk 1 3.5 2.4 <NA> <NA> Bo <NA> <NA>\n"
        "SPEAKER other 1 0 9 <NA> <NA> Cy <NA> <NA>\n"
    )
    rows = get_rates("my talk.wav", "--speakers", "turns.rttm", "--model", TONE_MODEL)
    assert select_columns(rows, "count", "per_minute") == {"Ana": (1, 25), "Bo": (2, 50)}
    rows = get_rates("my talk.wav", "--by", "type", "--model", TYPED_TONE_MODEL)
    assert select_columns(rows, "count") == {"uh": (2,), "um": (1,)}


def test_recording_is_detected_with_the_default_model(cli):
    soundfile.write("silence.wav", np.zeros(3 * SAMPLE_RATE), SAMPLE_RATE)
    result = cli("stats", "silence.wav", "--json")
    assert "detecting with the default model" in result.stderr
    assert json.loads(result.stdout)[0]["minutes"] == 0.05


def test_whisperx_gives_words_and_speakers_for_each_recording(get_rates):
    words = make_timed_records((0, 1, "er"), (2, 3, "kommt"), key="word")
    segment = {"start": 0, "end": 3, "text": "er kommt", "speaker": "SPEAKER_00", "words": words}
    Path("whisperx").mkdir()
    for name in "ab":
        Path(f"whisperx/{name}.json").write_text(
            json.dumps({"segments": [segment], "language": "de"})
        )
    records = [make_record("a.wav", (1.2, 1.6), duration=9), make_record("b.wav", duration=9)]
    rows = get_rates(records, "--speakers", "whisperx")
    assert select_columns(rows, "per_minute", "per_100_words") == {
        "a SPEAKER_00": (20, 50),
        "b SPEAKER_00": (0, 0),
    }


@pytest.mark.parametrize(
    ("recordings", "message"),
    [(["x/a.wav", "y/a.wav"], "names both"), (["b.wav", "c.wav"], "no speaker turns for b")],
)
def test_speaker_file_that_does_not_fit_is_refused(cli, recordings, message):
    Path("turns.rttm").write_text("SPEAKER a 1 0 2 <NA> <NA> Ana <NA> <NA>\n")
    write_jsonl("events.jsonl", [make_record(path, duration=9) for path in recordings])
    assert_cli_error(cli("stats", "events.jsonl", "--speakers", "turns.rttm"), message)


@pytest.mark.parametrize("option", ["--utterance-tier", "--speaker-tier"])
def test_utterance_tiers_give_rates_by_speaker(get_rates, option):
    write_recording(Path("talk.wav"), [(1, 1.4), (2, 2.4), (4, 4.4)], duration=6)
    tiers = {"Ana": [(0, 3, "so uh we um went there")], "Bo": [(3, 6, "and uh then what, Ana?")]}
    write_textgrid(Path("talk.TextGrid"), tiers, 6)
    arguments = option, "Ana", option, "Bo", "--by", "speaker", "--model", TONE_MODEL
    rows = get_rates("talk.TextGrid", *arguments)
    assert select_columns(rows, "per_minute", "per_100_words") == {"Ana": (40, 50), "Bo": (20, 25)}


def test_event_table_has_context_and_escapes_formulas(cli):
    write_jsonl("events.jsonl", [CONVERSATION])
    assert_cli_success(cli("stats", "events.jsonl", "--events", "e.csv", "--out", "rates.csv"))
    row = read_csv("e.csv")[0]
    keys = "speaker", "gender", "word_before", "word_after", "silence_before", "silence_after"
    assert [row[key] for key in keys] == ["Ana", "F", "'=so", "then", "0.3", "0.3"]
    assert read_csv("rates.csv")[0]["count"] == "3"


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ([(0, 1, "we"), (1, 2, "went"), (2, 2.9, "home"), (2.9, 4, "now")], ("went", "home", 0, 0)),
        ([(0, 1, "we"), (1.7, 2.6, "went"), (2.8, 4, "home")], ("went", "home", 0, 0.2)),
        ([(0, 1, "we"), (1.2, 1.9, "um"), (3, 4, "went")], ("we", "went", 0.1, 0.4)),
        ([(0, 4, "we went home now")], (None, None, None, None)),
    ],
)
def test_neighbors_of_an_event_that_words_overlap(words, expected):
    fields = {"words": make_timed_records(*words)}
    clip = fpdetect.Clip("a.wav", (fpdetect.Span(2, 2.6),), 4.0, fields=fields)
    (row,) = fpdetect.event_rows([clip])
    keys = "word_before", "word_after", "silence_before", "silence_after"
    assert tuple(row[key] for key in keys) == expected


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["--out", "events.json", "--overwrite"], "also an input"),
        (["--out", "old.csv"], "--overwrite"),
        (["--out", "new.csv", "--events", "old.csv"], "--overwrite"),
        (["--out", "new.csv", "--events", "new.csv"], "different files"),
        (["--out", "new.xlsx"], "the formats are"),
        (["--out", "new.csv", "--json"], "contradicts"),
        (["--threshold", "0.9"], "--threshold needs --model"),
    ],
)
def test_invalid_options_are_refused_before_any_output(cli, args, message):
    write_jsonl("events.json", [CONVERSATION])
    Path("old.csv").write_text("old")
    assert_cli_error(cli("stats", "events.json", *args), message)
    assert read_jsonl(Path("events.json")) == [CONVERSATION]
    assert [path.read_text() for path in Path().glob("*.csv")] == ["old"]


@pytest.mark.phonetics
def test_svg_plots_are_valid_and_name_their_subjects(cli):
    write_recording(Path("talk.wav"))
    assert_cli_success(
        cli("detect", "talk.wav", "--model", TYPED_TONE_MODEL, "--plot", "track.svg")
    )
    assert "talk.wav" in ElementTree.parse("track.svg").getroot().itertext()
    write_jsonl("events.jsonl", [make_record("a.wav", (1, 2), duration=9, speaker="A\x07na")])
    assert_cli_success(cli("stats", "events.jsonl", "--by", "speaker", "--plot", "rates.svg"))
    assert r"A\x07na (1)" in ElementTree.parse("rates.svg").getroot().itertext()


@pytest.mark.phonetics
@pytest.mark.parametrize("duration", [0.4, 11.857])
def test_waveform_is_plotted_at_recording_time(cli, monkeypatch, duration):
    from matplotlib.axes import Axes

    samples = np.zeros(round(duration * SAMPLE_RATE))
    samples[round(0.9 * len(samples))] = 0.5
    soundfile.write("click.wav", samples, SAMPLE_RATE)
    peak_times = []

    def record_peak(axes, times, minima, maxima, **style):
        peak_times.append(times[maxima.argmax()])

    monkeypatch.setattr(Axes, "fill_between", record_peak)
    assert_cli_success(cli("detect", "click.wav", "--model", TONE_MODEL, "--plot", "track.png"))
    assert peak_times == [pytest.approx(0.9 * duration, abs=0.004)]
