"""Late fusion: a weighted mean of two classifiers' probabilities."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Unpack

import numpy as np

from fpdetect import __version__
from fpdetect.checkpoints.directory import (
    CONFIG_FILE,
    FUSION_PARTS,
    RUN_RECORD_FILE,
    copy_model,
    write_json,
)
from fpdetect.checkpoints.download import resolve_model_directory
from fpdetect.checkpoints.settings import HeadSettings, save_settings
from fpdetect.classification.classifier import load_classifier, mix_probabilities
from fpdetect.core.types import Score
from fpdetect.corpus.annotations.selection import Selection
from fpdetect.corpus.clip_sets import ClipSource, read_clip_sets
from fpdetect.errors import FpdetectError
from fpdetect.evaluation.references import join_set_names
from fpdetect.evaluation.utterances import (
    count_confusions,
    get_reference_class,
    select_utterance_references,
)
from fpdetect.inference.options import DetectorKeywords
from fpdetect.utils.files import check_output_directory, create_output_directory

WEIGHTS = tuple(step / 10 for step in range(1, 10))


@dataclass(frozen=True)
class FusionResult:
    """The result of `fuse`.

    Attributes:
        directory: The fused model.
        weight: The chosen weight of the first model.
        scores: The dev counts at each weight. 1 is the first model alone, and 0 the second.
    """

    directory: Path
    weight: float
    scores: dict[float, Score]


def fuse(
    first: str | Path,
    second: str | Path,
    dev: ClipSource | Iterable[ClipSource],
    out: str | Path,
    *,
    selection: Selection | None = None,
    **options: Unpack[DetectorKeywords],
) -> FusionResult:
    """Combine two classifiers, with the weight that has the best dev F1.

    Args:
        first: The model that gets the weight.
        second: The model that gets one minus the weight.
        dev: Annotated clips. Of weights with equal F1 on them, the nearest to 0.5 is chosen.
        out: A new directory, which will hold both models.
        selection: How to read annotation files.
        **options: The fields of `DetectorOptions`.

    Returns:
        The weight and the dev scores.

    Raises:
        FpdetectError: `out` is not empty, the models' classes differ, one of them is a fusion, or
            `dev` has no positive example.
    """
    output_directory = Path(out)
    check_output_directory(output_directory)
    model_directories = [resolve_model_directory(model) for model in (first, second)]
    classifiers = [load_classifier(directory, **options) for directory in model_directories]
    settings = classifiers[0].settings
    if any(classifier.settings.head == "fusion" for classifier in classifiers):
        raise FpdetectError(f"{first} and {second}: a fusion cannot be fused again")
    if replace(classifiers[1].settings, head=settings.head) != settings:
        raise FpdetectError(f"{first} and {second}: the models have different classes")
    clip_sets = read_clip_sets(dev, selection)
    clips = select_utterance_references(clip_sets, settings.target).clips
    references = [get_reference_class(clip, settings.target) for clip in clips]
    if not set(references) & set(_get_scored_classes(settings)):
        raise FpdetectError(f"{join_set_names(clip_sets)}: no positive example, so F1 is undefined")
    first_probabilities = classifiers[0].probabilities(clips)
    second_probabilities = classifiers[1].probabilities(clips)
    scores = {}
    for weight in (1.0, *WEIGHTS, 0.0):
        probabilities = mix_probabilities(first_probabilities, second_probabilities, weight)
        scores[weight] = _score_probabilities(references, probabilities, settings)
    best_weight = max(WEIGHTS, key=lambda weight: (scores[weight].f1, -abs(weight - 0.5)))
    dev_record = {
        "name": ", ".join(Path(clip_set.name).stem for clip_set in clip_sets),
        "lines": len(clips),
        "score": scores[best_weight].as_dict(),
    }
    with create_output_directory(output_directory) as directory:
        for model_directory, name in zip(model_directories, FUSION_PARTS, strict=True):
            copy_model(model_directory, directory / name)
        write_json(directory / CONFIG_FILE, {"model_type": "fpdetect-fusion"})
        save_settings(replace(settings, head="fusion", weight=best_weight), directory)
        write_json(directory / RUN_RECORD_FILE, {"fpdetect": __version__, "dev": [dev_record]})
    return FusionResult(output_directory, best_weight, scores)


def _get_scored_classes(settings: HeadSettings) -> tuple[str, ...]:
    return settings.classes[1:] if settings.detects else settings.classes


def _score_probabilities(
    references: Sequence[str | None], probabilities: np.ndarray, settings: HeadSettings
) -> Score:
    predictions = [settings.classes[index] for index in probabilities.argmax(axis=1)]
    counts = count_confusions(references, predictions, _get_scored_classes(settings))
    return Score(*map(int, counts.sum(axis=(0, 1))[:3]))
