"""The CNN and the text heads in torch, for training and for accelerators."""

import itertools
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch.nn.utils.rnn import pad_sequence

from fpdetect.audio.filterbank import Array
from fpdetect.checkpoints.directory import CONFIG_FILE, WEIGHTS_FILE, read_json
from fpdetect.classification.examples import Example
from fpdetect.errors import FpdetectError, summarize_exception
from fpdetect.models.cnn import CnnConfig, CnnModel
from fpdetect.models.text import TextConfig, TextModel

Head = CnnModel | TextModel
HEAD_CLASSES: dict[str, tuple[Any, Any]] = {
    "cnn": (CnnConfig, CnnModel),
    "text": (TextConfig, TextModel),
}
"""The config class and the model class of each kind of head."""
BATCH_SIZE = 32


def load_head(directory: Path, kind: str) -> Head:
    """Load a head in evaluation mode.

    Args:
        directory: The model directory.
        kind: A key of `HEAD_CLASSES`.

    Raises:
        FpdetectError: The config or the weights cannot be read.
    """
    config_class, model_class = HEAD_CLASSES[kind]
    try:
        model: Head = model_class(config_class.from_dict(read_json(directory / CONFIG_FILE)))
        model.load_state_dict(load_file(directory / WEIGHTS_FILE))
    except (OSError, SafetensorError, RuntimeError, TypeError, ValueError) as error:
        cause = summarize_exception(error)
        raise FpdetectError(f"{directory}: the weights cannot be read ({cause})") from error
    return model.eval()


def collate_segments(examples: Sequence[Example]) -> dict[str, torch.Tensor]:
    """Return `examples` as a batch, in which sequences are padded with zeros."""
    batch = {}
    for key in examples[0]:
        column = [torch.as_tensor(example[key]) for example in examples]
        is_sequence = column[0].ndim > 0
        batch[key] = pad_sequence(column, batch_first=True) if is_sequence else torch.stack(column)
    return batch


@torch.no_grad()
def predict_segments(model: Head, examples: Iterable[Example]) -> Array:
    """Return the class probabilities of `examples`, with shape `(examples, classes)`."""
    remaining = iter(examples)
    probabilities = [np.zeros((0, model.config.num_labels), np.float32)]
    while batch := list(itertools.islice(remaining, BATCH_SIZE)):
        inputs = {key: value.to(model.device) for key, value in collate_segments(batch).items()}
        probabilities.append(model.compute_logits(**inputs).float().softmax(-1).cpu().numpy())
    return np.concatenate(probabilities)
