"""What a frame classifier learns: labels, types, sparse labels and a teacher's output."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

import fpdetect
from tests.support import make_record, write_jsonl, write_recording

pytestmark = pytest.mark.torch

FROZEN_SHAPE = ("frozen_layers=2", "head_width=16", "features=window")


def write_typed_manifest(directory, name, clip_count, seed):
    """Write clips with a "low" and a "high" filler. Every third clip's spans have no type."""
    rng = np.random.default_rng(seed)
    records = []
    for index in range(clip_count):
        kinds = rng.permutation(["uh", "um"]).tolist()
        events = [(1.0, 1.4, kinds[0]), (3.0, 3.5, kinds[1])]
        path = directory / f"{name}{index}.wav"
        write_recording(path, events, duration=4.5, seed=seed * 100 + index)
        record = make_record(path, *(event[:2] for event in events))
        for span, kind in zip(record["spans"], kinds, strict=True):
            if index % 3 < 2:
                span["type"] = {"uh": "low", "um": "high"}[kind]
        records.append(record)
    return write_jsonl(directory / f"{name}.jsonl", records)


def test_two_labels_train_together(train_model, training_corpus):
    result = train_model("labels=[]", "max_steps=80")
    rows = fpdetect.evaluate(training_corpus / "dev.jsonl", model=result.folder).rows
    assert all(row["f1"] > 0.85 for row in rows if row["decoding"] != "raw")
    assert {row["label"] for row in rows} == {"filled_pause", "laughter", "all"}


def test_user_types_train_under_one_label(train_model, tmp_path):
    dev = write_typed_manifest(tmp_path, "dev", 2, seed=1)
    result = train_model(train=write_typed_manifest(tmp_path, "train", 6, seed=0), dev=dev)
    detector = fpdetect.load(result.folder)
    for clip in fpdetect.read_manifest(dev):
        expected = [(span.label, span.type) for span in clip.spans]
        assert [(span.label, span.type) for span in detector(clip)] == expected
    assert detector.frames(clip).shape[1] == 1


def test_new_types_keep_the_base_models_probabilities(train_model, tiny_model, training_corpus):
    overrides = ('types=["uh", "um"]', "max_steps=1", "learning_rate=0")
    result = train_model(*overrides, base=tiny_model.folder)
    path = training_corpus / "dev0.wav"
    assert fpdetect.load(result.folder).settings.types == ("uh", "um")
    expected = fpdetect.load(tiny_model.folder).frames(path)
    assert np.allclose(fpdetect.load(result.folder).frames(path), expected, atol=1e-4)


def test_retention_limits_forgetting_on_sparse_labels(train_model, tiny_model, training_corpus):
    """Only the events are labeled, so nothing but retention keeps the background as it was."""
    sparse_clips = []
    for clip in fpdetect.read_manifest(training_corpus / "train.jsonl"):
        span = next(span for span in clip.spans if span.label == "filled_pause")
        sparse_clips.append(replace(clip, spans=(span,), ignore=((0, span.start), (span.end, 6))))
    overrides = ("max_steps=20", "learning_rate=3e-3", "keep_better=false")
    options = {"train": sparse_clips, "base": tiny_model.folder}
    without = train_model(*overrides, "retention_weight=0", out="without", **options)
    retained = train_model(*overrides, "retention_weight=0.1", out="retained", **options)
    assert retained.after.f1 > 0.85
    path = training_corpus / "dev0.wav"
    initial = fpdetect.load(tiny_model.folder).frames(path)

    def measure_drift(result):
        return np.abs(fpdetect.load(result.folder).frames(path) - initial)[initial < 0.5].mean()

    assert measure_drift(retained) < 0.5 * measure_drift(without)


def test_distillation_leaves_out_dev_and_test_recordings(tiny_model, training_corpus, tmp_path):
    corpus = shutil.copytree(
        training_corpus, tmp_path / "c", ignore=shutil.ignore_patterns("model")
    )
    dev_records = (corpus / "dev.jsonl").read_text().splitlines()
    (corpus / "dev.jsonl").write_text(dev_records[0])
    (corpus / "test.jsonl").write_text(dev_records[1])
    student = [
        "max_steps=30",
        "per_device_train_batch_size=8",
        "learning_rate=3e-3",
        "eval_steps=30",
    ]
    result = fpdetect.train(
        corpus / "tiny.toml",
        train=corpus / "train.jsonl",
        out=tmp_path / "model",
        base=tiny_model.folder,
        distil=corpus,
        overrides=[*FROZEN_SHAPE, "max_steps=40", *(f"distil.{item}" for item in student)],
    )
    assert result.teacher.after.f1 > 0.85
    record = json.loads((result.folder / "training.json").read_text())
    counts = {source["name"]: source["lines"] for source in record["train"] + record["dev"]}
    assert counts["train"] + counts["held-out"] == 12
    assert counts["unlabelled"] == 2
    assert str(tmp_path.parent) not in json.dumps(record)
    assert (result.folder / "model.onnx").exists()
    assert fpdetect.evaluate(training_corpus / "dev.jsonl", model=result.folder).f1 > 0.8


def test_compact_base_adapts_to_new_labels(training_corpus, cli):
    """The output layer of the default model has to be replaced, and must be initialized."""
    clips = [
        replace(clip, spans=tuple(replace(span, label=span.label[:3]) for span in clip.spans))
        for clip in fpdetect.read_manifest(training_corpus / "train.jsonl")
    ]
    fpdetect.write_manifest(clips, "train.jsonl")
    overrides = ["max_steps=30", "per_device_train_batch_size=8", "learning_rate=5e-3", "seconds=2"]
    arguments = ["--train", "train.jsonl", "--base", "default", "--out", "model"]
    assert cli("train", *arguments, *(f"--set={item}" for item in overrides)).exit_code == 0
    spans = fpdetect.load("model")(training_corpus / "dev0.wav")
    assert {span.label for span in spans} == {"fil", "lau"}


def test_frozen_layers_run_on_augmented_audio(train_model, tiny_model, training_corpus):
    result = train_model(*FROZEN_SHAPE, "augment=true", base=tiny_model.folder)
    assert result.after.f1 > 0.85
    assert fpdetect.evaluate(training_corpus / "dev.jsonl", model=result.folder).f1 > 0.85
