"""Conversion of frame probabilities to spans."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fpdetect.core import grid
from fpdetect.core.types import Span
from fpdetect.errors import FpdetectError

PRESETS = ("precision", "balanced", "recall")


@dataclass(frozen=True)
class Decoding:
    """Post-processing settings, in the order in which they apply.

    Attributes:
        threshold: A frame belongs to an event if its probability is above this.
        max_gap: Events of one label that are at most this many seconds apart are merged.
        min_duration: Events shorter than this many seconds are dropped.
        drop_edges: Drop events that touch the first or last frame, for sentence clips that an
            aligner cut.

    Raises:
        FpdetectError: A value is out of range.
    """

    threshold: float = 0.5
    max_gap: float = 0.0
    min_duration: float = 0.08
    drop_edges: bool = False

    def __post_init__(self) -> None:
        for name, maximum in ("threshold", 1), ("max_gap", 3600), ("min_duration", 3600):
            value = getattr(self, name)
            if not (isinstance(value, int | float) and 0 <= value <= maximum):
                raise FpdetectError(f"`{name}` must be a number from 0 to {maximum}, got {value!r}")

    def raw(self) -> "Decoding":
        """Return settings with the same threshold and no post-processing."""
        return Decoding(self.threshold, min_duration=0.0)


def merge_type_classes(
    class_probabilities: NDArray[np.float32], type_count: int
) -> NDArray[np.float32]:
    """Convert a network's output to the frame probabilities that `decode_spans` takes.

    Args:
        class_probabilities: Shaped `(frames, classes)`, in the order of `Settings.classes`: the
            background, the first label or each of its types, and then the other labels.
        type_count: The number of types of the first label.

    Returns:
        A column for each label, followed by a column for each type.
    """
    if not type_count:
        return class_probabilities[:, 1:]
    by_type = class_probabilities[:, 1 : 1 + type_count]
    first_label = by_type.sum(axis=1, keepdims=True).clip(max=1)
    return np.hstack([first_label, class_probabilities[:, 1 + type_count :], by_type])


def decode_spans(
    frames: NDArray[np.float32],
    labels: Sequence[str],
    settings: Decoding,
    offset: float = 0.0,
    types: Sequence[str] = (),
) -> list[Span]:
    """Return the events in `frames`, in time order.

    Args:
        frames: Probabilities with a column for each label, and optionally one for each type.
        labels: The label of each of the first columns.
        settings: The threshold and post-processing.
        offset: The time of the first frame, in seconds.
        types: The types of the first label. Spans get one only if `frames` has their columns.
    """
    type_frames = frames[:, len(labels) :]
    best_column = frames[:, : len(labels)].argmax(axis=1) if len(labels) > 1 else 0
    spans = []
    for column, label in enumerate(labels):
        probabilities = frames[:, column]
        active = (probabilities > settings.threshold) & (best_column == column)
        has_types = column == 0 and len(types) > 0 and type_frames.size > 0
        for start_frame, end_frame in _find_events(active, settings).tolist():
            event = slice(start_frame, end_frame)
            span = Span(
                start=grid.frame_to_seconds(start_frame, offset),
                end=grid.frame_to_seconds(end_frame, offset),
                label=label,
                score=round(float(probabilities[event].sum()) / (end_frame - start_frame), 4),
                type=types[type_frames[event].sum(axis=0).argmax()] if has_types else None,
            )
            spans.append(span)
    return sorted(spans, key=lambda span: span.start)


def _find_events(active: NDArray[np.bool_], settings: Decoding) -> NDArray[np.intp]:
    """Return the `[start, end)` frames of the runs of `active` after merging and filtering."""
    runs = grid.find_runs(active)
    is_separate = runs[1:, 0] - runs[:-1, 1] > grid.seconds_to_frames_floor(settings.max_gap)
    if not is_separate.all():
        starts = runs[np.r_[True, is_separate], 0]
        ends = runs[np.r_[is_separate, True], 1]
        runs = np.stack([starts, ends], axis=1)
    keep = runs[:, 1] - runs[:, 0] >= grid.seconds_to_frames_ceil(settings.min_duration)
    if settings.drop_edges:
        keep &= (runs[:, 0] > 0) & (runs[:, 1] < len(active))
    return runs[keep]
