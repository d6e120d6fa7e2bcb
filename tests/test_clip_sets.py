"""Reading clip sets, and the checks of times and duplicate records."""

from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fpdetect import Clip, FpdetectError, Selection, Span
from fpdetect.core.intervals import Timeline, get_annotated_seconds
from fpdetect.corpus.clip_sets import read_clip_set, read_clip_sets
from fpdetect.corpus.duplicates import deduplicate_clips
from fpdetect.corpus.validation import check_times, drop_late_spans
from tests.annotation_files import write_eaf, write_textgrid
from tests.support import make_record, write_jsonl, write_recording

SPANS = (Span(5, 5.5), Span(19.8, 20.3), Span(35, 35.5))
CLIP = Clip(Path("a.wav"), SPANS, 60.0)


def count_events(clips):
    return sum(len(clip.get_spans_in_range()) for clip in clips)


def test_clip_set_lists_every_file_that_was_read(tmp_path):
    audio = write_recording(tmp_path / "a.wav")
    grid = write_textgrid(tmp_path / "a.TextGrid", {"fp": []}, end=6)
    table = tmp_path / "t.csv"
    table.write_text("file,gender\na,F\n")
    assert read_clip_set(tmp_path, Selection(metadata=table)).inputs == [grid, table, audio]
    manifest = write_jsonl(tmp_path / "m.jsonl", [make_record("a.wav")])
    assert read_clip_set(manifest).inputs == [manifest, audio]


def test_recordings_are_one_set_of_unannotated_clips(tmp_path):
    paths = [write_recording(tmp_path / name) for name in ("a.wav", "b.flac")]
    (tmp_path / "README.txt").write_text("Two interviews.")
    expected = [Clip(path) for path in paths]
    assert [clip_set.clips for clip_set in read_clip_sets(paths)] == [expected]
    assert read_clip_set(tmp_path).clips == expected


def test_empty_manifest_is_an_error(tmp_path):
    with pytest.raises(FpdetectError, match=r"m\.jsonl: it has no records"):
        read_clip_set(write_jsonl(tmp_path / "m.jsonl", []))


def test_times_in_milliseconds_are_named(tmp_path):
    clip = Clip(write_recording(tmp_path / "a.wav"), (Span(1000, 1400),))
    with pytest.raises(FpdetectError, match=r"gold: .*a\.wav has 1 of 1 spans .* milliseconds"):
        check_times([clip], "gold")


def test_span_past_the_end_is_refused_or_dropped(caplog):
    clip = replace(CLIP, spans=(*SPANS, Span(59.8, 60.2), Span(62, 62.4)))
    with pytest.raises(FpdetectError, match=r"1 of 5 spans past the end .* 62-62\.4 s"):
        check_times([clip], "gold")
    assert drop_late_spans([clip], "gold") == [replace(clip, spans=clip.spans[:4])]
    assert "62-62.4 s" in caplog.text


def test_duplicate_record_counts_once(caplog):
    assert deduplicate_clips([CLIP, replace(CLIP, duration=None), CLIP], "gold") == [CLIP]
    assert "2 of 3 records" in caplog.text


def test_eaf_beside_its_textgrid_counts_once(tmp_path):
    write_recording(tmp_path / "a.wav")
    tiers = {"fp": [(1.0004, 1.4, "uh")]}
    write_textgrid(tmp_path / "a.TextGrid", tiers, end=6)
    write_eaf(tmp_path / "a.eaf", tiers, participants={"fp": "Ana"})
    (clip,) = deduplicate_clips(read_clip_set(tmp_path).clips, "corpus")
    assert (clip.speaker, len(clip.spans)) == ("Ana", 1)


@given(st.lists(st.tuples(st.integers(0, 29), st.integers(1, 15)), min_size=1, max_size=6))
def test_overlapping_windows_count_each_second_and_event_once(windows):
    spans = tuple(Span(second + 0.2, second + 0.6) for second in range(0, 60, 3))
    clips = [Clip(Path("a.wav"), spans, 60.0, start=start, end=start + n) for start, n in windows]
    covered = Timeline(clip.time_range for clip in clips)
    result = deduplicate_clips(clips, "gold")
    assert sum(map(get_annotated_seconds, result)) == pytest.approx(covered.duration)
    assert count_events(result) == sum(covered.contains(span.start, span.end) for span in spans)


def test_event_on_the_boundary_of_an_overlap_counts_once():
    clips = [replace(CLIP, end=20), replace(CLIP, start=10)]
    assert count_events(deduplicate_clips(clips, "gold")) == 3


@pytest.mark.parametrize(
    "spans", [SPANS[:2], (*SPANS[:2], Span(35.1, 35.5)), (*SPANS[:2], Span(35, 35.5, "laughter"))]
)
def test_different_annotations_of_one_interval_are_an_error(spans):
    with pytest.raises(FpdetectError, match=r"two different annotations .* at 35 s"):
        deduplicate_clips([CLIP, replace(CLIP, spans=spans)], "gold")


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ({"channel": 1}, {"channel": 2}),
        ({"fields": {"speaker": "Ana"}}, {"fields": {"speaker": "Bo"}}),
        ({"fields": {"annotator": 1}}, {"fields": {"annotator": 2}}),
        ({"ignore": ((40, 60),)}, {"ignore": ((0, 40),)}),
    ],
)
def test_clips_that_annotate_different_things_are_kept(left, right):
    clips = [replace(CLIP, **left), replace(CLIP, spans=(Span(50, 51),), **right)]
    assert deduplicate_clips(clips, "gold", by=["annotator"]) == clips


def test_detections_may_differ_between_overlapping_windows():
    left = replace(CLIP, spans=(Span(20, 20.5, score=0.9),), end=30)
    right = replace(CLIP, spans=(Span(20.02, 20.5, score=0.8),), start=15)
    assert count_events(deduplicate_clips([left, right], "predictions")) == 1
