"""Conversion of a CTC model on raw waveforms to 8-bit ONNX."""

import logging
import warnings
from pathlib import Path

import onnx
import torch
from onnxruntime.quantization import quantize_dynamic
from torch import Tensor, nn

from fpdetect.core.grid import SAMPLE_RATE


class _Logits(nn.Module):
    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, features: Tensor) -> Tensor:
        logits: Tensor = self.model(features).logits
        return logits


def write_quantized_model(model: nn.Module, path: Path) -> None:
    """Write a graph from `features`, shaped `(1, samples)`, to logits.

    Only the matrix products are quantized. The convolutions' activations have outliers, and in
    8 bits they can turn seconds of clear speech into blanks.

    Args:
        model: A transformers CTC model with a convolutional feature encoder.
        path: The ONNX file.
    """
    previous_level = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"), torch.no_grad():
            torch.onnx.export(
                _Logits(model).eval(),
                (torch.zeros(1, SAMPLE_RATE),),
                path,
                input_names=["features"],
                output_names=["logits"],
                dynamic_axes={"features": {1: "samples"}},
                dynamo=False,
                opset_version=20,
            )
            graph = onnx.load(path, format="protobuf")
            quantize_dynamic(graph, path, ["MatMul"], per_channel=True, reduce_range=True)
    finally:
        logging.disable(previous_level)
