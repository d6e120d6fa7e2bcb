"""Which labels are scored, and types as labels."""

import logging
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from fpdetect.core.types import FILLED_PAUSE, Clip, Span, get_reference_type
from fpdetect.errors import FpdetectError
from fpdetect.evaluation.clip_scoring import get_intervals

_MAX_LISTED_LABELS = 8

log = logging.getLogger(__name__)


def check_common_labels(
    labels: Sequence[str], other_labels: Sequence[str], name: str, other_name: str
) -> None:
    """Check that two sources can be compared.

    Args:
        labels: The labels of the first source.
        other_labels: The labels of the second source.
        name: The first source, for the error message.
        other_name: The second source, for the error message.

    Raises:
        FpdetectError: Both have labels, and none is common to them.
    """
    if labels and other_labels and not set(labels) & set(other_labels):
        raise FpdetectError(
            f"{name} and {other_name} have no label in common: "
            f"{', '.join(labels[:_MAX_LISTED_LABELS])} against "
            f"{', '.join(other_labels[:_MAX_LISTED_LABELS])}"
        )


def select_labels(
    reference_labels: Sequence[str],
    system_labels: Sequence[str],
    requested_labels: Sequence[str],
    only_models: bool,
    name: str,
) -> list[str]:
    """Return the labels to score.

    Args:
        reference_labels: The labels of the references.
        system_labels: The labels of all the systems.
        requested_labels: If there are any, these are the result.
        only_models: Whether every system is a model. A model is not scored on labels for which it
            has no class, but stored predictions do not say which labels they could have had.
        name: The references' name, for messages.

    Raises:
        FpdetectError: A requested label occurs nowhere.
    """
    unknown_labels = set(requested_labels) - {*reference_labels, *system_labels}
    if unknown_labels:
        raise FpdetectError(f"{name}: no span has the label {min(unknown_labels)!r}")
    if requested_labels:
        return list(dict.fromkeys(requested_labels))
    if not only_models:
        return list(dict.fromkeys([*reference_labels, *system_labels])) or [FILLED_PAUSE]
    unscored_labels = [label for label in reference_labels if label not in system_labels]
    if unscored_labels:
        log.warning("Not scored, as the model has no such label: %s", ", ".join(unscored_labels))
    distinct_labels = dict.fromkeys(system_labels)
    return [label for label in distinct_labels if label in reference_labels or not reference_labels]


def get_typed_labels(spans: Iterable[Span]) -> set[str]:
    """Return the labels of the spans that have a type."""
    return {span.label for span in spans if get_reference_type(span)}


def append_types_to_labels(spans: Iterable[Span], labels: Collection[str]) -> tuple[Span, ...]:
    """Relabel the spans of `labels` as "label:type", so that only equal types can match."""
    return tuple(
        replace(span, label=f"{span.label}:{get_reference_type(span) or 'untyped'}")
        if span.label in labels
        else span
        for span in spans
    )


def convert_reference_types(clips: Sequence[Clip], labels: Collection[str]) -> list[Clip]:
    """Apply `append_types_to_labels` to references, and move those with no type to `ignore`."""
    converted_clips = []
    untyped_count = 0
    for clip in clips:
        scored_spans = []
        untyped_spans = []
        for span in clip.spans or ():
            if span.label in labels and not get_reference_type(span):
                untyped_spans.append(span)
            else:
                scored_spans.append(span)
        untyped_count += len(untyped_spans)
        spans = append_types_to_labels(scored_spans, labels)
        ignore = (*clip.ignore, *get_intervals(untyped_spans))
        converted_clips.append(replace(clip, spans=spans, ignore=ignore))
    if untyped_count:
        log.warning("Reference spans left out because they have no type: %d", untyped_count)
    return converted_clips
