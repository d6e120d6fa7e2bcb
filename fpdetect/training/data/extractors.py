"""The cached features of training: samples, spectrograms and frozen-layer states."""

import copy
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from functools import cache

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from fpdetect.audio import filterbank
from fpdetect.audio.filterbank import Array
from fpdetect.audio.spectrogram import SPECTROGRAM_BANDS, compute_spectrogram
from fpdetect.checkpoints.settings import Settings
from fpdetect.core.grid import HOP, count_frames
from fpdetect.core.windowing import Windowing
from fpdetect.inference.backends.converted import is_convertible, open_encoder
from fpdetect.models.backbone import BackboneClassifier, FrozenEncoder
from fpdetect.models.devices import get_inference_dtype, limit_torch_threads
from fpdetect.models.serialization import Model
from fpdetect.training.data.cache import CachedFeatureExtractor, SpeedPerturbedClip
from fpdetect.training.losses import Encoder
from fpdetect.utils.concurrency import get_core_count
from fpdetect.utils.hashing import hash_bytes, hash_values

_CACHE_VERSION = 1  # raise it when the features or the audio path give other numbers
_DEVICE_LOCK = threading.Lock()


def lock_device(device: torch.device) -> AbstractContextManager[object]:
    """Serialize the cache threads' calls to an accelerator, since MPS is not thread-safe."""
    return nullcontext() if device.type == "cpu" else _DEVICE_LOCK


def get_input_extractor(
    model: Model, settings: Settings, device: torch.device, augment: bool
) -> CachedFeatureExtractor:
    """Return the extractor of frozen states, or of samples if `augment` or none are frozen."""
    if isinstance(model, BackboneClassifier) and model.frozen_layers and not augment:
        return get_state_extractor(model, settings, device)
    return SAMPLES


def _compute_sample_rows(clip: SpeedPerturbedClip) -> Iterator[Array]:
    for window in Windowing(3000, 0).over_samples(clip.stream_samples()):
        yield window.data[: count_frames(len(window.data)) * HOP].reshape(-1, HOP)[window.keep]


SAMPLES = CachedFeatureExtractor(
    "samples", hash_values(_CACHE_VERSION), HOP, _compute_sample_rows, np.float32
)


def get_spectrogram_extractor() -> CachedFeatureExtractor:
    """Return the extractor of the CNN's input."""
    return CachedFeatureExtractor(
        "spectrograms",
        hash_values(_CACHE_VERSION),
        SPECTROGRAM_BANDS,
        lambda clip: compute_spectrogram(clip.stream_samples()),
    )


def get_state_extractor(
    model: BackboneClassifier, settings: Settings, device: torch.device
) -> CachedFeatureExtractor:
    """Return the extractor of the last frozen layer's output, windowed as in detection."""
    key = hash_values(
        _CACHE_VERSION,
        hash_module_weights(FrozenEncoder(model)),
        settings.features,
        settings.windowing,
    )
    lock = threading.Lock()
    get_encoder = cache(lambda: _build_window_encoder(model, device))

    def compute_rows(clip: SpeedPerturbedClip) -> Iterator[Array]:
        with lock:
            encode = get_encoder()  # only once there is work to do
        for window in settings.windowing.over_samples(clip.stream_samples()):
            yield encode(filterbank.compute_features(window.data, settings.features))[window.keep]

    return CachedFeatureExtractor("states", key, model.config.hidden_size, compute_rows)


def _build_window_encoder(
    model: BackboneClassifier, device: torch.device
) -> Callable[[Array], Array]:
    """Use half precision if it is fast, else 8 bits if the model is convertible, else float32."""
    config = model.config.to_dict()
    if get_inference_dtype(device) == torch.float32 and is_convertible(config):
        return open_encoder(config, lambda: model)
    layers = _build_torch_encoder(model, device)

    def encode(inputs: Array) -> Array:
        with lock_device(device), limit_torch_threads():
            return layers(torch.from_numpy(inputs)[None], None)[0].cpu().numpy()

    return encode


def build_batch_encoder(model: BackboneClassifier, device: torch.device) -> Encoder:
    """Return a function from features and a mask to states. A CPU runs one crop per core."""
    if device.type != "cpu":
        return _build_torch_encoder(model, device)
    encode_crop = _build_window_encoder(model, device)

    def encode(inputs: Tensor, mask: Tensor | None) -> Tensor:
        crops = inputs if mask is None else map(Tensor.__getitem__, inputs, mask)
        with ThreadPoolExecutor(get_core_count()) as pool:
            states = pool.map(encode_crop, (crop.numpy() for crop in crops))
            return pad_sequence(list(map(torch.from_numpy, states)), batch_first=True)

    return encode


def _build_torch_encoder(model: BackboneClassifier, device: torch.device) -> Encoder:
    layers = FrozenEncoder(model).eval()
    dtype = get_inference_dtype(device)
    if dtype != torch.float32:
        layers = copy.deepcopy(layers).to(device, dtype)

    @torch.no_grad()
    @torch.autocast(device.type, enabled=False)
    def encode(inputs: Tensor, mask: Tensor | None) -> Tensor:
        states: Tensor = layers(inputs.to(device, dtype), mask)
        return states.float()

    return encode


def hash_module_weights(module: nn.Module) -> str:
    """Return a digest of the module's weights, which is the same on any device."""
    tensors = module.state_dict().values()
    return hash_bytes(tensor.detach().float().cpu().contiguous().numpy().data for tensor in tensors)
