"""Inference with the CNN and the text heads in NumPy.

Importing torch and transformers takes far longer than these networks take on an hour of speech.
The functions mirror `models.cnn` and `models.text`, and a test compares them.
"""

import itertools
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fpdetect.audio.filterbank import Array
from fpdetect.checkpoints.directory import CONFIG_FILE, WEIGHTS_FILE, read_json
from fpdetect.classification.examples import Example
from fpdetect.classification.tokens import PADDING_ID
from fpdetect.errors import FpdetectError, require_extra, summarize_exception

BATCH_SIZE = 32
NORM_EPSILON = 1e-5
MODULES_PER_CNN_BLOCK = 5


class NumpyHead:
    """A trained head.

    Args:
        directory: The model directory.
        kind: "cnn" or "text".

    Raises:
        FpdetectError: The config or the weights cannot be read.
    """

    def __init__(self, directory: Path, kind: str) -> None:
        require_extra("train", "this model", "safetensors")
        from safetensors import SafetensorError
        from safetensors.numpy import load_file

        self._directory = directory
        self._kind = kind
        self._config = read_json(directory / CONFIG_FILE)
        try:
            self._weights = load_file(directory / WEIGHTS_FILE)
        except (OSError, SafetensorError, TypeError) as error:
            cause = summarize_exception(error)
            raise FpdetectError(f"{directory}: the weights cannot be read ({cause})") from error
        if kind == "text" and {"special.weight", "embeddings.weight"} <= self._weights.keys():
            tables = [self._weights["special.weight"], self._weights.pop("embeddings.weight")]
            self._weights["tokens"] = np.concatenate(tables)

    def predict_segments(self, examples: Iterable[Example]) -> Array:
        """Return the class probabilities of `examples`, with shape `(examples, classes)`.

        Raises:
            FpdetectError: The weights do not match the config.
        """
        remaining = iter(examples)
        probabilities = []
        while batch := list(itertools.islice(remaining, BATCH_SIZE)):
            try:
                features = self._run_cnn(batch) if self._kind == "cnn" else self._run_rnn(batch)
                probabilities.append(_softmax(self._apply_linear("classifier", features), axis=1))
            except (LookupError, ValueError) as error:
                raise FpdetectError(
                    f"{self._directory}: the weights do not match {CONFIG_FILE} ({error})"
                ) from error
        return np.concatenate(probabilities)

    def _apply_linear(self, name: str, inputs: Array) -> Array:
        return inputs @ self._weights[f"{name}.weight"].T + self._weights[f"{name}.bias"]

    def _run_cnn(self, batch: Sequence[Example]) -> Array:
        features = np.stack([self._run_cnn_blocks(example["spectrogram"]) for example in batch])
        hidden = self._apply_linear("hidden.0", features)
        deviation = np.sqrt(hidden.var(axis=1, keepdims=True) + NORM_EPSILON)
        return np.maximum((hidden - hidden.mean(axis=1, keepdims=True)) / deviation, 0)

    def _run_cnn_blocks(self, spectrogram: Array) -> Array:
        """Map `(time, bands)` to a feature vector. Images are `(time, bands, channels)`."""
        weights = self._weights
        image = ((spectrogram - weights["mean"]) / weights["deviation"])[:, :, None]
        block_count = len(self._config["channels"])
        for index in range(block_count):
            kernel = weights[f"blocks.{MODULES_PER_CNN_BLOCK * index}.weight"]
            norm = f"blocks.{MODULES_PER_CNN_BLOCK * index + 1}"
            scale = weights[f"{norm}.weight"] / np.sqrt(
                weights[f"{norm}.running_var"] + NORM_EPSILON
            )
            shift = weights[f"{norm}.bias"] - weights[f"{norm}.running_mean"] * scale
            image = _convolve(image, kernel.transpose(2, 3, 1, 0) * scale)
            if index == block_count - 1:
                image = image.max(axis=0, keepdims=True)
            elif index < 2:
                image = np.maximum(image[:-1:2], image[1::2])
            image = np.maximum(np.maximum(image[:, ::2], image[:, 1::2]) + shift, 0)
        return image[0].T.ravel()

    def _run_rnn(self, batch: Sequence[Example]) -> Array:
        encodings = [
            self._encode_sequences(f"encoders.{name}", [example[name] for example in batch])
            for name in self._config["sequences"]
        ]
        hidden = np.maximum(self._apply_linear("hidden.0", np.concatenate(encodings, axis=1)), 0)
        return np.maximum(self._apply_linear("hidden.3", hidden), 0)

    def _encode_sequences(self, name: str, sequences: Sequence[np.ndarray]) -> Array:
        """Run a BiLSTM with attention pooling on token ids."""
        token_ids = np.full((2, len(sequences), max(map(len, sequences))), PADDING_ID)
        for index, sequence in enumerate(sequences):
            token_ids[:, index, : len(sequence)] = sequence, sequence[::-1]
        forward, backward = self._run_lstms(name, self._weights["tokens"][token_ids])
        for index, sequence in enumerate(sequences):
            backward[index, : len(sequence)] = backward[index, : len(sequence)][::-1]
        states = np.concatenate([forward, backward], axis=2)
        hidden = np.tanh(self._apply_linear(f"{name}.attention.0", states))
        scores = self._apply_linear(f"{name}.attention.3", hidden)
        scores[token_ids[0] == PADDING_ID] = -np.inf
        return (_softmax(scores, axis=1) * states).sum(axis=1)

    def _run_lstms(self, name: str, vectors: Array) -> Array:
        """Run both directions at once on `vectors`, shaped `(2, batch, length, size)`."""

        def stack_weights(key: str) -> Array:
            directions = ("forwards", "backwards")
            return np.stack([self._weights[f"{name}.{side}.{key}_l0"].T for side in directions])

        biases = stack_weights("bias_ih") + stack_weights("bias_hh")
        inputs = vectors @ stack_weights("weight_ih")[:, None] + biases[:, None, None]
        recurrent_weights = stack_weights("weight_hh")
        width = recurrent_weights.shape[1]
        states = np.empty((*vectors.shape[:3], width), np.float32)
        state = np.zeros_like(states[:, :, 0])
        cell = np.zeros_like(state)
        for step in range(vectors.shape[2]):
            # torch's order of gates is input, forget, candidate, output.
            logits = inputs[:, :, step] + state @ recurrent_weights
            gates = 0.5 + 0.5 * np.tanh(0.5 * logits)
            candidate = np.tanh(logits[..., 2 * width : 3 * width])
            cell = gates[..., width : 2 * width] * cell + gates[..., :width] * candidate
            state = gates[..., 3 * width :] * np.tanh(cell)
            states[:, :, step] = state
        return states


def _convolve(image: Array, kernel: Array) -> Array:
    """Apply a `(3, 3, inputs, outputs)` kernel to `(height, width, inputs)`, with zero padding."""
    padded = np.pad(image, ((1, 1), (1, 1), (0, 0)))
    patches = sliding_window_view(padded, (3, 3), axis=(0, 1)).transpose(0, 1, 3, 4, 2)
    matrix = kernel.reshape(-1, kernel.shape[3])
    return (patches.reshape(-1, len(matrix)) @ matrix).reshape(*image.shape[:2], -1)


def _softmax(logits: Array, axis: int) -> Array:
    exponentials = np.exp(logits - logits.max(axis=axis, keepdims=True))
    return exponentials / exponentials.sum(axis=axis, keepdims=True)
