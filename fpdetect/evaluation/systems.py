"""The systems under evaluation: stored predictions, and models that are run on the references."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias, Union

from fpdetect.core.intervals import IntervalIndex, Timeline
from fpdetect.core.types import Clip, Span, get_labels
from fpdetect.corpus.clip_sets import ClipSet
from fpdetect.corpus.validation import check_times
from fpdetect.evaluation.counts import Predictions
from fpdetect.evaluation.labels import check_common_labels
from fpdetect.evaluation.pairing import ClipMatcher
from fpdetect.inference.options import DetectorOptions

if TYPE_CHECKING:
    from fpdetect.inference.detector import Detector

Model: TypeAlias = Union[str, Path, "Detector"]

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SystemOutput:
    """What one system predicted.

    Attributes:
        name: The system's name.
        labels: The labels that it can predict, as far as is known.
        predictions: Its spans by the name of the decoding, which is None for stored predictions.
    """

    name: str
    labels: tuple[str, ...]
    predictions: dict[str | None, Predictions]


def get_model_name(model: Model) -> str:
    """Return the name of `model` for tables."""
    return str(model) if isinstance(model, str | Path) else "model"


def match_predictions(predicted: ClipSet, references: ClipSet, pair_by_name: bool) -> list[Clip]:
    """Return the stored prediction for each reference clip.

    Args:
        predicted: The stored predictions.
        references: The reference clips.
        pair_by_name: See `pair_recordings`.

    Raises:
        FpdetectError: A reference has no prediction, or a predicted time is past the end.
    """
    matcher = ClipMatcher(predicted, references, pair_by_name)
    matches = matcher.match_all(references.clips, predicted.name)
    # Many references may share one predicted clip, which is checked once.
    clips_with_duration = {
        id(match): match if match.duration else replace(match, duration=reference.duration)
        for match, reference in zip(matches, references.clips, strict=True)
    }
    check_times(clips_with_duration.values(), predicted.name)
    unused_count = len(matcher.get_unused_candidates())
    if unused_count:
        log.warning(
            "%s: records left out for having no reference: %d", predicted.name, unused_count
        )
    return _crop_shared_clips(matches, references.clips)


def _crop_shared_clips(matches: Sequence[Clip], references: Sequence[Clip]) -> list[Clip]:
    """Keep only the spans near each reference, so that many segments of one take linear time."""
    use_counts = Counter(map(id, matches))
    indices: dict[int, IntervalIndex[tuple[float, float, Span]]] = {}
    cropped_clips = []
    for match, reference in zip(matches, references, strict=True):
        key = id(match)
        if use_counts[key] > 1 and match.spans:
            if key not in indices:
                indices[key] = IntervalIndex((span.start, span.end, span) for span in match.spans)
            entries = indices[key].find_overlapping(*reference.time_range)
            match = replace(match, spans=tuple(entry[2] for entry in entries))
        cropped_clips.append(match)
    return cropped_clips


def read_system_output(predicted: ClipSet, references: ClipSet, pair_by_name: bool) -> SystemOutput:
    """Return stored predictions as a system. The arguments are those of `match_predictions`."""
    matches = match_predictions(predicted, references, pair_by_name)
    labels = get_labels(matches)
    check_common_labels(get_labels(references.clips), labels, references.name, predicted.name)
    _warn_about_ignored_references(predicted.name, references.clips, matches)
    return SystemOutput(predicted.name, labels, {None: [match.spans or () for match in matches]})


def run_model(model: Model, references: ClipSet, options: DetectorOptions) -> SystemOutput:
    """Run a frame model once on the references, and decode it raw and with its post-processing.

    Args:
        model: A model's name, or a loaded detector.
        references: The clips to run it on.
        options: Overrides of the model's settings.

    Returns:
        The predictions.

    Raises:
        FpdetectError: The model or a recording cannot be read, or no label is in common.
    """
    from fpdetect.inference.detector import load_detector

    name = get_model_name(model)
    detector = load_detector(model, options)
    settings = detector.settings
    check_common_labels(get_labels(references.clips), settings.labels, references.name, name)
    raw_spans = []
    predicted_clips = []
    for result in detector.results(references.clips):
        offset = result.clip.time_range[0]
        raw_spans.append(detector.decode(result.frames, offset, settings.decoding.raw()))
        predicted_clips.append(result.clip)
    _warn_about_ignored_references(name, references.clips, predicted_clips)
    processed_spans = [clip.spans or () for clip in predicted_clips]
    return SystemOutput(
        name, settings.labels, {"raw": raw_spans, "post-processed": processed_spans}
    )


def _warn_about_ignored_references(
    name: str, references: Sequence[Clip], predicted_clips: Sequence[Clip]
) -> None:
    """A system's own `ignore`, such as a lost part of a recording, does not excuse a miss."""
    event_count = 0
    for reference, predicted in zip(references, predicted_clips, strict=True):
        if predicted.ignore and predicted.ignore != reference.ignore:
            ignored = Timeline(predicted.ignore)
            spans = reference.get_spans_in_range()
            event_count += sum(ignored.contains(span.start, span.end) for span in spans)
    if event_count:
        log.warning(
            "%s: %d reference events lie in intervals for which it has no predictions, and count "
            "as misses",
            name,
            event_count,
        )
