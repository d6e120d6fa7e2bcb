"""`evaluate`: references and systems to a report."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

from fpdetect.checkpoints.directory import list_model_files
from fpdetect.checkpoints.download import resolve_model_directory
from fpdetect.checkpoints.settings import read_head_settings
from fpdetect.core.types import FILLED_PAUSE, get_labels
from fpdetect.corpus.annotations.selection import Selection
from fpdetect.corpus.clip_sets import (
    ClipSet,
    ClipSource,
    read_clip_set,
    read_clip_sets,
    shorten_names,
    to_source_list,
)
from fpdetect.corpus.fields import check_field
from fpdetect.errors import FpdetectError
from fpdetect.evaluation import labels as label_rules
from fpdetect.evaluation.counts import count_events
from fpdetect.evaluation.matching import DEFAULT_RULE, RULES, check_rule
from fpdetect.evaluation.references import ReferenceSet, join_set_names, select_event_references
from fpdetect.evaluation.report import UTTERANCE_RULE, Report, build_report
from fpdetect.evaluation.systems import Model, SystemOutput, read_system_output, run_model
from fpdetect.formats.clip_lists import check_clip_list_output, write_clips
from fpdetect.inference.options import DetectorKeywords, DetectorOptions
from fpdetect.utils.process import disable_garbage_collection

log = logging.getLogger(__name__)


def evaluate(
    gold: ClipSource | Iterable[ClipSource],
    pred: ClipSource | Iterable[ClipSource] = (),
    model: Model | Sequence[Model] = (),
    *,
    rule: str = DEFAULT_RULE,
    by: str | Sequence[str] = (),
    only: str | Sequence[str] = (),
    score_types: bool = False,
    pair_by_name: bool = False,
    seed: int = 0,
    aggregate: str = "max",
    selection: Selection | None = None,
    pred_selection: Selection | None = None,
    errors: str | Path | None = None,
    overwrite: bool = False,
    **options: Unpack[DetectorKeywords],
) -> Report:
    """Score stored predictions and models against references.

    Args:
        gold: The references. Each source is a set with its own rows.
        pred: Stored predictions, each of which is a system.
        model: Models to run, by name or loaded. Later systems are compared with the first.
        rule: "one-to-one", "paper", "collar", "frame" or "utterance". If any system has no
            spans, the rule is "utterance".
        by: Fields to group the rows by.
        only: The labels to score, by default all.
        score_types: Match only spans of equal type, with a row for each type.
        pair_by_name: Pair recordings that have one file name even if their directories or their
            encodings differ.
        seed: The bootstrap's random seed.
        aggregate: How a head combines the segments of a long clip: "max" or "vote".
        selection: How to read annotation files.
        pred_selection: How to read those of `pred`, by default `selection`.
        errors: A manifest to write the first system's false alarms and misses to.
        overwrite: Whether `errors` may replace a file.
        **options: The fields of `DetectorOptions`, which apply to every model.

    Returns:
        The scores.

    Raises:
        FpdetectError: An input is invalid, or a reference record has no prediction.
        TypeError: A keyword is unknown.
    """
    detector_options = DetectorOptions(**options)
    check_rule(rule, (*RULES, UTTERANCE_RULE))
    models: list[Any] = list(model) if isinstance(model, list | tuple) else [model]
    pred_sources = to_source_list(pred)
    if not models:
        _check_without_model(pred_sources, options)
    fields = [by] if isinstance(by, str) else list(by)
    with disable_garbage_collection():
        gold_sets = read_clip_sets(gold, selection)
        predicted_sets = [
            read_clip_set(source, pred_selection or selection, "predictions")
            for source in pred_sources
        ]
    gold_name = join_set_names(gold_sets)
    for key in fields:
        check_field((clip for clip_set in gold_sets for clip in clip_set.clips), key, gold_name)
    gold_paths = tuple(path for clip_set in gold_sets for path in clip_set.paths)
    if pred_selection in (None, selection):
        _warn_about_shared_files(gold_paths, predicted_sets)
    directories = [resolve_model_directory(name) for name in models if isinstance(name, str | Path)]
    if errors is not None:
        inputs = [path for clip_set in gold_sets + predicted_sets for path in clip_set.inputs]
        inputs += [path for directory in directories for path in list_model_files(directory)]
        check_clip_list_output(Path(errors), overwrite=overwrite, inputs=inputs)

    if rule == UTTERANCE_RULE or _has_utterance_system(predicted_sets, directories):
        from fpdetect.evaluation.utterances import evaluate_utterances

        if only or score_types:
            raise FpdetectError("`only` and `score_types` do not apply to the rule utterance")
        report = evaluate_utterances(
            gold_sets, predicted_sets, models, fields, seed, aggregate, pair_by_name, options
        )
    else:
        with disable_garbage_collection():
            references = select_event_references(gold_sets, fields)
            merged = ClipSet(gold_name, references.clips, gold_paths)
            systems = [read_system_output(item, merged, pair_by_name) for item in predicted_sets]
        systems += [run_model(item, merged, detector_options) for item in models]
        labels = label_rules.select_labels(
            get_labels(references.clips),
            [label for system in systems for label in system.labels],
            [only] if isinstance(only, str) else only,
            only_models=not predicted_sets,
            name=gold_name,
        )
        if score_types:
            references, systems, labels = _split_types(references, systems, labels, gold_name)
        report = _score_systems(references, systems, labels, rule, fields, seed)
    if errors is not None:
        write_clips(report.errors, Path(errors), overwrite=overwrite, inputs=inputs)
    return report


def _check_without_model(pred_sources: Sequence[ClipSource], options: DetectorKeywords) -> None:
    if not pred_sources:
        raise FpdetectError("nothing to score: give `pred` or `model`")
    for name, value in options.items():
        if value is not None and name not in ("device", "jobs"):
            raise FpdetectError(f"`{name}` needs `model`: `pred` is scored as it is stored")


def _warn_about_shared_files(gold_paths: Sequence[Path], predicted_sets: Sequence[ClipSet]) -> None:
    for clip_set in predicted_sets:
        shared_paths = set(gold_paths).intersection(clip_set.paths)
        if shared_paths:
            log.warning("%s: the same spans are reference and prediction", min(shared_paths))


def _has_utterance_system(predicted_sets: Sequence[ClipSet], directories: Sequence[Path]) -> bool:
    for clip_set in predicted_sets:
        if all(clip.spans is None and FILLED_PAUSE in clip.fields for clip in clip_set.clips):
            return True
    return any(map(read_head_settings, directories))


def _split_types(
    references: ReferenceSet, systems: Sequence[SystemOutput], labels: Sequence[str], name: str
) -> tuple[ReferenceSet, list[SystemOutput], list[str]]:
    """Replace each label that has types in the references with a label for each type."""
    reference_spans = (span for clip in references.clips for span in clip.spans or ())
    typed_labels = label_rules.get_typed_labels(reference_spans).intersection(labels)
    if not typed_labels:
        raise FpdetectError(f"{name}: `score_types` needs reference spans that have a type")
    clips = label_rules.convert_reference_types(references.clips, typed_labels)
    all_labels = set(get_labels(clips))
    typed_systems = []
    for system in systems:
        predictions = {}
        for decoding, span_lists in system.predictions.items():
            spans = [span for span_list in span_lists for span in span_list]
            if spans and not label_rules.get_typed_labels(spans):
                raise FpdetectError(f"{system.name}: `score_types` needs predicted types")
            typed_lists = [
                label_rules.append_types_to_labels(span_list, typed_labels)
                for span_list in span_lists
            ]
            all_labels.update(span.label for span_list in typed_lists for span in span_list)
            predictions[decoding] = typed_lists
        typed_systems.append(replace(system, predictions=dict(predictions)))
    scored_labels = [label for label in all_labels if label.rpartition(":")[0] in typed_labels]
    other_labels = [label for label in labels if label not in typed_labels]
    return replace(references, clips=clips), typed_systems, sorted(scored_labels) + other_labels


def _score_systems(
    references: ReferenceSet,
    systems: Sequence[SystemOutput],
    labels: Sequence[str],
    rule: str,
    by: Sequence[str],
    seed: int,
) -> Report:
    names = shorten_names([system.name for system in systems])
    with disable_garbage_collection():
        counts = [
            [
                count_events(name, decoding, references.clips, predictions, labels, rule)
                for decoding, predictions in system.predictions.items()
            ]
            for name, system in zip(names, systems, strict=True)
        ]
        return build_report(references, counts, labels, rule, by, seed)
