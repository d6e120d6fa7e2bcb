"""The scoring rules, against examples and independent implementations."""

import re
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fpdetect
from fpdetect import Clip, Score, Span
from fpdetect.evaluation import matching

INTERVALS = st.lists(st.tuples(st.integers(0, 150), st.integers(1, 40)), max_size=8).map(
    lambda pairs: sorted((start / 50, (start + length) / 50) for start, length in pairs)
)


def parse_span_diagram(text):
    """Return a span for each run of one letter. A character is 100 ms."""
    runs = re.finditer(r"(\w)\1*", text)
    return tuple(Span(run.start() / 10, run.end() / 10) for run in runs)


@pytest.mark.parametrize(
    ("gold", "predicted", "paper", "one_to_one", "collar", "frame"),
    [
        ("aaa.bbb", "xxxxxxx", (1, 0, 0), (1, 0, 1), (0, 1, 2), (30, 5, 0)),
        ("aaaaaaa", "xx...yy", (1, 1, 0), (1, 1, 0), (0, 2, 1), (20, 0, 15)),
        ("aaa....", "...xxxx", (0, 1, 1), (0, 1, 1), (0, 1, 1), (0, 20, 15)),
        ("aaa....", "..xxx..", (1, 0, 0), (1, 0, 0), (1, 0, 0), (5, 10, 10)),
        ("aa.bbbb", ".xxx.yy", (1, 1, 0), (2, 0, 0), (2, 0, 0), (20, 5, 10)),
    ],
)
def test_rules_on_span_diagrams(gold, predicted, paper, one_to_one, collar, frame):
    clips = [[Clip(Path("a.wav"), parse_span_diagram(text))] for text in (gold, predicted)]
    expected = {"paper": paper, "one-to-one": one_to_one, "collar": collar, "frame": frame}
    for rule, counts in expected.items():
        assert fpdetect.evaluate(*clips, rule=rule).score == Score(*counts), rule


@pytest.mark.dev
@given(INTERVALS, INTERVALS)
def test_collar_matching_size_equals_mir_eval(references, predictions):
    import mir_eval

    expected_pairs = mir_eval.transcription.match_notes(
        np.array(references).reshape(-1, 2),
        np.ones(len(references)),
        np.array(predictions).reshape(-1, 2),
        np.ones(len(predictions)),
        onset_tolerance=0.2,
        offset_ratio=0.5,
        offset_min_tolerance=0.2,
    )
    assert len(matching.match_collar(references, predictions).pairs) == len(expected_pairs)


@pytest.mark.dev
@given(INTERVALS, INTERVALS)
def test_one_to_one_matching_is_maximum(references, predictions):
    import mir_eval

    edges = {
        index: [row for row, other in enumerate(references) if start < other[1] and other[0] < end]
        for index, (start, end) in enumerate(predictions)
    }
    expected_count = len(mir_eval.util._bipartite_match(edges))
    assert len(matching.match_one_to_one(references, predictions).pairs) == expected_count


@given(INTERVALS, INTERVALS)
def test_paper_rule_equals_its_definition(references, predictions):
    unused = list(references)
    expected_tp = 0
    for start, end in predictions:
        remaining = [other for other in unused if not (start < other[1] and other[0] < end)]
        expected_tp += len(remaining) < len(unused)
        unused = remaining
    result = matching.match_paper(references, predictions)
    assert len(result.pairs) == expected_tp
    assert len(references) - len(result.pairs) - len(result.absorbed) == len(unused)


@pytest.mark.torch
def test_metric_scores_spans_and_frame_classes():
    def compute_counts(**inputs):
        result = fpdetect.load_metric().compute(**inputs)
        return result["tp"], result["fp"], result["fn"]

    predictions = [[(0, 3)], []]
    references = [[Span(0, 1), {"start": 2, "end": 3}], []]
    assert compute_counts(predictions=predictions, references=references) == (1, 0, 1)
    assert compute_counts(predictions=predictions, references=references, rule="paper") == (1, 0, 0)
    predictions = np.array([[1, 1, 0, 1, 0, 1]])
    references = np.array([[0, 1, 0, 0, 0, -100]])
    assert compute_counts(predictions=predictions, references=references) == (1, 1, 0)
