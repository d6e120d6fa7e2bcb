"""One system's counts on each reference clip, from which all tables and intervals are computed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fpdetect.core.types import Clip, Span, get_reference_type
from fpdetect.evaluation.bootstrap import Counts
from fpdetect.evaluation.clip_scoring import LabeledClip, split_by_label
from fpdetect.evaluation.matching import Matching

Predictions = Sequence[Sequence[Span]]
"""The predicted spans for each reference clip."""
MatchedSpans = list[tuple[Span, Span]]
"""Pairs of a reference and its prediction."""


@dataclass(frozen=True)
class ConfusionCounts:
    """The counts of one system with one decoding.

    Attributes:
        system: The system's name.
        decoding: "raw" or "post-processed" for a model, and None for stored predictions.
        counts: TP, FP, FN and TN, shaped `(clips, labels, 4)`. Events have no TN.
        rule_counts: For events, such counts by each of the rules "one-to-one" and "paper".
        matches: For events, the matched spans, indexed by clip and then by label.
        errors: The clips that have errors, with those as their spans.
    """

    system: str
    decoding: str | None
    counts: Counts
    rule_counts: dict[str, Counts] | None = None
    matches: Sequence[Sequence[MatchedSpans]] = ()
    errors: Sequence[Clip] = ()


def count_events(
    system: str,
    decoding: str | None,
    references: Sequence[Clip],
    predictions: Predictions,
    labels: Sequence[str],
    rule: str,
) -> ConfusionCounts:
    """Score each reference clip.

    Args:
        system: The system's name.
        decoding: The name of its decoding, if it is a model.
        references: The annotated clips.
        predictions: The predicted spans for each of them.
        labels: The labels to score.
        rule: One of `RULES`.

    Returns:
        The counts. With the frame rule, errors and matches are those of "one-to-one".
    """
    event_rule = "one-to-one" if rule == "frame" else rule
    timing_rule = "collar" if rule == "collar" else "one-to-one"
    event_rules = {"one-to-one", "paper", event_rule}
    rows: dict[str, list[tuple[int, ...]]] = {name: [] for name in {*event_rules, rule}}
    matches = []
    errors = []
    for clip, spans in zip(references, predictions, strict=True):
        error_spans: list[Span] = []
        clip_matches = []
        for labeled_clip in split_by_label(clip, spans, labels):
            for name in event_rules:
                matching = labeled_clip.match(name)
                score = labeled_clip.count(matching)
                rows[name].append((score.tp, score.fp, score.fn, 0))
                if name == event_rule and (score.fp or score.fn):
                    error_spans += list_errors(labeled_clip, matching)
                if name == timing_rule:
                    clip_matches.append(_get_matched_spans(labeled_clip, matching))
        if rule == "frame":
            for labeled_clip in split_by_label(clip, spans, labels, keep_ignored=True):
                score = labeled_clip.score(rule)
                rows[rule].append((score.tp, score.fp, score.fn, 0))
        matches.append(clip_matches)
        if error_spans:
            error_spans.sort(key=lambda span: span.start)
            errors.append(replace(clip, spans=tuple(error_spans)))
    shape = len(references), len(labels), 4
    counts = {name: np.array(values, float).reshape(shape) for name, values in rows.items()}
    rule_counts = {name: counts[name] for name in ("one-to-one", "paper")}
    return ConfusionCounts(system, decoding, counts[rule], rule_counts, matches, errors)


def _get_matched_spans(labeled_clip: LabeledClip, matching: Matching) -> MatchedSpans:
    return [
        (labeled_clip.references[reference_index], labeled_clip.predictions[prediction_index])
        for reference_index, prediction_index in matching.pairs
    ]


def compare_types(matches: MatchedSpans) -> list[bool]:
    """Return whether the types agree, for each match in which both spans have one."""
    agreements = []
    for reference, prediction in matches:
        predicted_type = get_reference_type(prediction)
        reference_type = predicted_type and get_reference_type(reference)
        if reference_type:
            agreements.append(reference_type == predicted_type)
    return agreements


def list_errors(labeled_clip: LabeledClip, matching: Matching) -> Iterator[Span]:
    """Yield the unmatched spans, each with the field `error`: "false_alarm" or "miss"."""
    matched_predictions = {index for _, index in matching.pairs}
    matched_references = {index for index, _ in matching.pairs}.union(matching.absorbed)
    for error, spans, matched_indices in (
        ("false_alarm", labeled_clip.predictions, matched_predictions),
        ("miss", labeled_clip.references, matched_references),
    ):
        for index, span in enumerate(spans):
            if index not in matched_indices:
                yield replace(span, fields={**(span.fields or {}), "error": error})
