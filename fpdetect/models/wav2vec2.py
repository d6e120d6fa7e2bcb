"""The frame classifiers on backbones that read samples: wav2vec2, XLS-R, WavLM and HuBERT.

A row of their `input_features` holds the 560 samples that a frame covers, so that they are cut,
padded and masked like filterbanks. The rows overlap, and the model joins them into the waveform.
"""

import copy
import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from transformers import (
    HubertConfig,
    HubertModel,
    HubertPreTrainedModel,
    Wav2Vec2Config,
    Wav2Vec2ForAudioFrameClassification,
    WavLMConfig,
    WavLMForAudioFrameClassification,
)

from fpdetect.core.grid import HOP, OVERHANG
from fpdetect.models.backbone import BackboneClassifier
from fpdetect.models.outputs import apply_unpadded

_VARIANCE_EPSILON = 1e-7  # As in `Wav2Vec2FeatureExtractor`.


class Wav2Vec2FrameConfig(Wav2Vec2Config):
    """The config of `Wav2Vec2FrameClassifier`."""

    model_type = "fpdetect-wav2vec2"


class WavLMFrameConfig(WavLMConfig):
    """The config of `WavLMFrameClassifier`."""

    model_type = "fpdetect-wavlm"


class HubertFrameConfig(HubertConfig):
    """The config of `HubertFrameClassifier`."""

    model_type = "fpdetect-hubert"


def _join_frames(features: Tensor, normalize: bool) -> Tensor:
    """Return the `(batch, samples)` waveform, optionally with zero mean and unit variance."""
    samples = torch.cat([features[:, :, :HOP].flatten(1), features[:, -1, HOP:]], dim=1)
    if not normalize:
        return samples
    centered = samples.float() - samples.float().mean(1, keepdim=True)
    variance = centered.square().mean(1, keepdim=True)
    return (centered / (variance + _VARIANCE_EPSILON).sqrt()).to(samples.dtype)


class _Projection(nn.Module):
    """Everything before the first transformer layer."""

    def __init__(self, backbone: Any, normalize: bool) -> None:
        super().__init__()
        encoder = backbone.encoder
        self.convolutions = backbone.feature_extractor.conv_layers
        self.projection = backbone.feature_projection
        self.positions = encoder.pos_conv_embed
        self.norm = nn.Identity() if backbone.config.do_stable_layer_norm else encoder.layer_norm
        self.dropout = encoder.dropout
        self.normalize = normalize

    def forward(self, features: Tensor, mask: Tensor | None) -> Tensor:
        # Padding would change the statistics of the waveform and of the first group norm.
        return apply_unpadded(self._project, features, mask)

    def _project(self, features: Tensor) -> Tensor:
        states = _join_frames(features, self.normalize).unsqueeze(1)
        for convolution in self.convolutions:
            states = convolution(states)
        projected = self.projection(states.transpose(1, 2))
        states = projected[0] if isinstance(projected, tuple) else projected
        return self.dropout(self.norm(states + self.positions(states)))


class WaveformClassifier(BackboneClassifier):
    """A mixin for these backbones. The config key `do_normalize` is their feature extractor's."""

    input_size = HOP + OVERHANG

    def __init__(self, config: Any) -> None:
        _check_frame_grid(config)
        super().__init__(config)
        self._add_heads()
        self.post_init()

    @property
    def _normalizes(self) -> bool:
        return getattr(self.config, "do_normalize", True)

    def get_standard_input(self, features: Tensor) -> Tensor:
        """Return the `input_values` that `Wav2Vec2FeatureExtractor` would give."""
        return _join_frames(features, self._normalizes)

    def build_projection(self) -> nn.Module:
        """Return the convolutional encoder with its projection and position embedding."""
        return _Projection(self.base_model, self._normalizes)

    def get_final_norm(self) -> nn.Module | None:
        """Return the last normalization of a pre-norm encoder, such as XLS-R's."""
        return self.base_model.encoder.layer_norm if self.config.do_stable_layer_norm else None

    @staticmethod
    def run_layers(
        layers: Sequence[Any], positions: Any, states: Tensor, mask: Tensor | None
    ) -> Tensor:
        """Apply transformer `layers` to `states`."""
        bias = None
        if mask is not None:
            bias = (~mask[:, None, None, :]).to(states.dtype) * torch.finfo(states.dtype).min
        for layer in layers:
            states = layer(states, attention_mask=bias)
        return states


def _check_frame_grid(config: Any) -> None:
    stride = math.prod(config.conv_stride)
    receptive_field = 1 + sum(
        (kernel - 1) * math.prod(config.conv_stride[:index])
        for index, kernel in enumerate(config.conv_kernel)
    )
    if stride != HOP or not OVERHANG < receptive_field <= HOP + OVERHANG:
        raise ValueError(
            f"the backbone must give a frame for every {HOP} samples, "
            f"got a stride of {stride} and a receptive field of {receptive_field}"
        )


class Wav2Vec2FrameClassifier(WaveformClassifier, Wav2Vec2ForAudioFrameClassification):
    """wav2vec2 or XLS-R under a frame classifier."""

    config_class = Wav2Vec2FrameConfig


class WavLMFrameClassifier(WaveformClassifier, WavLMForAudioFrameClassification):
    """WavLM under a frame classifier."""

    config_class = WavLMFrameConfig

    def get_positions(self, start: int) -> nn.Module | None:
        """Return a frozen copy of the first layer's attention, which has the position bias."""
        if start == 0:
            return None
        attention: nn.Module = copy.deepcopy(self.wavlm.encoder.layers[0].attention)
        return attention.requires_grad_(False)

    @staticmethod
    def run_layers(
        layers: Sequence[Any], positions: Any, states: Tensor, mask: Tensor | None
    ) -> Tensor:
        """Apply WavLM `layers` to `states`."""
        bias = None
        if positions is not None:
            frame_count = states.shape[1]
            bias = positions.compute_bias(frame_count, frame_count).repeat(states.shape[0], 1, 1)
        for layer in layers:
            states, bias = layer(states, attention_mask=mask, position_bias=bias)
        return states


class _HubertForAudioFrameClassification(HubertPreTrainedModel):
    """The class that transformers lacks for HuBERT."""

    def __init__(self, config: HubertConfig) -> None:
        super().__init__(config)
        self.hubert = HubertModel(config)
        self.classifier = nn.Linear(config.hidden_size, config.num_labels)

    def freeze_base_model(self) -> None:
        """Leave only the classifier trainable."""
        self.hubert.requires_grad_(False)


class HubertFrameClassifier(WaveformClassifier, _HubertForAudioFrameClassification):
    """HuBERT under a frame classifier."""

    config_class = HubertFrameConfig
