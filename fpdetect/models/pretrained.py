"""Any fpdetect model as a transformers model, for a `Trainer` loop of the user's own."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import transformers

from fpdetect.checkpoints.download import resolve_model_directory
from fpdetect.checkpoints.settings import (
    EMBEDDED_SETTINGS_KEY,
    Settings,
    read_head_settings,
    read_settings,
    serialize_settings,
)
from fpdetect.errors import FpdetectError
from fpdetect.models.architectures import ARCHITECTURES, describe_labels
from fpdetect.models.serialization import load_model, load_weights, read_config


def load_pretrained(model: str | Path | None = None, labels: Sequence[str] | None = None) -> Any:
    """Load a model as a transformers `PreTrainedModel` in evaluation mode.

    Its `save_pretrained` writes a directory that `fpdetect.load` and `fpdetect.export` accept.

    Args:
        model: "default", "large", a model directory or a Hub id. None is "default".
        labels: The labels of a frame classifier that is to be trained. Its output layer is new
            if the number of classes changes. With `labels`, `model` may be a bare backbone.

    Returns:
        The model, with all of its weights, also where the directory holds only heads.

    Raises:
        FpdetectError: The model cannot be found or read, or is untrained and `labels` is None.
    """
    directory = resolve_model_directory(model)
    head_settings = read_head_settings(directory)
    if head_settings:
        if labels or head_settings.head == "fusion":
            raise FpdetectError(f"{model}: expected a frame model, or a CNN or text head as it is")
        network = load_model(directory)
        network.config.update({EMBEDDED_SETTINGS_KEY: serialize_settings(head_settings)})
        return network
    # After further training, screening would hide what only the new weights detect.
    settings = replace(read_settings(directory), screen=0.0)
    if labels is None:
        network = load_model(directory)
    else:
        if tuple(labels) != settings.labels:
            settings = Settings(tuple(labels), settings.features)
        network = _load_for_training(directory, settings)
    network.config.update(describe_labels(settings))
    network.config.update({EMBEDDED_SETTINGS_KEY: serialize_settings(settings), "backbone": None})
    return network


def _load_for_training(directory: Path, settings: Settings) -> Any:
    config = read_config(directory)
    config.id2label = dict(enumerate(settings.classes))
    network, missing_names = load_weights(directory, config)
    missing_in_body = {name for name in missing_names if not name.startswith("classifier.")}
    if missing_in_body:
        raise FpdetectError(f"{directory}: it has no weights for {min(missing_in_body)}")
    return network


def register_auto_classes() -> None:
    """Let the Auto classes of transformers load fpdetect's models without `trust_remote_code`."""
    for architecture in ARCHITECTURES.values():
        config_class = architecture.config_class
        transformers.AutoConfig.register(architecture.model_type, config_class, exist_ok=True)
        auto_class = getattr(transformers, architecture.auto_class_name)
        auto_class.register(config_class, architecture.model_class, exist_ok=True)
