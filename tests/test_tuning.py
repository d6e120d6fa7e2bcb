"""`tune` and `fuse`."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import fpdetect
from fpdetect import Clip, Score, Span
from fpdetect.checkpoints.settings import HeadSettings
from fpdetect.classification.classifier import Classifier
from fpdetect.core.decoding import Decoding, decode_spans
from fpdetect.evaluation.clip_scoring import score_clip
from fpdetect.tuning import fusion
from fpdetect.tuning.decoding_search import DecodingSearch
from tests.support import (
    TONE_MODEL,
    TYPED_TONE_MODEL,
    assert_cli_error,
    assert_cli_success,
    make_record,
    write_jsonl,
    write_recording,
)

LABELS = ("filled_pause",)


def search_sets(**scores_by_set):
    """Search sets that are given as the probabilities of their events and their distractors."""
    search = DecodingSearch(Decoding(), LABELS, LABELS)
    for name, (event_scores, distractor_scores) in scores_by_set.items():
        scores = [*event_scores, *distractor_scores]
        frames = np.zeros((len(scores), 50), np.float32)
        frames[:, :20] = np.array(scores)[:, None]
        spans = tuple(Span(index, index + 0.4) for index in range(len(event_scores)))
        search.add_clip(name, Clip(Path("a.wav"), spans), frames.reshape(-1, 1))
    return search


def test_search_counts_equal_decoding_and_scoring():
    frames = np.random.default_rng(0).random((100, 1), np.float32).repeat(2, axis=0)
    clip = Clip(Path("a.wav"), (Span(1.5, 2), Span(3, 3.2)), start=1.01, end=5.01)
    search = DecodingSearch(Decoding(0.33, drop_edges=True), LABELS, LABELS)
    search.add_clip("dev", clip, frames)
    for decoding in [*search.candidates[::13], search.candidates[-1]]:
        spans = decode_spans(frames, LABELS, decoding, clip.start)
        assert search.get_scores(decoding) == {"dev": score_clip(clip, spans, LABELS, "one-to-one")}


def test_sets_have_equal_weight_whatever_their_size():
    # Pooled counts would prefer a high threshold, which drops 10 false alarms for 2 misses.
    search = search_sets(large=([0.92] * 50, [0.42] * 10), small=([0.42] * 2, []))
    balanced = search.choose_presets()["balanced"]
    assert search.get_scores(balanced) == {"large": Score(50, 10, 0), "small": Score(2, 0, 0)}


def test_false_alarms_on_a_set_without_events_count():
    search = search_sets(speech=([0.92] * 5, []), noise=([], [0.72]))
    assert search.get_scores(search.choose_presets()["balanced"])["noise"] == Score()


def test_plateau_is_preferred_to_a_narrow_peak():
    # Threshold 0.2 alone gains one event, and just below it many false alarms appear.
    search = search_sets(dev=([0.97] * 99 + [0.22], [0.17] * 50))
    assert search.get_mean_f1(Decoding(0.2)) == 1
    assert search.choose_presets()["balanced"].threshold > 0.2


def test_tune_stores_presets_that_trade_precision_for_recall(cli):
    kinds = ["uh"] * 4 + ["medium"] * 3 + ["weak"] * 4
    events = [(2 * index + 1, 2 * index + 1.4, kind) for index, kind in enumerate(kinds)]
    write_recording(Path("a.wav"), events, duration=24)
    true_events = [events[index][:2] for index in (0, 1, 2, 3, 4, 5, 7)]
    write_jsonl("dev.jsonl", [make_record("a.wav", *true_events)])
    shutil.copytree(TYPED_TONE_MODEL, "strict")
    settings = json.loads(Path("strict/fpdetect.json").read_text())
    settings["decoding"] = {"min_duration": 2}
    Path("strict/fpdetect.json").write_text(json.dumps(settings))

    result = cli("tune", "dev.jsonl", "--model", "strict", "--json")
    assert_cli_success(result)
    record = json.loads(result.stdout)
    assert (record["before"]["f1"], record["after"]["f1"]) == (0, 6 / 7)
    event_counts = [
        len(fpdetect.load("strict-tuned", preset=preset)("a.wav"))
        for preset in ("precision", None, "recall")
    ]
    assert event_counts == [4, 7, 11]
    assert fpdetect.load("strict-tuned").settings.types == ("uh", "um")
    assert len(Path("strict-tuned/precision-recall.csv").read_text().splitlines()) == 20
    assert_cli_error(cli("tune", "dev.jsonl", "--model", "strict"), "strict-tuned", "not empty")


def test_tune_stores_the_screening_threshold(cli):
    write_recording(Path("a.wav"), [(1, 1.4)])
    write_jsonl("dev.jsonl", [make_record("a.wav", (1, 1.4))])
    arguments = ("dev.jsonl", "--model", TONE_MODEL, "--screen", 1e-9, "--out", "tuned")
    assert_cli_success(cli("tune", *arguments))
    assert fpdetect.load("tuned").settings.screen == 1e-9


@pytest.mark.parametrize(
    ("spans", "message"), [([], "no events"), ([(1000, 1400)], "milliseconds")]
)
def test_tune_refuses_unusable_dev_data(cli, spans, message):
    write_recording(Path("a.wav"))
    write_jsonl("dev.jsonl", [make_record("a.wav", *spans)])
    assert_cli_error(cli("tune", "dev.jsonl", "--model", TONE_MODEL, "--out", "tuned"), message)
    assert not Path("tuned").exists()


@pytest.mark.parametrize(("swap_models", "expected_weight"), [(False, 0.8), (True, 0.2)])
def test_fuse_finds_the_only_weight_without_errors(cli, monkeypatch, swap_models, expected_weight):
    # "a" is right only if the audio weight is over 0.75, and "b" only if it is under 0.85.
    probabilities = {"audio": {"a": 0.6, "b": 0.56}, "text": {"a": 0.2, "b": 0.16}}

    def load_stub_classifier(directory, **options):
        def predict(clip):
            probability = probabilities[directory.name][clip.audio.stem]
            return np.array([1 - probability, probability])

        return Classifier(HeadSettings("cnn"), predict)

    monkeypatch.setattr(fusion, "load_classifier", load_stub_classifier)
    for name in probabilities:
        shutil.copytree(TONE_MODEL, name)
    records = [{"audio": "a.wav", "filled_pause": True}, {"audio": "b.wav", "filled_pause": False}]
    models = sorted(probabilities, reverse=swap_models)
    result = cli("fuse", *models, "--dev", write_jsonl("dev.jsonl", records), "--out", "fused")
    assert_cli_success(result)
    assert json.loads(Path("fused/fpdetect.json").read_text())["weight"] == expected_weight
    assert result.stdout.count("1.000") == 1
