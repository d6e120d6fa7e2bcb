"""An ONNX graph from 16 kHz samples to frame probabilities, around a network's graph.

It restates `Windowing.over_samples` and `audio.filterbank` in ONNX's text syntax, from the same
constants. The tests compare the two.
"""

import json
from typing import Any

import numpy as np
from onnx import GraphProto, ModelProto, compose, helper, numpy_helper, parser

from fpdetect.audio import filterbank, mel
from fpdetect.checkpoints.settings import Settings, serialize_settings
from fpdetect.core.grid import HOP, OVERHANG

_SLIDING_FRAMES = 2 * filterbank.SLIDING_RADIUS_FRAMES + 1


def _format_sliding_sum(name: str) -> str:
    """Return the nodes that compute `{name}_sum`, over `_SLIDING_FRAMES` of the first axis."""
    return f"""
        {name}_double = Cast<to=11>({name})
        {name}_padded = Pad({name}_double, sliding_pads)
        {name}_totals = CumSum({name}_padded, first_axis)
        {name}_upper = Slice({name}_totals, sliding_frames, unbounded, zero)
        {name}_lower = Slice({name}_totals, zero, minus_sliding_frames, zero)
        {name}_difference = Sub({name}_upper, {name}_lower)
        {name}_sum = Cast<to=1>({name}_difference)
    """


# `last_index` is the number of windows before the last, which takes in all that is left.
_LOOP_SETUP = """
    sample_count = Shape<start=1>(waveform)
    covered = Sub(sample_count, overhang)
    signed_frame_count = Div(covered, hop)
    frame_count = Max(signed_frame_count, zero)
    excess = Sub(frame_count, split_threshold)
    positive_excess = Max(excess, zero)
    last_index = Div(positive_excess, window_step)
    window_count = Add(last_index, one)
    trip_vector = Min(window_count, frame_count)
    trip_count = Squeeze(trip_vector)
"""

# `energies` is (frames, 2, bands), and `audible` is 1 for a frame that is not digital silence.
_WINDOW_ENERGIES = f"""
    start_frame = Mul(index, window_step)
    full_end = Add(start_frame, window_length)
    is_last = Equal(index, last_index)
    end_frame = Where(is_last, frame_count, full_end)
    start_sample = Mul(start_frame, hop)
    end_hop = Mul(end_frame, hop)
    end_sample = Add(end_hop, overhang)
    samples = Slice(waveform, start_sample, end_sample, one)
    signal = Unsqueeze(samples, one)
    parts = Conv<strides=[{HOP // 2}]>(signal, fourier_basis)
    squares = Mul(parts, parts)
    square_rows = Transpose<perm=[0, 2, 1]>(squares)
    band_rows = MatMul(square_rows, mel_filters)
    energies = Reshape(band_rows, pair_shape)
    level = ReduceMean(energies, frame_axes)
    is_audible = Greater(level, silence_energy)
    audible = Cast<to=1>(is_audible)
"""

_STANDARDIZE = """
    floored = Max(energies, floor)
    logs = Log(floored)
    frame_weight = ReduceSum(weights, row_axes)
    row_weight = Add(frame_weight, frame_weight)
    row_count = Max(row_weight, float_two)
    weighted = Mul(logs, weights)
    total = ReduceSum(weighted, row_axes)
    mean = Div(total, row_count)
    centered = Sub(logs, mean)
    weighted_centered = Mul(centered, weights)
    sum_of_squares = ReduceSumSquare(weighted_centered, row_axes)
    degrees_of_freedom = Sub(row_count, float_one)
    variance = Div(sum_of_squares, degrees_of_freedom)
    padded_variance = Add(variance, variance_epsilon)
    deviation = Sqrt(padded_variance)
    normalized = Div(centered, deviation)
    features = Reshape(normalized, feature_shape)
"""

_FEATURES = {
    "stock": """
        floor = Identity(stock_floor)
        weights = Max(audible, float_one)
    """
    + _STANDARDIZE,
    "window": """
        weights = Identity(audible)
        audible_level = Mul(level, audible)
        level_sum = ReduceSum(audible_level, row_axes)
        audible_count = ReduceSum(audible, row_axes)
        divisor = Max(audible_count, float_one)
        mean_level = Div(level_sum, divisor)
        positive_level = Max(mean_level, silence_energy)
        floor = Mul(positive_level, relative_floor)
    """
    + _STANDARDIZE,
    "sliding": f"""
        {_format_sliding_sum("audible")}
        divisor = Max(audible_sum, float_one)
        {_format_sliding_sum("level")}
        mean_level = Div(level_sum, divisor)
        positive_level = Max(mean_level, silence_energy)
        floor = Mul(positive_level, relative_floor)
        floored = Max(energies, floor)
        logs = Log(floored)
        pair_mean = ReduceMean(logs, one)
        weighted = Mul(pair_mean, audible)
        {_format_sliding_sum("weighted")}
        mean = Div(weighted_sum, divisor)
        centered = Sub(logs, mean)
        normalized = Div(centered, sliding_scale)
        features = Reshape(normalized, feature_shape)
    """,
    "waveform": """
        first_offset = Squeeze(start_sample)
        end_offset = Squeeze(end_hop)
        offset_step = Squeeze(hop)
        offsets = Range(first_offset, end_offset, offset_step)
        offset_column = Unsqueeze(offsets, one)
        sample_indices = Add(offset_column, frame_offsets)
        features = Gather<axis=1>(waveform, sample_indices)
    """,
}

_WINDOW_OUTPUT = """
    audible_rows = Transpose<perm=[1, 0, 2]>(is_audible)
    masked = Where(audible_rows, network_output, silent_frame)
    is_first = Equal(index, zero)
    keep_start = Where(is_first, zero, window_context)
    keep_end = Where(is_last, frame_count, inner_end)
    kept = Slice(masked, keep_start, keep_end, one)
    extended = Concat<axis=1>(accumulated, kept)
    continues = Identity(condition)
"""


def add_waveform_input(network: ModelProto, settings: Settings) -> ModelProto:
    """Return a model from `waveform`, `(1, samples)`, to `probabilities`, `(1, frames, classes)`.

    Args:
        network: The graph from a window's `features` to `probabilities`. It is consumed.
        settings: The model's settings, which are also stored in the metadata.
    """
    class_count = len(settings.classes)
    graph = parser.parse_graph(
        f"fpdetect (float[1, length] waveform) => (float[1, frames, {class_count}] probabilities)"
        f"{{ {_LOOP_SETUP} }}"
    )
    body = _build_loop_body(network.graph, settings)
    loop_inputs = ["trip_count", "", "no_frames"]
    graph.node.append(helper.make_node("Loop", loop_inputs, ["probabilities"], body=body))
    used_names = {name for node in [*graph.node, *body.node] for name in node.input}
    graph.initializer.extend(
        numpy_helper.from_array(value, name)
        for name, value in _build_constants(settings).items()
        if name in used_names
    )
    model = helper.make_model(
        graph, ir_version=network.ir_version, opset_imports=list(network.opset_import)
    )
    metadata = {"classes": settings.classes, "settings": serialize_settings(settings)}
    helper.set_model_props(model, {key: json.dumps(value) for key, value in metadata.items()})
    return model


def _build_loop_body(network: GraphProto, settings: Settings) -> GraphProto:
    network = compose.add_prefix_graph(network, "network/", inplace=True)
    body = parser.parse_graph(
        "window (int64 index, bool condition, float[1, ?, ?] accumulated)"
        " => (bool continues, float[1, ?, ?] extended)"
        f"{{ {_WINDOW_ENERGIES} {_FEATURES[settings.features]} }}"
    )
    body.node.append(helper.make_node("Identity", ["features"], [network.input[0].name]))
    body.node.extend(network.node)
    body.node.append(helper.make_node("Identity", [network.output[0].name], ["network_output"]))
    body.node.extend(parser.parse_graph(f"output () => () {{ {_WINDOW_OUTPUT} }}").node)
    body.initializer.extend(network.initializer)
    return body


def _build_constants(settings: Settings) -> dict[str, np.ndarray]:
    length = settings.windowing.length
    context = settings.windowing.context
    step = length - 2 * context
    radius = filterbank.SLIDING_RADIUS_FRAMES
    class_count = len(settings.classes)
    integers: dict[str, Any] = {
        "zero": [0],
        "one": [1],
        "hop": [HOP],
        "overhang": [OVERHANG],
        "window_length": [length],
        "window_context": [context],
        "window_step": [step],
        "inner_end": [length - context],
        "split_threshold": [length * 3 // 2 + 1 - step],
        "pair_shape": [-1, 2, filterbank.BANDS],
        "feature_shape": [1, -1, filterbank.FRAME_SIZE],
        "first_axis": 0,
        "unbounded": [np.iinfo(np.int64).max],
        "sliding_pads": [radius + 1, 0, 0, radius, 0, 0],
        "sliding_frames": [_SLIDING_FRAMES],
        "minus_sliding_frames": [-_SLIDING_FRAMES],
        "frame_axes": [1, 2],
        "row_axes": [0, 1],
        "frame_offsets": np.arange(HOP + OVERHANG),
    }
    floats: dict[str, Any] = {
        "float_one": 1,
        "float_two": 2,
        "sliding_scale": filterbank.SLIDING_SCALE,
        "variance_epsilon": 1e-7,
        "silence_energy": filterbank.SILENCE_ENERGY,
        "stock_floor": filterbank.STOCK_FLOOR,
        "relative_floor": filterbank.RELATIVE_FLOOR,
        "fourier_basis": _build_fourier_basis(),
        "mel_filters": np.tile(mel.get_mel_filters(), (2, 1)),
        "silent_frame": np.eye(class_count)[0],
        "no_frames": np.zeros((1, 0, class_count)),
    }
    constants = {name: np.asarray(value, np.int64) for name, value in integers.items()}
    return constants | {name: np.asarray(value, np.float32) for name, value in floats.items()}


def _build_fourier_basis() -> np.ndarray:
    """Return kernels that center, preemphasize, window and transform: real, then imaginary."""
    window = mel.get_povey_window()
    size = len(window)
    centering = np.eye(size) - 1 / size
    preemphasis = np.eye(size) - mel.PREEMPHASIS * np.eye(size, k=-1)
    fft_size = 2 * (len(mel.get_mel_filters()) - 1)
    spectrum = np.fft.rfft(window[:, None] * (preemphasis @ centering), fft_size, axis=0)
    return np.concatenate([spectrum.real, spectrum.imag])[:, None, :]
