"""The scoring rules, which match the predicted intervals of one clip and label to its references.

Intervals are `(start, end)` and sorted. Two overlap when each starts before the other ends, so
intervals that only touch do not, and one of zero length overlaps any that contains it.
"""

import bisect
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from fpdetect.core import grid
from fpdetect.core.types import Interval, Score
from fpdetect.errors import FpdetectError

DEFAULT_RULE = "one-to-one"
COLLAR_SECONDS = 0.2
_EPSILON = 1e-7  # keeps a difference of exactly the collar inside it despite rounding


@dataclass(frozen=True, slots=True)
class Matching:
    """The result of an event rule.

    Attributes:
        pairs: The `(reference_index, prediction_index)` of each true positive.
        absorbed: The indices of references that are neither paired nor false negatives.
    """

    pairs: list[tuple[int, int]]
    absorbed: Sequence[int] = ()


def match_paper(references: Sequence[Interval], predictions: Sequence[Interval]) -> Matching:
    """Match each prediction in turn, consuming every unmatched reference that it overlaps."""
    pairs = []
    absorbed = []
    reference_index = 0
    for prediction_index, (start, end) in enumerate(predictions):
        is_paired = False
        # A reference that is skipped here ends before any later prediction starts.
        while reference_index < len(references) and references[reference_index][0] < end:
            if start < references[reference_index][1]:
                if is_paired:
                    absorbed.append(reference_index)
                else:
                    pairs.append((reference_index, prediction_index))
                is_paired = True
            reference_index += 1
    return Matching(pairs, absorbed)


def match_one_to_one(references: Sequence[Interval], predictions: Sequence[Interval]) -> Matching:
    """Return a maximum matching of overlapping intervals.

    For intervals the greedy algorithm is optimal: in order of end time, each prediction takes the
    unmatched overlapping reference that ends first.
    """
    pairs = []
    unmatched: list[tuple[float, int]] = []
    reference_index = 0
    by_end = sorted((end, start, index) for index, (start, end) in enumerate(predictions))
    for end, start, prediction_index in by_end:
        while reference_index < len(references) and references[reference_index][0] < end:
            bisect.insort(unmatched, (references[reference_index][1], reference_index))
            reference_index += 1
        position = bisect.bisect(unmatched, (start, len(references)))
        if position < len(unmatched):
            pairs.append((unmatched.pop(position)[1], prediction_index))
    return Matching(pairs)


def match_collar(references: Sequence[Interval], predictions: Sequence[Interval]) -> Matching:
    """Return a maximum matching of intervals with close boundaries.

    Onsets may differ by 200 ms, and offsets by the larger of 200 ms and half the reference.
    """
    edges = _find_collar_edges(references, predictions)
    rows = [row for row, _ in edges]
    columns = [column for _, column in edges]
    if len(set(rows)) == len(set(columns)) == len(edges):
        return Matching(edges)
    from scipy.sparse import csgraph, csr_array

    graph = csr_array(([True] * len(edges), (rows, columns)), (len(references), len(predictions)))
    matched_columns = csgraph.maximum_bipartite_matching(graph, "column").tolist()
    return Matching([(row, column) for row, column in enumerate(matched_columns) if column >= 0])


def _find_collar_edges(
    references: Sequence[Interval], predictions: Sequence[Interval]
) -> list[tuple[int, int]]:
    edges = []
    onsets = [start for start, _ in predictions]
    onset_tolerance = COLLAR_SECONDS + _EPSILON
    for row, (start, end) in enumerate(references):
        offset_tolerance = max(COLLAR_SECONDS, (end - start) / 2) + _EPSILON
        start_column = bisect.bisect_left(onsets, start - onset_tolerance)
        end_column = bisect.bisect_right(onsets, start + onset_tolerance)
        for column in range(start_column, end_column):
            if abs(predictions[column][1] - end) <= offset_tolerance:
                edges.append((row, column))
    return edges


EVENT_RULES: dict[str, Callable[[Sequence[Interval], Sequence[Interval]], Matching]] = {
    "one-to-one": match_one_to_one,
    "paper": match_paper,
    "collar": match_collar,
}
RULES = (*EVENT_RULES, "frame")


def check_rule(rule: str, allowed_rules: Iterable[str]) -> None:
    """Raise `FpdetectError` unless `rule` is one of `allowed_rules`."""
    if rule not in allowed_rules:
        raise FpdetectError(f"`rule` must be one of {', '.join(allowed_rules)}, got {rule!r}")


def score_frames(
    references: Iterable[Interval], predictions: Iterable[Interval], ignore: Iterable[Interval]
) -> Score:
    """Count 20 ms frames outside `ignore`. Times are relative to the first frame."""
    reference_ranges = [grid.get_frame_range(*interval) for interval in references]
    predicted_ranges = [grid.get_frame_range(*interval) for interval in predictions]
    ignored_ranges = [grid.get_frame_range(*interval) for interval in ignore]
    union_count = count_covered_frames(reference_ranges + predicted_ranges + ignored_ranges)
    fp = union_count - count_covered_frames(reference_ranges + ignored_ranges)
    fn = union_count - count_covered_frames(predicted_ranges + ignored_ranges)
    return Score(union_count - count_covered_frames(ignored_ranges) - fp - fn, fp, fn)


def count_covered_frames(frame_ranges: list[tuple[int, int]]) -> int:
    """Return the number of frames in the union of the `[start, end)` ranges."""
    frame_count = 0
    covered_until = 0
    for start_frame, end_frame in sorted(frame_ranges):
        if end_frame > covered_until:
            frame_count += end_frame - max(start_frame, covered_until)
            covered_until = end_frame
    return frame_count
