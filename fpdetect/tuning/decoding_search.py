"""Grid search for decoding settings, by the mean one-to-one score of several dev sets."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from fpdetect.core import grid
from fpdetect.core.decoding import Decoding, decode_spans
from fpdetect.core.types import Clip, Score, Span
from fpdetect.evaluation.bootstrap import Counts, divide_safely
from fpdetect.evaluation.clip_scoring import score_clip

THRESHOLDS = tuple(step / 20 for step in range(1, 20))
MAX_GAPS = (0.0, 0.02, 0.04, 0.08, 0.12, 0.16, 0.2)
MIN_DURATIONS = (0.0, 0.04, 0.06, 0.08, 0.1, 0.12, 0.16, 0.2)
PEAK_TOLERANCE = 0.01
"""How far below the best score on the grid the center of a plateau may be."""
PRESET_BETAS = {"precision": 0.5, "recall": 2.0}
"""The beta of the F-score that each preset maximizes."""

_GRID_SHAPE = len(THRESHOLDS), len(MAX_GAPS), len(MIN_DURATIONS)


class DecodingSearch:
    """Accumulates the counts of every candidate on dev clips, and chooses among the candidates.

    Args:
        initial: The model's present settings, which are a candidate and break ties.
        labels: The label of each of the first columns of the frames.
        scored_labels: The labels to score.

    Attributes:
        candidates: The grid in row-major order, followed by `initial`.
    """

    def __init__(
        self, initial: Decoding, labels: Sequence[str], scored_labels: Sequence[str]
    ) -> None:
        grid_values = itertools.product(THRESHOLDS, MAX_GAPS, MIN_DURATIONS)
        self.candidates = [Decoding(*values, initial.drop_edges) for values in grid_values]
        self.candidates.append(initial)
        self._labels = labels
        self._scored_labels = scored_labels
        self._counts: dict[str, Counts] = {}

    def add_clip(self, set_name: str, clip: Clip, frames: NDArray[np.float32]) -> None:
        """Score every candidate on one reference `clip`, whose probabilities are `frames`."""
        scores: dict[tuple, Score] = {}  # Most candidates give the same spans as another.
        rows = []
        for spans in self._decode_candidates(frames, clip.time_range[0]):
            key = tuple((span.start, span.end, span.label) for span in spans)
            if key not in scores:
                scores[key] = score_clip(clip, spans, self._scored_labels, "one-to-one")
            rows.append((scores[key].tp, scores[key].fp, scores[key].fn))
        self._counts[set_name] = self._counts.get(set_name, 0) + np.array(rows, float)

    def _decode_candidates(
        self, frames: NDArray[np.float32], offset: float
    ) -> Iterator[list[Span]]:
        label_frames = frames[:, : len(self._labels)]
        max_probability = label_frames.max(initial=0)
        groups = itertools.groupby(self.candidates, lambda item: (item.threshold, item.max_gap))
        for (threshold, _), group in groups:
            candidates = list(group)
            spans = []
            if max_probability > threshold:
                unfiltered = replace(candidates[0], min_duration=0.0)
                spans = decode_spans(label_frames, self._labels, unfiltered, offset)
            frame_counts = [grid.seconds_to_frame(span.duration) for span in spans]
            for candidate in candidates:
                min_frames = grid.seconds_to_frames_ceil(candidate.min_duration)
                pairs = zip(spans, frame_counts, strict=True)
                yield [span for span, frame_count in pairs if frame_count >= min_frames]

    def get_scores(self, decoding: Decoding) -> dict[str, Score]:
        """Return the counts of one of `candidates` on each set."""
        index = self.candidates.index(decoding)
        return {name: Score(*map(int, counts[index])) for name, counts in self._counts.items()}

    def get_mean_f1(self, decoding: Decoding) -> float:
        """Return the objective of the "balanced" preset for one of `candidates`."""
        return float(self._compute_mean_f_score(1.0)[self.candidates.index(decoding)])

    def choose_presets(self) -> dict[str, Decoding]:
        """Return the settings for "precision", "balanced" and "recall".

        "precision" has at least the mean precision and the threshold of "balanced", and "recall"
        at least its mean recall and at most its threshold.
        """
        is_allowed = np.ones(len(self.candidates), bool)
        balanced_index = self._find_plateau(1.0, is_allowed, len(self.candidates) - 1)
        tp, fp, fn = self._get_event_set_counts()
        thresholds = np.array([candidate.threshold for candidate in self.candidates])
        constraints: Mapping[str, tuple[Counts, Counts]] = {
            "precision": (divide_safely(tp, tp + fp).mean(axis=0), thresholds),
            "recall": (divide_safely(tp, tp + fn).mean(axis=0), -thresholds),
        }
        presets = {"balanced": self.candidates[balanced_index]}
        for name, (metric, strictness) in constraints.items():
            is_allowed = metric >= metric[balanced_index]
            is_allowed &= strictness >= strictness[balanced_index]
            is_allowed[balanced_index] = True
            index = self._find_plateau(PRESET_BETAS[name], is_allowed, balanced_index)
            presets[name] = self.candidates[index]
        return presets

    def _get_event_set_counts(self) -> Counts:
        """Return TP, FP and FN of the sets that have events, shaped `(3, sets, candidates)`.

        A set with no event has no F1, so its false alarms are divided among the others.
        """
        counts = np.array(list(self._counts.values()))
        has_events = counts[:, 0, 0] + counts[:, 0, 2] > 0
        if not has_events.any():
            return np.moveaxis(counts, -1, 0)
        shared_counts = counts[~has_events].sum(axis=0) / has_events.sum()
        return np.moveaxis(counts[has_events] + shared_counts, -1, 0)

    def _compute_mean_f_score(self, beta: float) -> Counts:
        tp, fp, fn = self._get_event_set_counts()
        numerator = (1 + beta**2) * tp
        return np.nan_to_num(divide_safely(numerator, numerator + beta**2 * fn + fp)).mean(axis=0)

    def _find_plateau(self, beta: float, is_allowed: NDArray[np.bool_], baseline_index: int) -> int:
        """Return the candidate with the best neighborhood, among those that are near the peak.

        It scores no less than the baseline, and of equals it is the nearest to the baseline.
        """
        scores = self._compute_mean_f_score(beta)
        min_score = max(scores[is_allowed].max() - PEAK_TOLERANCE, scores[baseline_index])
        indices = np.flatnonzero(is_allowed & (scores >= min_score))
        # The initial settings have no neighbors, so they win only if the grid has nothing as good.
        smoothed_scores = np.append(_smooth_grid(scores[:-1].reshape(_GRID_SHAPE)), -1).round(9)
        baseline = self.candidates[baseline_index]
        return max(
            indices.tolist(),
            key=lambda index: (
                smoothed_scores[index],
                -_compute_distance(self.candidates[index], baseline),
            ),
        )


def _smooth_grid(scores: Counts) -> Counts:
    """Filter each axis with the weights 1, 2, 1, repeating the values at the edges."""
    for axis, size in enumerate(scores.shape):
        indices = np.arange(size)
        previous_scores = scores.take(indices - 1, axis, mode="clip")
        next_scores = scores.take(indices + 1, axis, mode="clip")
        scores = (previous_scores + 2 * scores + next_scores) / 4
    return scores


def _compute_distance(first: Decoding, second: Decoding) -> float:
    return (
        abs(first.threshold - second.threshold)
        + abs(first.max_gap - second.max_gap)
        + abs(first.min_duration - second.min_duration)
    )
