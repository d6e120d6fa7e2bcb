"""Manifest records and assertions on spans."""

import json
from pathlib import Path

import numpy as np


def make_record(audio, *spans, **fields):
    """Return a manifest record. A span is `(start, end[, label[, score]])` or a dict."""
    keys = ("start", "end", "label", "score")
    span_records = [
        span if isinstance(span, dict) else dict(zip(keys, span, strict=False)) for span in spans
    ]
    return {"audio": str(audio), "spans": span_records, **fields}


def write_jsonl(path, records):
    """Write a record on each line, and return the path."""
    path = Path(path)
    path.write_text("".join(json.dumps(record) + "\n" for record in records), encoding="utf-8")
    return path


def read_jsonl(source):
    """Return the records of a `Path`, or of a string that holds JSON lines."""
    text = source.read_text("utf-8") if isinstance(source, Path) else source
    return [json.loads(line) for line in text.split("\n") if line]


def get_span_times(spans):
    """Return `(start, end)` for each `Span`, dict or tuple."""
    return [_get_times(span) for span in spans]


def _get_times(span):
    if isinstance(span, dict):
        return span["start"], span["end"]
    if hasattr(span, "start"):
        return span.start, span.end
    return span[0], span[1]


def assert_spans_close(actual, expected, tolerance=0.041):
    """Assert the same number of spans, at least one, with boundaries within `tolerance` seconds."""
    actual_times = get_span_times(actual)
    expected_times = get_span_times(expected)
    message = f"got {actual_times}, expected {expected_times}"
    assert expected_times, "expected is empty; assert emptiness directly"
    assert len(actual_times) == len(expected_times), message
    assert np.allclose(actual_times, expected_times, rtol=0, atol=tolerance), message
