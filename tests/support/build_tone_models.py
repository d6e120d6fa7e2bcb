"""Write the tone models in `tests/fixtures`: `python -m tests.support.build_tone_models`.

For each kind of tone, the graph compares the tone's mel band with nearby bands. A frame takes the
kind with the highest contrast above a threshold, and gets that kind's fixed probabilities.
"""

import json

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from fpdetect.audio.filterbank import BANDS, FRAME_SIZE, compute_mel_energies
from tests.support.paths import MULTILABEL_TONE_MODEL, TONE_MODEL, TYPED_TONE_MODEL
from tests.support.recordings import TONE_FREQUENCIES, TONE_SCORES, synthesize_audio

MIN_CONTRAST = 1.15  # In the units of the "sliding" features: a third of a natural logarithm.
REFERENCE_BAND_OFFSETS = np.array([-6, -5, -4, -3, 3, 4, 5, 6])
BACKGROUND_SCORE = 0.001


def build_graph(class_by_kind):
    """Return an ONNX model. `class_by_kind` maps a kind of tone to its output class, from 1."""
    class_count = max(class_by_kind.values()) + 1
    weights = np.zeros((FRAME_SIZE, len(class_by_kind) + 1), np.float32)
    bias = np.zeros(len(class_by_kind) + 1, np.float32)
    bias[0] = MIN_CONTRAST
    table = np.zeros((len(class_by_kind) + 1, class_count), np.float32)
    table[0, 1] = BACKGROUND_SCORE
    for index, (kind, class_index) in enumerate(class_by_kind.items(), start=1):
        energies = compute_mel_energies(synthesize_audio([(0, 1, kind)], duration=1))
        band = energies[:, :BANDS].mean(axis=0).argmax()
        weights[band, index] = 1
        weights[band + REFERENCE_BAND_OFFSETS, index] = -1 / len(REFERENCE_BAND_OFFSETS)
        table[index, class_index] = TONE_SCORES[kind]
    table[:, 0] = 1 - table.sum(axis=1)
    nodes = [
        helper.make_node("MatMul", ["features", "weights"], ["contrast"]),
        helper.make_node("Add", ["contrast", "bias"], ["logits"]),
        helper.make_node("ArgMax", ["logits"], ["kind"], axis=2, keepdims=0),
        helper.make_node("Gather", ["table", "kind"], ["probabilities"]),
    ]
    constants = {"weights": weights, "bias": bias, "table": table}
    graph = helper.make_graph(
        nodes,
        "tone",
        [helper.make_tensor_value_info("features", TensorProto.FLOAT, [1, "frames", FRAME_SIZE])],
        [
            helper.make_tensor_value_info(
                "probabilities", TensorProto.FLOAT, [1, "frames", class_count]
            )
        ],
        [numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    return helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 18)])


def write_model(directory, class_by_kind, **settings):
    """Write a model directory of format 1."""
    directory.mkdir(parents=True, exist_ok=True)
    onnx.save(build_graph(class_by_kind), directory / "model.onnx")
    settings = {"format_version": 1, "labels": ["filled_pause"], "features": "sliding", **settings}
    files = {"fpdetect.json": settings, "config.json": {"model_type": "tone-fixture"}}
    for name, record in files.items():
        (directory / name).write_text(json.dumps(record, indent=2) + "\n", encoding="utf-8")


if __name__ == "__main__":
    filled_pauses = {kind: 1 for kind in TONE_FREQUENCIES if kind != "laughter"}
    write_model(TONE_MODEL, filled_pauses)
    write_model(
        TYPED_TONE_MODEL,
        filled_pauses | {"um": 2},
        types=["uh", "um"],
        presets={"precision": {"threshold": 0.8}, "recall": {"threshold": 0.2}},
    )
    write_model(
        MULTILABEL_TONE_MODEL, filled_pauses | {"laughter": 2}, labels=["filled_pause", "laughter"]
    )
