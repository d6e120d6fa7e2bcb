"""Networks as ONNX graphs, whose input `features` is one window: `(1, frames, size)`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from onnx import ModelProto
from torch import Tensor, nn

from fpdetect.audio.filterbank import Array
from fpdetect.errors import FpdetectError
from fpdetect.models.backbone import BackboneClassifier, LayerRange, TrainableLayers
from fpdetect.models.compact import CompactModel
from fpdetect.models.onnx_graphs import chain_graphs, quantize_products, suppress_warnings
from fpdetect.models.outputs import average_head_probabilities
from fpdetect.models.serialization import Model

_MAX_FILE_BYTES = 2e9  # An ONNX file is one protobuf message.
_LAYERS_PER_STAGE = 4  # Bounds the memory of a conversion.
_WEIGHT_STEPS = 64  # On either side of 0, with `reduce_range`.


class _Probabilities(nn.Module):
    def __init__(self, model: Model | TrainableLayers) -> None:
        super().__init__()
        self.model = model

    def forward(self, features: Tensor) -> Tensor:
        compute_logits = getattr(self.model, "frame_logits", self.model)
        return average_head_probabilities(compute_logits(features))


def build_graph(model: Model, int8: bool, source: object = "the model") -> ModelProto:
    """Return the graph from `features` to class `probabilities`.

    Args:
        model: A frame classifier.
        int8: Quantize the matrix products, except those of a backbone's classifier.
        source: The model's name, for error messages.

    Raises:
        FpdetectError: The graph would not fit in one file.
    """
    if int8 and isinstance(model, BackboneClassifier) and not model.has_weighted_layer_sum:
        layer_count = model.config.num_hidden_layers
        stages = [
            build_int8_layers(model, start, min(start + _LAYERS_PER_STAGE, layer_count))
            for start in range(0, layer_count, _LAYERS_PER_STAGE)
        ]
        return chain_graphs([*stages, build_classifier_graph(model, layer_count)])
    if 4 * model.num_parameters() > _MAX_FILE_BYTES:
        hint = "" if int8 else "; `int8` makes it a quarter of the size"
        raise FpdetectError(f"{source}: over the 2 GB that one ONNX file can hold{hint}")
    graph = trace_network(_Probabilities(model), model.input_size, "probabilities")
    return quantize_products(graph) if int8 else graph


def build_int8_layers(model: BackboneClassifier, start: int, end: int) -> ModelProto:
    """Return the graph of the encoder layers from `start` to `end`, with 8-bit products."""
    input_size = model.config.hidden_size if start else model.input_size
    graph = trace_network(LayerRange(model, start, end), input_size, "states")
    # The feature projection is under 1% of the work, and causes a third of the rounding error.
    # Heads on frozen layers, though, are trained on the output of a quantized projection.
    return quantize_products(graph, skip_first=start == 0 and end > model.frozen_layers)


def build_classifier_graph(model: BackboneClassifier, start: int) -> ModelProto:
    """Return the fp32 graph from the output of the first `start` layers to `probabilities`."""
    network = _Probabilities(TrainableLayers(model, start))
    return trace_network(network, model.config.hidden_size, "probabilities")


def trace_network(network: nn.Module, input_size: int, output_name: str) -> ModelProto:
    """Return the fp32 graph of `network`, whose input is shaped `(1, frames, input_size)`."""
    with suppress_warnings():
        program = torch.onnx.export(
            network.eval(),
            (torch.zeros(1, 100, input_size),),
            input_names=["features"],
            output_names=[output_name],
            dynamic_shapes=({1: torch.export.Dim.DYNAMIC},),
            verbose=False,
        )
    assert program is not None
    graph: Any = program.model.graph
    for element in [graph, *graph.all_nodes(), *graph.inputs, *graph.initializers.values()]:
        element.metadata_props.clear()  # Stack traces, which have local paths.
    return program.model_proto


def write_int8(model: CompactModel, examples: Sequence[Array], path: Path) -> None:
    """Write a compact model with 8-bit products, which doubles its speed.

    The activation scales are fixed, so a frame's result does not depend on its window. Weights
    keep to 7 bits, since a CPU without VNNI overflows with 8.

    Args:
        model: The model, which is modified and must be discarded afterwards.
        examples: Features shaped `(frames, 160)`, from which the scales are calibrated.
        path: The output file.
    """
    from onnxruntime import quantization

    class CalibrationReader(quantization.CalibrationDataReader):
        def __init__(self) -> None:
            self._inputs = ({"features": example[None]} for example in examples)

        def get_next(self) -> dict[str, Array] | None:
            return next(self._inputs, None)

    _round_weights(model, examples)
    model.widen_stem()
    graph = build_graph(model, int8=False)
    depthwise_nodes = [
        node.name
        for node in graph.graph.node
        if any(attribute.name == "group" and attribute.i > 1 for attribute in node.attribute)
    ]
    with suppress_warnings():
        quantization.quantize_static(
            graph,
            path,
            CalibrationReader(),
            op_types_to_quantize=["Conv", "Gemm", "Relu"],
            nodes_to_exclude=depthwise_nodes,
            per_channel=True,
            reduce_range=True,
            activation_type=quantization.QuantType.QUInt8,
        )


@torch.no_grad()
def _round_weights(model: CompactModel, examples: Sequence[Array]) -> None:
    """Round the weights as onnxruntime will, and subtract the mean error from each bias."""
    layers: list[Any] = [model.stem[0], model.stem[2], model.project]
    layers += [layer for block in model.blocks for layer in (block.up, block.down)]
    input_means: dict[nn.Module, list[Tensor]] = {layer: [] for layer in layers}

    def record_input_mean(layer: nn.Module, inputs: tuple[Tensor]) -> None:
        input_means[layer].append(inputs[0].transpose(0, 1).flatten(1).mean(1))

    hooks = [layer.register_forward_pre_hook(record_input_mean) for layer in layers]
    for example in examples:
        model(torch.from_numpy(example)[None])
    for layer, hook in zip(layers, hooks, strict=True):
        hook.remove()
        weights = layer.weight.view(*layer.weight.shape[:2], -1)
        step = weights.abs().amax((1, 2), keepdim=True).clamp(min=1e-12) / _WEIGHT_STEPS
        error = (weights / step).round() * step - weights
        layer.bias -= error.sum(2) @ torch.stack(input_means[layer]).mean(0)
        weights += error
