"""`prepare`: tiers, labels and annotated time."""

from pathlib import Path

import pytest

import fpdetect
from tests.annotation_files import write_eaf, write_textgrid
from tests.support import (
    assert_cli_error,
    assert_cli_success,
    get_span_times,
    read_jsonl,
    run_subprocess,
    write_recording,
)

TIERS = {
    "fp": [(1, 2, " UH "), (3, 4, "long"), (5, 6, "cough")],
    "fp2": [(7, 8, "uh")],
    "who": [(0, 4, "Ana"), (4, 9, "Bo")],
}


@pytest.fixture
def run_prepare(cli):
    """Return a function that runs `prepare` successfully and returns its records."""
    write_textgrid("a.TextGrid", TIERS)
    return lambda *args: read_jsonl(assert_cli_success(cli("prepare", *args)).stdout)


@pytest.mark.parametrize(
    ("args", "expected"),
    [
        ("--tier fp --label uh --label long=lengthening", {1: "filled_pause", 3: "lengthening"}),
        ("--tier fp*", dict.fromkeys([1, 3, 5, 7], "filled_pause")),
        ("--label uh", dict.fromkeys([1, 7], "filled_pause")),
    ],
)
def test_tiers_and_labels_select_spans(run_prepare, args, expected):
    (record,) = run_prepare("a.TextGrid", *args.split())
    assert {span["start"]: span["label"] for span in record["spans"]} == expected


@pytest.mark.parametrize(
    ("args", "cause"),
    [((), "with --tier"), (("--tier", "x"), "the tier 'x'"), (("--label", "x"), "the label 'x'")],
)
def test_unmatched_selection_lists_the_tiers(run_prepare, cli, args, cause):
    assert_cli_error(cli("prepare", "a.TextGrid", *args), cause, "'fp' (3", "'cough'")


def test_summary_lists_the_texts_taken_as_events(run_prepare, cli):
    result = assert_cli_success(cli("prepare", "a.TextGrid", "--tier", "fp"))
    assert "(--label selects some): 'UH' 1, 'long' 1, 'cough' 1" in result.stderr
    assert read_jsonl(result.stdout)[0]["spans"][2]["text"] == "cough"


def test_types_keeps_the_text_of_filled_pauses(run_prepare):
    args = ("a.TextGrid", "--tier", "fp", "--label", "uh", "--label", "long", "--label", "cough=c")
    (record,) = run_prepare(*args, "--types")
    assert [span.get("type") for span in record["spans"]] == ["uh", "long", None]
    assert not any("type" in span for span in run_prepare(*args)[0]["spans"])


def test_empty_tier_differs_from_missing_tier(run_prepare, cli):
    write_textgrid("b.TextGrid", {"fp": []})
    write_textgrid("c.TextGrid", {"other": [(1, 2, "uh")]})
    result = assert_cli_success(cli("prepare", ".", "--tier", "fp"))
    assert [record["spans"] for record in read_jsonl(result.stdout)][1:] == [[], None]
    assert "without the tier (not annotated): c.TextGrid" in result.stderr


def test_python_callers_get_warnings(tmp_path, caplog):
    fpdetect.prepare(write_textgrid(tmp_path / "a.TextGrid", {"fp": []}))
    assert [record.levelname for record in caplog.records] == ["WARNING"]
    assert "whose recording is missing" in caplog.text


def test_other_tier_bounds_the_annotated_time(run_prepare):
    write_textgrid("b.TextGrid", {"fp": [(200, 201, "uh")], "text": [(150, 300, "so")]}, end=900)
    assert run_prepare("b.TextGrid", "--tier", "fp")[0]["ignore"] == [[0, 150], [300, 900]]
    assert run_prepare("b.TextGrid", "--label", "uh")[0]["ignore"] == [[0, 150], [300, 900]]
    assert "ignore" not in run_prepare("b.TextGrid", "--tier", "fp", "--whole")[0]


@pytest.mark.parametrize("other_tiers", [{}, {"notes": []}, {"notes": [(1, 2, "noisy")]}])
def test_long_empty_end_without_evidence_is_ambiguous(run_prepare, cli, other_tiers):
    write_textgrid("b.TextGrid", {"fp": [(5, 6, "uh"), (20, 21, "uh")], **other_tiers}, end=600)
    args = ("b.TextGrid", "--tier", "fp")
    assert_cli_error(
        cli("prepare", *args), "from 21 to 600 s", "--whole", "--partial", "--annotated-tier"
    )
    assert "ignore" not in run_prepare(*args, "--whole")[0]
    assert run_prepare(*args, "--partial")[0]["ignore"] == [[21, 600]]


def test_annotated_tier_marks_the_finished_intervals(run_prepare):
    write_textgrid("b.TextGrid", {"fp": [(3, 4, "uh")], "done": [(2, 5, "x")]})
    assert run_prepare("b.TextGrid", "--annotated-tier", "done")[0]["ignore"] == [[0, 2], [5, 10]]


@pytest.mark.parametrize("args", [(), ("--whole",)])
def test_audio_outside_a_textgrid_is_ignored(run_prepare, args):
    write_recording("b.wav", duration=6)
    write_textgrid("b.TextGrid", {"fp": [(2.5, 2.8, "uh")]}, start=2, end=4)
    assert run_prepare("b.TextGrid", *args)[0]["ignore"] == [[0, 2], [4, 6]]


def test_event_in_a_symbolic_subdivision_is_ignored_and_counted(cli):
    tiers = {"text": [(1, 4, "so uh we uh went"), (5, 5.4, "uh"), (6, 8, "all done")]}
    write_eaf("a.eaf", tiers, subdivisions={"text": "words"})
    for args in (("--tier", "words"), ()):
        result = assert_cli_success(cli("prepare", "a.eaf", "--label", "uh", *args))
        (record,) = read_jsonl(result.stdout)
        assert get_span_times(record["spans"]) == [(5, 5.4)]
        assert record["ignore"] == [[1, 4]]
        assert "2 annotations of an event with no times of its own" in result.stderr


def test_transcript_does_not_hide_an_event_that_another_tier_locates(run_prepare):
    tiers = {"text": [(0, 4, "so uh we went"), (5, 8, "and uh then")], "fp": [(1, 1.5, "uh")]}
    write_textgrid("b.TextGrid", tiers)
    assert run_prepare("b.TextGrid", "--label", "uh")[0]["ignore"] == [[5, 8]]


def test_audio_dir_locates_the_recording(run_prepare):
    assert "duration" not in run_prepare("a.TextGrid", "--tier", "fp")[0]
    write_recording("audio/A.flac", duration=10)
    assert run_prepare("a.TextGrid", "--tier", "fp", "--audio-dir", "audio")[0]["duration"] == 10


def test_events_past_the_end_are_named(cli):
    write_recording("a.wav", duration=6)
    write_textgrid("a.TextGrid", {"fp": [(1, 2, "uh"), (8, 9, "uh")]})
    assert "events past the end of the recording" in cli("prepare", "a.TextGrid").stderr


def test_damaged_file_does_not_stop_the_others(run_prepare, cli):
    Path("b.eaf").write_text("<ANNOTATION_DOCUMENT>")
    result = cli("prepare", ".", "--tier", "fp")
    assert_cli_error(result, "b.eaf")
    assert len(read_jsonl(result.stdout)) == 1


def test_output_replaces_a_manifest_only_with_overwrite(run_prepare, cli):
    args = ("prepare", "a.TextGrid", "--tier", "fp", "--out", "all.jsonl")
    Path("all.jsonl").write_text("earlier result")
    assert_cli_error(cli(*args), "all.jsonl", "--overwrite")
    assert Path("all.jsonl").read_text() == "earlier result"
    assert_cli_success(cli(*args, "--overwrite"))
    assert len(read_jsonl(Path("all.jsonl"))) == 1


def test_output_never_replaces_the_metadata_table(run_prepare, cli):
    Path("t.csv").write_text("file,gender\na,F\n")
    args = ("--tier", "fp", "--metadata", "t.csv", "--out", "t.csv", "--overwrite")
    assert_cli_error(cli("prepare", "a.TextGrid", *args), "t.csv", "also an input")
    assert Path("t.csv").read_text() == "file,gender\na,F\n"


@pytest.mark.parametrize(
    ("text", "cause"), [("about 1\t2\tuh\n3\t4\tuh\n", "line 1"), ("1\t2\t\n3\t4\n", "any text")]
)
def test_malformed_audacity_labels_are_an_error(cli, text, cause):
    Path("a.txt").write_text(text)
    assert_cli_error(cli("prepare", "a.txt"), "a.txt", cause)


def test_output_is_utf8_in_any_locale(tmp_path):
    (tmp_path / "a.txt").write_bytes("1\t2\tčə\r".encode())
    result = run_subprocess("prepare", tmp_path / "a.txt", env={"PYTHONIOENCODING": "ascii"})
    assert read_jsonl(result.stdout)[0]["spans"][0]["text"] == "čə"
