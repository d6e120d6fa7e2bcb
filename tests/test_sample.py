"""`sample`, and the segmentation of long clips."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile

import fpdetect
from fpdetect import Clip, Span
from fpdetect.corpus.segmentation import segment_at_pauses, split_clip
from tests.annotation_files import mark_done
from tests.support import (
    SAMPLE_RATE,
    assert_cli_error,
    assert_cli_success,
    make_record,
    read_example_audio,
    read_jsonl,
    write_jsonl,
    write_recording,
)


def write_corpus(detected_count, clip_count=40):
    """Write overlapping clips of one recording. The first `detected_count` have a span."""
    write_recording("interview.wav", duration=8)
    records = [
        make_record(
            "interview.wav",
            *[(3, 3.5)] * (index < detected_count),
            start=0.02 * index,
            end=7,
            speaker=["Marta", "Nikola"][index % 2],
            gender="FM"[index % 2],
            filled_pause=index < detected_count,
            predicted=True,
        )
        for index in range(clip_count)
    ]
    return write_jsonl("corpus.jsonl", records)


def test_sample_is_balanced_and_weights_give_corpus_figures(cli):
    write_corpus(4)
    assert_cli_error(cli("sample", "corpus.jsonl", "-n", 12, "--out", "s"), "a sample can have 8")
    assert_cli_success(cli("sample", "corpus.jsonl", "-n", 8, "--out", "s", "--prefill"))
    key = fpdetect.read_manifest("s.key.jsonl")
    strata = sorted((clip.fields["gender"], len(clip.spans)) for clip in key)
    assert strata == [(gender, count) for gender in "FM" for count in (0, 0, 1, 1)]
    mark_done("s")
    references = read_jsonl(assert_cli_success(cli("prepare", "s")).stdout)
    next(record for record in references if not record["spans"])["spans"] = [{"start": 1, "end": 2}]
    result = cli("evaluate", write_jsonl("g.jsonl", references), "--pred", "s.key.jsonl", "--json")
    report = json.loads(assert_cli_success(result).stdout)
    assert (report["recall"], report["corpus"]["recall"]) == pytest.approx((4 / 5, 4 / (4 + 9)))


def test_unfinished_files_are_not_annotated(cli):
    assert_cli_success(cli("sample", write_corpus(4), "-n", 4, "--out", "s", "--prefill"))
    clip = next(clip for clip in fpdetect.read_manifest("s.key.jsonl") if clip.spans)
    path = clip.audio.with_suffix(".eaf")
    path.write_bytes(path.read_bytes().replace(b">filled_pause<", b">eee<"))
    result = assert_cli_success(cli("prepare", "s"))
    assert [record["spans"] for record in read_jsonl(result.stdout)] == [None] * 4
    assert f"edited but not marked done (not annotated): {path}\n" in result.stderr


def test_annotator_gets_no_metadata_path_or_detection(cli, tmp_path):
    assert_cli_success(cli("sample", write_corpus(4), "-n", 4, "--out", "s"))
    assert sorted(path.suffix for path in Path("s").iterdir()) == [".eaf"] * 4 + [".wav"] * 4
    text = "".join(path.read_text("utf-8") for path in Path("s").glob("*.eaf"))
    for private in ("Marta", "gender", "interview", "probability", tmp_path.name, ">filled_pause<"):
        assert private not in text


def test_prepare_restores_fields_but_no_labels_from_the_key(cli):
    assert_cli_success(cli("sample", write_corpus(4), "-n", 4, "--out", "s"))
    mark_done("s")
    shutil.move("s", "returned")
    records = read_jsonl(assert_cli_success(cli("prepare", "returned")).stdout)
    assert sorted(record["speaker"] for record in records) == ["Marta"] * 2 + ["Nikola"] * 2
    for record in records:
        assert record["spans"] == []
        assert not record.keys() & {"filled_pause", "predicted"}
    shutil.move("s.key.jsonl", "moved.jsonl")
    assert "see --sample-key" in assert_cli_success(cli("prepare", "returned")).stderr
    assert read_jsonl(cli("prepare", "returned", "--sample-key", "moved.jsonl").stdout) == records


@pytest.mark.parametrize(("detected_count", "expected_count"), [(40, 10), (39, 9), (1, 1)])
def test_prefill_works_when_a_stratum_is_short(cli, detected_count, expected_count):
    result = cli("sample", write_corpus(detected_count), "-n", 10, "--out", "s", "--prefill")
    assert f"{expected_count} of the 10 clips have a detection" in assert_cli_success(result).stderr
    key = fpdetect.read_manifest("s.key.jsonl")
    assert sum(bool(clip.spans) for clip in key) == expected_count
    assert sum(1 / clip.fields["sampling_probability"] for clip in key) == pytest.approx(40)


def test_sample_replaces_neither_a_directory_nor_a_key(cli):
    args = ("sample", write_corpus(4), "-n", 4, "--out", "s")
    assert_cli_success(cli(*args))
    assert_cli_error(cli(*args), "s: the output directory exists")
    shutil.move("s", "sent")
    assert_cli_error(cli(*args), "s.key.jsonl", "exists")


def test_failed_sample_leaves_nothing(cli):
    write_corpus(4)
    Path("interview.wav").write_text("damaged")
    assert_cli_error(cli("sample", "corpus.jsonl", "-n", 4, "--out", "s"), "interview.wav")
    assert sorted(path.name for path in Path().iterdir()) == ["corpus.jsonl", "interview.wav"]


def test_long_recording_is_cut_at_pauses(tmp_path):
    samples = np.tile(read_example_audio(), 8)
    soundfile.write(tmp_path / "a.wav", samples, SAMPLE_RATE)
    segments = segment_at_pauses(Clip(tmp_path / "a.wav"), 6, 20)
    assert [clip.start for clip in segments] == [0, *(clip.end for clip in segments[:-1])]
    assert segments[-1].end == pytest.approx(len(samples) / SAMPLE_RATE, abs=1e-3)
    for clip in segments:
        assert 6 <= round(clip.end - clip.start, 3) <= 20
        assert abs(samples[round(clip.start * SAMPLE_RATE) :][:800]).max() < 0.01


def test_segments_do_not_inherit_the_utterance_label():
    clip = Clip("a.wav", (Span(1, 2),), 9, fields={"filled_pause": True, "text": "so", "age": 30})
    segments = split_clip(clip, [0, 3, 9])
    assert [segment.spans for segment in segments] == [(Span(1, 2),), ()]
    assert [segment.fields for segment in segments] == [{"age": 30}] * 2
