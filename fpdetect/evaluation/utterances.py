"""Scoring of one class for each clip."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fpdetect.classification.classifier import load_classifier
from fpdetect.classification.segments import SegmentLabeler
from fpdetect.core.types import FILLED_PAUSE, Clip
from fpdetect.corpus.clip_sets import ClipSet, shorten_names
from fpdetect.corpus.fields import UNKNOWN, get_group
from fpdetect.errors import FpdetectError
from fpdetect.evaluation.bootstrap import Counts
from fpdetect.evaluation.counts import ConfusionCounts
from fpdetect.evaluation.references import ReferenceSet, join_set_names, select_references
from fpdetect.evaluation.report import UTTERANCE_RULE, Report, build_report
from fpdetect.evaluation.systems import Model, get_model_name, match_predictions
from fpdetect.inference.options import DetectorKeywords
from fpdetect.utils.files import canonicalize_path

BACKGROUND = "background"

log = logging.getLogger(__name__)


def get_reference_class(clip: Clip, target: str = FILLED_PAUSE) -> str | None:
    """Return the clip's class for `target`, or None if it is unannotated or `ignore` hides it."""
    if target != FILLED_PAUSE:
        value = get_group(clip, target)
        return None if value == UNKNOWN else value
    has_filled_pause = SegmentLabeler(clip)(*clip.time_range)
    if has_filled_pause is None:
        return None
    return FILLED_PAUSE if has_filled_pause else BACKGROUND


def select_utterance_references(clip_sets: Sequence[ClipSet], target: str) -> ReferenceSet:
    """Select the clips whose class is known. Overlapping clips all count, and duplicates once.

    Args:
        clip_sets: The sets that were read.
        target: The field that holds the class.

    Returns:
        The references.

    Raises:
        FpdetectError: A set has no such clip, or gives one clip two classes.
    """

    def deduplicate(clips: Sequence[Clip], name: str) -> list[Clip]:
        distinct_clips: dict[object, Clip] = {}
        for clip in clips:
            key = canonicalize_path(clip.audio), clip.time_range, clip.channel, clip.speaker
            earlier_clip = distinct_clips.setdefault(key, clip)
            if earlier_clip is clip:
                continue
            if get_reference_class(earlier_clip, target) != get_reference_class(clip, target):
                raise FpdetectError(f"{name}: {clip.name} has two records with different classes")
        if len(distinct_clips) < len(clips):
            log.warning(
                "%s: duplicate records left out: %d", name, len(clips) - len(distinct_clips)
            )
        return list(distinct_clips.values())

    return select_references(
        clip_sets, lambda clip: get_reference_class(clip, target) is not None, deduplicate
    )


def count_confusions(
    references: Sequence[str | None], predictions: Sequence[str], labels: Sequence[str]
) -> Counts:
    """Return TP, FP, FN and TN for the class of each clip, shaped `(clips, labels, 4)`."""
    actual = np.array(references, str)[:, None] == np.array(labels, str)
    predicted = np.array(predictions, str)[:, None] == np.array(labels, str)
    outcomes = [actual & predicted, ~actual & predicted, actual & ~predicted, ~actual & ~predicted]
    return np.stack(outcomes, axis=-1).astype(float)


def evaluate_utterances(
    gold_sets: Sequence[ClipSet],
    predicted_sets: Sequence[ClipSet],
    models: Sequence[Model],
    by: Sequence[str],
    seed: int,
    aggregate: str,
    pair_by_name: bool,
    options: DetectorKeywords,
) -> Report:
    """`evaluate` with the rule "utterance", on sets that have been read.

    Raises:
        FpdetectError: The systems have different targets, or a reference has no prediction.
    """
    classifiers = [load_classifier(model, aggregate=aggregate, **options) for model in models]
    targets = {classifier.settings.target for classifier in classifiers}
    if predicted_sets:
        targets.add(FILLED_PAUSE)
    if len(targets) > 1:
        raise FpdetectError(f"the systems have different targets: {', '.join(sorted(targets))}")
    target = targets.pop()
    references = select_utterance_references(gold_sets, target)
    reference_classes = [str(get_reference_class(clip, target)) for clip in references.clips]
    gold_paths = tuple(path for clip_set in gold_sets for path in clip_set.paths)
    merged = ClipSet(join_set_names(gold_sets), references.clips, gold_paths)
    predictions = [_read_classes(clip_set, merged, pair_by_name) for clip_set in predicted_sets]
    for classifier in classifiers:
        class_indices = classifier.probabilities(references.clips).argmax(axis=1)
        predictions.append([classifier.settings.classes[index] for index in class_indices])
    labels = [FILLED_PAUSE]
    if target != FILLED_PAUSE:
        labels = sorted(set(reference_classes).union(*predictions))
    names = [clip_set.name for clip_set in predicted_sets] + list(map(get_model_name, models))
    systems = []
    for name, classes in zip(shorten_names(names), predictions, strict=True):
        counts = count_confusions(reference_classes, classes, labels)
        errors = _list_misclassified(references.clips, reference_classes, classes)
        systems.append([ConfusionCounts(name, None, counts, errors=errors)])
    return build_report(references, systems, labels, UTTERANCE_RULE, by, seed)


def _read_classes(predicted: ClipSet, references: ClipSet, pair_by_name: bool) -> list[str]:
    """Return the class that the output of `classify` or `detect` gives each reference."""
    clips = []
    for clip in predicted.clips:
        if clip.spans is not None:
            # Beside detections, an utterance label can only be a copy of the reference's.
            clips.append(replace(clip.remove_labels(), spans=clip.spans))
        elif FILLED_PAUSE in clip.fields:
            clips.append(replace(clip, spans=()))
    matches = match_predictions(replace(predicted, clips=clips), references, pair_by_name)
    classes = []
    for reference, match in zip(references.clips, matches, strict=True):
        cropped_clip = replace(match, start=reference.start, end=reference.end, ignore=())
        classes.append(get_reference_class(cropped_clip) or BACKGROUND)
    return classes


def _list_misclassified(
    clips: Sequence[Clip], references: Sequence[str], predictions: Sequence[str]
) -> list[Clip]:
    error_names = {FILLED_PAUSE: "false_alarm", BACKGROUND: "miss"}
    errors = []
    for clip, reference, prediction in zip(clips, references, predictions, strict=True):
        if reference != prediction:
            error = error_names.get(prediction, f"taken for {prediction}")
            errors.append(replace(clip, fields={**clip.fields, "error": error}))
    return errors
