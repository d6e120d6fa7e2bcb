"""Models to and from transformers directories.

A classifier whose encoder is wholly frozen and came from the Hub is saved as its heads alone, and
its config names the `backbone` that supplies the rest.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from transformers import PreTrainedConfig, PreTrainedModel
from transformers.utils import logging

from fpdetect.checkpoints.directory import (
    CONFIG_FILE,
    PREPROCESSOR_FILE,
    WEIGHTS_FILE,
    read_json,
    read_optional_json,
    write_json,
)
from fpdetect.checkpoints.download import resolve_model_directory
from fpdetect.checkpoints.settings import (
    EMBEDDED_SETTINGS_KEY,
    WAVEFORM_MODEL_TYPES,
    HeadSettings,
    Settings,
    read_settings,
    save_settings,
)
from fpdetect.errors import FpdetectError, summarize_exception
from fpdetect.models.architectures import get_architecture
from fpdetect.models.backbone import BackboneClassifier
from fpdetect.models.compact import CompactModel

Model = BackboneClassifier | CompactModel
"""A frame classifier."""

# What describes one directory, and would be wrong in a model that is derived from it.
_DIRECTORY_KEYS = ("model_type", "auto_map", "custom_pipelines", EMBEDDED_SETTINGS_KEY)


def read_config(directory: Path) -> PreTrainedConfig:
    """Return the config in `directory` as the config class of our model for it.

    Its `id2label` has every class of the network, also where an export has merged the types.

    Raises:
        FpdetectError: The config is unreadable or invalid, or its model type is not supported.
    """
    record = read_json(directory / CONFIG_FILE)
    architecture = get_architecture(record.get("model_type"), directory)
    if architecture.name in WAVEFORM_MODEL_TYPES:
        preprocessor = read_optional_json(directory / PREPROCESSOR_FILE)
        record.setdefault("do_normalize", preprocessor.get("do_normalize", True))
    if record.pop("type_names", None):
        classes = read_settings(directory).classes
        record["id2label"] = dict(enumerate(classes))
        record["label2id"] = {name: index for index, name in enumerate(classes)}
    values = {key: value for key, value in record.items() if key not in _DIRECTORY_KEYS}
    config_class = architecture.config_class
    try:
        return config_class.from_dict(values)
    except Exception as error:  # The Hub client's validation errors have no narrower base class.
        raise FpdetectError(f"{directory / CONFIG_FILE}: {summarize_exception(error)}") from error


def build_model(config: PreTrainedConfig) -> Any:
    """Return the model that `config` describes, with random weights, in evaluation mode."""
    return get_architecture(config.model_type, "config").model_class(config).eval()


def load_model(directory: Path) -> Model:
    """Return the trained model in `directory`, in fp32 and in evaluation mode.

    Raises:
        FpdetectError: The directory is unreadable, or lacks some of the model's weights.
    """
    model, missing_names = load_weights(directory, read_config(directory))
    if missing_names:
        raise FpdetectError(
            f"{directory}: not a trained frame classifier "
            f"(it has no weights for {min(missing_names)})"
        )
    return model


def load_weights(directory: Path, config: PreTrainedConfig) -> tuple[Model, set[str]]:
    """Build the model that `config` describes, with the weights in `directory` that fit it.

    Returns:
        The model, and the names of the parameters that were initialized at random instead.

    Raises:
        FpdetectError: The weights cannot be read.
    """
    model_class = get_architecture(config.model_type, directory).model_class
    backbone = getattr(config, "backbone", None)
    try:
        with suppress_transformers_logging():
            model, report = model_class.from_pretrained(
                resolve_model_directory(backbone) if backbone else directory,
                config=type(config).from_dict(config.to_dict(), backbone=None)
                if backbone
                else config,
                dtype=torch.float32,
                use_safetensors=True,
                ignore_mismatched_sizes=True,
                output_loading_info=True,
            )
        missing_names = {*report["missing_keys"], *(name for name, *_ in report["mismatched_keys"])}
        if backbone:
            model.config.backbone = backbone
            missing_names -= _load_heads(model, directory / WEIGHTS_FILE)
    except (OSError, SafetensorError, ValueError) as error:
        raise FpdetectError(
            f"{directory}: the weights cannot be read ({summarize_exception(error)})"
        ) from error
    return model.eval(), {name for name in missing_names if not name.endswith("masked_spec_embed")}


def _load_heads(model: PreTrainedModel, path: Path) -> set[str]:
    """Load the tensors of `path` whose shapes fit `model`, and return their names."""
    shapes = {name: tensor.shape for name, tensor in model.state_dict().items()}
    tensors = {
        name: tensor for name, tensor in load_file(path).items() if shapes.get(name) == tensor.shape
    }
    model.load_state_dict(tensors, strict=False)
    return set(tensors)


def save_model(model: PreTrainedModel, settings: Settings | HeadSettings, directory: Path) -> None:
    """Write the config, weights and settings of `model` to `directory`, which is created.

    A backbone under a linear classifier is saved as the standard class of transformers.
    """
    directory.mkdir(parents=True, exist_ok=True)
    weights = {name: tensor.cpu().contiguous() for name, tensor in model.state_dict().items()}
    if getattr(model.config, "backbone", None):
        weights = {name: value for name, value in weights.items() if name.startswith("classifier.")}
    architecture = get_architecture(model.config.model_type, directory)
    config = model.config.to_diff_dict()
    architecture.set_identity(config)
    if architecture.is_standard(config):
        _build_standard_extractor(model.config, architecture.name).save_pretrained(directory)
    write_json(directory / CONFIG_FILE, dict(sorted(config.items())) | {EMBEDDED_SETTINGS_KEY: {}})
    save_file(weights, directory / WEIGHTS_FILE, {"format": "pt"})
    # safetensors ignores the umask.
    (directory / WEIGHTS_FILE).chmod((directory / CONFIG_FILE).stat().st_mode)
    save_settings(settings, directory)


def _build_standard_extractor(config: PreTrainedConfig, backbone_type: str) -> Any:
    import transformers

    if backbone_type not in WAVEFORM_MODEL_TYPES:
        return transformers.SeamlessM4TFeatureExtractor(padding_value=1)
    return transformers.Wav2Vec2FeatureExtractor(
        do_normalize=getattr(config, "do_normalize", True),
        return_attention_mask=config.feat_extract_norm == "layer",
    )


@contextmanager
def suppress_transformers_logging() -> Iterator[None]:
    """Silence transformers, which reports each layer that is left out on purpose."""
    verbosity = logging.get_verbosity()
    had_progress_bars = logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if had_progress_bars:
            logging.enable_progress_bar()
