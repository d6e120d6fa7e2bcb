"""Distillation targets: a teacher's probabilities and a projection of its hidden states."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch.nn import functional

from fpdetect.audio.filterbank import Array
from fpdetect.checkpoints.download import resolve_model_directory
from fpdetect.checkpoints.settings import Settings, read_settings
from fpdetect.errors import FpdetectError
from fpdetect.models.backbone import BackboneClassifier, TrainableLayers
from fpdetect.models.devices import limit_torch_threads
from fpdetect.models.outputs import average_head_probabilities
from fpdetect.models.serialization import load_model
from fpdetect.training.data import extractors
from fpdetect.training.data.cache import CachedArray, CachedFeatureExtractor, SpeedPerturbedClip
from fpdetect.utils.hashing import hash_values

_COMPONENT_COUNT = 128
_PCA_CROP_COUNT = 1500
_PCA_CROP_FRAMES = 40


@dataclass(frozen=True)
class Teacher:
    """A trained classifier that labels the training audio, with its settings."""

    model: BackboneClassifier
    settings: Settings


def load_teacher(name: str) -> Teacher:
    """Load a bundled model, a directory or a Hub id as a teacher.

    Raises:
        FpdetectError: It is not a trained classifier on a backbone.
    """
    directory = resolve_model_directory(name)
    settings = read_settings(directory)
    model = load_model(directory)
    if not isinstance(model, BackboneClassifier):
        raise FpdetectError(f"{name}: a teacher must have a backbone, such as w2v-bert")
    model.config.frozen_layers = model.frozen_layers or model.config.num_hidden_layers
    return Teacher(model, settings)


def compute_teacher_targets(
    teacher: Teacher, clips: Sequence[SpeedPerturbedClip], device: torch.device
) -> CachedFeatureExtractor:
    """Cache the teacher's output for `clips`.

    Returns:
        An extractor whose rows are the class probabilities, followed by the whitened principal
        components of the last frozen layer's states.
    """
    states = extractors.get_state_extractor(teacher.model, teacher.settings, device)
    states.fill_cache(clips)
    mean, axes = _fit_pca([states.get_array(clip) for clip in clips])
    mean = mean.to(device)
    axes = axes.to(device)
    layers = TrainableLayers(teacher.model).eval().to(device)

    @torch.inference_mode()
    def compute_rows(clip: SpeedPerturbedClip) -> Iterator[Array]:
        blocks = states.get_array(clip).iterate_blocks()
        for window in teacher.settings.windowing.over_frames(blocks):
            with extractors.lock_device(device), limit_torch_threads():
                hidden = torch.from_numpy(window.data).to(device).float()
                probabilities = average_head_probabilities(layers(hidden[None]))[0]
                components = (_apply_layer_norm(hidden) - mean) @ axes
                rows = torch.cat([probabilities, components], 1)[window.keep].cpu().numpy()
            yield rows

    clip_keys = [clip.key for clip in clips]
    key = hash_values(states.key, extractors.hash_module_weights(layers), clip_keys)
    width = len(teacher.settings.classes) + axes.shape[1]
    targets = CachedFeatureExtractor("teacher", key, width, compute_rows)
    targets.fill_cache(clips)
    return targets


def _fit_pca(arrays: Sequence[CachedArray]) -> tuple[torch.Tensor, torch.Tensor]:
    """Return the mean, and axes that are scaled to give each component unit variance."""
    rng = np.random.default_rng(0)
    lengths = np.array([len(array) for array in arrays])
    crops = []
    for index in rng.choice(len(arrays), _PCA_CROP_COUNT, p=lengths / lengths.sum()):
        start = int(rng.integers(lengths[index]))
        crops.append(arrays[index][start : start + _PCA_CROP_FRAMES][::2])
    sample = _apply_layer_norm(torch.from_numpy(np.concatenate(crops)).float())
    variances, axes = torch.linalg.eigh(sample.T.cov().double())
    scaled_axes = (axes / variances.clamp(min=1e-6).sqrt())[:, -_COMPONENT_COUNT:]
    return sample.mean(0), scaled_axes.float()


def _apply_layer_norm(states: torch.Tensor) -> torch.Tensor:
    return functional.layer_norm(states, states.shape[-1:])
