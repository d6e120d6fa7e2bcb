"""Whisper's encoder and decoder in plain torch, on weights in the transformers layout.

Importing transformers' model classes takes longer than transcribing a minute of speech. A test
compares these functions with `WhisperForConditionalGeneration`.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional


@dataclass
class DecoderState:
    """The attention keys and values of each decoder layer, shaped `(heads, length, head_size)`.

    Attributes:
        audio: Those of the encoder's output.
        tokens: Those of the tokens so far, by layer index.
        token_count: The number of tokens so far.
    """

    audio: list[tuple[Tensor, Tensor]]
    tokens: dict[int, tuple[Tensor, Tensor]] = field(default_factory=dict)
    token_count: int = 0


class WhisperNetwork:
    """The network, for one window at a time.

    Args:
        config: The content of `config.json`.
        weights: The tensors of the safetensors files, on the device to run on.
    """

    def __init__(self, config: Mapping[str, Any], weights: Mapping[str, Tensor]) -> None:
        self._config = config
        self._weights = {name.removeprefix("model."): value for name, value in weights.items()}

    def encode(self, features: Tensor) -> DecoderState:
        """Encode a log-mel spectrogram shaped `(bands, 3000)`, and return a new decoder state."""
        states = features
        for name, stride in ("encoder.conv1", 1), ("encoder.conv2", 2):
            parameters = self._get_parameters(name)
            states = functional.gelu(functional.conv1d(states, *parameters, stride, 1))
        states = states.T + self._weights["encoder.embed_positions.weight"]
        for index in range(self._config["encoder_layers"]):
            layer = f"encoder.layers.{index}"
            normalized = self._normalize(f"{layer}.self_attn_layer_norm", states)
            heads = self._project_heads(f"{layer}.self_attn", "qkv", normalized)
            # The fused kernel needs a batch dimension.
            query, key, value = (part[None] for part in heads)
            attended = functional.scaled_dot_product_attention(query, key, value)[0]
            states = states + self._merge_heads(f"{layer}.self_attn", attended)
            states = states + self._run_feed_forward(layer, states)
        states = self._normalize("encoder.layer_norm", states)
        audio = []
        for index in range(self._config["decoder_layers"]):
            keys, values = self._project_heads(f"decoder.layers.{index}.encoder_attn", "kv", states)
            audio.append((keys.contiguous(), values.contiguous()))
        return DecoderState(audio)

    def decode(self, token_id: int, state: DecoderState) -> tuple[Tensor, Tensor]:
        """Append a token to `state`.

        Returns:
            The decoder's output for it, and its cross-attention shaped `(layers, heads, frames)`.
        """
        position = self._weights["decoder.embed_positions.weight"][state.token_count]
        states = (self._weights["decoder.embed_tokens.weight"][token_id] + position)[None]
        state.token_count += 1
        cross_attention = []
        for index, (audio_keys, audio_values) in enumerate(state.audio):
            layer = f"decoder.layers.{index}"
            normalized = self._normalize(f"{layer}.self_attn_layer_norm", states)
            query, keys, values = self._project_heads(f"{layer}.self_attn", "qkv", normalized)
            if index in state.tokens:
                keys = torch.cat([state.tokens[index][0], keys], dim=1)
                values = torch.cat([state.tokens[index][1], values], dim=1)
            state.tokens[index] = (keys, values)
            attended = _compute_attention(query, keys) @ values
            states = states + self._merge_heads(f"{layer}.self_attn", attended)
            normalized = self._normalize(f"{layer}.encoder_attn_layer_norm", states)
            (query,) = self._project_heads(f"{layer}.encoder_attn", "q", normalized)
            attention = _compute_attention(query, audio_keys)
            cross_attention.append(attention[:, 0])
            states = states + self._merge_heads(f"{layer}.encoder_attn", attention @ audio_values)
            states = states + self._run_feed_forward(layer, states)
        return self._normalize("decoder.layer_norm", states)[0], torch.stack(cross_attention)

    def compute_logits(self, output: Tensor) -> Tensor:
        """Map an output of `decode` to the logits of the next token."""
        embeddings = self._weights["decoder.embed_tokens.weight"]
        return self._weights.get("proj_out.weight", embeddings) @ output

    def _get_parameters(self, name: str) -> tuple[Tensor, Tensor | None]:
        return self._weights[f"{name}.weight"], self._weights.get(f"{name}.bias")

    def _apply_linear(self, name: str, states: Tensor) -> Tensor:
        return functional.linear(states, *self._get_parameters(name))

    def _normalize(self, name: str, states: Tensor) -> Tensor:
        return functional.layer_norm(states, states.shape[-1:], *self._get_parameters(name))

    def _project_heads(self, name: str, kinds: str, states: Tensor) -> list[Tensor]:
        """Return the queries, keys or values, for each of the letters q, k and v in `kinds`."""
        head_count = self._config[f"{name.partition('.')[0]}_attention_heads"]
        projections = [self._apply_linear(f"{name}.{kind}_proj", states) for kind in kinds]
        return [part.unflatten(1, (head_count, -1)).transpose(0, 1) for part in projections]

    def _merge_heads(self, name: str, attended: Tensor) -> Tensor:
        return self._apply_linear(f"{name}.out_proj", attended.transpose(0, 1).flatten(1))

    def _run_feed_forward(self, layer: str, states: Tensor) -> Tensor:
        normalized = self._normalize(f"{layer}.final_layer_norm", states)
        hidden = functional.gelu(self._apply_linear(f"{layer}.fc1", normalized))
        return self._apply_linear(f"{layer}.fc2", hidden)


def _compute_attention(query: Tensor, keys: Tensor) -> Tensor:
    return (query @ keys.transpose(1, 2) * query.shape[2] ** -0.5).softmax(dim=2)
