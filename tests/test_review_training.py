"""Selecting excerpts for training, over several rounds."""

import itertools
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import soundfile

import fpdetect
from fpdetect.core.intervals import Timeline, get_annotated_seconds
from tests.compatibility.inputs import MODELS
from tests.support import (
    SAMPLE_RATE,
    TONE_MODEL,
    assert_cli_success,
    assert_spans_close,
    make_record,
    synthesize_audio,
    write_jsonl,
    write_recording,
)
from tests.support.review import answer_from_references, get_target_events, read_page_data


def synthesize_hum(duration, pitches, harmonics):
    """Return a voiced sound whose pitch glides between `pitches`. The tone model ignores it."""
    frequencies = np.linspace(*pitches, round(duration * SAMPLE_RATE))
    phase = 2 * np.pi * np.cumsum(frequencies) / SAMPLE_RATE
    return 0.1 * sum(np.sin(number * phase) for number in harmonics)


def write_hums(path, hums, duration):
    """Write a recording with a sound from `synthesize_hum` at each start time in `hums`."""
    samples = synthesize_audio([], duration)
    for start, hum in hums.items():
        samples[round(start * SAMPLE_RATE) :][: len(hum)] += hum
    soundfile.write(path, samples, SAMPLE_RATE)


def test_steady_vowel_that_the_model_misses_is_selected_first(cli):
    glide = synthesize_hum(0.5, (90, 220), [1, 2])
    steady = synthesize_hum(0.5, (130, 130), [1, 2])
    write_hums("a.wav", {2: glide, 7: steady, 12: glide, 17: glide}, 20)
    assert fpdetect.load(TONE_MODEL)("a.wav") == []
    assert_cli_success(cli("review", "a.wav", "--for-training", 1, "--model", TONE_MODEL))
    assert_spans_close(get_target_events(read_page_data()), [(7, 7.5)], tolerance=0.06)


@pytest.mark.parametrize(("accepted_start", "similar_starts"), [(1, (7, 17)), (3, (12, 22))])
def test_neighbor_of_an_accepted_event_is_selected(cli, accepted_start, similar_starts):
    low = synthesize_hum(0.5, (130, 130), [1, 2])
    high = synthesize_hum(0.5, (130, 130), [3, 4])
    write_hums("a.wav", {1: low, 3: high, 7: low, 12: high, 17: low, 22: high}, 26)
    labels = make_record("a.wav", (accepted_start, accepted_start + 0.5), start=0, end=4)
    write_jsonl("labels.jsonl", [labels])
    fpdetect.review(
        "a.wav", "review.html", for_training=2, exclude="labels.jsonl", model=TONE_MODEL
    )
    _, by_similarity = get_target_events(read_page_data())
    assert round(by_similarity["start"]) in similar_starts


def test_excerpts_are_spread_over_speakers(cli):
    times = [(start, start + 0.4) for start in range(2, 40, 4)]
    write_recording("a.wav", [(*interval, "medium") for interval in times], duration=42)
    write_recording("b.wav", times, duration=42)
    records = [{"audio": "a.wav", "speaker": "ana"}, {"audio": "b.wav", "speaker": "bo"}]
    write_jsonl("corpus.jsonl", records)
    fpdetect.review("corpus.jsonl", "review.html", for_training=8, model=TONE_MODEL)
    counts = Counter(excerpt["recording"] for excerpt in read_page_data()["excerpts"])
    assert counts["a.wav"] > counts["b.wav"] >= 2


@pytest.mark.parametrize("excluded", ["first.json", "first.jsonl"])
def test_second_round_leaves_out_what_was_heard(cli, excluded):
    kinds = itertools.cycle(["uh", "weak", "medium"])
    events = [(start, start + 0.4, next(kinds)) for start in range(2, 30, 5)]
    references = {}
    for name in ("a.wav", "more/b.wav"):
        write_recording(Path("corpus", name), events, duration=32)
        references[name] = [event[:2] for event in events]
    select = ("review", "corpus", "--for-training", 4, "--model", TONE_MODEL)
    assert_cli_success(cli(*select, "--out", "first.html"))
    answer_from_references(read_page_data("first.html"), references, path="first.json")
    assert_cli_success(cli("review", "corpus", "--decisions", "first.json", "--out", "first.jsonl"))
    assert_cli_success(cli(*select, "--exclude", excluded, "--out", "second.html"))
    answer_from_references(read_page_data("second.html"), references, path="second.json")

    clips = fpdetect.apply_decisions("corpus", ["first.json", "second.json"]).clips
    assert sum(map(get_annotated_seconds, clips)) == pytest.approx(8 * 3, abs=0.01)
    assert sum(len(clip.spans) for clip in clips) == 8
    for clip in clips:
        checked = Timeline(Timeline(clip.ignore).find_gaps(*clip.time_range))
        assert_spans_close(clip.spans, [event for event in events if checked.overlaps(*event[:2])])
        assert all(span.score is None for span in clip.spans)


def test_short_recording_gives_fewer_excerpts_with_a_warning(cli):
    write_recording("a.wav", [(1, 1.4)], duration=2)
    result = assert_cli_success(cli("review", "a.wav", "--for-training", "--model", TONE_MODEL))
    assert "Only 1 of the 150" in result.stderr


@pytest.mark.torch
def test_training_accepts_the_manifest_of_a_page(cli):
    events = [(start, start + 0.4, "weak") for start in range(2, 38, 8)]
    write_recording("a.wav", events, duration=40)
    fpdetect.review("a.wav", "review.html", for_training=5, model=TONE_MODEL)
    answer_from_references(read_page_data(), {"a.wav": [event[:2] for event in events]})
    assert_cli_success(cli("review", "a.wav", "--decisions", "decisions.json"))
    overrides = ["max_steps=2", "per_device_train_batch_size=2"]
    fpdetect.train(
        train="corrected.jsonl", base=MODELS / "standard", out="model", overrides=overrides
    )
    assert fpdetect.load("model").settings.labels == ("filled_pause",)
