"""`evaluate`: pairing, validation, types, intervals and tables."""

import json
import shutil
from pathlib import Path

import pytest

import fpdetect
from tests.support import (
    TONE_MODEL,
    TYPED_TONE_MODEL,
    assert_cli_error,
    assert_cli_success,
    make_record,
    read_jsonl,
    write_jsonl,
    write_recording,
)


@pytest.fixture
def run_evaluate(cli):
    def run(gold, predicted, *args):
        write_jsonl("gold.jsonl", gold)
        write_jsonl("pred.jsonl", predicted)
        return cli("evaluate", "gold.jsonl", "--pred", "pred.jsonl", *args)

    return run


@pytest.fixture
def get_report(run_evaluate):
    def run(gold, predicted, *args):
        result = run_evaluate(gold, predicted, "--json", *args)
        assert_cli_success(result)
        return json.loads(result.stdout)

    return run


def get_counts(row):
    return row["tp"], row["fp"], row["fn"]


def test_default_rule_is_one_to_one_and_table_shows_both(run_evaluate):
    gold = [make_record("a.wav", (1, 2), (3, 4), (5, 6))]
    predicted = [make_record("a.wav", (0, 10))]
    header, row = run_evaluate(gold, predicted).stdout.splitlines()
    assert "paper F1" in header
    assert row.split()[1:8] == ["1", "0", "2", "0.333", "1.000", "0.500", "1.000"]
    header, row = run_evaluate(gold, predicted, "--rule", "paper").stdout.splitlines()
    assert "one-to-one F1" in header
    assert row.split()[6:8] == ["1.000", "0.500"]


def test_ignored_time_and_unannotated_records_are_not_scored(get_report):
    gold = [
        make_record("a.wav", (1, 2), (20, 21), ignore=[[4, 6]], start=0, end=10),
        {"audio": "b.wav", "spans": None},
    ]
    predicted = [make_record("a.wav", (1.5, 2.1), (5, 7), (8, 9), (30, 31))]
    report = get_report(gold, predicted, "--errors", "errors.jsonl")
    assert get_counts(report) == (1, 1, 0)
    assert report["left_out"] == 1
    assert (report["onset_error"], report["offset_error"]) == (0.5, 0.1)
    error_spans = read_jsonl(Path("errors.jsonl"))[0]["spans"]
    assert [(span["start"], span["error"]) for span in error_spans] == [(8, "false_alarm")]


@pytest.mark.parametrize("path", ["gold.jsonl", "pred.jsonl"])
def test_errors_output_never_replaces_an_input(run_evaluate, path):
    records = [make_record("a.wav", (1, 2))]
    assert_cli_error(run_evaluate(records, records, "--errors", path, "--overwrite"), "an input")
    assert read_jsonl(Path(path)) == records


def test_errors_output_needs_overwrite(run_evaluate):
    Path("old.jsonl").write_text("old")
    arguments = [make_record("a.wav", (1, 2))], [make_record("a.wav")], "--errors", "old.jsonl"
    assert_cli_error(run_evaluate(*arguments), "--overwrite")
    assert_cli_success(run_evaluate(*arguments, "--overwrite"))
    assert read_jsonl(Path("old.jsonl"))[0]["spans"][0]["error"] == "miss"


EMPTY = make_record("a.wav", duration=60)
ONE_EVENT = make_record("a.wav", (1, 2), duration=60)


@pytest.mark.parametrize(
    ("gold", "predicted", "args", "message"),
    [
        ([EMPTY, make_record("b.wav")], [EMPTY], [], "no prediction for b.wav"),
        ([EMPTY], [make_record("a.wav", start=0, end=5)], [], "no prediction"),
        ([make_record("a.wav", (1, 2, "uh"))], [ONE_EVENT], [], "no label in common"),
        ([EMPTY], [EMPTY], ["--by", "gendr"], "gendr"),
        ([EMPTY], [EMPTY], ["--threshold", "0.3"], "--threshold needs --model"),
        ([EMPTY, ONE_EVENT], [EMPTY], [], "two different annotations"),
        ([make_record("a.wav", (1000, 2000), duration=60)], [EMPTY], [], "milliseconds"),
        ([ONE_EVENT], [make_record("a.wav", (1000, 2000))], [], "milliseconds"),
        ([ONE_EVENT], [ONE_EVENT], ["--score-types"], "have a type"),
    ],
)
def test_invalid_input_is_refused(run_evaluate, gold, predicted, args, message):
    assert_cli_error(run_evaluate(gold, predicted, *args), message)


def test_duplicate_and_overlapping_references_count_once(get_report):
    spans = (20, 20.5), (35, 35.5)
    windows = [make_record("a.wav", *spans, start=start, end=start + 30) for start in (0, 15, 30)]
    predicted = [make_record("a.wav", spans[0])]
    assert get_counts(get_report(windows + windows, predicted)) == (1, 0, 1)


def test_unreviewed_detections_are_not_taken_for_labels(get_report, run_evaluate):
    detections = make_record(
        "a.wav", (1, 2, "filled_pause", 0.9), (5, 6, "filled_pause", 0.8), duration=9
    )
    assert "agreement with that model" in run_evaluate([detections], [detections]).stderr
    partly_reviewed = detections | {"predicted": True, "checked": [[0, 3]]}
    assert get_counts(get_report([partly_reviewed], [detections])) == (1, 0, 0)


def test_unscored_predictions_and_lost_parts_are_reported(run_evaluate):
    predicted = [make_record("a.wav", ignore=[[0, 30]]), make_record("b.wav")]
    result = run_evaluate([ONE_EVENT], predicted)
    assert "no reference: 1" in result.stderr
    assert "1 reference events lie in intervals for which it has no predictions" in result.stderr


def test_moved_recordings_pair_by_path_suffix(get_report):
    gold = [make_record("here/x/a.wav", (1, 2)), make_record("here/y/a.wav")]
    predicted = [make_record("there/y/a.wav"), make_record("there/x/a.wav", (1, 2))]
    assert get_counts(get_report(gold, predicted)) == (1, 0, 0)


@pytest.mark.parametrize(
    ("gold_path", "predicted_path", "duration"),
    [
        ("a.wav", "/other/machine/a.flac", None),
        ("audio/a.wav", "/other/wavs/a.wav", 12.3),
        ("caf\u00e9.wav", "cafe\u0301.wav", None),
    ],
)
def test_pairing_by_name_is_reported(run_evaluate, gold_path, predicted_path, duration):
    gold = [make_record(gold_path, duration=duration)]
    result = run_evaluate(gold, [make_record(predicted_path, duration=duration)])
    assert_cli_success(result)
    assert "paired by file name: 1" in result.stderr


@pytest.mark.parametrize("duration", [None, 12])
def test_same_name_in_sibling_directories_needs_pair_by_name(run_evaluate, duration):
    gold = [make_record("ana/001.wav", duration=duration)]
    predicted = [make_record("bo/001.wav", duration=duration)]
    assert_cli_error(run_evaluate(gold, predicted), "another directory", "--pair-by-name")
    assert_cli_success(run_evaluate(gold, predicted, "--pair-by-name"))


def test_same_name_with_another_duration_is_never_paired(run_evaluate):
    gold = [make_record("001.wav", duration=12)]
    predicted = [make_record("bo/001.wav", duration=300)]
    assert_cli_error(run_evaluate(gold, predicted, "--pair-by-name"), "lasts 300 s, not 12 s")


def test_existing_recordings_pair_by_content(run_evaluate):
    for name in ("ana", "bo", "copy"):
        Path(name).mkdir()
    write_recording(Path("ana/a.wav"), seed=0)
    write_recording(Path("bo/a.wav"), seed=1)
    shutil.copy("ana/a.wav", "copy")
    gold = [make_record("ana/a.wav")]
    assert_cli_success(run_evaluate(gold, [make_record("copy/a.wav")]))
    assert_cli_error(run_evaluate(gold, [make_record("bo/a.wav")]), "different content")


def test_labels_and_groups_are_scored_separately(get_report):
    gold = [
        make_record("a.wav", (1, 2), (3, 4, "laugh"), gender="F"),
        make_record("b.wav", (1, 2), gender="M"),
    ]
    predicted = [make_record("a.wav", (1, 2), (3, 4)), make_record("b.wav")]
    report = get_report(gold, predicted, "--by", "gender")
    counts = {(row["group"], row["label"]): get_counts(row) for row in report["rows"]}
    assert counts["F", "filled_pause"] == (1, 1, 0)
    assert counts["F", "laugh"] == counts["M", "all"] == (0, 0, 1)
    assert get_counts(report) == (1, 1, 2)


def test_types_are_reported_and_scored_only_on_request(get_report, run_evaluate):
    def make_typed_record(key, types):
        spans = [
            {"start": index, "end": index + 0.5, key: name} for index, name in enumerate(types)
        ]
        return [{"audio": "a.wav", "spans": spans}]

    gold = make_typed_record("text", ["uh", "Um", "um", "um", "eee"])
    predicted = make_typed_record("type", ["uh", "um", "um", "uh", "uh"])
    report = get_report(gold, predicted)
    assert get_counts(report) == (5, 0, 0)
    assert (report["type_accuracy"], report["typed_matches"]) == (0.75, 4)
    assert "type accuracy" in run_evaluate(gold, predicted).stdout
    report = get_report(gold, predicted, "--score-types")
    assert {row["label"]: get_counts(row) for row in report["rows"]} == {
        "filled_pause:uh": (1, 1, 0),
        "filled_pause:um": (2, 0, 1),
        "all": (3, 1, 1),
    }
    untyped = [make_record("a.wav", (0, 1))]
    assert get_report(gold, untyped)["type_accuracy"] is None
    assert_cli_error(run_evaluate(gold, untyped, "--score-types"), "needs predicted types")


def test_utterance_label_beside_detections_is_not_a_prediction(get_report):
    gold = [{"audio": "a.wav", "filled_pause": True}]
    predicted = [make_record("a.wav", filled_pause=True)]
    assert get_counts(get_report(gold, predicted, "--rule", "utterance")) == (0, 0, 1)


def make_records(positive_count, get_fields=lambda index: {}):
    """Return 400 records, of which the first `positive_count` have an event."""
    records = []
    for index in range(400):
        spans = [(index + 0.1, index + 0.5)] if index < positive_count else []
        record = make_record(f"{index}.wav", *spans, start=index, end=index + 1)
        records.append(record | get_fields(index))
    return records


def test_interval_over_recordings_is_binomial_and_seeded(get_report):
    report = get_report(make_records(400), make_records(200))
    assert report["intervals"]["recall"] == pytest.approx([0.451, 0.549], abs=0.008)
    assert report == get_report(make_records(400), make_records(200))


@pytest.mark.parametrize(("key", "unit"), [("speaker", "speakers"), ("audio", "recordings")])
def test_segments_of_one_speaker_or_recording_are_one_unit(get_report, key, unit):
    def get_fields(index):
        return {key: f"{index // 40}.wav"}

    report = get_report(make_records(400, get_fields), make_records(200, get_fields))
    assert (report["resampled"], report["units"]) == (unit, 10)
    assert report["intervals"]["recall"][0] < 0.3


def test_difference_between_systems_is_paired(get_report):
    write_jsonl("better.jsonl", make_records(212))
    report = get_report(make_records(400), make_records(200), "--pred", "better.jsonl")
    low, high = report["difference"]["interval"]
    assert 0 < low < report["difference"]["f1"] < high < 0.05


def test_corpus_estimate_weights_by_inverse_sampling_probability(get_report):
    gold = [
        make_record("a.wav", (1, 2), sampling_probability=1),
        make_record("b.wav", (1, 2), sampling_probability=0.25),
    ]
    report = get_report(gold, [make_record("a.wav", (1, 2)), make_record("b.wav")])
    assert (report["recall"], report["corpus"]["recall"]) == (0.5, 0.2)


def test_group_names_are_escaped_in_markdown_and_latex(run_evaluate):
    records = [make_record("a.wav", (1, 2), site="a|b_%<i>"), make_record("b.wav", site="c")]
    assert r"a\|b\_%\<i\>" in run_evaluate(records, records, "--by", "site", "--markdown").stdout
    assert r"a\textbar{}b\_\%" in run_evaluate(records, records, "--by", "site", "--latex").stdout


def test_model_is_scored_raw_and_post_processed(cli):
    write_recording(Path("a.wav"), [(1, 1.4), (3, 3.4)])
    for name in ("hr", "sl"):
        write_jsonl(f"{name}.jsonl", [make_record("a.wav", (1, 1.4), (3, 3.4))])
    options = "--model", TONE_MODEL, "--min-duration", "5", "--json"
    report = json.loads(cli("evaluate", "hr.jsonl", "sl.jsonl", *options).stdout)
    recalls = [(row["set"], row["decoding"], row["recall"]) for row in report["rows"]]
    assert recalls[:3] == [("hr", "raw", 1), ("hr", "post-processed", 0), ("sl", "raw", 1)]
    assert get_counts(report) == (0, 0, 4)


def test_options_apply_to_a_loaded_detector(tmp_path):
    write_recording(tmp_path / "a.wav", [(1, 1.4, "um")])
    gold = [fpdetect.Clip(tmp_path / "a.wav", (fpdetect.Span(1, 1.4, type="um"),))]
    detector = fpdetect.load(TYPED_TONE_MODEL)
    assert fpdetect.evaluate(gold, model=detector, threshold=1.0).f1 == 0
    assert fpdetect.evaluate(gold, model=detector).total["type_accuracy"] == 1
    with pytest.raises(TypeError, match="rulle"):
        fpdetect.evaluate(gold, model=detector, rulle="collar")
