"""`crossval`, with a tiny recipe on synthetic tones."""

import json
from collections import Counter
from pathlib import Path

import pytest

import fpdetect
from fpdetect import Clip, Span
from fpdetect.corpus.clip_sets import ClipSet
from tests.support import (
    TINY_RECIPE,
    assert_cli_error,
    assert_cli_success,
    make_record,
    read_jsonl,
    write_jsonl,
    write_training_corpus,
)

pytestmark = pytest.mark.torch


def write_corpus(languages, clip_count=6):
    """Write `all.jsonl`. In the language "whistle", a filled pause is a whistle and not a hum."""
    records = []
    for seed, language in enumerate(languages):
        label = "laughter" if language == "whistle" else "filled_pause"
        for record in read_jsonl(write_training_corpus(Path(), f"set{seed}-", clip_count, seed)):
            spans = [
                span | {"label": "filled_pause"}
                for span in record["spans"]
                if span["label"] == label
            ]
            records.append(record | {"language": language, "spans": spans})
    write_jsonl("all.jsonl", records)
    Path("tiny.toml").write_text(TINY_RECIPE)
    return "crossval", "all.jsonl", "--out", "out", "--recipe", "tiny.toml"


@pytest.mark.phonetics
def test_matrix_shows_transfer_and_each_clip_is_encoded_once(cli, monkeypatch):
    from fpdetect.training.data.cache import CachedFeatureExtractor

    encoding_counts = Counter()
    write_array = CachedFeatureExtractor._write_array

    def count_encoding(extractor, clip):
        encoding_counts[extractor.name, clip.clip.audio.name] += 1
        write_array(extractor, clip)

    monkeypatch.setattr(CachedFeatureExtractor, "_write_array", count_encoding)
    result = cli(*write_corpus(["hum", "whistle"]), "--set", "frozen_layers=1")
    assert_cli_success(result)
    assert len(encoding_counts) == encoding_counts.total() == 12
    assert {name for name, _ in encoding_counts} == {"states"}
    rows = json.loads(Path("out/matrix.json").read_text())["rows"]
    assert [row["name"] for row in rows] == ["hum", "whistle"]
    for row in rows:
        for value, score in row["scores"].items():
            assert score["f1"] > 0.7 if value == row["name"] else score["f1"] < 0.3
    report = fpdetect.evaluate("out/data/01-hum/test.jsonl", model=f"out/{rows[0]['model']}")
    assert report.f1 == rows[0]["scores"]["hum"]["f1"]
    assert f"{report.f1:.3f} [" in result.stdout
    assert f"{report.f1:.3f} " in Path("out/matrix.tex").read_text()
    assert "whistle" in Path("out/matrix.svg").read_text()


def test_interrupted_run_resumes_and_other_settings_are_refused(cli, monkeypatch):
    from fpdetect.training import cross_validation

    trained_sets = []

    def train_or_interrupt(recipe, **keywords):
        trained_sets.append([clip_set.name for clip_set in keywords["train"]])
        if len(trained_sets) == 3:
            raise KeyboardInterrupt
        return fpdetect.train(recipe, **keywords)

    monkeypatch.setattr(cross_validation, "train", train_or_interrupt)
    arguments = *write_corpus(["../a", "b", "c"], 3), "--set", "max_steps=1"
    assert_cli_error(cli(*arguments, "--set", "max_step=1"), "unknown key")
    assert cli(*arguments).exit_code == 130
    result = cli(*arguments, "--json")
    assert_cli_success(result)
    assert [len(names) for names in trained_sets] == [1, 1, 1, 1, 2, 2, 2]
    assert trained_sets[-1] == ["01-a", "02-b"]
    assert json.loads(result.stdout)["rows"][-1]["name"] == "all but c"
    assert cli(*arguments, "--json").stdout == result.stdout
    assert len(trained_sets) == 7
    assert_cli_error(cli(*arguments, "--seed", "1"), "other data or settings")


@pytest.mark.parametrize("seed", range(4))
def test_bilingual_test_speakers_are_in_no_training_set(seed):
    from fpdetect.training.cross_validation_folds import build_folds

    clips = [
        Clip(
            f"{language}{number}.wav",
            (Span(1, 2),),
            9.0,
            fields={"speaker": f"s{number}", "language": language},
        )
        for language, numbers in (("en", range(12)), ("hr", range(4, 16)))
        for number in numbers
    ]
    folds = build_folds(ClipSet("all", clips), "language", 0.25, "speaker", seed).values()
    test_speakers = {clip.speaker for fold in folds for clip in fold.test}
    assert [len(fold.test) for fold in folds] == [3, 3]
    assert not test_speakers & {clip.speaker for fold in folds for clip in fold.train + fold.dev}


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["--by", "site"], "'site' has 1"),
        (["--by", "dialect"], "no record has the field 'dialect'"),
        ([], "language 'en' needs events from at least two separate speakers"),
        (["--test-share", "1"], "--test-share must be between 0 and 1"),
        (["--out", "."], "not empty"),
    ],
)
def test_invalid_experiment_is_refused_before_training(cli, args, message):
    records = [
        make_record(f"{language}.wav", (1, 2), duration=9, language=language, site="x")
        for language in ("en", "hr")
    ]
    assert_cli_error(
        cli("crossval", write_jsonl("all.jsonl", records), "--out", "out", *args), message
    )
    assert not Path("out").exists()
