"""The base class of the networks that have no pretrained backbone."""

from torch import nn
from transformers import PreTrainedModel


class TorchInitializedModel(PreTrainedModel):
    """A model with torch's default initialization, which is scaled to each layer's width."""

    accepts_loss_kwargs = True  # `Trainer` then passes `num_items_in_batch`, and does not rescale.

    def init_weights(self) -> None:
        """Do nothing after construction, since each module has initialized itself."""

    def _init_weights(self, module: nn.Module) -> None:
        """Initialize a module that `from_pretrained` allocated and found no weights for."""
        reset_parameters = getattr(module, "reset_parameters", None)
        if reset_parameters:
            reset_parameters()
