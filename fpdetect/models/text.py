"""The word, temporal and word-temporal RNNs of Chatziagapi et al. (2022)."""

from typing import Any

import torch
from torch import Tensor, nn
from transformers import PreTrainedConfig
from transformers.modeling_outputs import SequenceClassifierOutput
from transformers.utils import can_return_tuple

from fpdetect.core.types import FILLER_WORDS
from fpdetect.models.base import TorchInitializedModel
from fpdetect.models.outputs import ItemCount, build_segment_output

_DROPOUT = 0.2
_SPECIAL_TOKEN_COUNT = 3


class TextConfig(PreTrainedConfig):
    """The config of `TextModel`.

    Args:
        sequences: The inputs that get an encoder: "words", "temporal" or both.
        vocabulary: The words from token id 3 on. Ids 0 to 2 are padding, silence and unknown.
        embedding_size: The size of a token's vector.
        pretrained_embeddings: Whether the words' vectors are frozen.
        width: The size of the LSTM states and of the hidden layers.
        filler_words: The words that are removed from a transcript before it is tokenized.
    """

    model_type = "fpdetect-text"

    def __init__(
        self,
        sequences: tuple[str, ...] = ("words", "temporal"),
        vocabulary: tuple[str, ...] = (),
        embedding_size: int = 32,
        pretrained_embeddings: bool = False,
        width: int = 48,
        filler_words: str = FILLER_WORDS,
        **kwargs: Any,
    ) -> None:
        self.sequences = list(sequences)
        self.vocabulary = list(vocabulary)
        self.embedding_size = embedding_size
        self.pretrained_embeddings = pretrained_embeddings
        self.width = width
        self.filler_words = filler_words
        super().__init__(**kwargs)


class _Encoder(nn.Module):
    """A BiLSTM whose states are summed with attention weights."""

    def __init__(self, input_size: int, width: int) -> None:
        super().__init__()
        self.forwards = nn.LSTM(input_size, width, batch_first=True)
        self.backwards = nn.LSTM(input_size, width, batch_first=True)
        self.attention = nn.Sequential(
            nn.Linear(2 * width, width), nn.Tanh(), nn.Dropout(_DROPOUT), nn.Linear(width, 1)
        )
        self.dropout = nn.Dropout(_DROPOUT)

    def forward(self, vectors: Tensor, mask: Tensor) -> Tensor:
        # Each sequence is reversed within its own length, so padding never reaches a state.
        # Packed sequences do the same, several times slower on a CPU.
        steps = torch.arange(mask.shape[1], device=mask.device)
        reversal = torch.where(mask, mask.sum(1, keepdim=True) - 1 - steps, steps).unsqueeze(-1)
        forward_states = self.forwards(vectors)[0]
        reversed_states = self.backwards(vectors.take_along_dim(reversal, 1))[0]
        backward_states = reversed_states.take_along_dim(reversal, 1)
        states = self.dropout(torch.cat([forward_states, backward_states], -1))
        weights = self.attention(states).masked_fill(~mask.unsqueeze(-1), -torch.inf).softmax(1)
        return self.dropout((weights * states).sum(1))


class TextModel(TorchInitializedModel):
    """An encoder for each of `config.sequences`, under three shared linear layers."""

    config_class = TextConfig
    main_input_name = "words"

    def __init__(self, config: TextConfig) -> None:
        super().__init__(config)
        size = config.embedding_size
        width = config.width
        self.special = nn.Embedding(_SPECIAL_TOKEN_COUNT, size, padding_idx=0)
        self.embeddings = nn.Embedding(max(len(config.vocabulary), 1), size)
        self.embeddings.requires_grad_(not config.pretrained_embeddings)
        self.dropout = nn.Dropout(_DROPOUT)
        self.encoders = nn.ModuleDict({name: _Encoder(size, width) for name in config.sequences})
        layers: list[nn.Module] = []
        for input_size in (2 * width * len(config.sequences), width):
            layers += [nn.Linear(input_size, width), nn.ReLU(), nn.Dropout(_DROPOUT)]
        self.hidden = nn.Sequential(*layers)
        self.classifier = nn.Linear(width, config.num_labels)
        self.post_init()

    @can_return_tuple
    def forward(
        self,
        words: Tensor | None = None,
        temporal: Tensor | None = None,
        attention_mask: Tensor | None = None,
        labels: Tensor | None = None,
        num_items_in_batch: ItemCount = None,
    ) -> SequenceClassifierOutput:
        """Classify each utterance.

        Args:
            words: A token id for each word, shaped `(batch, words)` and padded with 0.
            temporal: A token id for each 50 ms, shaped `(batch, steps)` and padded with 0.
            attention_mask: Marks further padding, with 0, in the first of `config.sequences`.
            labels: A class index for each utterance, or -100 for no loss.
            num_items_in_batch: The divisor of the summed loss, which `Trainer` supplies.

        Returns:
            `logits` shaped `(batch, classes)`, and with `labels` the `loss`.

        Raises:
            ValueError: One of `config.sequences` is not given.
        """
        inputs = {"words": words, "temporal": temporal}
        sequences = {name: ids for name, ids in inputs.items() if ids is not None}
        if not sequences.keys() >= set(self.config.sequences):
            raise ValueError(f"expected the inputs {self.config.sequences}, got {list(sequences)}")
        if attention_mask is not None:
            first_name = self.config.sequences[0]
            sequences[first_name] = sequences[first_name] * attention_mask.bool()
        return build_segment_output(self.compute_logits(**sequences), labels, num_items_in_batch)

    def compute_logits(self, **sequences: Tensor) -> Tensor:
        """Map each sequence's token ids, padded with 0, to logits shaped `(batch, classes)`."""
        encodings = [
            encoder(self.dropout(self._embed_tokens(sequences[name])), sequences[name] > 0)
            for name, encoder in self.encoders.items()
        ]
        return self.classifier(self.hidden(torch.cat(encodings, -1)))

    def _embed_tokens(self, token_ids: Tensor) -> Tensor:
        special_vectors = self.special(token_ids.clamp(max=_SPECIAL_TOKEN_COUNT - 1))
        word_vectors = self.embeddings((token_ids - _SPECIAL_TOKEN_COUNT).clamp(min=0))
        is_special = (token_ids < _SPECIAL_TOKEN_COUNT).unsqueeze(-1)
        return torch.where(is_special, special_vectors, word_vectors)
