"""The guarantees of a training run: determinism, resuming, and checks before it starts."""

import json
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import fpdetect
from tests.support import (
    ROOT,
    assert_cli_error,
    assert_cli_success,
    build_command,
    make_record,
    write_jsonl,
)
from tests.training.weights import read_weights

pytestmark = pytest.mark.torch


def test_tiny_model_learns(tiny_model, training_corpus):
    assert tiny_model.after.f1 > 0.9
    report = fpdetect.evaluate(training_corpus / "dev.jsonl", model=tiny_model.folder)
    assert report.score == tiny_model.after
    assert {path.suffix for path in tiny_model.folder.iterdir()} == {".json", ".safetensors"}


def test_seed_determines_weights(train_model, tiny_model):
    assert np.array_equal(read_weights(train_model().folder), read_weights(tiny_model.folder))
    first = train_model("max_steps=1", "seed=1", out="first")
    second = train_model("max_steps=1", "seed=2", out="second")
    assert not np.array_equal(read_weights(first.folder), read_weights(second.folder))


def test_gradient_accumulation_equals_one_large_batch(train_model):
    overrides = [
        "optim=sgd",
        "max_steps=1",
        "max_grad_norm=0",
        "learning_rate=1",
        "model.config.conformer_conv_dropout=0",
        "sampling=chunks",
        "seconds=2.5",
    ]
    large_batch = train_model(*overrides, "per_device_train_batch_size=8", out="large-batch")
    accumulated = train_model(
        *overrides, "per_device_train_batch_size=2", "gradient_accumulation_steps=4", out="four"
    )
    initial = read_weights(train_model(*overrides, "learning_rate=0", out="initial").folder)
    update = read_weights(large_batch.folder) - initial
    assert np.linalg.norm(update) > 0.1
    assert np.allclose(read_weights(accumulated.folder) - initial, update, atol=1e-5)


@pytest.mark.posix
def test_killed_run_resumes_to_the_same_weights(tiny_model, train_arguments, tmp_path, cli):
    arguments = [*train_arguments, "--out", tmp_path / "model"]
    process = subprocess.Popen(build_command(*arguments), stderr=subprocess.DEVNULL)
    while not (tmp_path / "model/checkpoint-20/trainer_state.json").exists():
        assert process.poll() is None
        time.sleep(0.01)
    time.sleep(0.05)
    process.send_signal(signal.SIGKILL)
    process.wait()
    assert_cli_error(cli(*arguments, "--set", "seed=5"), "unfinished run")
    assert "Resuming from" in cli(*arguments).stderr
    assert np.allclose(read_weights(tmp_path / "model"), read_weights(tiny_model.folder), atol=1e-4)
    assert_cli_error(cli(*arguments), "a model is already there")


@pytest.mark.posix
def test_two_processes_under_accelerate(training_corpus, train_arguments, tmp_path):
    launcher = [sys.executable, "-m", "accelerate.commands.launch", "--multi_gpu"]
    launcher += ["--num_processes=2", "--main_process_port=29617", "-m", "fpdetect"]
    command = [*launcher, *train_arguments, "--out", tmp_path / "model"]
    completed = subprocess.run(command, capture_output=True, text=True)
    assert completed.returncode == 0, completed.stderr
    assert completed.stdout.count("dev F1") == 1
    assert json.loads((tmp_path / "model/training.json").read_text())["processes"] == 2
    assert fpdetect.evaluate(training_corpus / "dev.jsonl", model=tmp_path / "model").f1 > 0.9


def test_worse_model_is_not_kept(tiny_model, train_arguments, tmp_path, cli):
    arguments = [*train_arguments, "--base", tiny_model.folder]
    arguments += ["--set=learning_rate=5", "--set=max_steps=4", "--set=max_grad_norm=0"]
    result = cli(*arguments, "--out", "kept")
    assert_cli_success(result)
    assert "made it worse" in result.stdout
    assert np.array_equal(read_weights(tmp_path / "kept"), read_weights(tiny_model.folder))
    result = cli(*arguments, "--out", "replaced", "--set=keep_better=false")
    assert "made it worse" not in result.stdout
    assert not np.array_equal(read_weights(tmp_path / "replaced"), read_weights(tiny_model.folder))


def test_diverged_run_fails_and_saves_no_model(train_arguments, cli):
    overrides = ["--set=learning_rate=1e20", "--set=max_steps=3", "--set=optim=sgd"]
    assert_cli_error(cli(*train_arguments, *overrides, "--out", "model"), "diverged")
    assert not Path("model/config.json").exists()


def test_single_recording_is_held_out_by_time(train_model, training_corpus):
    clips = fpdetect.read_manifest(training_corpus / "dev.jsonl")[:1]
    result = train_model("max_steps=1", train=clips, dev=())
    record = json.loads((result.folder / "training.json").read_text())
    assert [source["events"]["filled_pause"] for source in record["train"] + record["dev"]] == [
        1,
        1,
    ]


@pytest.mark.parametrize(
    ("name", "spans", "override", "cause"),
    [
        ("absent.wav", [(1, 2)], "seed=0", "missing audio"),
        ("train0.wav", [(5, 9)], "seed=0", "past the end"),
        ("train0.wav", [], "seed=0", "no positive example"),
        ("train0.wav", None, "seed=0", "no clip is annotated"),
        ("dev0.wav", [(1, 2)], "seed=0", "in train and dev"),
        ("train0.wav", [(1, 2)], "lerning_rate=1", "did you mean learning_rate"),
        ("train0.wav", [(1, 2)], "per_device_train_batch_size=100000000", "too little memory"),
        pytest.param("train0.wav", [(1, 2)], "seed=" + "[" * 5000, "recursion", id="deep-toml"),
    ],
)
def test_invalid_run_fails_before_writing(
    cli, training_corpus, train_arguments, name, spans, override, cause
):
    if (training_corpus / name).exists():
        shutil.copy(training_corpus / name, "copy.wav")
    record = {"audio": "copy.wav"} if spans is None else make_record("copy.wav", *spans)
    train_arguments[3] = write_jsonl("train.jsonl", [record])
    assert_cli_error(cli(*train_arguments, "--out", "model", "--set", override), cause)
    assert not Path("model").exists()


def test_too_little_disk_space(cli, training_corpus, train_arguments, monkeypatch):
    usage = shutil.disk_usage(training_corpus)._replace(free=1000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    assert_cli_error(cli(*train_arguments, "--out", "model"), "too little disk")


def test_full_disk_during_training_is_one_line(cli, train_arguments, monkeypatch):
    from safetensors import SafetensorError

    def fail_to_save(*_):
        raise SafetensorError("I/O error: No space left on device (os error 28)")

    monkeypatch.setattr("fpdetect.training.trainer.save_file", fail_to_save)
    result = cli(*train_arguments, "--out", "model", "--set", "max_steps=1")
    assert_cli_error(result, "model: cannot be written", "No space left")


def test_run_record_has_no_local_path(train_model, training_corpus):
    values = ["C:\\Users\\ana\\talks", "~/talks", "../talks", "file:///home/ana", "ParlaSpeech"]
    clips = fpdetect.read_manifest(training_corpus / "train.jsonl")
    for clip, value in zip(clips, values, strict=False):
        clip.fields["source"] = value
    record = (train_model("max_steps=1", train=clips).folder / "training.json").read_text()
    assert json.loads(record)["train"][0]["sources"] == ["ParlaSpeech"]
    assert training_corpus.name not in record


@pytest.mark.parametrize(
    "path",
    sorted([*ROOT.glob("recipes/*.toml"), *ROOT.glob("fpdetect/training/*.toml")]),
    ids=lambda path: path.stem,
)
def test_recipe_is_valid(path, tmp_path):
    from fpdetect.training.recipe import read_recipe
    from fpdetect.training.trainer import build_training_arguments

    recipe = read_recipe(path)
    arguments = build_training_arguments(recipe.trainer, tmp_path)
    assert arguments.learning_rate == recipe.trainer["learning_rate"]
