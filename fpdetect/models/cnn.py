"""The CNN of Chatziagapi et al. (2022): four convolution blocks and two linear layers."""

import itertools
from typing import Any

import torch
from torch import Tensor, nn
from transformers import PreTrainedConfig
from transformers.modeling_outputs import SequenceClassifierOutput
from transformers.utils import can_return_tuple

from fpdetect.models.base import TorchInitializedModel
from fpdetect.models.outputs import ItemCount, build_segment_output

_BAND_COUNT = 128
_DROPOUT = 0.2


class CnnConfig(PreTrainedConfig):
    """The config of `CnnModel`.

    Args:
        channels: The output channels of each convolution block.
        width: The size of the hidden linear layer.
    """

    model_type = "fpdetect-cnn"

    def __init__(
        self, channels: tuple[int, ...] = (16, 32, 48, 64), width: int = 64, **kwargs: Any
    ) -> None:
        self.channels = list(channels)
        self.width = width
        super().__init__(**kwargs)


class CnnModel(TorchInitializedModel):
    """Classifies a 3 s segment. The last block pools over time, as an event may be anywhere in it.

    Attributes:
        mean: Each band's mean over the training data.
        deviation: Each band's standard deviation over the training data.
    """

    config_class = CnnConfig
    main_input_name = "spectrogram"
    mean: Tensor
    deviation: Tensor

    def __init__(self, config: CnnConfig) -> None:
        super().__init__(config)
        self.register_buffer("mean", torch.zeros(_BAND_COUNT))
        self.register_buffer("deviation", torch.ones(_BAND_COUNT))
        layers: list[nn.Module] = []
        pooled_band_count = _BAND_COUNT >> len(config.channels)
        for index, (inputs, outputs) in enumerate(itertools.pairwise([1, *config.channels])):
            pool: nn.Module = nn.MaxPool2d((2 if index < 2 else 1, 2))
            if index == len(config.channels) - 1:
                pool = nn.AdaptiveMaxPool2d((1, pooled_band_count))
            convolution = nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)
            # Pooling before the ReLU gives the same result for less work.
            layers += [convolution, nn.BatchNorm2d(outputs), pool, nn.ReLU(), nn.Dropout(_DROPOUT)]
        self.blocks = nn.Sequential(*layers)
        # The paper has no normalization here. Without it, all ReLU units that respond to a rare
        # class can become inactive early in training, and the class is then never predicted.
        self.hidden = nn.Sequential(
            nn.Linear(pooled_band_count * config.channels[-1], config.width),
            nn.LayerNorm(config.width, elementwise_affine=False),
            nn.ReLU(),
            nn.Dropout(_DROPOUT),
        )
        self.classifier = nn.Linear(config.width, config.num_labels)
        self.post_init()

    @can_return_tuple
    def forward(
        self,
        spectrogram: Tensor,
        attention_mask: Tensor | None = None,
        labels: Tensor | None = None,
        num_items_in_batch: ItemCount = None,
    ) -> SequenceClassifierOutput:
        """Classify each segment.

        Args:
            spectrogram: Shaped `(batch, 121, 128)`.
            attention_mask: Shaped `(batch, 121)`. Rows where it is 0 are replaced by each band's
                minimum over the other rows, which is how the feature extractor pads.
            labels: A class index for each segment, or -100 for no loss.
            num_items_in_batch: The divisor of the summed loss, which `Trainer` supplies.

        Returns:
            `logits` shaped `(batch, classes)`, and with `labels` the `loss`.
        """
        if attention_mask is not None:
            is_padding = ~attention_mask.bool().unsqueeze(-1)
            minimum = spectrogram.masked_fill(is_padding, torch.inf).amin(1, keepdim=True)
            spectrogram = torch.where(is_padding, minimum, spectrogram)
        return build_segment_output(self.compute_logits(spectrogram), labels, num_items_in_batch)

    def compute_logits(self, spectrogram: Tensor) -> Tensor:
        """Map spectrograms shaped `(batch, 121, 128)` to logits shaped `(batch, classes)`."""
        image = ((spectrogram - self.mean) / self.deviation).unsqueeze(-1).permute(0, 3, 1, 2)
        return self.classifier(self.hidden(self.blocks(image).flatten(1)))
