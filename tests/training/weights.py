"""Comparison of trained models."""

import numpy as np


def read_weights(directory):
    """Return all of a model directory's weights as one vector."""
    from safetensors.numpy import load_file

    tensors = load_file(directory / "model.safetensors")
    return np.concatenate([tensors[name].ravel() for name in sorted(tensors)])
