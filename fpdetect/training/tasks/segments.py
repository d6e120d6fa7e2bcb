"""The training task of the CNN and the text heads: classification of segments."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from datasets import Dataset
from transformers import TrainingArguments

from fpdetect.audio import spectrogram
from fpdetect.checkpoints.settings import HeadSettings
from fpdetect.classification import heads, tokens
from fpdetect.classification.examples import Example
from fpdetect.classification.segments import (
    MAX_UTTERANCE_SECONDS,
    SEGMENT_SECONDS,
    get_segment_source_duration,
    list_segments,
)
from fpdetect.core.types import MacroScore, Score
from fpdetect.core.words import WordIndex
from fpdetect.errors import FpdetectError
from fpdetect.evaluation.utterances import count_confusions
from fpdetect.models.cnn import CnnModel
from fpdetect.models.serialization import save_model
from fpdetect.models.text import TextModel
from fpdetect.training import checks
from fpdetect.training.data import augmentation, extractors
from fpdetect.training.data.cache import SpeedPerturbedClip
from fpdetect.training.data.sources import DataSource, join_source_names
from fpdetect.training.losses import SegmentLoss, compute_class_weights
from fpdetect.training.recipe import Recipe
from fpdetect.training.tasks.base import TrainingPlan
from fpdetect.training.tasks.segment_initialization import build_initial_head
from fpdetect.training.tasks.segment_targets import Target, build_target

TRAINING_STEP_SECONDS = 0.25
"""The time between the starts of consecutive training segments."""
WORD_DROPOUT = 0.15
"""The fraction of words that augmentation replaces with the unknown token."""
NORMALIZATION_SEGMENT_COUNT = 500
"""The number of segments from which a new CNN's input statistics are estimated."""


class LabeledSegment(NamedTuple):
    """An interval of a clip with its class index. `words` is set for a text head."""

    perturbed_clip: SpeedPerturbedClip
    words: WordIndex | None
    start: float
    end: float
    label: int


def plan_training(
    recipe: Recipe, train: list[DataSource], dev: list[DataSource], arguments: TrainingArguments
) -> TrainingPlan:
    """Check the data, build the initial head, and divide the clips into labeled segments.

    Args:
        recipe: A recipe whose `model.kind` is "cnn" or "text".
        train: The training data.
        dev: The dev data.
        arguments: The arguments of `Trainer`.

    Returns:
        The plan.

    Raises:
        FpdetectError: The data overlaps, is unreadable, or lacks examples of a class.
    """
    if recipe.model.kind == "cnn":
        checks.check_audio(train, dev)
    checks.check_no_overlap(train, dev)
    target = build_target(recipe.data.target, train)
    settings = HeadSettings(recipe.model.kind, recipe.data.target, target.classes)
    model, is_trained = build_initial_head(recipe.model, settings, train)
    train_segments = [
        segment
        for source in train
        for segment in _list_labeled_segments(source, model, target, TRAINING_STEP_SECONDS)
    ]
    dev_segments = {
        source.name: _list_labeled_segments(source, model, target, SEGMENT_SECONDS)
        for source in dev
    }
    train_labels = {segment.label for segment in train_segments}
    for index, name in enumerate(target.classes):
        if index not in train_labels:
            raise FpdetectError(f"{join_source_names(train)}: no example of {name!r} to train on")
    dev_labels = {segment.label for segments in dev_segments.values() for segment in segments}
    if not dev_labels or (settings.detects and dev_labels == {0}):
        raise FpdetectError(
            f"{join_source_names(dev)}: no positive example, so F1 cannot select a checkpoint"
        )
    return TrainingPlan(
        train,
        dev,
        extractors.hash_module_weights(model),
        is_trained,
        lambda: SegmentTask(recipe, model, settings, train_segments, dev_segments, arguments),
    )


def _list_labeled_segments(
    source: DataSource, model: heads.Head, target: Target, step: float
) -> list[LabeledSegment]:
    is_text = isinstance(model, TextModel)
    perturbed_clips = map(SpeedPerturbedClip, source.clips) if is_text else source.perturbed_clips
    max_unsplit_seconds = MAX_UTTERANCE_SECONDS if is_text else SEGMENT_SECONDS
    segments = []
    for perturbed_clip in perturbed_clips:
        clip = perturbed_clip.clip
        speed = perturbed_clip.speed
        label_interval = target.create_labeler(clip, source)
        words = tokens.get_required_words(clip, model.config.filler_words) if is_text else None
        duration = get_segment_source_duration(clip) / speed
        for interval in list_segments(0, duration, max_unsplit_seconds, step):
            start, end = (round(clip.time_range[0] + time * speed, 6) for time in interval)
            label = label_interval(start, end)
            if label is not None:
                segments.append(LabeledSegment(perturbed_clip, words, start, end, int(label)))
    return segments


class SegmentTask:
    """The `Task` of a CNN or a text head. Creating it fills the spectrogram cache.

    Args:
        recipe: The recipe.
        model: The initial head.
        settings: Its target and classes.
        train_segments: The training examples.
        dev_segments: The examples of each dev manifest.
        arguments: The arguments of `Trainer`.
    """

    def __init__(
        self,
        recipe: Recipe,
        model: heads.Head,
        settings: HeadSettings,
        train_segments: Sequence[LabeledSegment],
        dev_segments: Mapping[str, Sequence[LabeledSegment]],
        arguments: TrainingArguments,
    ) -> None:
        self._model = model
        self._settings = settings
        self._dev_segments = dev_segments
        vocabulary = tokens.build_vocabulary(getattr(model.config, "vocabulary", ()))
        self._reader = _ExampleReader(
            train_segments, vocabulary, recipe.data.augment, arguments.seed
        )
        rng = np.random.default_rng(arguments.seed)
        if isinstance(model, CnnModel):
            perturbed_clips = {
                id(segment.perturbed_clip): segment.perturbed_clip
                for segments in [train_segments, *dev_segments.values()]
                for segment in segments
            }
            extractors.get_spectrogram_extractor().fill_cache(list(perturbed_clips.values()))
            if not recipe.model.base:
                self._fit_normalization(model, rng)
        labels = [segment.label for segment in train_segments]
        class_counts = np.bincount(labels, minlength=len(settings.classes))
        class_weights = compute_class_weights(class_counts, recipe.loss.alpha)
        self.loss_module = SegmentLoss(model, class_weights)
        batch_size = arguments.train_batch_size * arguments.gradient_accumulation_steps
        example_count = max(len(labels), arguments.max_steps * batch_size * arguments.world_size)
        columns = {
            "index": np.resize(rng.permutation(len(labels)), example_count),
            "seed": np.arange(example_count),
        }
        self.dataset = Dataset.from_dict(columns).with_transform(self._reader)

    def _fit_normalization(self, model: CnnModel, rng: np.random.Generator) -> None:
        segments = self._reader.segments
        indices = rng.integers(len(segments), size=NORMALIZATION_SEGMENT_COUNT)
        rows = [self._reader.read_inputs(segments[index])["spectrogram"] for index in indices]
        deviation, mean = torch.std_mean(torch.from_numpy(np.concatenate(rows)), dim=0)
        model.mean = mean
        model.deviation = deviation.clamp(min=0.1)

    def collate(self, rows: Any) -> Any:
        """Return the batch for some rows of `dataset`."""
        return heads.collate_segments([row["example"] for row in rows])

    def score_dev(self) -> dict[str, Score]:
        """Return segment-level scores: of the positive class, or else macro-averaged."""
        self._model.eval()
        classes = self._settings.classes
        scores = {}
        for name, segments in self._dev_segments.items():
            examples = map(self._reader.read_inputs, segments)
            best_indices = heads.predict_segments(self._model, examples).argmax(1)
            references = [classes[segment.label] for segment in segments]
            predictions = [classes[index] for index in best_indices]
            counts = count_confusions(references, predictions, classes).sum(axis=0)
            class_scores = [Score(*map(int, class_counts[:3])) for class_counts in counts]
            is_detection = self._settings.detects
            scores[name] = (
                class_scores[1] if is_detection else MacroScore.from_classes(class_scores)
            )
        return scores

    def save_model(self, directory: Path) -> None:
        """Write the model directory."""
        save_model(self._model, self._settings, directory)


@dataclass(frozen=True)
class _ExampleReader:
    """The dataset's transform, from a segment index and a seed to a training example."""

    segments: Sequence[LabeledSegment]
    vocabulary: dict[str, int]
    is_augmented: bool
    seed: int

    def __call__(self, batch: dict[str, list[int]]) -> dict[str, list[Example]]:
        examples = []
        for index, seed in zip(batch["index"], batch["seed"], strict=True):
            segment = self.segments[index]
            example = self.read_inputs(segment)
            if self.is_augmented:
                example = _augment_example(example, np.random.default_rng([self.seed, seed]))
            examples.append(example | {"labels": np.array(segment.label)})
        return {"example": examples}

    def read_inputs(self, segment: LabeledSegment) -> Example:
        if segment.words is not None:
            return tokens.encode_words(segment.words, segment.start, segment.end, self.vocabulary)
        perturbed_clip = segment.perturbed_clip
        offset = (segment.start - perturbed_clip.clip.time_range[0]) / perturbed_clip.speed
        start_row = round(offset * spectrogram.RATE)
        rows = extractors.get_spectrogram_extractor().get_array(perturbed_clip)
        segment_rows = rows[start_row : start_row + spectrogram.FRAMES]
        return {"spectrogram": spectrogram.pad_spectrogram(segment_rows)}


def _augment_example(example: Example, rng: np.random.Generator) -> Example:
    if "spectrogram" in example:
        return {"spectrogram": augmentation.augment_spectrogram(example["spectrogram"], rng)}
    word_ids = example["words"]
    is_dropped = (rng.random(len(word_ids)) < WORD_DROPOUT) & (word_ids > tokens.UNKNOWN_ID)
    return {
        key: np.where(np.isin(token_ids, word_ids[is_dropped]), tokens.UNKNOWN_ID, token_ids)
        for key, token_ids in example.items()
    }
