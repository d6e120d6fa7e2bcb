"""Probabilities, losses and padding, as every model class handles them.

A frame model's `frame_logits` are shaped `(heads, batch, frames, classes)`. The classes are those
of the config's `id2label`, except that with the config key `type_names` the first label has a class
for each of those types.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from transformers.modeling_outputs import SequenceClassifierOutput
from transformers.utils import ModelOutput

from fpdetect.core.grid import IGNORE

ItemCount = Tensor | int | None
"""`Trainer`'s `num_items_in_batch`: the labeled items in all batches of an optimizer step."""


@dataclass
class FrameClassifierOutput(ModelOutput):
    """The result of a frame model's `forward`.

    Attributes:
        loss: The mean cross-entropy of the labeled frames, averaged over the heads.
        logits: Shaped `(batch, frames, num_labels)`. Their softmax is the mean of the heads'.
        type_logits: Shaped `(batch, frames, types)`, for the config's `type_names`.
    """

    loss: Tensor | None = None
    logits: Tensor | None = None
    type_logits: Tensor | None = None


def count_classes(config: Any) -> int:
    """Return the number of outputs of a frame model's classifier."""
    return int(config.num_labels) + max(_count_types(config) - 1, 0)


def _count_types(config: Any) -> int:
    return len(getattr(config, "type_names", None) or ())


def average_head_probabilities(logits: Tensor) -> Tensor:
    """Return the mean over the first dimension, the heads, of the softmax of `logits`."""
    return logits.float().softmax(-1).mean(0)


def build_frame_output(
    config: Any,
    head_logits: Tensor,
    mask: Tensor | None,
    labels: Tensor | None,
    item_count: ItemCount,
) -> FrameClassifierOutput:
    """Return what a frame model's `forward` returns.

    Args:
        config: The model's config.
        head_logits: Shaped `(heads, batch, frames, classes)`.
        mask: Shaped `(batch, frames)`, and False for padding, which has no loss.
        labels: Indices of `id2label` shaped `(batch, frames)`, with -100 for no loss, or None.
        item_count: The divisor of the summed loss. None is the number of labeled frames.
    """
    type_count = _count_types(config)
    class_logits = head_logits[0]
    if len(head_logits) > 1:
        class_logits = head_logits.float().log_softmax(-1).logsumexp(0) - math.log(len(head_logits))
    loss = None
    if labels is not None:
        if mask is not None:
            labels = labels.masked_fill(~mask, IGNORE)
        by_label = _merge_types(head_logits, type_count)
        loss = torch.stack([_compute_loss(head, labels, item_count) for head in by_label]).mean(0)
    return FrameClassifierOutput(
        loss=loss,
        logits=_merge_types(class_logits, type_count),
        type_logits=class_logits[..., 1 : 1 + type_count] if type_count else None,
    )


def _merge_types(logits: Tensor, type_count: int) -> Tensor:
    if not type_count:
        return logits
    first_label = logits[..., 1 : 1 + type_count].logsumexp(-1, keepdim=True)
    return torch.cat([logits[..., :1], first_label, logits[..., 1 + type_count :]], -1)


def build_segment_output(
    logits: Tensor, labels: Tensor | None, item_count: ItemCount
) -> SequenceClassifierOutput:
    """Return what a segment model's `forward` returns, from `(batch, classes)` logits."""
    loss = None if labels is None else _compute_loss(logits, labels, item_count)
    return SequenceClassifierOutput(loss=loss, logits=logits)


def _compute_loss(logits: Tensor, labels: Tensor, item_count: ItemCount) -> Tensor:
    total = functional.cross_entropy(
        logits.float().movedim(-1, 1), labels.long(), ignore_index=IGNORE, reduction="sum"
    )
    divisor = (labels != IGNORE).sum() if item_count is None else item_count
    return total / torch.as_tensor(divisor, device=total.device).clamp(min=1)


def apply_unpadded(
    function: Callable[[Tensor], Tensor], inputs: Tensor, mask: Tensor | None
) -> Tensor:
    """Apply a function that takes no mask to a padded batch, one sequence length at a time.

    Args:
        function: Maps `(batch, frames, size)` to `(batch, frames, output_size)`.
        inputs: Padded on the right.
        mask: Shaped `(batch, frames)`, and False for padding.

    Returns:
        What `function` gives for each sequence alone, padded with zeros.
    """
    if mask is None or mask.all():
        return function(inputs)
    lengths = mask.sum(1).clamp(min=1)
    groups = []
    for length in lengths.unique().tolist():
        outputs = function(inputs[lengths == length, :length])
        groups.append(functional.pad(outputs, (0, 0, 0, inputs.shape[1] - length)))
    return torch.cat(groups)[lengths.argsort(stable=True).argsort()]
