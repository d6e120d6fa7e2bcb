"""Frame classification as a training task: its examples, loss module and dev score."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from transformers import TrainingArguments, set_seed

from fpdetect.checkpoints.directory import ONNX_FILE
from fpdetect.core import grid
from fpdetect.core.decoding import decode_spans
from fpdetect.core.types import Score
from fpdetect.errors import FpdetectError
from fpdetect.evaluation.clip_scoring import score_clip
from fpdetect.models.compact import CompactModel
from fpdetect.models.onnx import write_int8
from fpdetect.models.serialization import load_model, save_model
from fpdetect.training import checks
from fpdetect.training.cached_detection import predict_cached_frames
from fpdetect.training.data import crops, extractors
from fpdetect.training.data.cache import CachedFeatureExtractor, SpeedPerturbedClip
from fpdetect.training.data.crop_reader import CropReader
from fpdetect.training.data.crops import CropSource, TrainingClip
from fpdetect.training.data.sources import (
    DataSource,
    get_source_labels,
    get_source_types,
    select_annotated,
)
from fpdetect.training.data.teacher import Teacher, compute_teacher_targets, load_teacher
from fpdetect.training.initialization import InitialModel, build_initial_model
from fpdetect.training.losses import CompactLoss, EncoderLoss, FrameLoss, compute_class_weights
from fpdetect.training.recipe import Recipe
from fpdetect.training.resources import check_resources
from fpdetect.training.tasks.base import TrainingPlan

_CALIBRATION_CROP_COUNT = 100  # crops that set the activation scales of the 8-bit model
_CANDIDATE_PROBABILITY = 0.25  # frames above this teacher probability anchor `on_event` crops
_MAX_TYPES = 20


def plan_training(
    recipe: Recipe, train: list[DataSource], dev: list[DataSource], arguments: TrainingArguments
) -> TrainingPlan:
    """Check the data and build the initial model.

    Raises:
        FpdetectError: The data, the base model or the machine's resources do not fit the recipe.
    """
    has_teacher = recipe.model.teacher is not None
    train = [s if has_teacher and s.use_teacher else select_annotated(s) for s in train]
    dev = [select_annotated(source) for source in dev]
    checks.check_audio(train, dev)
    checks.check_no_overlap(train, dev)
    teacher = load_teacher(recipe.model.teacher) if recipe.model.teacher else None
    if teacher:
        labels = teacher.settings.labels
        types = teacher.settings.types
    else:
        labels = recipe.data.labels or get_source_labels(train)
        types = recipe.data.types or get_source_types(train, labels[0])
    if len(types) > _MAX_TYPES:
        raise FpdetectError(
            f"the spans have {len(types)} types, and at most {_MAX_TYPES} can be trained; "
            "list those to learn in the recipe's data.types"
        )
    checks.check_labels(labels, [] if teacher else train, dev)
    set_seed(arguments.seed)
    initial = build_initial_model(recipe.model, labels, types, inherit_types=not teacher)
    check_resources(recipe, initial, teacher, train + dev, arguments)
    models = [initial.model, teacher.model] if teacher else [initial.model]
    return TrainingPlan(
        train,
        dev,
        [extractors.hash_module_weights(model) for model in models],
        initial.is_trained,
        lambda: FrameTask(recipe, initial, teacher, train, dev, arguments),
    )


class FrameTask:
    """The `Task` of a frame classifier. Construction fills the cache, which is the slow part."""

    def __init__(
        self,
        recipe: Recipe,
        initial: InitialModel,
        teacher: Teacher | None,
        train: Sequence[DataSource],
        dev: Sequence[DataSource],
        arguments: TrainingArguments,
    ) -> None:
        model = self._model = initial.model
        settings = self._settings = initial.settings
        self._dev = dev
        device = arguments.device
        self._inputs = extractors.get_input_extractor(model, settings, device, recipe.data.augment)
        self._inputs.fill_cache([clip for source in train for clip in source.perturbed_clips])
        self._dev_inputs = extractors.get_input_extractor(model, settings, device, augment=False)
        self._dev_inputs.fill_cache([clip for source in dev for clip in source.perturbed_clips])
        teacher_clips = [clip for s in train if s.use_teacher for clip in s.perturbed_clips]
        targets = None
        if teacher and teacher_clips:
            targets = compute_teacher_targets(teacher, teacher_clips, device)
        sources = [self._build_crop_source(source, targets) for source in train]
        clips = [clip for source in sources for clip in source.clips]

        is_compact = isinstance(model, CompactModel)
        reads_samples = self._inputs is extractors.SAMPLES
        crop_frames = grid.seconds_to_frame(recipe.data.seconds)
        reader = CropReader(
            crop_frames,
            settings,
            settings.features if reads_samples else None,
            state_size=targets.width - len(settings.classes) if targets and is_compact else 0,
        )
        self._reader = reader
        if recipe.data.augment:
            pairs = zip(train, sources, strict=True)
            noises = [clip.inputs for data, source in pairs if data.noise for clip in source.clips]
            reader = replace(
                reader, noises=noises, augment_probability=recipe.data.augment_probability
            )
        rows = _list_crops(recipe, sources, crop_frames, arguments)
        self.dataset = crops.build_dataset(clips, rows, reader, arguments.seed)

        counts = _count_label_frames(clips, rows, crop_frames, 1 + len(settings.labels))
        weights = compute_class_weights(counts, recipe.loss.alpha)
        self.loss_module: FrameLoss
        if isinstance(model, CompactModel):
            self.loss_module = CompactLoss(model, weights, recipe.loss, reader.state_size)
        else:
            runs_encoder = reads_samples and model.frozen_layers
            encode = extractors.build_batch_encoder(model, device) if runs_encoder else None
            self.loss_module = EncoderLoss(model, weights, recipe.loss, encode)
        if initial.is_trained and recipe.loss.retention_weight:
            self.loss_module.retain_initial_outputs()

    def collate(self, rows: Any) -> Any:
        """Return a padded batch."""
        return crops.collate_crops(rows)

    def save_model(self, directory: Path) -> None:
        """Write the model, and for a compact model its 8-bit ONNX form."""
        save_model(self._model, self._settings, directory)
        if isinstance(self._model, CompactModel):
            model_copy: Any = load_model(directory)  # quantization modifies the model
            rows = range(0, len(self.dataset), len(self.dataset) // _CALIBRATION_CROP_COUNT + 1)
            examples = [self.dataset[row]["example"]["inputs"] for row in rows]
            write_int8(model_copy, examples, directory / ONNX_FILE)

    @torch.no_grad()
    def score_dev(self) -> dict[str, Score]:
        """Return the one-to-one counts of the current weights on each dev manifest."""
        self.loss_module.eval()
        labels = self._settings.labels
        scores = {}
        for source in self._dev:
            total = Score()
            for clip in source.clips:
                inputs = self._dev_inputs.get_array(SpeedPerturbedClip(clip))
                frames = predict_cached_frames(self._compute_dev_logits, inputs, self._settings)
                spans = decode_spans(frames, labels, self._settings.decoding, clip.time_range[0])
                total += score_clip(clip, spans, labels, "one-to-one")
            scores[source.name] = total
        return scores

    def _build_crop_source(
        self, source: DataSource, targets: CachedFeatureExtractor | None
    ) -> CropSource:
        clips = [
            self._build_clip(clip, targets if source.use_teacher else None, source.teacher_share)
            for clip in source.perturbed_clips
            if len(self._inputs.get_array(clip))
        ]
        return CropSource(clips, source.weight, source.on_event)

    def _build_clip(
        self, clip: SpeedPerturbedClip, targets: CachedFeatureExtractor | None, teacher_share: float
    ) -> TrainingClip:
        inputs = self._inputs.get_array(clip)
        settings = self._settings
        labels = grid.build_label_vector(clip.clip, len(inputs), settings.labels, clip.speed)
        types = grid.build_type_vector(clip.clip, len(inputs), settings.types, clip.speed)
        types[labels != 1] = -1
        if targets is None:
            usable_runs = grid.find_runs(labels != grid.IGNORE)
            return TrainingClip(inputs, labels, types, usable_runs, grid.find_runs(labels > 0))
        teacher = targets.get_array(clip)
        background = np.concatenate([block[:, 0] for block in teacher.iterate_blocks()])
        event_runs = grid.find_runs((background < 1 - _CANDIDATE_PROBABILITY) | (labels > 0))
        usable_runs = np.array([[0, len(inputs)]])
        return TrainingClip(inputs, labels, types, usable_runs, event_runs, teacher, teacher_share)

    def _compute_dev_logits(self, rows: NDArray[Any]) -> torch.Tensor:
        if self._dev_inputs is extractors.SAMPLES:
            rows = self._reader.compute_inputs(rows)
        device = next(self.loss_module.parameters()).device
        return self.loss_module.compute_logits(torch.from_numpy(rows).float().to(device)[None])


def _list_crops(
    recipe: Recipe, sources: Sequence[CropSource], crop_frames: int, arguments: TrainingArguments
) -> NDArray[np.int32]:
    if recipe.data.sampling == "chunks":
        return crops.list_chunks(sources, crop_frames, recipe.data.overlap)
    if arguments.max_steps > 0:
        step_size = arguments.train_batch_size * arguments.gradient_accumulation_steps
        count = arguments.max_steps * step_size * arguments.world_size
    else:
        count = sum(len(clip.labels) for s in sources for clip in s.clips) // crop_frames + 1
    return crops.draw_random_crops(sources, crop_frames, count, arguments.seed)


def _count_label_frames(
    clips: Sequence[TrainingClip], rows: NDArray[np.int32], crop_frames: int, class_count: int
) -> NDArray[np.intp]:
    """Count the frames of each class in a sample of at most 5,000 crops."""
    sample = [
        clips[index].labels[start : start + crop_frames]
        for index, start in rows[:: len(rows) // 5000 + 1]
    ]
    labels = np.concatenate([np.zeros(0, np.int8), *sample])
    return np.bincount(labels[labels >= 0], minlength=class_count)
