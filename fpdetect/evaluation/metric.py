"""Event F1 as a metric of the `evaluate` library. It needs no network."""

from pathlib import Path
from typing import Any

import evaluate
import numpy as np
from datasets import Features, List, Value

from fpdetect.core import grid
from fpdetect.core.types import FILLED_PAUSE, Clip, Row, Score, Span, get_labels
from fpdetect.evaluation.clip_scoring import get_intervals, score_clip
from fpdetect.evaluation.matching import DEFAULT_RULE, RULES, check_rule

_IGNORE_LABEL = str(grid.IGNORE)
_INPUTS_DESCRIPTION = """
Args:
    predictions, references: For each clip, either its spans or a class for each 20 ms frame.
        A span is `(start, end)`, a `fpdetect.Span`, or a dict with those keys.
        Class 0 is the background, and -100 in the references is not scored.
    rule: "one-to-one" (the default), "paper", "collar" or "frame".
Returns:
    tp, fp, fn, precision, recall and f1, pooled over the clips and labels.
"""


class EventMetric(evaluate.Metric):
    """Precision, recall and F1 of events, computed as in `fpdetect evaluate`."""

    def _info(self) -> evaluate.MetricInfo:
        spans = List({"start": Value("float64"), "end": Value("float64"), "label": Value("string")})
        features = Features({"predictions": spans, "references": spans})
        return evaluate.MetricInfo(str(self.__doc__), "", features, _INPUTS_DESCRIPTION)

    def add_batch(self, *, predictions: Any = None, references: Any = None) -> None:
        """Add several clips, each as its spans or as a class for each frame."""
        pairs = list(zip(predictions, references, strict=True))
        super().add_batch(
            predictions=[_to_span_records(prediction) for prediction, _ in pairs],
            references=[_to_span_records(reference) for _, reference in pairs],
        )

    def add(self, *, prediction: Any = None, reference: Any = None, **aliases: Any) -> None:
        """Add one clip. `predictions` and `references` are accepted as keywords too."""
        self.add_batch(
            predictions=[aliases.get("predictions", prediction)],
            references=[aliases.get("references", reference)],
        )

    def _compute(
        self, predictions: Any, references: Any, rule: str = DEFAULT_RULE
    ) -> dict[str, float]:
        check_rule(rule, RULES)
        total = Score()
        for predicted_records, reference_records in zip(predictions, references, strict=True):
            predicted = _to_clip(predicted_records)
            reference = _to_clip(reference_records)
            labels = get_labels([predicted, reference])
            total += score_clip(reference, predicted.spans or (), labels, rule)
        return total.as_dict()


def load_metric() -> EventMetric:
    """Return event F1 as an `evaluate.Metric`, whose `compute` takes a `rule`."""
    return EventMetric(keep_in_memory=True)


def _to_span_records(values: Any) -> list[Row]:
    are_frames = len(values) and np.ndim(values[0]) == 0 and not isinstance(values[0], dict | Span)
    spans = _decode_classes(values) if are_frames else map(_to_span, values)
    return [
        {"start": float(span.start), "end": float(span.end), "label": span.label} for span in spans
    ]


def _decode_classes(values: Any) -> list[Span]:
    classes = np.asarray(values.tolist() if hasattr(values, "tolist") else values)
    spans = []
    for class_index in np.unique(classes[classes != 0]):
        label = FILLED_PAUSE if class_index == 1 else str(int(class_index))
        for frame_range in grid.find_runs(classes == class_index).tolist():
            start, end = map(grid.frame_to_seconds, frame_range)
            spans.append(Span(start, end, label))
    return spans


def _to_span(value: Any) -> Span:
    if isinstance(value, Span):
        return value
    if isinstance(value, dict):
        return Span(value["start"], value["end"], value.get("label") or FILLED_PAUSE)
    return Span(*value)


def _to_clip(records: list[Row]) -> Clip:
    spans = [Span(**record) for record in records]
    ignore = get_intervals(span for span in spans if span.label == _IGNORE_LABEL)
    events = tuple(span for span in spans if span.label != _IGNORE_LABEL)
    return Clip(Path(), events, ignore=tuple(ignore))
