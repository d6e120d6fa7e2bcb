"""Writing review pages and applying decisions, with no browser."""

import json
from pathlib import Path

import numpy as np
import pytest

import fpdetect
from fpdetect.reviewing.estimates import estimate_totals
from tests.support import (
    TONE_MODEL,
    assert_cli_error,
    assert_cli_success,
    assert_spans_close,
    get_span_times,
    make_record,
    read_jsonl,
    write_jsonl,
    write_multichannel_recording,
    write_recording,
)
from tests.support.review import (
    answer_from_references,
    get_target_events,
    read_page_data,
    write_decisions,
)

SPANS = [(2.0, 2.4, "filled_pause", 0.9), (3.0, 3.2, "filled_pause", 0.6), (9.0, 9.4)]


@pytest.fixture
def page(cli):
    """The data of a page for `SPANS` in p.jsonl, and decisions.json that accepts the first."""
    write_recording("a.wav", [], duration=12)
    write_jsonl("p.jsonl", [make_record("a.wav", *SPANS, speaker="ana")])
    assert fpdetect.review("p.jsonl", "review.html") == 3
    data = read_page_data()
    accepted = get_target_events(data)[0] | {"verdict": "accept"}
    write_decisions(data, [accepted], data["excerpts"][:1])
    return data


def test_corrected_manifest_records_checked_time_without_undecided_events(cli, page):
    assert_cli_success(cli("review", "p.jsonl", "--decisions", "decisions.json"))
    (record,) = read_jsonl(Path("corrected.jsonl"))
    assert get_span_times(record["spans"]) == get_span_times(SPANS)
    assert record["checked"] == [[0.5, 3.0], [3.2, 3.9]]
    assert record["predicted"] is True


def test_training_manifest_ignores_everything_unchecked(cli, page):
    assert_cli_success(cli("review", "p.jsonl", "--decisions", "decisions.json", "--for-training"))
    assert read_jsonl(Path("corrected.jsonl")) == [
        {
            "audio": "a.wav",
            "start": 0.0,
            "end": 4.9,
            "speaker": "ana",
            "spans": [{"start": 2.0, "end": 2.4, "label": "filled_pause"}],
            "ignore": [[0.0, 0.5], [3.0, 3.2], [3.9, 4.9]],
        }
    ]


def test_version_1_decisions_check_only_their_events(page):
    events = get_target_events(page)
    decisions = [{"id": events[0]["id"], "verdict": "reject"}]
    decisions.append({"id": events[2]["id"], "verdict": "accept"})
    record = {"format": "fpdetect-review", "version": 1, "gold": False, "decisions": decisions}
    Path("old.json").write_text(json.dumps(record))
    clips = fpdetect.apply_decisions("p.jsonl", "old.json", for_training=True).clips
    assert [(get_span_times(clip.spans), clip.ignore) for clip in clips] == [
        ([], ((1.0, 2.0), (2.4, 3.4))),
        ([(9.0, 9.4)], ((8.0, 9.0), (9.4, 10.4))),
    ]


def test_correction_keeps_other_attributes_and_the_part_outside_the_time_range(cli):
    write_recording("a.wav")
    spans = [{"start": 0.8, "end": 1.4, "speaker": name, "text": "eee"} for name in ("ana", "bo")]
    write_jsonl("p.jsonl", [make_record("a.wav", *spans, start=1, end=3)])
    fpdetect.review("p.jsonl", "review.html")
    page = read_page_data()
    (event,) = get_target_events(page)
    write_decisions(page, [event | {"verdict": "accept", "corrected": event | {"end": 1.5}}])
    (clip,) = fpdetect.apply_decisions("p.jsonl", "decisions.json").clips
    assert [(span.start, span.end, span.speaker, span.fields) for span in clip.spans] == [
        (0.8, 1.5, name, {"text": "eee"}) for name in ("ana", "bo")
    ]
    assert "predicted" not in clip.fields


def test_later_decisions_file_overrides_an_earlier_one(page):
    rejected = get_target_events(page)[0] | {"verdict": "reject"}
    write_decisions(page, [rejected], path="second.json")
    for paths, span_count in (
        (["decisions.json", "second.json"], 2),
        (["second.json", "decisions.json"], 3),
    ):
        assert len(fpdetect.apply_decisions("p.jsonl", paths).clips[0].spans) == span_count


@pytest.mark.parametrize(
    "arguments",
    [
        "--out p.jsonl",
        "--out a.wav",
        "--decisions decisions.json --out p.jsonl",
        "--decisions decisions.json --out decisions.json",
    ],
)
def test_an_input_is_never_replaced(cli, page, arguments):
    path = Path(arguments.split()[-1])
    content = path.read_bytes()
    assert_cli_error(cli("review", "p.jsonl", *arguments.split(), "--overwrite"), path, "input")
    assert path.read_bytes() == content


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "--overwrite"),
        ("--out new.jsonl", "needs --decisions"),
        ("--out new.html --limit 0", "--limit must be at least 1"),
        ("--out new.html --limit 2 --sample 2", "--limit and --sample exclude each other"),
        ("--out new.html --for-training 10001", "a page holds 10000"),
        ("--out new.html --exclude decisions.json", "--exclude needs --for-training"),
        ("--out new.html --threshold 0.2", "--threshold needs --model"),
        ("--out new.html --gold p.jsonl", "no disagreements"),
        ("--decisions decisions.json --gold p.jsonl", "made without --gold"),
    ],
)
def test_invalid_arguments_are_refused(cli, page, arguments, message):
    assert_cli_error(cli("review", "p.jsonl", *arguments.split()), message)
    assert not list(Path().glob("new.*"))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": 2', '"version": 3', "version 3"),
        ('"accept"', '"maybe"', '"verdict" is "maybe"'),
        ('"verdict"', '"judgment"', "lacks the key 'verdict'"),
        ('"start": 0.5', '"start": NaN', "not an interval"),
        ('"decisions": [', '"decisions": [1, ', "wrong JSON type"),
        ('"id": "', '"id": "0', "events that this input does not have"),
        ('"clip": "', '"clip": "0', "not in this input"),
    ],
)
def test_invalid_decisions_are_refused(cli, page, old, new, message):
    path = Path("decisions.json")
    path.write_text(path.read_text().replace(old, new))
    assert_cli_error(cli("review", "p.jsonl", "--decisions", path), path, message)


def test_recording_is_detected_first_and_candidates_join_only_if_accepted(cli):
    write_recording("a.wav", [(1, 1.4), (3, 3.4, "weak"), (7, 7.4, "weak")], duration=10)
    assert_cli_success(cli("review", "a.wav", "--model", TONE_MODEL, "--candidates", 0.2))
    page = read_page_data()
    events = get_target_events(page)
    assert [event["kind"] for event in events] == ["event", "candidate", "candidate"]
    write_decisions(page, [events[1] | {"verdict": "accept"}])
    corrected = fpdetect.apply_decisions("a.wav", "decisions.json", model=TONE_MODEL)
    assert_spans_close(corrected.clips[0].spans, [(1, 1.4), (3, 3.4)])
    assert corrected.tally == {("machine false negative", ""): 1}


def test_event_of_one_channel_is_shown_without_the_other_channel(cli):
    write_multichannel_recording("a.wav", [[], []])
    spans = [{"start": 1, "end": 1.4, "channel": 2}, {"start": 2, "end": 2.4, "channel": 1}]
    write_jsonl("p.jsonl", [make_record("a.wav", *spans)])
    fpdetect.review("p.jsonl", "review.html")
    excerpts = read_page_data()["excerpts"]
    assert [excerpt["channel"] for excerpt in excerpts] == [2, 1]
    assert all(excerpt["visibleIds"] == excerpt["targetIds"] for excerpt in excerpts)


def test_event_past_the_end_of_the_recording_is_refused(cli):
    write_recording("a.wav")
    write_jsonl("p.jsonl", [make_record("a.wav", (6.5, 7))])
    assert_cli_error(cli("review", "p.jsonl"), "a.wav", "ends before 6.5 s")


@pytest.fixture
def references(cli):
    """40 s with 4 detections, of which 3 are correct, and a miss across two intervals."""
    write_recording("a.wav", [], duration=40)
    detections = [(start, start + 0.4, "filled_pause", 0.8) for start in range(1, 40, 10)]
    write_jsonl("p.jsonl", [make_record("a.wav", *detections)])
    return {"a.wav": [*get_span_times(detections[:3]), (14.9, 15.2)]}


def test_complete_sample_gives_the_exact_figures(cli, references):
    assert_cli_success(cli("review", "p.jsonl", "--sample", 8))
    answer_from_references(read_page_data(), references)
    result = assert_cli_success(cli("review", "p.jsonl", "--decisions", "decisions.json"))
    output = " ".join(result.stdout.split())
    assert "precision 0.750 [0.750, 0.750] recall 0.750 [0.750, 0.750]" in output
    assert "corrected rate per minute 6.000 [6.000, 6.000]" in output


def test_partly_checked_sample_uses_only_checked_excerpts(references):
    fpdetect.review("p.jsonl", "review.html", sample=5, seed=1)
    fpdetect.review("p.jsonl", "again.html", sample=5, seed=1)
    assert read_page_data() == read_page_data("again.html")
    answer_from_references(read_page_data(), references, excerpt_count=4)
    estimates = fpdetect.apply_decisions("p.jsonl", "decisions.json").estimates
    assert estimates.sample_size == 4
    for estimate, expected in (estimates.precision, 0.75), (estimates.recall, 0.75):
        assert estimate.interval[0] <= expected <= estimate.interval[1]
        assert estimate.interval[0] < estimate.interval[1]


def test_seeded_limit_estimates_precision_only(references):
    fpdetect.review("p.jsonl", "review.html", limit=3, seed=1)
    page = read_page_data()
    answer_from_references(page, references)
    estimates = fpdetect.apply_decisions("p.jsonl", "decisions.json").estimates
    correct_count = sum(event["start"] < 30 for event in get_target_events(page))
    assert estimates.precision.value == pytest.approx(correct_count / 3)
    assert estimates.recall is None


def test_intervals_of_stratified_estimates_cover_the_true_recall():
    rng = np.random.default_rng(0)
    without_detection = np.zeros((3000, 3), int)
    without_detection[:, 2] = rng.poisson(0.03, 3000)
    is_correct = rng.random(300) < 0.8
    with_detection = np.stack([is_correct, ~is_correct, rng.poisson(0.1, 300)], axis=1)
    true_positives, _, false_negatives = without_detection.sum(0) + with_detection.sum(0)
    true_recall = true_positives / (true_positives + false_negatives)
    intervals = []
    for _ in range(100):
        rows = [
            rng.choice(without_detection, 100, replace=False),
            rng.choice(with_detection, 50, replace=False),
        ]
        draws = estimate_totals([list(map(tuple, part)) for part in rows], [3000, 300])[1:]
        intervals.append(np.quantile(draws[:, 0] / (draws[:, 0] + draws[:, 2]), [0.025, 0.975]))
    lows, highs = np.transpose(intervals)
    assert np.mean((lows <= true_recall) & (true_recall <= highs)) >= 0.9
    assert np.mean(highs - lows) < 0.45
