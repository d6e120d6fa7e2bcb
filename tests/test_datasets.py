"""`datasets` datasets and Parquet files, in and out."""

import datetime
import json
from pathlib import Path

import pytest

import fpdetect
from fpdetect.corpus.clip_sets import read_clip_set, read_clip_sets
from fpdetect.corpus.records import iterate_records
from tests.support import (
    DEFAULT_EVENTS,
    SAMPLE_RATE,
    TONE_MODEL,
    assert_cli_error,
    assert_cli_success,
    assert_spans_close,
    get_span_times,
    make_record,
    read_jsonl,
    synthesize_audio,
    write_jsonl,
    write_recording,
)

pytestmark = pytest.mark.torch  # `datasets` and pyarrow come with the train extra
SPANS = [{"start": start, "end": end} for start, end in DEFAULT_EVENTS]


def make_cell(directory, name, seed=0):
    return {"bytes": write_recording(directory / name, seed=seed).read_bytes(), "path": name}


@pytest.fixture
def dataset(tmp_path):
    """Three annotated rows whose `Audio` feature would need torchcodec to decode."""
    import datasets

    cells = [make_cell(tmp_path / "source", f"{seed}.flac", seed) for seed in range(3)]
    rows = datasets.Dataset.from_dict(
        {"audio": cells, "spans": [SPANS] * 3, "speaker_id": [1, 2, 2]}
    )
    return rows.cast_column("audio", datasets.Audio())


def write_parlaspeech(path):
    import pyarrow
    import pyarrow.parquet

    row = {
        "id": "u1_0-8",
        "audio": make_cell(Path("source"), "video/video_10.0-16.0.flac", len(path)),
        "audio_length": 6.0,
        "text": "A zašto?",
        "date": datetime.date(2020, 1, 15),
        "words": [{"time_s": 3.0, "time_e": 3.5, "char_s": 2, "char_e": 7}],
        "filled_pauses": [{"time_s": 1.0, "time_e": 1.4, "words_idx": 0}],
        "speaker_info": {"Speaker_ID": "HorvatAna", "Speaker_gender": "F"},
    }
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist([row]), path)
    return path


def test_evaluate_stats_and_tune_take_a_dataset(dataset, tmp_path):
    assert fpdetect.evaluate(dataset, model=TONE_MODEL).f1 == 1
    rows = fpdetect.stats(dataset.select([2, 1]), by="speaker")
    assert [(row["speaker"], row["count"], row["per_minute"]) for row in rows] == [("2", 6, 30)]
    fpdetect.tune(dataset, tmp_path / "tuned", TONE_MODEL)
    assert fpdetect.evaluate(dataset, model=tmp_path / "tuned").f1 == 1


@pytest.mark.parametrize("is_iterable", [False, True])
def test_detect_takes_a_dataset(dataset, tmp_path, is_iterable):
    source = dataset.to_iterable_dataset() if is_iterable else dataset
    fpdetect.detect(source, tmp_path / "out.jsonl", model=TONE_MODEL, jobs=1)
    clips = fpdetect.read_manifest(tmp_path / "out.jsonl")
    assert [clip.speaker for clip in clips] == ["1", "2", "2"]
    assert fpdetect.evaluate(dataset, clips).f1 == 1


def test_train_takes_datasets(training_corpus, tmp_path):
    import datasets

    def build_dataset(name):
        records = read_jsonl(training_corpus / f"{name}.jsonl")
        for record in records:
            record["audio"] = {"bytes": (training_corpus / record["audio"]).read_bytes()}
        return datasets.Dataset.from_list(records)

    sets = {name: build_dataset(name) for name in ("train", "dev")}
    overrides = ["trainer.max_steps=2", "trainer.eval_steps=2"]
    fpdetect.train(training_corpus / "tiny.toml", out=tmp_path / "m", overrides=overrides, **sets)
    assert fpdetect.load(tmp_path / "m").settings.labels == ("filled_pause",)


def test_iterable_dataset_is_read_lazily():
    import datasets

    def generate_rows():
        yield {"sound": {"array": synthesize_audio(), "sampling_rate": SAMPLE_RATE}}
        raise AssertionError("the second row was read")

    clip = next(iterate_records(datasets.IterableDataset.from_generator(generate_rows)))
    assert_spans_close(fpdetect.load(TONE_MODEL)(clip), DEFAULT_EVENTS)


def test_parlaspeech_columns_are_translated(cli):
    (clip,) = read_clip_set(write_parlaspeech("hr.parquet")).clips
    assert (clip.duration, clip.speaker, clip.fields["gender"]) == (6, "HorvatAna", "F")
    assert [word[:3] for word in clip.words] == [(3, 3.5, "zašto")]
    assert get_span_times(clip.spans) == [(1, 1.4)]


def test_commands_take_parquet_and_copy_no_label(cli):
    path = write_parlaspeech("hr.parquet")
    assert_cli_success(cli("detect", path, "--model", TONE_MODEL, "--jobs", 1, "--out", "p.jsonl"))
    (record,) = read_jsonl(Path("p.jsonl"))
    assert_spans_close(record["spans"], DEFAULT_EVENTS)
    assert (record["id"], record["date"]) == ("u1_0-8", "2020-01-15")
    assert "filled_pauses" not in record
    report = json.loads(cli("evaluate", path, "--pred", "p.jsonl", "--json").stdout)
    assert (report["tp"], report["fp"]) == (1, 2)


def test_shards_of_a_split_are_one_set(cli):
    names = ["train-00000-of-00002.parquet", "train-00001-of-00002.parquet", "test.parquet"]
    clip_sets = read_clip_sets([write_parlaspeech(name) for name in names])
    assert [(clip_set.name, len(clip_set.clips)) for clip_set in clip_sets] == [
        ("train", 2),
        ("test.parquet", 1),
    ]
    assert_cli_error(cli("stats", "."), "the splits test, train")
    Path("test.parquet").unlink()
    assert len(read_clip_set(".").clips) == 2


@pytest.mark.parametrize(("start", "end", "expected"), [(100, 106, None), (2, 5, 2)])
def test_start_and_end_narrow_only_a_longer_recording(tmp_path, start, end, expected):
    import datasets

    row = {"audio": make_cell(tmp_path, "a.wav"), "start": start, "end": end}
    assert read_clip_set(datasets.Dataset.from_list([row])).clips[0].start == expected


def test_invalid_datasets_are_named(dataset, cli):
    import datasets

    with pytest.raises(fpdetect.FpdetectError, match="one split, got a dict of train"):
        read_clip_set(datasets.DatasetDict(train=dataset))
    with pytest.raises(fpdetect.FpdetectError, match="row 0: expected one audio column"):
        read_clip_set(dataset.remove_columns("audio"))
    Path("a.parquet").write_text("not Parquet")
    assert_cli_error(cli("stats", "a.parquet"), "a.parquet")


def test_load_dataset_gives_frame_labels_and_reads_back(tmp_path):
    write_recording(tmp_path / "a.wav")
    annotated = make_record("a.wav", (1.0, 1.1), start=0.9, end=1.9, ignore=[[1.5, 9]], age=3)
    path = write_jsonl(tmp_path / "m.jsonl", [annotated, {"audio": "b.wav"}])
    dataset = fpdetect.load_dataset(path)
    (row,) = dataset
    assert row["labels"] == [0] * 5 + [1] * 5 + [0] * 20 + [-100] * 19
    original = fpdetect.read_manifest(path)[0]
    (clip,) = read_clip_set(dataset).clips
    assert (clip.spans, clip.ignore, clip.time_range) == (original.spans, ((1.5, 9),), (0.9, 1.9))
    assert clip.fields == {"age": "3"}


def test_load_dataset_cuts_long_recordings_outside_spans(tmp_path):
    events = [(start, start + 0.6) for start in range(1, 30, 2)]
    write_recording(tmp_path / "a.wav", events, duration=31)
    path = write_jsonl(tmp_path / "m.jsonl", [make_record("a.wav", *events)])
    rows = list(fpdetect.load_dataset(path, chunk_seconds=6))
    assert [row["start"] for row in rows] + [31] == [0] + [row["end"] for row in rows]
    assert max(row["end"] - row["start"] for row in rows) <= 6
    assert get_span_times(span for row in rows for span in row["spans"]) == events
    assert sum(row["labels"].count(1) for row in rows) == 30 * len(events)
