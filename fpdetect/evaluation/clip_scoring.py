"""Scoring of one reference clip, with its time range, `ignore` intervals and labels."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from fpdetect.core.intervals import Timeline
from fpdetect.core.types import Clip, Interval, Score, Span
from fpdetect.evaluation.matching import EVENT_RULES, Matching, score_frames


@dataclass(frozen=True, slots=True)
class LabeledClip:
    """The scored spans of one label in one clip.

    Attributes:
        clip: The reference clip.
        label: The label of all the spans.
        references: The reference spans, in time order.
        predictions: The predicted spans, in time order.
    """

    clip: Clip
    label: str
    references: list[Span]
    predictions: list[Span]

    def match(self, rule: str) -> Matching:
        """Match the spans by one of `EVENT_RULES`."""
        return EVENT_RULES[rule](get_intervals(self.references), get_intervals(self.predictions))

    def count(self, matching: Matching) -> Score:
        """Return the counts of a result of `match`."""
        tp = len(matching.pairs)
        fn = len(self.references) - tp - len(matching.absorbed)
        return Score(tp, len(self.predictions) - tp, fn)

    def score(self, rule: str) -> Score:
        """Return the counts by one of `RULES`."""
        if rule != "frame":
            return self.count(self.match(rule))
        return score_frames(
            shift_to_clip_start(self.clip, get_intervals(self.references)),
            shift_to_clip_start(self.clip, get_intervals(self.predictions)),
            shift_to_clip_start(self.clip, self.clip.ignore),
        )


def get_intervals(spans: Iterable[Span]) -> list[Interval]:
    """Return the `(start, end)` of each span."""
    return [(span.start, span.end) for span in spans]


def shift_to_clip_start(clip: Clip, intervals: Iterable[Interval]) -> list[Interval]:
    """Return `intervals` relative to the start of the clip's time range."""
    offset = clip.time_range[0]
    return [(start - offset, end - offset) for start, end in intervals]


def split_by_label(
    reference: Clip, predictions: Sequence[Span], labels: Iterable[str], keep_ignored: bool = False
) -> Iterator[LabeledClip]:
    """Yield the spans to score for each label, clipped to the reference's time range.

    Args:
        reference: The annotated clip.
        predictions: The predicted spans.
        labels: The labels to score.
        keep_ignored: Keep the spans in `ignore`, for the frame rule. Otherwise a reference inside
            `ignore` is dropped, and so is a prediction that overlaps `ignore` and no reference.
    """
    reference_spans = reference.get_spans_in_range()
    predicted_clip = Clip(
        reference.audio, tuple(predictions), start=reference.start, end=reference.end
    )
    predicted_spans = predicted_clip.get_spans_in_range()
    ignored = Timeline(reference.ignore) if reference.ignore and not keep_ignored else None
    for label in labels:
        labeled_clip = LabeledClip(
            reference,
            label,
            [span for span in reference_spans if span.label == label],
            [span for span in predicted_spans if span.label == label],
        )
        yield _drop_ignored_spans(labeled_clip, ignored) if ignored else labeled_clip


def _drop_ignored_spans(labeled_clip: LabeledClip, ignored: Timeline) -> LabeledClip:
    references = [
        span for span in labeled_clip.references if not ignored.contains(span.start, span.end)
    ]
    annotated = Timeline(get_intervals(references))
    predictions = [
        span
        for span in labeled_clip.predictions
        if annotated.overlaps(span.start, span.end) or not ignored.overlaps(span.start, span.end)
    ]
    return replace(labeled_clip, references=references, predictions=predictions)


def score_clip(
    reference: Clip, predictions: Sequence[Span], labels: Iterable[str], rule: str
) -> Score:
    """Score one clip. Span types are not compared.

    Args:
        reference: The annotated clip.
        predictions: The predicted spans.
        labels: The labels to score, each of which is matched separately.
        rule: One of `RULES`.

    Returns:
        The sum of the labels' counts.
    """
    labeled_clips = split_by_label(reference, predictions, labels, keep_ignored=rule == "frame")
    return sum((labeled_clip.score(rule) for labeled_clip in labeled_clips), Score())
