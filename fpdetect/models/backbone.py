"""What the frame classifiers on a pretrained speech encoder share.

Such a model is a backbone under a linear classifier or several convolutional heads. Its config has
these optional keys:

- `head_width` and `head_count`: that many `ConvHead`s, whose probabilities are averaged, replace
  the linear classifier. Without them the weights are those of the standard transformers class.
- `frozen_layers`: where `FrozenEncoder` ends and `TrainableLayers` begins.
- `backbone`: the Hub id of the encoder's weights, in a directory that holds only the heads.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers.utils import can_return_tuple

from fpdetect.models.conformer import convolve_frames
from fpdetect.models.outputs import (
    FrameClassifierOutput,
    ItemCount,
    apply_unpadded,
    build_frame_output,
    count_classes,
)

if TYPE_CHECKING:
    from transformers import PreTrainedModel as _MixinBase
else:
    _MixinBase = object


class ConvHead(nn.Module):
    """Residual convolutions over the encoder's states, with 0.3 s of context on either side."""

    def __init__(self, input_size: int, width: int, class_count: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(input_size)
        self.project = nn.Linear(input_size, width)
        self.convs: Any = nn.ModuleList(
            nn.Conv1d(width, width, 5, padding=2 * dilation, dilation=dilation)
            for dilation in (1, 2, 4)
        )
        self.dropout = nn.Dropout(0.1)
        self.out = nn.Linear(width, class_count)

    def forward(self, standardized: Tensor, mask: Tensor | None) -> Tensor:
        """Map states to logits. `mask` is False for padding.

        `standardized` is a layer normalization with no scale or shift, which all heads share. The
        head's own are folded into its projection, so frozen states need no gradient.
        """
        weight = self.project.weight * self.norm.weight
        states = functional.linear(standardized, weight, self.project(self.norm.bias))
        states = functional.gelu(states)
        for conv in self.convs:
            if mask is not None:
                states = states * mask.unsqueeze(-1)
            states = states + functional.gelu(convolve_frames(conv, self._apply_dropout(states)))
        return self.out(self._apply_dropout(states))

    def _apply_dropout(self, states: Tensor) -> Tensor:
        """The rows of a batch share one mask, since random numbers are slow on a CPU."""
        return states * self.dropout(torch.ones_like(states[:1])) if self.training else states


class BackboneClassifier(_MixinBase):
    """A mixin for a transformers model that has a `base_model` and a `classifier`."""

    main_input_name = "input_features"
    accepts_loss_kwargs = True  # `Trainer` then passes `num_items_in_batch`, and does not rescale.
    input_size: int
    """The number of values in a frame of `input_features`."""

    def _add_heads(self) -> None:
        config = self.config
        if getattr(config, "head_width", 0):
            self.classifier: Any = nn.ModuleList(
                ConvHead(config.hidden_size, config.head_width, count_classes(config))
                for _ in range(config.head_count)
            )
        elif count_classes(config) != config.num_labels:
            self.classifier = nn.Linear(config.hidden_size, count_classes(config))

    @classmethod
    def from_pretrained(cls, *args: Any, **kwargs: Any) -> Any:
        """Load a model as transformers does.

        Raises:
            ValueError: The directory holds only heads, so the encoder would be random.
        """
        result = super().from_pretrained(*args, **kwargs)
        config = (result[0] if isinstance(result, tuple) else result).config
        if getattr(config, "backbone", None):
            raise ValueError(
                f"{config.name_or_path} holds only the heads for {config.backbone}; use "
                "fpdetect.load_pretrained, or `fpdetect export --format transformers`"
            )
        return result

    @property
    def frozen_layers(self) -> int:
        """The number of leading encoder layers that `fpdetect train` does not update."""
        return getattr(self.config, "frozen_layers", 0)

    @property
    def has_weighted_layer_sum(self) -> bool:
        """Whether the classifier reads a learned sum of all layers instead of the last."""
        return hasattr(self, "layer_weights")

    @can_return_tuple
    def forward(
        self,
        input_features: Tensor,
        attention_mask: Tensor | None = None,
        labels: Tensor | None = None,
        num_items_in_batch: ItemCount = None,
    ) -> FrameClassifierOutput:
        """Classify each 20 ms frame.

        Args:
            input_features: Shaped `(batch, frames, input_size)`, from the feature extractor.
            attention_mask: Shaped `(batch, frames)`, and 0 for padding, which is on the right.
            labels: Indices of `id2label` shaped `(batch, frames)`, with -100 for no loss.
            num_items_in_batch: The divisor of the summed loss, which `Trainer` supplies.

        Returns:
            `logits` shaped `(batch, frames, num_labels)`, and with `labels` the `loss`.
        """
        mask = None if attention_mask is None else attention_mask.bool()
        logits = self.frame_logits(input_features, mask)
        return build_frame_output(self.config, logits, mask, labels, num_items_in_batch)

    def frame_logits(self, features: Tensor, mask: Tensor | None = None) -> Tensor:
        """Return logits shaped `(heads, batch, frames, classes)`. `mask` is False for padding."""
        if self.has_weighted_layer_sum:
            return apply_unpadded(self._compute_standard_logits, features, mask).unsqueeze(0)
        return TrainableLayers(self, start=0)(features, mask)

    def _compute_standard_logits(self, features: Tensor) -> Tensor:
        logits: Tensor = super().forward(self.get_standard_input(features)).logits
        return logits

    def get_standard_input(self, features: Tensor) -> Tensor:
        """Convert unpadded `input_features` to the input of the standard transformers class."""
        return features

    def build_projection(self) -> nn.Module:
        """Return the module that maps features and a mask to the first layer's input."""
        raise NotImplementedError

    def get_positions(self, start: int) -> nn.Module | None:
        """Return the module with which the layers from `start` on compute relative positions."""
        return None

    def get_final_norm(self) -> nn.Module | None:
        """Return the normalization after the last layer, if the backbone has one."""
        return None

    @staticmethod
    def run_layers(
        layers: Sequence[Any], positions: Any, states: Tensor, mask: Tensor | None
    ) -> Tensor:
        """Apply `layers` to `states`, with the module that `get_positions` returned."""
        raise NotImplementedError


class LayerRange(nn.Module):
    """The encoder layers from `start` to `end`, sharing their parameters with `model`.

    A range that has the first layer takes features, and any other the preceding layer's output.
    An empty range returns its input.
    """

    def __init__(self, model: BackboneClassifier, start: int, end: int) -> None:
        super().__init__()
        all_layers = model.base_model.encoder.layers
        # The order of these attributes is that of the state dict, whose hash is a cache key.
        self.projection = model.build_projection() if start == 0 < end else None
        self.positions = model.get_positions(start) if start < end else None
        self.layers = all_layers[start:end]
        self.final_norm = model.get_final_norm() if start < end == len(all_layers) else None
        self.layerdrop = 0.0
        self.training = model.training
        self._run_layers = model.run_layers

    def forward(self, inputs: Tensor, mask: Tensor | None = None) -> Tensor:
        """Return states shaped `(batch, frames, hidden_size)`. `mask` is False for padding."""
        states = inputs if self.projection is None else self.projection(inputs, mask)
        layers = list(self.layers)
        if self.training and self.layerdrop:
            # WavLM's first layer computes the position bias for the others.
            layers[1:] = [layer for layer in layers[1:] if torch.rand([]) >= self.layerdrop]
        if layers:
            states = self._run_layers(layers, self.positions, states, mask)
        return states if self.final_norm is None else self.final_norm(states)


class FrozenEncoder(LayerRange):
    """The frozen layers of `model`, whose output can be cached."""

    def __init__(self, model: BackboneClassifier) -> None:
        super().__init__(model, 0, model.frozen_layers)


class TrainableLayers(LayerRange):
    """The layers of `model` from `start` on, by default the unfrozen ones, and its classifier."""

    def __init__(self, model: BackboneClassifier, start: int | None = None) -> None:
        start = model.frozen_layers if start is None else start
        super().__init__(model, start, model.config.num_hidden_layers)
        self.layerdrop = model.config.layerdrop
        self.classifier = model.classifier

    def forward(self, inputs: Tensor, mask: Tensor | None = None) -> Tensor:
        """Return logits shaped `(heads, batch, frames, classes)`. `mask` is False for padding."""
        states = super().forward(inputs, mask)
        if isinstance(self.classifier, nn.ModuleList):
            standardized = functional.layer_norm(states, states.shape[-1:])
            return torch.stack([head(standardized, mask) for head in self.classifier])
        return self.classifier(states).unsqueeze(0)
