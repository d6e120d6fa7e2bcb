"""The commands and snippets in the manual of 0.1.0 that need torch, with tiny models."""

import json
import shutil
from pathlib import Path

import pytest

import fpdetect
from tests.compatibility.annotation_files import write_annotated_corpus
from tests.compatibility.inputs import MODELS, write_utterances
from tests.support import (
    EXAMPLE,
    ROOT,
    assert_cli_error,
    download_hub_model,
    make_record,
    read_jsonl,
    run_subprocess,
    write_jsonl,
    write_training_corpus,
)

pytestmark = pytest.mark.torch

TWO_STEPS = ["max_steps=2", "eval_steps=2", "per_device_train_batch_size=2", "bf16=false"]


def build_overrides(*settings):
    return [f"--set={setting}" for setting in (*TWO_STEPS, *settings)]


@pytest.fixture
def manifests(cli, tmp_path):
    """train.jsonl and dev.jsonl, each also as utterances with words, and `recipes/`."""
    shutil.copytree(ROOT / "recipes", "recipes")
    for seed, name in enumerate(["train", "dev"]):
        write_utterances(write_training_corpus(tmp_path, name, 2, seed), f"{name}-words.jsonl")


def test_train_a_model_for_a_language(run, tmp_path):
    write_annotated_corpus(tmp_path, 10)
    run("fpdetect prepare corpus/ --tier fillers --out all.jsonl")
    run("fpdetect split all.jsonl")
    run(
        "fpdetect train --train train.jsonl --dev dev.jsonl --out my-model",
        *build_overrides(f"base={MODELS / 'standard'}"),
    )
    assert json.loads(Path("my-model/fpdetect.json").read_text())["labels"] == ["filled_pause"]
    table = run("fpdetect evaluate test.jsonl --model large --model my-model").stdout
    assert "my-model" in table
    offline = {"HF_HUB_OFFLINE": "1"}
    result = run_subprocess("push", "my-model", "me/my-model", "--public", env=offline)
    assert_cli_error(result, "me/my-model", "offline")


def test_distil(run, manifests, tmp_path):
    (tmp_path / "recordings").mkdir()
    write_training_corpus(tmp_path / "recordings", "other", 1, seed=2).unlink()
    student_settings = [f"distil.{setting}" for setting in TWO_STEPS]
    run(
        "fpdetect train --train train.jsonl --dev dev.jsonl --out my-model --distil recordings/",
        *build_overrides(
            f"base={MODELS / 'standard'}", f"distil.base={MODELS / 'compact'}", *student_settings
        ),
    )
    assert Path("my-model/teacher/config.json").is_file()
    assert Path("my-model/model.onnx").is_file()


def test_train_from_python(manifests):
    outcome = fpdetect.train(
        "recipes/wav2vec2bert-paper.toml",
        train="train.jsonl",
        dev="dev.jsonl",
        out="paper",
        overrides=[*TWO_STEPS, f"base={MODELS / 'standard'}", "layers=1"],
    )
    assert Path(outcome.folder).samefile("paper")
    config = json.loads(Path("paper/config.json").read_text())
    assert config["architectures"] == ["Wav2Vec2BertForAudioFrameClassification"]


def test_heads(run, manifests):
    for name in "train", "dev":  # The CNN needs clips with no filled pause too.
        shutil.copy(f"{name}-words.jsonl", f"{name}.jsonl")
    run(
        "fpdetect train recipes/cnn.toml --train train.jsonl --dev dev.jsonl --out cnn",
        *build_overrides(f"base={MODELS / 'cnn'}", "augment=false"),
    )
    run(
        "fpdetect train recipes/word-temporal-rnn.toml --train train-words.jsonl"
        " --dev dev-words.jsonl --out rnn",
        *build_overrides(),
    )
    run("fpdetect transcribe dev-words.jsonl --cut 6 --out dev-utterances.jsonl")
    run("fpdetect fuse cnn rnn --dev dev-utterances.jsonl --out fused")
    shutil.copy("dev-words.jsonl", "test-utterances.jsonl")
    options = "--aggregate", "vote", "--out", "classified.jsonl"
    run("fpdetect classify test-utterances.jsonl --model fused", *options)
    records = read_jsonl(Path("classified.jsonl"))
    assert [type(record["filled_pause"]) for record in records] == [bool] * 10
    result = run("fpdetect evaluate test-utterances.jsonl --model fused", "--json")
    report = json.loads(result.stdout)
    assert report["tp"] + report["fn"] == 4
    assert {"f1", "macro_f1"} <= report.keys()


@pytest.mark.download
def test_transcribe(run):
    download_hub_model("facebook/wav2vec2-base-960h")
    write_jsonl("train.jsonl", [make_record(EXAMPLE, start=0.0, end=2.7)])
    run(
        "fpdetect transcribe train.jsonl --model facebook/wav2vec2-base-960h"
        " --out train-words.jsonl  # and dev, test"
    )
    (record,) = read_jsonl(Path("train-words.jsonl"))
    assert len(record["words"]) >= 3
    assert all(0 <= word["start"] < word["end"] <= 2.7 for word in record["words"])


def test_export(run, manifests):
    run("fpdetect export", MODELS / "compact", "--out", "exported")
    expected = fpdetect.load(MODELS / "compact").frames("dev0.wav")
    assert fpdetect.load("exported").frames("dev0.wav") == pytest.approx(expected, abs=0.1)


def test_load_dataset_and_metric(manifests):
    write_jsonl("one.jsonl", [make_record("dev0.wav", (1.0, 1.4), duration=6.0, ignore=[[5, 6]])])
    (row,) = fpdetect.load_dataset("one.jsonl")
    assert {"audio", "start", "end", "channel"} <= row.keys()
    assert [row["labels"][index] for index in (0, 60, 280)] == [0, 1, -100]
    metric = fpdetect.load_metric()
    scores = metric.compute(
        predictions=[[(1.0, 1.4)]], references=[[(1.1, 1.5)]], rule="one-to-one"
    )
    assert scores["f1"] == 1
