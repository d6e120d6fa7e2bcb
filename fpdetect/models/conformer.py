"""Faster forward passes for two of Wav2Vec2Bert's modules, with the same weights and results."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers.models.wav2vec2_bert import modeling_wav2vec2_bert as standard


class _Attention(standard.Wav2Vec2BertSelfAttention):
    """Relative-key attention without the T x T x 64 tensor of distance embeddings.

    There are only 73 distances, so each query is multiplied by their embeddings, and the products
    are then gathered for each key.
    """

    def forward(
        self, hidden_states: Tensor, attention_mask: Tensor | None = None, *_: Any, **__: Any
    ) -> tuple[Tensor, None]:
        batch_size, frame_count, _size = hidden_states.shape
        query, key, value = (
            linear(hidden_states).view(batch_size, frame_count, self.num_heads, -1).transpose(1, 2)
            for linear in (self.linear_q, self.linear_k, self.linear_v)
        )
        left = self.left_max_position_embeddings
        right = self.right_max_position_embeddings
        position = torch.arange(frame_count, device=query.device)
        distance = (position[None] - position[:, None]).clamp(-left, right) + left
        query = query * self.scaling
        products = functional.linear(query, self.distance_embedding.weight)
        scores = query @ key.transpose(2, 3)
        scores += products.gather(-1, distance.expand(batch_size, self.num_heads, -1, -1))
        if attention_mask is not None:
            scores = scores.masked_fill(~attention_mask, torch.finfo(scores.dtype).min)
        context = self.dropout(scores.softmax(-1)) @ value
        return self.linear_out(context.transpose(1, 2).flatten(2)), None


class _Convolution(standard.Wav2Vec2BertConvolutionModule):
    """The convolution module with channels last, and its pointwise convolutions as products."""

    def forward(self, hidden_states: Tensor, attention_mask: Tensor | None = None) -> Tensor:
        # Padding needs no mask: it follows the frames, and the convolution is causal.
        states = self.layer_norm(hidden_states)
        states = functional.glu(functional.linear(states, self.pointwise_conv1.weight[..., 0]))
        states = functional.pad(states, (0, 0, self.depthwise_conv.kernel_size[0] - 1, 0))
        states = self.depthwise_layer_norm(convolve_frames(self.depthwise_conv, states))
        states = functional.linear(self.activation(states), self.pointwise_conv2.weight[..., 0])
        return self.dropout(states)


def convolve_frames(conv: nn.Conv1d, states: Tensor) -> Tensor:
    """Apply `conv` to `(batch, frames, channels)` in channels-last layout, with no copy."""
    result = functional.conv2d(
        states.unsqueeze(1).permute(0, 3, 1, 2),
        conv.weight.unsqueeze(2),
        conv.bias,
        padding=(0, int(conv.padding[0])),
        dilation=(1, conv.dilation[0]),
        groups=conv.groups,
    )
    return result.permute(0, 2, 3, 1).squeeze(1)


def accelerate_layers(encoder: standard.Wav2Vec2BertEncoder) -> None:
    """Switch the layers of `encoder` to the forward passes above, in place."""
    for layer in encoder.layers:
        layer.conv_module.__class__ = _Convolution
        if encoder.config.position_embeddings_type == "relative_key":
            layer.self_attn.__class__ = _Attention
