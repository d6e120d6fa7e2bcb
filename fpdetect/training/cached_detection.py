"""Detection that reuses the training cache of frozen-layer states."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from fpdetect.audio.filterbank import Array
from fpdetect.checkpoints.directory import CONFIG_FILE, read_json
from fpdetect.checkpoints.settings import Settings, read_settings
from fpdetect.core.decoding import decode_spans, merge_type_classes
from fpdetect.core.types import Clip
from fpdetect.inference.detector import load
from fpdetect.models.backbone import TrainableLayers
from fpdetect.models.devices import choose_device
from fpdetect.models.outputs import average_head_probabilities
from fpdetect.models.serialization import load_model
from fpdetect.training.data.cache import CachedArray, SpeedPerturbedClip
from fpdetect.training.data.extractors import get_state_extractor


def detect_from_cache(
    model_directory: Path, clip_sets: Mapping[str, Sequence[Clip]], device_name: str = "auto"
) -> Iterator[tuple[str, list[Clip]]]:
    """Run a model on sets of clips, computing its frozen layers only once for each clip.

    Args:
        model_directory: A frame model. One with no frozen layers is run as `detect` runs it.
        clip_sets: The clips, by the name of their set.
        device_name: "auto", "cpu", "cuda" or "mps".

    Yields:
        Each set's name, and its clips with detections in place of their labels.

    Raises:
        FpdetectError: The model or a recording cannot be read.
    """
    if not clip_sets:
        return
    if not read_json(model_directory / CONFIG_FILE).get("frozen_layers"):
        detector = load(model_directory, device=device_name)
        for name, clips in clip_sets.items():
            yield name, [result.clip for result in detector.results(clips)]
        return
    device = choose_device(device_name)
    settings = read_settings(model_directory)
    model = load_model(model_directory)
    extractor = get_state_extractor(model, settings, device)
    cache_keys = [SpeedPerturbedClip(clip) for clips in clip_sets.values() for clip in clips]
    extractor.fill_cache(cache_keys)
    layers = TrainableLayers(model).to(device).eval()

    def compute_logits(states: NDArray[Any]) -> torch.Tensor:
        return layers(torch.from_numpy(states).float().to(device)[None], None)

    for name, clips in clip_sets.items():
        predictions = []
        for clip in clips:
            states = extractor.get_array(SpeedPerturbedClip(clip))
            frames = predict_cached_frames(compute_logits, states, settings)
            offset = clip.time_range[0]
            spans = decode_spans(frames, settings.labels, settings.decoding, offset, settings.types)
            predictions.append(replace(clip.remove_labels(), spans=tuple(spans)))
        yield name, predictions


@torch.no_grad()
def predict_cached_frames(
    compute_logits: Callable[[NDArray[Any]], torch.Tensor], inputs: CachedArray, settings: Settings
) -> Array:
    """Run a model on cached inputs, in the windows that detection uses.

    Args:
        compute_logits: Maps a window's rows to logits shaped `(heads, 1, frames, classes)`.
        inputs: A clip's samples or frozen-layer states.
        settings: The model's settings.

    Returns:
        The frame probabilities, with a column for each label and type.
    """
    blocks = [np.zeros((0, len(settings.classes)), np.float32)]
    for window in settings.windowing.over_frames(inputs.iterate_blocks()):
        probabilities = average_head_probabilities(compute_logits(window.data))
        blocks.append(probabilities[0, window.keep].cpu().numpy())
    return merge_type_classes(np.concatenate(blocks), len(settings.types))
