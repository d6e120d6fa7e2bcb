"""Each script in examples/ runs and produces what its docstring describes."""

import json
import runpy
import shutil
import sys

import pytest

import fpdetect
from tests.compatibility.annotation_files import write_textgrid
from tests.compatibility.inputs import MODELS
from tests.support import (
    DEFAULT_EVENTS,
    ROOT,
    TONE_MODEL,
    assert_spans_close,
    make_record,
    read_jsonl,
    write_jsonl,
    write_recording,
)


@pytest.fixture
def run_example(tmp_path, monkeypatch, capsys):
    """A function that runs a script in this process and returns its standard output."""
    monkeypatch.chdir(tmp_path)

    def run_script(name, *args):
        path = str(ROOT / "examples" / name)
        monkeypatch.setattr(sys, "argv", [path, *map(str, args)])
        capsys.readouterr()
        runpy.run_path(path, run_name="__main__")
        return capsys.readouterr().out

    return run_script


def test_cross_lingual_writes_a_table(run_example, tmp_path):
    write_jsonl("sl.jsonl", [make_record(write_recording("a.wav"), *DEFAULT_EVENTS[:2])])
    run_example("cross_lingual.py", "sl.jsonl", "--model", TONE_MODEL)
    table = (tmp_path / "table.md").read_text("utf-8").replace(" ", "")
    assert "|sl|post-processed|2|1|0|" in table


@pytest.mark.phonetics
def test_corpus_study_groups_by_subdirectory(run_example, tmp_path):
    write_recording("corpus/ana/talk.wav")
    write_recording("corpus/bo/talk.wav", DEFAULT_EVENTS[:2], seed=1)
    stdout = run_example("corpus_study.py", "corpus", "--model", TONE_MODEL)
    assert stdout == "ana: 3 in 0.1 min\nbo: 2 in 0.1 min\n"
    assert len((tmp_path / "study/formants.csv").read_text("utf-8").splitlines()) == 1 + 5
    assert (tmp_path / "study/rates.png").is_file()


@pytest.mark.torch
def test_dataset_map_adds_a_column(run_example, tmp_path, monkeypatch):
    import datasets
    import pyarrow.parquet

    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    cells = [
        {"bytes": write_recording("a.flac", events).read_bytes(), "path": "a.flac"}
        for events in ([], DEFAULT_EVENTS)
    ]
    datasets.Dataset.from_dict({"audio": cells}).to_parquet("in.parquet")
    run_example("dataset_map.py", "in.parquet", "out.parquet", "--model", TONE_MODEL)
    column = pyarrow.parquet.read_table("out.parquet")["filled_pauses"].to_pylist()
    assert column[0] == []
    assert_spans_close(column[1], DEFAULT_EVENTS)


@pytest.mark.torch
def test_new_language_trains_from_annotation_files(run_example, training_corpus, tmp_path):
    corpus = tmp_path / "corpus"
    corpus.mkdir()
    for record in read_jsonl(training_corpus / "train.jsonl"):
        shutil.copy(training_corpus / record["audio"], corpus)
        spans = [span for span in record["spans"] if span["label"] == "filled_pause"]
        tiers = {"fillers": [(span["start"], span["end"], "uh") for span in spans]}
        write_textgrid((corpus / record["audio"]).with_suffix(".TextGrid"), tiers, duration=6.0)
    stdout = run_example("new_language.py", "corpus", "--recipe", training_corpus / "tiny.toml")
    assert "12 files" in stdout
    assert "my-model" in stdout
    assert fpdetect.evaluate(training_corpus / "dev.jsonl", model=tmp_path / "my-model").f1 > 0.8


@pytest.mark.torch
def test_own_trainer_learns_from_random_weights(run_example, training_corpus, tmp_path):
    import torch
    from transformers import Wav2Vec2BertConfig, Wav2Vec2BertModel

    torch.manual_seed(0)
    config = json.loads((MODELS / "standard" / "config.json").read_text())
    Wav2Vec2BertModel(Wav2Vec2BertConfig.from_dict(config)).save_pretrained("untrained")
    shutil.copy(MODELS / "standard" / "preprocessor_config.json", "untrained")

    def train_and_score(step_count, learning_rate):
        stdout = run_example(
            "own_trainer.py",
            training_corpus / "train.jsonl",
            training_corpus / "dev.jsonl",
            "--model=untrained",
            f"--steps={step_count}",
            f"--learning-rate={learning_rate}",
        )
        return float(stdout.split()[-1])

    assert train_and_score(step_count=1, learning_rate=0) < 0.3
    assert train_and_score(step_count=30, learning_rate=0.02) > 0.7
