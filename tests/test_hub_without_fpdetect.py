"""Exported and pushed models in a process where fpdetect cannot be imported.

One subprocess serves all the tests, since importing transformers takes seconds.
"""

import json
import os
import subprocess
import sys

import numpy as np
import pytest
import soundfile

import fpdetect
from tests.compatibility.inputs import MODELS
from tests.support import assert_cli_success, run_subprocess, synthesize_audio
from tests.support.hub_server import REPO_ID, serve_hub
from tests.support.networks import save_network

pytestmark = pytest.mark.torch

FRAME_MODELS = ["compact", "heads", "w2v-bert", "wav2vec2", "hubert"]
STANDARD_MODELS = ["w2v-bert", "wav2vec2"]

SCRIPT = """
import json, sys
sys.modules["fpdetect"] = None  # Importing it now raises ImportError.
import numpy, torch, transformers

exec(open("snippet.py").read())
samples = numpy.load("samples.npy")
results = {}

def run_model(auto_class, name, trust):
    model, report = auto_class.from_pretrained(
        name, trust_remote_code=trust, output_loading_info=True
    )
    assert not report["missing_keys"], report
    extractor = transformers.AutoFeatureExtractor.from_pretrained(name, trust_remote_code=trust)
    with torch.no_grad():
        logits = model(**extractor(samples, sampling_rate=16000, return_tensors="pt")).logits
    results[f"{name} {trust}"] = logits.softmax(-1)[0, ..., 1].tolist()
    return model

for trust, names in json.loads(sys.argv[1]):
    for name in names:
        model = run_model(transformers.AutoModelForAudioFrameClassification, name, trust)
        if name == "compact":
            model.save_pretrained("resaved")
run_model(transformers.AutoModelForAudioClassification, "cnn", True)
text = transformers.AutoModelForSequenceClassification.from_pretrained(
    "text", trust_remote_code=True
)
inputs = {"words": torch.tensor([[3, 4]]), "temporal": torch.tensor([[3, 1, 4]])}
results["text"] = text(**inputs).logits.tolist()
json.dump(results, open("results.json", "w"))
"""


@pytest.fixture(scope="module")
def workspace(tmp_path_factory, training_corpus):
    """A directory with the exports, the subprocess's `results.json`, and its `stdout.txt`."""
    directory = tmp_path_factory.mktemp("exports")
    sources = directory / "sources"
    save_network(sources / "compact", "compact", ("uh", "um"))
    for name in ("w2v-bert", "wav2vec2", "hubert"):
        save_network(sources / name, name)
    save_network(sources / "heads", "w2v-bert-heads", backbone=str(sources / "w2v-bert"))
    for name in FRAME_MODELS:
        fpdetect.export(sources / name, directory / name, format="transformers")
    for name in ("cnn", "text"):
        fpdetect.export(MODELS / name, directory / name, format="transformers")
    np.save(directory / "samples.npy", synthesize_audio([(0.3, 0.6)], 1.0)[: 49 * 320 + 240])
    # 36 s, which is more than one window.
    clips = [soundfile.read(training_corpus / f"train{index}.wav")[0] for index in range(6)]
    soundfile.write(directory / "talk.wav", np.concatenate(clips), 16_000)
    with serve_hub() as hub:
        environment = hub.get_environment(directory)
        assert_cli_success(run_subprocess("push", MODELS / "standard", REPO_ID, env=environment))
        card = hub.files["README.md"].decode()
        (directory / "snippet.py").write_text(card.split("```python")[2].split("```")[0])
        plan = [[True, FRAME_MODELS], [False, STANDARD_MODELS]]
        completed = subprocess.run(
            [sys.executable, "-c", SCRIPT, json.dumps(plan)],
            cwd=directory,
            env=os.environ | environment,
            capture_output=True,
            text=True,
        )
    assert completed.returncode == 0, completed.stderr
    (directory / "stdout.txt").write_text(completed.stdout)
    return directory


def read_result(workspace, key):
    return json.loads((workspace / "results.json").read_text())[key]


def compute_frames(workspace, model_directory):
    return fpdetect.load(model_directory).frames(np.load(workspace / "samples.npy"), 16_000)[:, 0]


@pytest.mark.parametrize("name", FRAME_MODELS)
def test_the_auto_classes_give_our_probabilities(name, workspace):
    expected = compute_frames(workspace, workspace / "sources" / name)
    assert np.allclose(read_result(workspace, f"{name} True"), expected, atol=1e-5)
    assert np.allclose(compute_frames(workspace, workspace / name), expected, atol=1e-6)


@pytest.mark.parametrize("name", STANDARD_MODELS)
def test_a_linear_classifier_needs_no_remote_code(name, workspace):
    expected = compute_frames(workspace, workspace / "sources" / name)
    assert np.allclose(read_result(workspace, f"{name} False"), expected, atol=2e-3)


def test_the_cards_pipeline_snippet_prints_our_spans(workspace):
    spans = fpdetect.load(MODELS / "standard")(workspace / "talk.wav")
    assert spans[-1].end > 30
    printed = (workspace / "stdout.txt").read_text().splitlines()
    assert printed == [f"{span.start} {span.end} {span.label}" for span in spans]


def test_a_model_saved_by_transformers_loads_with_its_settings(workspace):
    assert fpdetect.load(workspace / "resaved").settings.types == ("uh", "um")
    expected = compute_frames(workspace, workspace / "compact")
    assert np.allclose(compute_frames(workspace, workspace / "resaved"), expected, atol=1e-6)


def test_the_auto_classes_load_the_cnn_and_text_heads(workspace):
    import torch

    from fpdetect.models.feature_extractor import SpectrogramFeatureExtractor

    inputs = SpectrogramFeatureExtractor()(np.load(workspace / "samples.npy"), return_tensors="pt")
    expected = fpdetect.load_pretrained(MODELS / "cnn")(**inputs).logits.softmax(-1)[0, 1]
    assert read_result(workspace, "cnn True") == pytest.approx(expected.item(), abs=1e-6)
    inputs = {"words": torch.tensor([[3, 4]]), "temporal": torch.tensor([[3, 1, 4]])}
    expected = fpdetect.load_pretrained(MODELS / "text")(**inputs).logits
    assert np.allclose(read_result(workspace, "text"), expected.tolist(), atol=1e-6)
