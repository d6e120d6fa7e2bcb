"""Heads on a frozen backbone, converted once for onnxruntime.

In 8 bits the backbone is faster than in torch on any CPU, and later runs need not import torch.
A backbone from the Hub is cached by its pinned commit, so all heads on it share one conversion.
"""

import logging
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from fpdetect.audio.filterbank import Array
from fpdetect.checkpoints.directory import hash_weights
from fpdetect.errors import require_extra
from fpdetect.inference.backends.onnx import OnnxBackend
from fpdetect.utils.files import get_cache_directory, write_atomically
from fpdetect.utils.hashing import hash_bytes

_CONVERSION_VERSION = 1  # Increment it when a conversion gives other numbers.
_MAX_LAYERS = 8  # The rounding error grows with depth.
_MIN_HIDDEN_SIZE = 512  # A smaller network takes longer to convert than to run.

log = logging.getLogger(__name__)


def is_convertible(config: dict[str, Any]) -> bool:
    """Return whether `config` has few enough frozen layers, from a pinned commit on the Hub."""
    is_pinned = re.search(r"@[0-9a-f]{40}$", str(config.get("backbone"))) is not None
    return is_pinned and config.get("frozen_layers", 0) in range(1, _MAX_LAYERS + 1)


def has_frozen_backbone(config: dict[str, Any]) -> bool:
    """Return whether `config` is convertible, or is a self-contained export of such a model."""
    if "source_backbone" in config and config.get("hidden_size", 0) >= _MIN_HIDDEN_SIZE:
        return is_convertible(config | {"backbone": config["source_backbone"]})
    return is_convertible(config)


def open_converted(directory: Path, config: dict[str, Any]) -> Callable[[Array], Array]:
    """Return the backend for a model that satisfies `has_frozen_backbone`, converting it once.

    Raises:
        FpdetectError: The model is unreadable, or its conversion needs the `train` extra.
    """

    @cache
    def get_model() -> Any:
        require_extra("train", "this model", "torch", "transformers", "onnxscript")
        from fpdetect.models.serialization import load_model

        return load_model(directory)

    def convert_head() -> Any:
        model = get_model()
        from fpdetect.models.onnx import build_classifier_graph

        return build_classifier_graph(model, model.frozen_layers)

    weights_hash = hash_weights(directory)
    # The backbone in an export may have been fine-tuned, so its weights identify it.
    encoder = open_encoder(config | {"backbone": config.get("backbone") or weights_hash}, get_model)
    head = _open_cached("head", weights_hash, convert_head)
    return lambda features: head(encoder(features))


def open_encoder(config: dict[str, Any], get_model: Callable[[], Any]) -> OnnxBackend:
    """Return the frozen layers in 8 bits, which map features to states.

    Args:
        config: The model's config, whose `backbone` and `frozen_layers` identify the layers.
        get_model: Returns the model. It is called only if the cache lacks the conversion.
    """

    def convert_encoder() -> Any:
        model = get_model()
        from fpdetect.models.onnx import build_int8_layers

        log.info("Converting the encoder for this CPU, once: about a minute")
        return build_int8_layers(model, 0, model.frozen_layers)

    key = f"{config['backbone']} {config['frozen_layers']}"
    return _open_cached("encoder", key, convert_encoder)


def _open_cached(part: str, key: str, convert: Callable[[], Any]) -> OnnxBackend:
    digest = hash_bytes([f"{_CONVERSION_VERSION} {key}".encode()])[:24]
    path = get_cache_directory() / "converted" / f"{part}-{digest}.onnx"
    if not path.exists():
        graph = convert()
        with write_atomically(path) as temporary:
            temporary.write_bytes(graph.SerializeToString())
    return OnnxBackend(path)
