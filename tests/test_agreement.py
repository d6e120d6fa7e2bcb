"""`agree`: F1 and Krippendorff's alpha between two annotators."""

import json

import pytest

from fpdetect.evaluation.agreement import compute_alpha
from tests.support import assert_cli_error, assert_cli_success, make_record, write_jsonl


@pytest.fixture
def get_agreement(cli):
    def run(first_records, second_records):
        first = write_jsonl("a.jsonl", first_records)
        result = cli("agree", first, write_jsonl("b.jsonl", second_records), "--json")
        assert_cli_success(result)
        return json.loads(result.stdout)

    return run


@pytest.mark.parametrize(
    ("matched", "unmatched", "empty", "expected"), [(34, 5, 15, 0.7906), (16, 4, 24, 0.8141)]
)
def test_alpha_equals_the_published_values(get_agreement, matched, unmatched, empty, expected):
    clip_count = matched + unmatched + empty

    def make_records(positive_count):
        return [
            make_record(f"{index}.wav", *[(1, 2)] * (index < positive_count), duration=10)
            for index in range(clip_count)
        ]

    agreement = get_agreement(make_records(matched + unmatched), make_records(matched))
    assert agreement["alpha"] == pytest.approx(expected, abs=1e-4)
    assert agreement["f1"] == 2 * matched / (2 * matched + unmatched)
    background_count = 500 * clip_count - 50 * (matched + unmatched)
    assert agreement["frame_alpha"] == compute_alpha(50 * matched, 50 * unmatched, background_count)


def test_result_does_not_depend_on_the_order_of_annotators(get_agreement):
    first = [make_record("1.wav", (1, 2), (3, 4), (7.5, 8.5), duration=12)]
    second = [
        make_record("1.wav", (1, 4), duration=12, ignore=[[8, 12]]),
        make_record("2.wav", (1, 2)),
        make_record("3.wav", (1, 2)),
    ]
    forward = get_agreement(first, second)
    backward = get_agreement(second, first)
    assert forward["f1"] == pytest.approx(2 / 3)
    assert forward["left_out"] == 2
    for key in ("f1", "alpha", "frame_alpha", "left_out"):
        assert forward[key] == backward[key], key


def test_duplicate_records_count_once(get_agreement):
    record = make_record("1.wav", (1, 2), duration=12)
    assert get_agreement([record, record], [record])["matched"] == 1


def test_different_recordings_with_one_name_are_refused(cli):
    write_jsonl("a.jsonl", [make_record("ana/1.wav", (1, 2))])
    write_jsonl("b.jsonl", [make_record("bo/1.wav", (1, 2))])
    assert_cli_error(cli("agree", "a.jsonl", "b.jsonl"), "annotated in both", "--pair-by-name")
    result = cli("agree", "a.jsonl", "b.jsonl", "--pair-by-name")
    assert result.stdout.splitlines()[1].split()[:6] == ["1", "0", "1", "0", "0", "1.000"]
