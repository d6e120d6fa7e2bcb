"""Export to ONNX and to a transformers directory, and the pipeline."""

import ast
import json
import shutil
import sys
from dataclasses import replace

import numpy as np
import pytest

import fpdetect
from fpdetect.checkpoints.model_card import PIPELINE_REQUIREMENTS
from fpdetect.checkpoints.settings import read_settings, save_settings
from fpdetect.core.windowing import Windowing
from tests.compatibility.inputs import MODELS
from tests.support import (
    TONE_MODEL,
    TYPED_TONE_MODEL,
    assert_cli_error,
    assert_cli_success,
    read_example_audio,
    synthesize_audio,
    write_recording,
)
from tests.support.networks import save_network


def run_waveform_model(directory, samples):
    import onnxruntime

    session = onnxruntime.InferenceSession(directory / "model.onnx")
    return session.run(["probabilities"], {"waveform": samples[None]})[0][0]


def write_probe_model(directory, features):
    """Write a model whose output depends on every feature and on the extent of its window."""
    import onnx

    size = 560 if features == "waveform" else 160
    graph = onnx.parser.parse_model(
        f"""<ir_version: 9, opset_import: ["": 18]>
        probe (float[1, frames, {size}] features) => (float[1, frames, 2] probabilities) {{
            logits = MatMul(features, weights)
            time_axis = Constant<value_ints=[1]>()
            maximum = ReduceMax(logits, time_axis)
            shifted = Sub(logits, maximum)
            probabilities = Softmax(shifted)
        }}"""
    )
    weights = np.random.default_rng(0).normal(0, 0.1, (size, 2)).astype(np.float32)
    graph.graph.initializer.append(onnx.numpy_helper.from_array(weights, "weights"))
    directory.mkdir()
    onnx.save(graph, directory / "model.onnx")
    settings = replace(read_settings(TONE_MODEL), features=features)
    if features != "sliding":  # A short window, so that a few seconds cross several boundaries.
        settings = replace(settings, window=Windowing(60, 10))
    save_settings(settings, directory)
    return directory


@pytest.mark.torch
@pytest.mark.parametrize("features", ["stock", "window", "sliding", "waveform"])
def test_the_waveform_graph_equals_the_python_front_end(features, tmp_path):
    source = write_probe_model(tmp_path / "source", features)
    exported = fpdetect.export(source, tmp_path / "out", waveform=True)
    speech = read_example_audio()[: 10 * 16_000].copy()
    speech[40_000:60_000] = 0
    frame_counts = [0, 2, 90, 91, 130, 131, 499]  # 91 and 131 frames each add a window.
    for samples in [speech[: 320 * count + 300] for count in frame_counts]:
        expected = fpdetect.load(source).frames(samples, 16_000)
        assert np.allclose(run_waveform_model(exported, samples)[:, 1:], expected, atol=5e-3)
        assert np.allclose(fpdetect.load(exported).frames(samples, 16_000), expected, atol=5e-3)
    assert expected.std() > 0.02
    assert run_waveform_model(exported, speech[:0]).shape == (0, 2)
    assert (run_waveform_model(exported, np.zeros(16_000, np.float32)) == [1, 0]).all()


@pytest.mark.torch
def test_a_waveform_export_keeps_types_and_presets(cli, tmp_path):
    assert_cli_success(cli("export", TYPED_TONE_MODEL, "--waveform", "--out", "out"))
    recording = write_recording(tmp_path / "a.wav", [(1, 1.4, "um"), (2, 2.4, "medium")])
    for preset, types in (("balanced", ["um", "uh"]), ("precision", ["um"])):
        assert [span.type for span in fpdetect.load("out", preset=preset)(recording)] == types
    assert_cli_error(cli("export", "out", "--waveform", "--out", "again"), "already takes")


@pytest.mark.torch
def test_int8_reuses_the_calibrated_compact_model(training_corpus, tmp_path):
    exported = fpdetect.export(MODELS / "compact", tmp_path / "out", waveform=True, int8=True)
    recording = training_corpus / "dev0.wav"
    expected = fpdetect.load(MODELS / "compact").frames(recording)
    assert expected.max() > 0.5
    assert np.abs(fpdetect.load(exported).frames(recording) - expected).mean() < 2e-3


@pytest.mark.torch
def test_a_backbone_exports_in_8_bits_from_the_waveform(tmp_path):
    import onnx

    source = save_network(tmp_path / "source", "w2v-bert-heads", num_hidden_layers=1, head_count=1)
    exported = fpdetect.export(source, tmp_path / "out", waveform=True, int8=True)
    body = onnx.load(exported / "model.onnx").graph.node[-1].attribute[0].g
    assert sum(node.op_type == "MatMulInteger" for node in body.node) >= 3
    samples = synthesize_audio([(0.5, 0.9)], 1.5)
    expected = fpdetect.load(source).frames(samples, 16_000)
    errors = np.abs(run_waveform_model(exported, samples)[:, 1:] - expected)
    assert errors.mean() < 0.2 * expected.std()


@pytest.mark.torch
def test_export_in_place_replaces_a_model_only_with_overwrite(cli, tmp_path):
    directory = shutil.copytree(MODELS / "compact", tmp_path / "m")
    calibrated = (directory / "model.onnx").read_bytes()
    assert_cli_error(cli("export", "m"), "model.onnx", "--overwrite")
    assert (directory / "model.onnx").read_bytes() == calibrated
    assert_cli_success(cli("export", "m", "--overwrite"))
    samples = synthesize_audio([(0.5, 0.9)], 1.5)
    actual = fpdetect.load(directory).frames(samples, 16_000)
    (directory / "model.onnx").unlink()
    assert np.allclose(actual, fpdetect.load(directory).frames(samples, 16_000), atol=1e-4)


def test_overwrite_replaces_an_earlier_export_but_no_other_file(cli, tmp_path):
    options = ["--format", "transformers", "--out", "out"]
    assert_cli_success(cli("export", MODELS / "compact", *options))
    assert_cli_error(cli("export", MODELS / "standard", *options), "out", "--overwrite")
    assert_cli_success(cli("export", MODELS / "standard", *options, "--overwrite"))
    assert not (tmp_path / "out/model.onnx").exists()
    (tmp_path / "out/notes.txt").write_text("mine")
    assert_cli_error(cli("export", MODELS / "compact", *options, "--overwrite"), "notes.txt")
    assert_cli_error(cli("export", "out", *options, "--overwrite"), "another directory")
    assert (tmp_path / "out/model.safetensors").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["default"], "--out"),
        ([TONE_MODEL, "--out", "m.onnx"], "is a directory"),
        ([TONE_MODEL, "--format=transformers", "--out=m"], "no safetensors"),
        ([TONE_MODEL, "--format=transformers", "--int8", "--out=m"], "only to the onnx"),
        ([MODELS / "cnn", "--out=m"], "has no frames"),
    ],
)
def test_export_refuses_what_it_cannot_write(arguments, message, cli, tmp_path):
    assert_cli_error(cli("export", *arguments), message)
    assert not any(tmp_path.iterdir())


def test_the_exported_code_imports_only_the_documented_packages(tmp_path):
    exported = fpdetect.export(MODELS / "compact", tmp_path / "out", format="transformers")
    packages = set()
    for path in exported.glob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                packages.update(alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                packages.add(node.module.partition(".")[0])
    dependencies_of_transformers = {"numpy", "tqdm", "filelock"}
    third_party = packages - sys.stdlib_module_names - dependencies_of_transformers
    assert third_party == set(PIPELINE_REQUIREMENTS)


def test_a_bare_backbone_is_not_exported_as_a_classifier(cli, tmp_path):
    directory = shutil.copytree(MODELS / "standard", tmp_path / "m")
    (directory / "fpdetect.json").unlink()
    config = json.loads((directory / "config.json").read_text())
    config["architectures"] = ["Wav2Vec2BertModel"]
    (directory / "config.json").write_text(json.dumps(config))
    result = cli("export", "m", "--format=transformers", "--out=out")
    assert_cli_error(result, "not a trained frame classifier")


@pytest.mark.torch
def test_the_pipeline_takes_the_inputs_and_options_of_a_detector(training_corpus, tmp_path):
    import soundfile
    from transformers import pipeline

    exported = fpdetect.export(MODELS / "standard", tmp_path / "out", format="transformers")
    detect = pipeline("filled-pause-detection", model=exported, trust_remote_code=True)
    path = training_corpus / "dev0.wav"
    samples = soundfile.read(path, dtype="float32")[0]
    expected = [
        {"start": span.start, "end": span.end, "label": span.label, "score": span.score}
        for span in fpdetect.load(exported)(path)
    ]
    assert expected
    cell = {"raw": samples, "sampling_rate": 16_000}
    assert detect([str(path), path.read_bytes(), cell], batch_size=2) == [expected] * 3
    assert detect(samples) == expected
    assert detect(samples, threshold=1.0) == []
    with pytest.raises(TypeError, match="treshold"):
        detect(samples, treshold=1.0)
