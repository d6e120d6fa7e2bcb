"""The table of model classes. Reading it imports neither torch nor transformers."""

import importlib
from dataclasses import dataclass
from typing import Any

from fpdetect.checkpoints.settings import BACKGROUND, Settings
from fpdetect.errors import FpdetectError

FRAME_AUTO_CLASS = "AutoModelForAudioFrameClassification"
_MODEL_TYPE_PREFIX = "fpdetect-"


@dataclass(frozen=True)
class Architecture:
    """One model class.

    Attributes:
        name: The backbone's model type in transformers, or the name of a network of our own.
        module: The module that defines the classes.
        config_class_name: The config class in that module.
        model_class_name: The model class in that module.
        auto_class_name: The Auto class of transformers that loads it.
        standard_class_name: The class of transformers that loads it if its classifier is linear.
    """

    name: str
    module: str
    config_class_name: str
    model_class_name: str
    auto_class_name: str = FRAME_AUTO_CLASS
    standard_class_name: str | None = None

    @property
    def model_type(self) -> str:
        """The `model_type` of the config class."""
        return _MODEL_TYPE_PREFIX + self.name

    @property
    def config_class(self) -> Any:
        """The config class, imported."""
        return getattr(importlib.import_module(self.module), self.config_class_name)

    @property
    def model_class(self) -> Any:
        """The model class, imported."""
        return getattr(importlib.import_module(self.module), self.model_class_name)

    def is_standard(self, config: dict[str, Any]) -> bool:
        """Return whether the model that `config` describes has the standard class's weights."""
        has_linear_classifier = not config.get("head_width") and not config.get("type_names")
        return self.standard_class_name is not None and has_linear_classifier

    def set_identity(self, config: dict[str, Any]) -> None:
        """Set `model_type` and `architectures` in `config`: the standard ones if they fit."""
        is_standard = self.is_standard(config)
        config["model_type"] = self.name if is_standard else self.model_type
        config["architectures"] = [
            self.standard_class_name if is_standard else self.model_class_name
        ]


ARCHITECTURES = {
    architecture.name: architecture
    for architecture in (
        Architecture("compact", "fpdetect.models.compact", "CompactConfig", "CompactModel"),
        Architecture(
            "wav2vec2-bert",
            "fpdetect.models.wav2vec2bert",
            "Wav2Vec2BertFrameConfig",
            "Wav2Vec2BertFrameClassifier",
            standard_class_name="Wav2Vec2BertForAudioFrameClassification",
        ),
        Architecture(
            "wav2vec2",
            "fpdetect.models.wav2vec2",
            "Wav2Vec2FrameConfig",
            "Wav2Vec2FrameClassifier",
            standard_class_name="Wav2Vec2ForAudioFrameClassification",
        ),
        Architecture(
            "wavlm",
            "fpdetect.models.wav2vec2",
            "WavLMFrameConfig",
            "WavLMFrameClassifier",
            standard_class_name="WavLMForAudioFrameClassification",
        ),
        Architecture(
            "hubert", "fpdetect.models.wav2vec2", "HubertFrameConfig", "HubertFrameClassifier"
        ),
        Architecture(
            "cnn", "fpdetect.models.cnn", "CnnConfig", "CnnModel", "AutoModelForAudioClassification"
        ),
        Architecture(
            "text",
            "fpdetect.models.text",
            "TextConfig",
            "TextModel",
            "AutoModelForSequenceClassification",
        ),
    )
}


def get_architecture(model_type: object, source: object) -> Architecture:
    """Return the architecture for a config's `model_type`, which is ours or the backbone's.

    Raises:
        FpdetectError: The type is not supported. The message starts with `source`.
    """
    architecture = ARCHITECTURES.get(str(model_type).removeprefix(_MODEL_TYPE_PREFIX))
    if architecture is None:
        raise FpdetectError(
            f"{source}: a {model_type!r} model; expected w2v-bert, wav2vec2, XLS-R, WavLM, HuBERT "
            "or one that fpdetect trained"
        )
    return architecture


def describe_labels(settings: Settings) -> dict[str, Any]:
    """Return the config keys with which a frame model's `logits` have a column for each label."""
    names = (BACKGROUND, *settings.labels)
    keys: dict[str, Any] = {
        "id2label": dict(enumerate(names)),
        "label2id": {name: index for index, name in enumerate(names)},
    }
    if settings.types:
        keys |= {"type_names": list(settings.types), "keys_to_ignore_at_inference": ["type_logits"]}
    return keys
