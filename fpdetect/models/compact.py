"""A small convolutional frame classifier on log-mel features, distilled from a larger one."""

import itertools
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import PreTrainedConfig
from transformers.utils import can_return_tuple

from fpdetect.audio.filterbank import BANDS, FRAME_SIZE
from fpdetect.models.base import TorchInitializedModel
from fpdetect.models.conformer import convolve_frames
from fpdetect.models.outputs import (
    FrameClassifierOutput,
    ItemCount,
    apply_unpadded,
    build_frame_output,
    count_classes,
)

MAX_RECEPTIVE_FIELD_FRAMES = 60
"""The context on either side that inference gives a compact model."""


class CompactConfig(PreTrainedConfig):
    """The shape of a `CompactModel`.

    Args:
        width: The number of channels in the residual blocks.
        dilations: The dilation of each block, in steps of its own frame rate.
        full_rate_blocks: The number of blocks that run at 50 frames a second. The later blocks run
            at 25, for half the arithmetic. None runs all of them at 50.
    """

    model_type = "fpdetect-compact"

    def __init__(
        self,
        width: int = 144,
        dilations: tuple[int, ...] = (1, 1, 2, 2, 1, 4, 2, 4),
        full_rate_blocks: int | None = None,
        **kwargs: Any,
    ) -> None:
        self.width = width
        self.dilations = list(dilations)
        self.full_rate_blocks = full_rate_blocks
        super().__init__(**kwargs)

    @property
    def receptive_field(self) -> int:
        """The number of frames on either side that a frame's logits depend on."""
        full_rate = self.dilations[: self.full_rate_blocks]
        half_rate = self.dilations[len(full_rate) :]
        return 3 * sum(full_rate) + 6 * sum(half_rate) + (3 if half_rate else 2)


class _Block(nn.Module):
    def __init__(self, width: int, dilation: int) -> None:
        super().__init__()
        self.conv = nn.Conv1d(
            width, width, 7, padding=3 * dilation, dilation=dilation, groups=width
        )
        self.norm = nn.LayerNorm(width)
        self.up = nn.Linear(width, 2 * width)
        self.down = nn.Linear(2 * width, width)

    def forward(self, states: Tensor) -> Tensor:
        # With two dimensions, ONNX has one Gemm for a product and its bias.
        rows = self.norm(self._convolve(states)).flatten(0, 1)
        return states + self.down(functional.relu(self.up(rows))).view_as(states)

    def _convolve(self, states: Tensor) -> Tensor:
        """In training, fold the frames into rows of `dilation` and convolve down the columns.

        That equals the dilated convolution, and its backward pass is twice as fast on a CPU.
        """
        conv = self.conv
        batch_size, frame_count, width = states.shape
        if not self.training or frame_count % conv.dilation[0]:
            return convolve_frames(conv, states)
        folded = states.reshape(batch_size, -1, conv.dilation[0], width).permute(0, 3, 1, 2)
        convolved = functional.conv2d(
            folded, conv.weight.unsqueeze(3), conv.bias, padding=(3, 0), groups=width
        )
        return convolved.permute(0, 2, 3, 1).reshape(states.shape)


class CompactModel(TorchInitializedModel):
    """Two 2-D convolutions, down to 50 frames a second and 20 bands, then residual blocks."""

    config_class = CompactConfig
    main_input_name = "input_features"
    input_size = FRAME_SIZE
    _stem_channel_count = 1

    def __init__(self, config: CompactConfig) -> None:
        super().__init__(config)
        self.stem = nn.Sequential(
            nn.Conv2d(1, 16, 3, stride=(1, 2), padding=1),
            nn.ReLU(inplace=True),
            nn.Conv2d(16, 32, (4, 3), stride=2, padding=1),
            nn.ReLU(inplace=True),
        )
        self.project = nn.Linear(32 * BANDS // 4, config.width)
        self.blocks = nn.Sequential(*(_Block(config.width, step) for step in config.dilations))
        self.norm = nn.LayerNorm(config.width)
        self.classifier = nn.Linear(config.width, count_classes(config))
        self.post_init()

    def encode(self, features: Tensor) -> Tensor:
        """Map features shaped `(batch, frames, 160)` to states shaped `(batch, frames, width)`."""
        batch_size = features.shape[0]
        channel_count = self._stem_channel_count
        image = features.reshape(batch_size, -1, BANDS // channel_count, channel_count)
        image = self.stem[:2](image.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
        image = image.reshape(batch_size, -1, BANDS // 2, 16)
        image = self.stem[2:](image.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
        rows = image.reshape(-1, self.project.in_features)
        states = self.project(rows).view(batch_size, -1, self.config.width)
        if self.config.full_rate_blocks is None:
            return self.norm(self.blocks(states))
        return self._run_half_rate(self.blocks[: self.config.full_rate_blocks](states))

    def _run_half_rate(self, states: Tensor) -> Tensor:
        """Run the later blocks on the mean of each pair of frames, and add their change to both."""
        batch_size, frame_count, width = states.shape
        padded = torch.cat([states, states[:, -1:]], 1)[:, : (frame_count + 1) // 2 * 2]
        pairs = padded.reshape(batch_size, -1, 2, width)
        pooled = (pairs[:, :, 0] + pairs[:, :, 1]) * 0.5
        change = self.blocks[self.config.full_rate_blocks :](pooled) - pooled
        upsampled = (pairs + change.unsqueeze(2)).reshape(batch_size, -1, width)
        return self.norm(upsampled[:, :frame_count])

    @torch.no_grad()
    def widen_stem(self) -> None:
        """Rewrite the first convolution to take groups of eight bands as its channels.

        The result is the same, and in 8 bits it is several times faster than with one channel.
        """
        narrow: Any = self.stem[0]
        wide: Any = nn.Conv2d(8, 4 * 16, (3, 2))
        wide.weight.zero_()
        for position, tap in itertools.product(range(4), range(3)):
            block, band = divmod(8 + 2 * position + tap - 1, 8)
            wide.weight[16 * position : 16 * (position + 1), band, :, block] = narrow.weight[
                :, 0, :, tap
            ]
        wide.bias.copy_(narrow.bias.repeat(4))
        self.stem[0] = nn.Sequential(nn.ZeroPad2d((1, 0, 1, 1)), wide)
        self._stem_channel_count = 8

    def classify(self, states: Tensor) -> Tensor:
        """Return one head's logits, averaged over three frames so that events do not fragment."""
        logits = self.classifier(states).transpose(1, 2)
        smoothed = functional.avg_pool1d(logits, 3, 1, padding=1, count_include_pad=False)
        return smoothed.transpose(1, 2).unsqueeze(0)

    def frame_logits(self, features: Tensor, mask: Tensor | None = None) -> Tensor:
        """Return logits shaped `(1, batch, frames, classes)`. `mask` is False for padding."""
        logits = apply_unpadded(lambda rows: self.classify(self.encode(rows))[0], features, mask)
        return logits.unsqueeze(0)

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
            input_features: Shaped `(batch, frames, 160)`, from the feature extractor.
            attention_mask: Shaped `(batch, frames)`, and 0 for padding, which is on the right.
            labels: Indices of `id2label` shaped `(batch, frames)`, with -100 for no loss.
            num_items_in_batch: The divisor of the summed loss, which `Trainer` supplies.

        Returns:
            `logits` shaped `(batch, frames, num_labels)`, and with `labels` the `loss`.
        """
        mask = None if attention_mask is None else attention_mask.bool()
        logits = self.frame_logits(input_features, mask)
        return build_frame_output(self.config, logits, mask, labels, num_items_in_batch)
