"""One command's output as the next one's input: labels and predictions never mix.

In each recording the person labels one event that the model misses, and leaves out one that it
detects. The true score is 2 hits, 1 false alarm and 1 miss, so a leak either way changes it.
"""

import json
from pathlib import Path

import pytest

from tests.annotation_files import mark_done, write_eaf, write_textgrid
from tests.support import (
    TONE_MODEL,
    TYPED_TONE_MODEL,
    assert_cli_error,
    assert_cli_success,
    assert_spans_close,
    get_span_times,
    make_record,
    read_jsonl,
    write_jsonl,
    write_recording,
)
from tests.support.review import answer_from_references, read_page_data

DETECTED = [(1.0, 1.4), (2.5, 2.8), (4.2, 4.7)]
LABELED = [(1.0, 1.4), (2.5, 2.8), (6.0, 6.4)]
SPEAKERS = ("ana", "bo", "cy")
MODEL = ("--model", TONE_MODEL, "--jobs", 1)


@pytest.fixture
def run(cli):
    """Return a function that runs a command successfully and returns its standard output."""
    return lambda *args: assert_cli_success(cli(*args)).stdout


def write_corpus(suffix=".eaf", duration=8):
    tiers = {"fillers": [(*interval, "uh") for interval in LABELED], "text": [(0, 8, "so we went")]}
    for seed, speaker in enumerate(SPEAKERS):
        write_recording(f"corpus/{speaker}.wav", DETECTED, duration, seed=seed)
        if suffix == ".eaf":
            write_eaf(f"corpus/{speaker}.eaf", tiers, participants={"text": speaker})
        else:
            write_textgrid(f"corpus/{speaker}.TextGrid", tiers, end=duration)


def get_counts(run, *args):
    report = json.loads(run("evaluate", *args, "--json"))
    return report["tp"], report["fp"], report["fn"]


def get_rate(run, *args):
    (row,) = json.loads(run("stats", *args, "--json"))
    return row["count"], row["per_minute"]


def test_prepare_split_detect_evaluate(run):
    write_corpus()
    run("prepare", "corpus", "--tier", "fillers", "--out", "all.jsonl")
    run("split", "all.jsonl")
    run("detect", "test.jsonl", *MODEL, "--out", "predicted.jsonl")
    (record,) = read_jsonl(Path("predicted.jsonl"))
    assert_spans_close(record["spans"], DETECTED)
    assert not any("text" in span for span in record["spans"])
    assert get_counts(run, "test.jsonl", "--pred", "predicted.jsonl") == (2, 1, 1)
    assert get_counts(run, "test.jsonl", *MODEL) == (2, 1, 1)
    assert get_span_times(read_jsonl(Path("test.jsonl"))[0]["spans"]) == LABELED


def test_detect_copies_no_utterance_label_or_ignore(run):
    write_recording("silent.wav", [])
    record = make_record("silent.wav", (1, 2), filled_pause=True, ignore=[[3, 4]])
    run("detect", write_jsonl("gold.jsonl", [record]), *MODEL, "--out", "predicted.jsonl")
    (predicted,) = read_jsonl(Path("predicted.jsonl"))
    assert predicted == {"audio": "silent.wav", "duration": 6, "spans": []}
    args = ("gold.jsonl", "--pred", "predicted.jsonl", "--rule", "utterance")
    assert get_counts(run, *args) == (0, 0, 1)


@pytest.mark.parametrize("suffix", [".eaf", ".TextGrid"])
def test_add_tier_changes_no_label(run, suffix):
    write_corpus(suffix)
    selections = [("--tier", "fillers"), ("--label", "uh"), ("--tier", "fill*")]
    before = [run("prepare", "corpus", *selection) for selection in selections]
    run("detect", "corpus", "--add-tier", "fillers-auto", "--model", TYPED_TONE_MODEL, "--jobs", 1)
    assert [run("prepare", "corpus", *selection) for selection in selections] == before
    args = ("corpus", "--tier", "fillers", "--pred", "corpus", "--pred-tier", "fillers-auto")
    assert get_counts(run, *args) == (6, 3, 3)


@pytest.mark.parametrize("suffix", [".eaf", ".TextGrid"])
def test_add_tier_does_not_extend_the_annotated_time(run, suffix):
    write_recording("a.wav", [*DETECTED, (100, 100.4), (135, 135.4)], 140, sample_rate=8000)
    tiers = {"fillers": [(*interval, "uh") for interval in LABELED], "text": [(0, 8, "so")]}
    path = (
        write_eaf("a.eaf", tiers) if suffix == ".eaf" else write_textgrid(f"a{suffix}", tiers, 140)
    )
    run("detect", path, "--add-tier", "detected", *MODEL)
    args = (path, "--tier", "fillers")
    assert get_counts(run, *args, "--pred", path, "--pred-tier", "detected") == (2, 1, 1)
    assert get_rate(run, *args) == (3, 22.5)
    assert get_rate(run, path, "--tier", "detected") == (5, pytest.approx(5 / 140 * 60, abs=1e-3))


def test_default_tier_after_add_tier_is_the_labels_but_never_a_transcript(run, cli):
    for name, text in (("labels", "uh"), ("transcript", "so we went")):
        write_recording(f"{name}.wav", DETECTED, 8)
        write_eaf(f"{name}.eaf", {"tier": [(*interval, text) for interval in LABELED]})
    run("detect", "labels.eaf", "transcript.eaf", "--add-tier", "detected", *MODEL)
    assert get_counts(run, "labels.eaf", *MODEL) == (2, 1, 1)
    assert_cli_error(cli("stats", "transcript.eaf"), "--tier", "'detected' (3")


def test_detect_review_labels_only_what_was_checked(run):
    write_corpus()
    run("detect", "corpus", *MODEL, "--out", "predicted.jsonl")
    run("review", "predicted.jsonl")
    page = read_page_data()
    references = {excerpt["recording"]: LABELED for excerpt in page["excerpts"]}
    decisions = ("--decisions", answer_from_references(page, references, excerpt_count=1))
    run("review", "predicted.jsonl", *decisions, "--for-training", "--out", "labels.jsonl")
    (record,) = read_jsonl(Path("labels.jsonl"))
    assert 0 < len(record["spans"]) < len(DETECTED)
    assert_spans_close(record["spans"], LABELED[: len(record["spans"])])

    run("review", "predicted.jsonl", *decisions, "--out", "corrected.jsonl")
    run("detect", "corrected.jsonl", *MODEL, "--out", "again.jsonl")
    assert read_jsonl(Path("again.jsonl")) == read_jsonl(Path("predicted.jsonl"))


@pytest.mark.parametrize("file_format", ["eaf", "textgrid", "exb"])
def test_file_that_detect_wrote_is_whole(run, file_format):
    write_recording("audio/a.wav", DETECTED[:2], 150, sample_rate=8000)
    run("detect", "audio", *MODEL, "--format", file_format)
    assert get_rate(run, "audio") == (2, 0.8)


def test_detections_beside_annotations_do_not_become_labels(run, cli):
    write_recording("corpus/a.wav", DETECTED, 8)
    write_recording("corpus/b.wav", DETECTED, 8, seed=1)
    write_textgrid("corpus/a.TextGrid", {"fillers": [(*times, "uh") for times in LABELED]}, 8)
    run("detect", "corpus", *MODEL, "--format", "eaf")
    result = assert_cli_success(cli("prepare", "corpus"))
    assert [get_span_times(record["spans"]) for record in read_jsonl(result.stdout)] == [LABELED]
    assert "2 files with only a model's detections" in result.stderr


def test_labels_and_predictions_are_not_counted_together(run, cli):
    write_corpus()
    run("prepare", "corpus", "--tier", "fillers", "--out", "all.jsonl")
    run("detect", "all.jsonl", *MODEL, "--out", "predicted.jsonl")
    assert_cli_error(cli("stats", "all.jsonl", "predicted.jsonl"), "two different annotations")


@pytest.mark.parametrize("prefill", [(), ("--prefill",)])
def test_prepare_sample_prepare_evaluate(run, prefill):
    write_corpus()
    run("prepare", "corpus", "--tier", "fillers", "--out", "all.jsonl")
    run("sample", "all.jsonl", "-n", 3, "--out", "s", *MODEL, *prefill)
    for record in read_jsonl(Path("s.key.jsonl")):
        assert_spans_close(record["spans"], DETECTED)
    assert [record["spans"] for record in read_jsonl(run("prepare", "s"))] == [None] * 3
    mark_done("s")
    run("prepare", "s", "--out", "annotated.jsonl")
    expected = (9, 0, 0) if prefill else (0, 9, 0)
    assert get_counts(run, "annotated.jsonl", "--pred", "s.key.jsonl") == expected
    run("split", "annotated.jsonl")
    records = [read_jsonl(Path(f"{name}.jsonl"))[0] for name in ("train", "dev", "test")]
    assert sorted(record["speaker"] for record in records) == list(SPEAKERS)


@pytest.mark.parametrize(
    "command",
    [
        ("evaluate", "all.jsonl", *MODEL, "--errors"),
        ("stats", "all.jsonl", "--out"),
        ("review", "all.jsonl", "--out"),
        ("detect", "all.jsonl", *MODEL, "--out"),
        ("convert", "all.jsonl", "--out"),
    ],
    ids=lambda command: command[0],
)
def test_no_command_replaces_the_manifest_that_it_reads(run, cli, command):
    write_corpus()
    run("prepare", "corpus", "--tier", "fillers", "--out", "all.jsonl")
    original = Path("all.jsonl").read_bytes()
    assert_cli_error(cli(*command, "all.jsonl", "--overwrite"), "all.jsonl")
    assert Path("all.jsonl").read_bytes() == original
