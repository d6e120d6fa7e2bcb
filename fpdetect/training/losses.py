"""The modules that `Trainer` optimizes: the trainable part of a network, with its loss.

Each loss is a sum over the labeled frames or segments, divided by their count in all the batches
of an optimizer step. Accumulated batches then give exactly the gradients of one large batch.
"""

import copy
from collections.abc import Callable
from typing import Any

import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn
from torch.nn import functional

from fpdetect.core.grid import IGNORE
from fpdetect.models.backbone import BackboneClassifier, TrainableLayers
from fpdetect.models.compact import CompactModel
from fpdetect.models.outputs import average_head_probabilities
from fpdetect.training.recipe import LossRecipe

Encoder = Callable[[Tensor, Tensor | None], Tensor]
Batch = dict[str, Tensor]

_TYPE_WEIGHT = 0.5


def compute_class_weights(counts: ArrayLike, alpha: float) -> Tensor:
    """Return equation 1 of Chatziagapi et al. (2022), scaled so that the mean example weighs 1.

    Args:
        counts: The number of examples of each class.
        alpha: A class with `n` examples weighs `1 / n ** alpha`; 0 is no reweighting.
    """
    sizes = torch.as_tensor(counts).double().clamp(min=1)
    weights = (sizes**alpha).sum() / sizes**alpha
    return (weights * sizes.sum() / (weights * sizes).sum()).float()


class LossModule(nn.Module):
    """Base class that normalizes a summed loss. `weights` has one value per class."""

    accepts_loss_kwargs = True  # tells `Trainer` to pass `num_items_in_batch`, and not to rescale
    weights: Tensor

    def __init__(self, weights: Tensor) -> None:
        super().__init__()
        self.register_buffer("weights", weights, persistent=False)

    def compute_losses(self, batch: Batch) -> Tensor:
        """Return a loss for each element of `batch["labels"]`."""
        raise NotImplementedError

    def forward(self, num_items_in_batch: Tensor | None = None, **batch: Tensor) -> Batch:
        """Return the normalized loss, under the key "loss"."""
        count = num_items_in_batch
        if count is None:
            count = (batch["labels"] != IGNORE).sum()
        return {"loss": self.compute_losses(batch).sum() / count.clamp(min=1)}


class SegmentLoss(LossModule):
    """Weighted cross-entropy for the CNN or a text head."""

    def __init__(self, model: Any, weights: Tensor) -> None:
        super().__init__(weights)
        self.network = model

    def compute_losses(self, batch: Batch) -> Tensor:
        """Return the loss of each segment."""
        inputs = {key: value for key, value in batch.items() if key != "labels"}
        logits = self.network.compute_logits(**inputs).float()
        return functional.cross_entropy(logits, batch["labels"], self.weights, reduction="none")


class FrameLoss(LossModule):
    """Base class for frame classifiers, whose logits are `(heads, batch, frames, classes)`."""

    def __init__(self, weights: Tensor, recipe: LossRecipe) -> None:
        super().__init__(weights)
        self.recipe = recipe
        self._initial: list[FrameLoss] = []  # in a list, so that it is not a submodule

    def retain_initial_outputs(self) -> None:
        """Make the current network's output a weak target for frames that have no label."""
        self._initial = [copy.deepcopy(self).eval().requires_grad_(False)]

    def compute_logits(self, inputs: Tensor, mask: Tensor | None = None) -> Tensor:
        """Return the logits for features or cached states. `mask` is False for padding."""
        raise NotImplementedError

    def compute_frame_losses(self, logits: Tensor, inputs: Tensor, batch: Batch) -> Tensor:
        """Return each frame's cross-entropy, averaged over the heads.

        The label loss sums the probabilities of a label's types, so a span needs no type. The type
        loss is conditional on the label.
        """
        log_probabilities = logits.float().log_softmax(-1)
        is_labeled = batch["labels"] != IGNORE
        type_count = batch["type_targets"].shape[-1]
        by_label = log_probabilities
        losses = torch.zeros_like(log_probabilities[..., 0])
        if type_count:
            by_type = log_probabilities[..., 1 : 1 + type_count]
            first_label = by_type.logsumexp(-1, keepdim=True)
            other_labels = log_probabilities[..., 1 + type_count :]
            by_label = torch.cat([log_probabilities[..., :1], first_label, other_labels], -1)
            losses = -_TYPE_WEIGHT * ((by_type - first_label) * batch["type_targets"]).sum(-1)
        losses = (losses - (by_label * batch["targets"] * self.weights).sum(-1)) * is_labeled
        is_unlabeled = batch["mask"] & ~is_labeled
        if self._initial and is_unlabeled.any():
            initial_logits = (
                self._initial[0].to(inputs.device).compute_logits(inputs, batch["mask"])
            )
            retention = -(average_head_probabilities(initial_logits) * log_probabilities).sum(-1)
            losses = losses + self.recipe.retention_weight * retention * is_unlabeled
        return losses.mean(0)


class EncoderLoss(FrameLoss):
    """The unfrozen layers and the heads of an encoder classifier.

    `encode` runs the frozen layers, if a batch's inputs are not already their cached output.
    """

    def __init__(
        self,
        model: BackboneClassifier,
        weights: Tensor,
        recipe: LossRecipe,
        encode: Encoder | None = None,
    ) -> None:
        super().__init__(weights, recipe)
        self.top = TrainableLayers(model)
        self.encode = encode
        # A closure, since `deepcopy` would copy the whole model behind a bound method.
        self.activation_checkpointing_enable: Any = lambda *arguments, **keywords: (
            model.activation_checkpointing_enable(*arguments, **keywords)
        )

    def compute_logits(self, inputs: Tensor, mask: Tensor | None = None) -> Tensor:
        """Return the logits for the frozen layers' output."""
        return self.top(inputs, mask)

    def compute_losses(self, batch: Batch) -> Tensor:
        """Return the loss of each frame."""
        states = self.encode(batch["inputs"], batch["mask"]) if self.encode else batch["inputs"]
        return self.compute_frame_losses(self.top(states, batch["mask"]), states, batch)


class CompactLoss(FrameLoss):
    """The compact model, which also regresses `state_size` of a teacher's hidden components."""

    def __init__(
        self, model: CompactModel, weights: Tensor, recipe: LossRecipe, state_size: int
    ) -> None:
        super().__init__(weights, recipe)
        self.network = model
        self.states = nn.Linear(model.config.width, state_size) if state_size else None
        if self.states is not None:  # a random projection would disturb a trained network
            nn.init.zeros_(self.states.weight)

    def compute_logits(self, inputs: Tensor, mask: Tensor | None = None) -> Tensor:
        """Return the logits for log-mel features."""
        return self.network.frame_logits(inputs)

    def compute_losses(self, batch: Batch) -> Tensor:
        """Return the loss of each frame."""
        hidden = self.network.encode(batch["inputs"])
        with torch.autocast(hidden.device.type, enabled=False):
            logits = self.network.classify(hidden.float())
            losses = self.compute_frame_losses(logits, batch["inputs"], batch)
        if self.states is None:
            return losses
        errors = (self.states(hidden).float() - batch["states"]).square().mean(-1)
        return losses + self.recipe.states_weight * errors * batch["has_states"]
