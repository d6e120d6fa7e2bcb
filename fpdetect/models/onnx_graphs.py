"""Operations on ONNX graphs that need no torch: reading, 8-bit quantization and chaining."""

import logging
import tempfile
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import onnx
from google.protobuf.message import DecodeError
from onnx import ModelProto, compose, helper

from fpdetect.errors import FpdetectError, summarize_exception


def read_graph(path: Path) -> ModelProto:
    """Return the ONNX model in the file `path`.

    Raises:
        FpdetectError: The file is unreadable or is not ONNX.
    """
    try:
        graph = onnx.load(path, format="protobuf", load_external_data=False)
    except (OSError, DecodeError) as error:
        raise FpdetectError(f"{path}: not a usable model ({summarize_exception(error)})") from error
    if not graph.graph.input:
        raise FpdetectError(f"{path}: not a usable model (it has no input)")
    return graph


def is_quantized(graph: ModelProto) -> bool:
    """Return whether `graph` has 8-bit weights."""
    return any(tensor.data_type == onnx.TensorProto.INT8 for tensor in graph.graph.initializer)


def quantize_products(graph: ModelProto, skip_first: bool = False) -> ModelProto:
    """Return `graph` with its matrix products in 8 bits, and activations scaled for each window.

    Weights keep to 7 bits, since a CPU without VNNI overflows with 8.

    Args:
        graph: The fp32 graph. It is consumed.
        skip_first: Leave the first product in fp32.
    """
    from onnxruntime.quantization import quantize_dynamic

    # The quantizer rewrites Gemm without updating the shapes that the exporter recorded.
    del graph.graph.value_info[:]
    products = [node.name for node in graph.graph.node if node.op_type == "MatMul"]
    excluded = products[:1] if skip_first else []
    with tempfile.TemporaryDirectory() as directory, suppress_warnings():
        path = Path(directory, "quantized.onnx")
        quantize_dynamic(
            graph, path, ["MatMul"], per_channel=True, reduce_range=True, nodes_to_exclude=excluded
        )
        return read_graph(path)


def chain_graphs(stages: Sequence[ModelProto]) -> ModelProto:
    """Return one model that feeds each stage's output to the next stage.

    Its input is `features` and its output is `probabilities`. `stages` are consumed.
    """
    first_input = helper.make_value_info("features", stages[0].graph.input[0].type)
    last_output = helper.make_value_info("probabilities", stages[-1].graph.output[0].type)
    graph = helper.make_graph([], "fpdetect", [first_input], [last_output])
    previous_output = first_input.name
    for index, stage in enumerate(stages):
        prefixed = compose.add_prefix_graph(stage.graph, f"{index}/", inplace=True)
        graph.node.append(helper.make_node("Identity", [previous_output], [prefixed.input[0].name]))
        graph.node.extend(prefixed.node)
        graph.initializer.extend(prefixed.initializer)
        previous_output = prefixed.output[0].name
        prefixed.Clear()
    graph.node.append(helper.make_node("Identity", [previous_output], [last_output.name]))
    opsets = {opset.domain: opset for stage in stages for opset in stage.opset_import}
    return helper.make_model(
        graph, ir_version=stages[0].ir_version, opset_imports=list(opsets.values())
    )


@contextmanager
def suppress_warnings() -> Iterator[None]:
    """Silence the exporter's and the quantizer's warnings, in `warnings` and in `logging`."""
    level = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    finally:
        logging.disable(level)
