"""The Python snippets and names in the manual of 0.1.0 that need no torch."""

import inspect
import logging
from dataclasses import replace
from pathlib import Path

import pytest

import fpdetect
from fpdetect import audio
from tests.compatibility.annotation_files import FILLERS, write_annotated_corpus, write_textgrid
from tests.support import (
    DEFAULT_EVENTS,
    EXAMPLE,
    ROOT,
    TONE_MODEL,
    assert_spans_close,
    synthesize_audio,
    write_recording,
)

# The leading parameters of each function, which callers may pass by position or by name.
SIGNATURES = {
    "load": "model",
    "read_manifest": "path",
    "write_manifest": "clips path",
    "detect": "paths out",
    "add_tier": "paths name",
    "prepare": "paths",
    "split": "clips shares",
    "split_by_table": "clips path",
    "evaluate": "gold pred model",
    "agree": "first second",
    "tune": "dev out model",
    "sample": "clips count out",
    "push": "folder repo",
    "load_classifier": "model",
    "fuse": "first second dev out",
    "stats": "data by",
    "event_rows": "data",
    "review": "data out",
    "apply_decisions": "data decisions",
    "draw_rates": "rows path",
    "formants": "data",
    "train": "recipe",
    "load_dataset": "manifest",
    "export": "model out",
    "transcribe": "clips model",
}
MARKERS = dict.fromkeys(["train", "load_dataset", "export", "transcribe"], pytest.mark.torch)
MARKERS |= dict.fromkeys(["draw_rates", "formants"], pytest.mark.phonetics)


@pytest.fixture(autouse=True)
def enter_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=MARKERS.get(name, ())) for name in SIGNATURES]
)
def test_documented_parameter_names(name):
    expected = SIGNATURES[name].split()
    assert list(inspect.signature(getattr(fpdetect, name)).parameters)[: len(expected)] == expected


def test_readme_snippet_runs_the_bundled_model():
    spans = fpdetect.load()(str(EXAMPLE))
    assert spans
    assert all(0 <= span.start < span.end and 0 < span.score <= 1 for span in spans)


def test_detector_accepts_each_source():
    detector = fpdetect.load(
        TONE_MODEL,
        threshold=0.5,
        min_duration=0.08,
        max_gap=0,
        drop_edges=False,
        screen=0,
        device="cpu",
        jobs=1,
    )
    path = write_recording("talk.wav")
    write_recording("talk.mp3")
    for source in "talk.mp3", fpdetect.Clip(path), {"bytes": path.read_bytes(), "path": "a.wav"}:
        assert_spans_close(detector(source), DEFAULT_EVENTS)
    samples = synthesize_audio(sample_rate=44_100)
    assert_spans_close(detector(samples, sampling_rate=44100), DEFAULT_EVENTS)
    frames = detector.frames("talk.wav")
    assert frames.shape == (299, 1)
    assert frames[60, 0] == pytest.approx(0.95)
    (result,) = detector.run([fpdetect.Clip(path, start=2.0, end=4.0)])
    assert_spans_close(result.clip.spans, [(2.5, 2.8)])
    assert audio.read(fpdetect.Clip(path, start=2.0, end=4.0, channel=1)).shape == (32_000,)


def test_types_have_their_documented_attributes():
    span = fpdetect.Span(1.0, 1.5, "filled_pause", 0.9, "s1")
    assert (span.label, span.score, span.speaker, span.duration) == ("filled_pause", 0.9, "s1", 0.5)
    clip = fpdetect.Clip(Path("a.wav"), (span,), 6.0, fields={"language": "hr"})
    assert (clip.spans, clip.duration, clip.ignore) == ((span,), 6.0, ())
    assert (clip.start, clip.end, clip.channel) == (None, None, None)
    assert replace(clip, fields={"folder": "a"}).fields == {"folder": "a"}
    score = fpdetect.Score(tp=1, fp=2, fn=0) + fpdetect.Score(tp=2, fp=1, fn=1)
    assert (score.tp, score.fp, score.fn) == (3, 3, 1)
    assert (score.precision, score.recall, score.f1) == pytest.approx((0.5, 0.75, 0.6))


def test_bad_input_raises_and_messages_are_logged(caplog, monkeypatch):
    with pytest.raises(fpdetect.FpdetectError, match=r"missing\.jsonl"):
        fpdetect.read_manifest("missing.jsonl")
    monkeypatch.setattr(logging.getLogger("fpdetect"), "propagate", True)
    write_recording("corpus/good.wav")
    Path("corpus/bad.wav").write_text("not audio")
    summary = fpdetect.detect("corpus", "found.jsonl", model=TONE_MODEL, jobs=1)
    assert len(summary.errors) == 1
    assert "bad.wav" in caplog.text
    assert "bad.wav" in Path("found.jsonl.unfinished/failed.txt").read_text("utf-8")
    assert [clip.audio.name for clip in fpdetect.read_manifest("found.jsonl")] == ["good.wav"]


@pytest.mark.cluster
def test_detect_on_a_dask_cluster():
    import pyarrow.parquet
    from distributed import LocalCluster

    write_recording("corpus/talk.wav")
    options = {"processes": False, "dashboard_address": None, "host": "127.0.0.1"}
    with LocalCluster(n_workers=1, protocol="tcp", **options) as cluster:
        address = cluster.scheduler_address
        fpdetect.detect("corpus", "found.parquet", scheduler=address, model=TONE_MODEL)
    (row,) = pyarrow.parquet.read_table("found.parquet").to_pylist()
    assert_spans_close(row["spans"], DEFAULT_EVENTS)


def test_prepare_split_and_add_tier(tmp_path):
    write_annotated_corpus(tmp_path, 4)
    prepared = fpdetect.prepare("corpus", fpdetect.Selection(tiers=["fillers"], labels=["uh"]))
    assert not prepared.errors
    assert "4 files" in "\n".join(prepared.summary())
    assert [len(clip.spans) for clip in prepared.clips] == [2] * 4
    sets = fpdetect.split(prepared.clips, shares=(50, 25, 25)).sets
    assert {name: len(clips) for name, clips in sets.items()} == {"train": 2, "dev": 1, "test": 1}
    Path("split.csv").write_text("file,split\ntalk0,test\ntalk1,dev\ntalk2,train\ntalk3,train\n")
    sets = fpdetect.split_by_table(prepared.clips, "split.csv").sets
    assert [clip.audio.name for clip in sets["test"]] == ["talk0.wav"]
    fpdetect.add_tier(["corpus/talk0.TextGrid"], "detected", model=TONE_MODEL, jobs=1)
    (clip,) = fpdetect.prepare(
        "corpus/talk0.TextGrid", fpdetect.Selection(tiers=["detected"])
    ).clips
    assert_spans_close(clip.spans, DEFAULT_EVENTS)


def test_evaluate_agree_and_tune(scored_corpus):
    report = fpdetect.evaluate("gold.jsonl", "found.jsonl")
    assert report.f1 == pytest.approx(8 / 11)
    assert len(report.rows) == 1
    assert report.as_dict()["tp"] == 4
    assert "0.727" in report.table()
    report = fpdetect.evaluate(["gold.jsonl"], model=TONE_MODEL, drop_edges=True)
    assert "| gold" in report.table("markdown")
    write_textgrid("F.TextGrid", {"fillers": FILLERS})
    assert fpdetect.agree("F.TextGrid", "F.TextGrid") is not None
    fpdetect.tune("gold.jsonl", "tuned", TONE_MODEL)
    assert fpdetect.evaluate("gold.jsonl", model="tuned").f1 >= 8 / 11


def test_sample_and_review(scored_corpus):
    clips = fpdetect.read_manifest("found.jsonl")
    clips[1] = replace(clips[1], spans=())
    assert len(fpdetect.sample(clips, 2, "sample", balance="none")) == 2
    assert len(list(Path("sample").glob("*.eaf"))) == 2
    fpdetect.review("found.jsonl", "review.html")
    assert "F.wav" in Path("review.html").read_text("utf-8")


def test_stats_and_event_rows(scored_corpus):
    rows = fpdetect.stats("gold.jsonl", by="gender")
    assert [(row["gender"], row["count"]) for row in rows] == [("F", 2), ("M", 3)]
    assert rows[0]["minutes"] == pytest.approx(7 / 60, abs=0.01)
    events = list(fpdetect.event_rows("gold.jsonl"))
    assert [(row["speaker"], row["start"]) for row in events[:2]] == [("s0", 1.0), ("s0", 2.5)]


@pytest.mark.phonetics
def test_plots_and_formants():
    manifest = ROOT / "examples" / "library.jsonl"
    fpdetect.draw_rates(fpdetect.stats(manifest, by="language"), Path("rates.png"))
    assert Path("rates.png").read_bytes().startswith(b"\x89PNG")
    rows = fpdetect.formants(manifest, by="language", limit=1000)
    assert [row["f1"] < row["f2"] for row in rows] == [True] * 3
    fpdetect.write_formants(rows, [], Path("study"))
    assert len(Path("study/formants.csv").read_text("utf-8").splitlines()) == 4
