"""Estimates of a run's disk and memory use. They are low, so a refused run would have failed."""

import shutil
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import psutil
import torch
from transformers import TrainingArguments

from fpdetect import audio
from fpdetect.audio import filterbank
from fpdetect.core import grid
from fpdetect.errors import FpdetectError
from fpdetect.models.backbone import TrainableLayers
from fpdetect.models.compact import CompactModel
from fpdetect.training.data import extractors
from fpdetect.training.data.cache import CachedFeatureExtractor
from fpdetect.training.data.sources import DataSource
from fpdetect.training.data.teacher import Teacher
from fpdetect.training.initialization import InitialModel
from fpdetect.training.recipe import Recipe
from fpdetect.utils.files import get_cache_directory


def check_resources(
    recipe: Recipe,
    initial: InitialModel,
    teacher: Teacher | None,
    sources: Sequence[DataSource],
    arguments: TrainingArguments,
) -> None:
    """Raise `FpdetectError` if the cache, the checkpoints or a batch cannot fit."""
    model = initial.model
    device = arguments.device
    trainable = model if isinstance(model, CompactModel) else TrainableLayers(model)
    # The weights and two optimizer moments, in float32.
    state_bytes = 3 * 4 * sum(parameter.numel() for parameter in trainable.parameters())
    inputs = extractors.get_input_extractor(model, initial.settings, device, recipe.data.augment)
    cache_bytes = _estimate_cache_bytes(inputs, sources)
    if teacher:
        states = extractors.get_state_extractor(teacher.model, teacher.settings, device)
        cache_bytes += _estimate_cache_bytes(states, [s for s in sources if s.use_teacher])
    checkpoint_bytes = state_bytes * (1 + min(arguments.save_total_limit or 2, 2))
    output_directory = Path(str(arguments.output_dir))
    _check_disk_space([(get_cache_directory(), cache_bytes), (output_directory, checkpoint_bytes)])
    if device.type == "cuda":
        free_bytes = torch.cuda.mem_get_info(device)[0]
    else:
        free_bytes = psutil.virtual_memory().available
    _check_capacity(
        "too little memory",
        state_bytes + _estimate_activation_bytes(recipe, initial, arguments),
        free_bytes,
        "; freeze more layers, or use smaller batches or activation_checkpointing",
    )


def _estimate_cache_bytes(
    extractor: CachedFeatureExtractor, sources: Sequence[DataSource]
) -> float:
    seconds = sum(
        audio.get_clip_duration(clip.clip) / clip.speed
        for source in sources
        for clip in source.perturbed_clips
        if not extractor.get_array(clip).path.exists()
    )
    return seconds * grid.FRAME_RATE * extractor.row_dtype.itemsize


def _check_disk_space(requirements: Sequence[tuple[Path, float]]) -> None:
    bytes_by_device: dict[int, float] = defaultdict(float)
    for directory, size in requirements:
        ancestors = [directory.absolute(), *directory.absolute().parents]
        existing = next(path for path in ancestors if path.exists())
        device_id = existing.stat().st_dev
        bytes_by_device[device_id] += size
        free_bytes = shutil.disk_usage(existing).free
        _check_capacity(
            f"{directory}: too little disk space", bytes_by_device[device_id], free_bytes
        )


def _estimate_activation_bytes(
    recipe: Recipe, initial: InitialModel, arguments: TrainingArguments
) -> float:
    crop_frames = grid.seconds_to_frame(recipe.data.seconds)
    batch_frames = arguments.per_device_train_batch_size * crop_frames
    config = initial.model.config
    if isinstance(initial.model, CompactModel):
        return batch_frames * (4 * filterbank.FRAME_SIZE + 8 * config.width * len(config.dilations))
    layer_count = config.num_hidden_layers - initial.model.frozen_layers
    if arguments.activation_checkpointing:
        layer_count = min(layer_count, 1)
    layer_bytes = 2 * (30 * config.hidden_size + config.num_attention_heads * crop_frames)
    return float(batch_frames * (4 * config.hidden_size + layer_count * layer_bytes))


def _check_capacity(cause: str, required_bytes: float, free_bytes: float, hint: str = "") -> None:
    if required_bytes > free_bytes:
        raise FpdetectError(
            f"{cause}: this recipe needs at least {required_bytes / 1e9:.1f} GB, "
            f"and {free_bytes / 1e9:.1f} GB is free{hint}"
        )
