"""Write `fixtures/` with release 0.1.0. The fixtures are a record: do not regenerate them.

git worktree add ../released 524769d
python -m tests.compatibility.generate_fixtures ../released
"""

import importlib
import json
import os
import shutil
import sqlite3
import sys
import tempfile
from pathlib import Path

from tests.compatibility import inputs
from tests.compatibility.inputs import DIRECTORY_PLACEHOLDER, FIXTURES, MODELS
from tests.support import TINY_RECIPE, TONE_MODEL, make_record, write_jsonl, write_training_corpus

SMALL_TRAINER = ["per_device_train_batch_size=16", "eval_steps=0.5", "bf16=false", "augment=false"]


def write_json(path, record):
    path.write_text(json.dumps(record, indent=1) + "\n", encoding="utf-8")


def copy_text(source, target):
    """Copy a text file, with the working directory replaced by the placeholder."""
    target.parent.mkdir(parents=True, exist_ok=True)
    text = source.read_text("utf-8").replace(str(Path.cwd()), DIRECTORY_PLACEHOLDER)
    target.write_text(text, encoding="utf-8")


def generate_manifest(fpdetect):
    """A manifest with every documented field."""
    records = [
        make_record(
            "corpus/a.wav",
            {"start": 1.0, "end": 1.4, "score": 0.9, "speaker": "Čeh", "text": "eee"},
            (2.5, 2.8, "laughter"),
            duration=7.0,
            ignore=[[5.0, 6.0]],
            words=[{"start": 0.2, "end": 0.9, "text": "žaba", "speaker": "Čeh"}],
            turns=[{"start": 0.0, "end": 7.0, "speaker": "Čeh"}],
            speakers={"Čeh": {"gender": "F"}},
            language="sl",
        ),
        make_record("corpus/b.wav", (3.0, 3.5), start=2.0, end=6.0, channel=1, speaker="s2"),
        make_record("corpus/c.wav", filled_pause=False, sampling_probability=0.5, topic="news"),
        {"audio": "corpus/d.wav", "text": "not annotated"},
    ]
    clips = fpdetect.read_manifest(write_jsonl("source.jsonl", records))
    fpdetect.write_manifest(clips, "manifest.jsonl")
    copy_text(Path("manifest.jsonl"), FIXTURES / "manifest.jsonl")


def generate_unfinished_run(fpdetect):
    """A run in which one recording failed, as an SQL dump."""
    Path("corpus/b.wav").rename("b.wav")
    Path("corpus/b.wav").write_text("not audio")
    fpdetect.detect("corpus", "run.jsonl", model=TONE_MODEL, jobs=1)
    Path("b.wav").replace("corpus/b.wav")
    directory = Path("run.jsonl.unfinished")
    database = sqlite3.connect(directory / "results.sqlite")
    (version,) = database.execute("PRAGMA user_version").fetchone()
    statements = [*database.iterdump(), f"PRAGMA user_version = {version};"]
    Path("results.sql").write_text("\n".join(statements) + "\n")
    copy_text(Path("results.sql"), FIXTURES / "unfinished" / "results.sql")
    copy_text(directory / "failed.txt", FIXTURES / "unfinished" / "failed.txt")


def generate_decisions(fpdetect):
    """Decisions as the page downloads them, without and with gold, and the corrected manifests."""
    collect_items = importlib.import_module("fpdetect.listening.items").collect
    fpdetect.detect("corpus", "predicted.jsonl", model=TONE_MODEL, jobs=1)
    gold = [
        make_record("corpus/a.wav", (1.0, 1.4), (6.0, 6.3), duration=7.0),
        make_record("corpus/b.wav", (3.0, 3.5), duration=7.0),
    ]
    write_jsonl("gold.jsonl", gold)
    choices = [{"verdict": "accept"}, {"verdict": "reject", "cause": "nasal"}]
    gold_error = {"verdict": "reject", "cause": "gold error"}
    cases = {"events": (None, choices), "gold": ("gold.jsonl", [*choices, gold_error])}
    for name, (gold_path, verdicts) in cases.items():
        items = collect_items("predicted.jsonl", gold_path).items
        decisions = [
            {"id": item.id, "recording": item.recording, "channel": None}
            | {"start": item.span.start, "end": item.span.end, "label": item.span.label}
            | {"kind": item.kind, **verdict}
            for item, verdict in zip(items, verdicts, strict=False)
        ]
        path = Path(f"decisions-{name}.json")
        header = {"format": "fpdetect-review", "version": 1, "gold": bool(gold_path)}
        write_json(path, header | {"decisions": decisions})
        corrected = fpdetect.apply_decisions("predicted.jsonl", path, gold_path)
        fpdetect.write_manifest(corrected.clips, f"corrected-{name}.jsonl")
    for pattern in "predicted.jsonl", "gold.jsonl", "decisions-*", "corrected-*":
        for path in Path().glob(pattern):
            copy_text(path, FIXTURES / "review" / path.name)


def generate_sample(fpdetect):
    """The text files of a prefilled test set."""
    fpdetect.sample(fpdetect.read_manifest("predicted.jsonl"), 2, "sample", prefill=True)
    for path in Path("sample").iterdir():
        if path.suffix != ".wav":
            copy_text(path, FIXTURES / "sample" / path.name)


def generate_models(fpdetect, recipes):
    """A trained model of each kind, and its output on the first dev recording."""
    frame_data = {}
    utterance_data = {}
    for name, clip_count, seed in ("train", 12, 0), ("dev", 4, 1):
        frame_data[name] = write_training_corpus(Path.cwd(), name, clip_count, seed)
        utterance_data[name] = inputs.write_utterances(frame_data[name], f"{name}-words.jsonl")
    Path("tiny.toml").write_text(TINY_RECIPE)
    Path("base.toml").write_text("[data]" + TINY_RECIPE.partition("[data]")[2])

    def train_model(name, recipe, data, *overrides):
        fpdetect.train(recipe, out=Path(name), overrides=overrides, **data)

    sizes = {"hidden_size": 16, "output_hidden_size": 16, "intermediate_size": 16}
    sizes |= {"num_hidden_layers": 1, "num_attention_heads": 1}
    size_overrides = [f"model.config.{key}={value}" for key, value in sizes.items()]
    train_model("standard", "tiny.toml", frame_data, *size_overrides)
    inputs.cache_backbone(Path("hub"), Path("standard"))
    base = f"base={inputs.BACKBONE_REPOSITORY}@{inputs.BACKBONE_REVISION}"
    train_model("head-only", "base.toml", frame_data, base, "frozen_layers=1", "head_width=8")
    compact = ["kind=compact", "model.config.width=16", "model.config.dilations=[1, 2]"]
    train_model("compact", "base.toml", frame_data, *compact)
    head = [*SMALL_TRAINER, "max_steps=40", "model.config.width=8", "learning_rate=1e-2"]
    channels = "model.config.channels=[2, 4, 4, 4]"
    train_model("cnn", recipes / "cnn.toml", utterance_data, *head, channels)
    embedding = "model.config.embedding_size=4"
    train_model("text", recipes / "word-temporal-rnn.toml", utterance_data, *head, embedding)
    fpdetect.fuse("cnn", "text", utterance_data["dev"], "fusion")

    outputs = {}
    for name in "standard", "head-only", "compact":
        frames = fpdetect.load(name).frames("dev0.wav")
        outputs[name] = [round(float(value), 4) for value in frames[::5, 0]]
    for name in "cnn", "text", "fusion":
        classifier = fpdetect.load_classifier(name)
        clips = fpdetect.read_manifest(utterance_data["dev"])[:5]
        outputs[name] = [round(classifier(clip), 4) for clip in clips]
    for name in outputs:
        shutil.copytree(name, MODELS / name)
    lines = [f"{json.dumps(name)}: {json.dumps(values)}" for name, values in outputs.items()]
    (MODELS / "outputs.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


def main():
    checkout = Path(sys.argv[1]).resolve()
    sys.path.insert(0, str(checkout))
    with tempfile.TemporaryDirectory() as directory:
        os.chdir(directory)
        os.environ["HF_HUB_CACHE"] = f"{directory}/hub"
        os.environ["HF_HUB_OFFLINE"] = "1"
        os.environ["FPDETECT_CACHE"] = f"{directory}/cache"
        fpdetect = importlib.import_module("fpdetect")
        assert Path(fpdetect.__file__).is_relative_to(checkout)
        inputs.write_corpus(Path.cwd())
        generate_manifest(fpdetect)
        generate_unfinished_run(fpdetect)
        generate_decisions(fpdetect)
        generate_sample(fpdetect)
        generate_models(fpdetect, checkout / "recipes")


if __name__ == "__main__":
    main()
