"""Files that 0.1.0 wrote, from `generate_fixtures.py`, still open with all their content."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import fpdetect
from tests.compatibility import inputs
from tests.compatibility.inputs import CORPUS_EVENTS, DIRECTORY_PLACEHOLDER, FIXTURES, MODELS
from tests.support import (
    assert_cli_error,
    assert_spans_close,
    get_span_times,
    read_jsonl,
    write_recording,
    write_training_corpus,
)

OUTPUTS = json.loads((MODELS / "outputs.json").read_text())


@pytest.fixture(autouse=True)
def enter_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def restore_fixture(source, directory=Path()):
    """Copy a text fixture into `directory`, with its absolute paths under the working directory."""
    text = source.read_text("utf-8").replace(DIRECTORY_PLACEHOLDER, Path.cwd().as_posix())
    directory.mkdir(exist_ok=True)
    (directory / source.name).write_text(text, encoding="utf-8")
    return directory / source.name


def test_manifest_round_trips_with_every_field():
    inputs.write_corpus(Path.cwd())
    path = restore_fixture(FIXTURES / "manifest.jsonl")
    clips = fpdetect.read_manifest(path)
    assert clips[0].fields["words"] == [
        {"start": 0.2, "end": 0.9, "text": "žaba", "speaker": "Čeh"}
    ]
    assert clips[2].fields["filled_pause"] is False
    assert (clips[2].spans, clips[3].spans) == ((), None)
    fpdetect.write_manifest(clips, "copy.jsonl")
    assert read_jsonl(Path("copy.jsonl")) == read_jsonl(path)


def test_unfinished_run_is_completed(run):
    """The recordings have new timestamps here, so by the run's own rule each is detected again."""
    inputs.write_corpus(Path.cwd())
    run_directory = Path("run.jsonl.unfinished")
    restore_fixture(FIXTURES / "unfinished" / "failed.txt", run_directory)
    script = restore_fixture(FIXTURES / "unfinished" / "results.sql").read_text("utf-8")
    with closing(sqlite3.connect(run_directory / "results.sqlite")) as database:
        database.executescript(script)
    run("fpdetect detect corpus --out run.jsonl")
    records = read_jsonl(Path("run.jsonl"))
    assert [len(record["spans"]) for record in records] == list(map(len, CORPUS_EVENTS.values()))
    assert not run_directory.exists()


@pytest.mark.parametrize(("name", "option"), [("events", ""), ("gold", "--gold gold.jsonl")])
def test_decisions_give_the_same_spans(run, name, option):
    inputs.write_corpus(Path.cwd())
    for source in (FIXTURES / "review").iterdir():
        restore_fixture(source)
    shutil.copy(f"decisions-{name}.json", "decisions.json")
    run(f"fpdetect review predicted.jsonl --decisions decisions.json --out new.jsonl {option}")
    expected = read_jsonl(Path(f"corrected-{name}.jsonl"))
    assert [(record["audio"], get_span_times(record["spans"])) for record in expected] == [
        (record["audio"], get_span_times(record["spans"]))
        for record in read_jsonl(Path("new.jsonl"))
    ]


def test_annotated_sample_keeps_its_spans_and_sampling_probability():
    for source in (FIXTURES / "sample").iterdir():
        path = restore_fixture(source, Path("sample"))
        path.write_bytes(path.read_bytes().replace(b">todo<", b">done<"))
    expected = sorted(read_jsonl(Path("sample/detections.jsonl")), key=lambda row: row["audio"])
    for record in expected:
        write_recording(Path("sample", record["audio"]), [], record["duration"])
    clips = fpdetect.prepare("sample").clips
    assert [clip.fields["sampling_probability"] for clip in clips] == [0.5, 0.5]
    assert_spans_close(
        [span for clip in clips for span in clip.spans],
        [span for record in expected for span in record["spans"]],
        tolerance=0.001,
    )


@pytest.mark.parametrize(
    ("name", "tolerance"),
    [
        ("compact", 0.05),  # 8-bit arithmetic differs between CPUs.
        pytest.param("standard", 0.05, marks=pytest.mark.torch),  # Some CPUs run it in bf16.
        pytest.param("head-only", 0.05, marks=pytest.mark.torch),
    ],
)
def test_frame_model_gives_the_same_probabilities(name, tolerance, tmp_path, monkeypatch):
    inputs.cache_backbone(tmp_path / "hub", MODELS / "standard")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    write_training_corpus(tmp_path, "dev", 1, seed=1)
    frames = fpdetect.load(MODELS / name, device="cpu").frames("dev0.wav")
    assert max(OUTPUTS[name]) - min(OUTPUTS[name]) > 10 * tolerance
    assert frames[::5, 0] == pytest.approx(OUTPUTS[name], abs=tolerance)


@pytest.mark.torch
@pytest.mark.parametrize("name", ["cnn", "text", "fusion"])
def test_head_gives_the_same_probabilities(name, tmp_path):
    manifest = inputs.write_utterances(write_training_corpus(tmp_path, "dev", 1, seed=1), "u.jsonl")
    classifier = fpdetect.load_classifier(MODELS / name, device="cpu")
    probabilities = [classifier(clip) for clip in fpdetect.read_manifest(manifest)]
    assert max(OUTPUTS[name]) - min(OUTPUTS[name]) > 0.02
    assert probabilities == pytest.approx(OUTPUTS[name], abs=0.002)


def test_model_of_a_later_format_is_refused(cli):
    shutil.copytree(MODELS / "compact", "model")
    settings = json.loads(Path("model/fpdetect.json").read_text())
    assert settings["format_version"] == 1
    Path("model/fpdetect.json").write_text(json.dumps(settings | {"format_version": 999}))
    result = cli("detect", write_recording("a.wav"), "--model", "model")
    assert_cli_error(result, "fpdetect.json", "999", "upgrade")
