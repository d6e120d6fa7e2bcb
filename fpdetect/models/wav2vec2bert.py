"""The frame classifier on w2v-bert, which reads a filterbank."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor, nn
from transformers import Wav2Vec2BertConfig, Wav2Vec2BertForAudioFrameClassification

from fpdetect.audio.filterbank import FRAME_SIZE
from fpdetect.models.backbone import BackboneClassifier
from fpdetect.models.conformer import accelerate_layers


class Wav2Vec2BertFrameConfig(Wav2Vec2BertConfig):
    """A model type of its own keeps transformers from loading the heads as the standard class."""

    model_type = "fpdetect-wav2vec2-bert"


class _Projection(nn.Module):
    def __init__(self, backbone: Any) -> None:
        super().__init__()
        self.layer_norm = backbone.feature_projection.layer_norm
        self.projection = backbone.feature_projection.projection
        self.dropout = backbone.feature_projection.dropout

    def forward(self, features: Tensor, mask: Tensor | None) -> Tensor:
        return self.dropout(self.projection(self.layer_norm(features)))


class Wav2Vec2BertFrameClassifier(BackboneClassifier, Wav2Vec2BertForAudioFrameClassification):
    """w2v-bert under a frame classifier. `input_features` are 160 filterbank values a frame."""

    config_class = Wav2Vec2BertFrameConfig
    input_size = FRAME_SIZE

    def __init__(self, config: Wav2Vec2BertConfig) -> None:
        super().__init__(config)
        self._add_heads()
        accelerate_layers(self.wav2vec2_bert.encoder)
        self.post_init()

    def build_projection(self) -> nn.Module:
        """Return the linear projection of the filterbank."""
        return _Projection(self.wav2vec2_bert)

    def get_positions(self, start: int) -> nn.Module | None:
        """Return the relative or rotary embedding, or None for relative-key attention."""
        positions: nn.Module | None = self.wav2vec2_bert.encoder.embed_positions
        return positions

    @staticmethod
    def run_layers(
        layers: Sequence[Any], positions: Any, states: Tensor, mask: Tensor | None
    ) -> Tensor:
        """Apply conformer `layers` to `states`."""
        embeddings = None if positions is None else positions(states)
        key_mask = None if mask is None else mask[:, None, None, :]
        for layer in layers:
            states = layer(states, attention_mask=key_mask, relative_position_embeddings=embeddings)
        return states
