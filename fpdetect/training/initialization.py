"""Construction of the model that a recipe starts from."""

import math
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from torch import nn
from transformers import PreTrainedConfig

from fpdetect.checkpoints.download import resolve_model_directory
from fpdetect.checkpoints.settings import Settings, derive_settings, read_settings
from fpdetect.errors import FpdetectError
from fpdetect.models.backbone import BackboneClassifier
from fpdetect.models.compact import MAX_RECEPTIVE_FIELD_FRAMES, CompactConfig
from fpdetect.models.serialization import Model, build_model, load_weights, read_config
from fpdetect.training.recipe import ModelRecipe

_RARE_CLASS_BIAS = -4.0


@dataclass(frozen=True)
class InitialModel:
    """A model before training. `is_trained` says that it already detects the run's labels."""

    model: Model
    settings: Settings
    is_trained: bool


def build_initial_model(
    recipe: ModelRecipe, labels: tuple[str, ...], types: tuple[str, ...], inherit_types: bool
) -> InitialModel:
    """Load `recipe.base` and adapt its output layer, or create random weights if there is none.

    Args:
        recipe: The model table of the recipe.
        labels: The labels to learn.
        types: The types of the first label in the data. A single type is not learned.
        inherit_types: Keep the base model's types if the data has no others.

    Raises:
        FpdetectError: The base model does not fit the recipe.
    """
    directory = resolve_model_directory(recipe.base) if recipe.base else None
    config = (
        read_config(directory) if directory else recipe.architecture.config_class(**recipe.config)
    )
    is_compact = isinstance(config, CompactConfig)
    # Any backbone is accepted under the default kind: the base says which it is.
    if is_compact != (recipe.kind == "compact"):
        raise FpdetectError(f"{recipe.base}: not a {recipe.kind} model; set model.kind to match it")
    base = read_settings(directory) if directory else derive_settings(config.to_dict(), "recipe")
    if not is_compact:
        _configure_encoder(config, recipe)
    config.update(recipe.config)
    if inherit_types and base.labels[0] == labels[0] and set(types) <= set(base.types):
        types = base.types
    settings = replace(
        base,
        labels=labels,
        types=types if len(types) > 1 else (),
        features=recipe.features or ("sliding" if is_compact else base.features),
        screen=0.0,  # the screening model may miss the events of a new language
        presets={},  # they were tuned for the base model's weights
    )
    if (settings.features == "waveform") != (base.features == "waveform"):
        raise FpdetectError(
            f"model.features is {settings.features!r}; wav2vec2, WavLM and HuBERT take 'waveform', "
            "and no other model does"
        )
    if settings.is_compact and not (
        isinstance(config, CompactConfig) and config.receptive_field <= MAX_RECEPTIVE_FIELD_FRAMES
    ):
        raise FpdetectError(
            "sliding features need a compact model with a receptive field of at most "
            f"{MAX_RECEPTIVE_FIELD_FRAMES} frames on either side; use smaller dilations"
        )
    if directory is None:
        _set_classes(config, settings)
        return InitialModel(build_model(config), settings, is_trained=False)
    model, missing = load_weights(directory, config)
    missing_in_body = {name for name in missing if not name.startswith("classifier.")}
    if missing_in_body:
        raise FpdetectError(f"{recipe.base}: it has no weights for {min(missing_in_body)}")
    if missing or base.classes != settings.classes:
        _replace_output_layers(model, None if missing else base, settings)
    _set_classes(model.config, settings)
    if isinstance(model, BackboneClassifier):
        model.config.backbone = _get_backbone_id(model, recipe, directory)
    if settings.features == "waveform":  # Pretrained convolutions are customarily not fine-tuned.
        model.base_model.feature_extractor.requires_grad_(False)
    is_trained = not missing and (base.labels, base.features) == (labels, settings.features)
    return InitialModel(model, settings, is_trained)


def _set_classes(config: PreTrainedConfig, settings: Settings) -> None:
    config.id2label = dict(enumerate(settings.classes))
    config.label2id = {name: index for index, name in enumerate(settings.classes)}


@torch.no_grad()
def _replace_output_layers(model: Model, base: Settings | None, settings: Settings) -> None:
    """Give each head an output for each class, initialized from the classes of `base`, if any."""
    if isinstance(model.classifier, nn.ModuleList):
        attributes = [(head, "out") for head in model.classifier]
    else:
        attributes = [(model, "classifier")]
    for parent, name in attributes:
        old_layer = getattr(parent, name)
        new_layer = nn.Linear(old_layer.in_features, len(settings.classes))
        for index, (rows, bias_offset) in enumerate(_map_classes(base, settings) if base else []):
            if rows:
                new_layer.weight[index] = old_layer.weight[rows].mean(0)
                new_layer.bias[index] = old_layer.bias[rows].mean() + bias_offset
            else:
                new_layer.bias[index] = _RARE_CLASS_BIAS
        setattr(parent, name, new_layer)
    model.num_labels = len(settings.classes)


def _map_classes(base: Settings, settings: Settings) -> list[tuple[list[int], float]]:
    """For each new class, return the base classes to average and an offset for the bias."""
    first_label_rows = list(range(1, 1 + max(len(base.types), 1)))
    first_label_classes = settings.types or settings.labels[:1]
    mapping = []
    for name in settings.classes:
        if name in base.classes:
            mapping.append(([base.classes.index(name)], 0.0))
        elif name in first_label_classes or name == base.labels[0]:
            # The offset keeps the label's total probability as it was.
            offset = math.log(len(first_label_rows) / len(first_label_classes))
            mapping.append((first_label_rows, offset))
        else:
            mapping.append(([], 0.0))
    return mapping


def _configure_encoder(config: PreTrainedConfig, recipe: ModelRecipe) -> None:
    layer_count = recipe.layers or config.num_hidden_layers
    if recipe.base and layer_count > config.num_hidden_layers:
        raise FpdetectError(
            f"{recipe.base}: it has {config.num_hidden_layers} layers, "
            f"and the recipe asks for {layer_count}"
        )
    for key, default in {"frozen_layers": 0, "head_width": 0, "head_count": 1}.items():
        requested = getattr(recipe, key)
        setattr(config, key, getattr(config, key, default) if requested is None else requested)
    if recipe.frozen_layers is None:
        config.frozen_layers = min(config.frozen_layers, layer_count)
    if config.frozen_layers > layer_count:
        raise FpdetectError(f"the recipe freezes {config.frozen_layers} layers of {layer_count}")
    if config.use_weighted_layer_sum:
        raise FpdetectError(f"{recipe.base}: a weighted sum of layers can be run, but not trained")
    config.num_hidden_layers = layer_count
    config.layerdrop = 0.0


def _get_backbone_id(model: BackboneClassifier, recipe: ModelRecipe, directory: Path) -> str | None:
    """Return the pinned Hub id that supplies the whole encoder after training, if there is one."""
    config = model.config
    if model.frozen_layers < config.num_hidden_layers or not config.head_width:
        return None
    if getattr(config, "backbone", None):
        return str(config.backbone)
    base = str(recipe.base)
    is_from_hub = not Path(base).exists() and directory.parent.name == "snapshots"
    return f"{base.partition('@')[0]}@{directory.name}" if is_from_hub else None
