"""A trained model in standard transformers, in ONNX, and in batches."""

import json
import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import soundfile

import fpdetect
from tests.support import assert_cli_success


def test_standard_transformers_gives_the_same_frames(tiny_model, training_corpus):
    import torch
    import transformers

    model = transformers.AutoModelForAudioFrameClassification.from_pretrained(tiny_model.folder)
    extractor = transformers.AutoFeatureExtractor.from_pretrained(tiny_model.folder)
    samples, sample_rate = soundfile.read(training_corpus / "dev0.wav")
    with torch.no_grad():
        logits = model(**extractor(samples, sampling_rate=sample_rate, return_tensors="pt")).logits
    frames = fpdetect.load(tiny_model.folder).frames(training_corpus / "dev0.wav")[:, 0]
    assert frames.max() > 0.9
    assert np.allclose(frames, logits.softmax(-1)[0, : len(frames), 1], atol=0.01)


def test_directory_shaped_as_the_published_checkpoint_loads(tiny_model, training_corpus, tmp_path):
    ignored = shutil.ignore_patterns("fpdetect.json", "training.json")
    directory = shutil.copytree(tiny_model.folder, tmp_path / "model", ignore=ignored)
    config = json.loads((directory / "config.json").read_text())
    for key in "id2label", "label2id", "frozen_layers", "head_width", "head_count", "backbone":
        config.pop(key, None)
    (directory / "config.json").write_text(json.dumps(config))
    (directory / "optimizer.pt").write_bytes(b"never read")
    expected = fpdetect.load(tiny_model.folder)(training_corpus / "dev0.wav")
    assert len(expected) == 2
    assert fpdetect.load(directory)(training_corpus / "dev0.wav") == expected


def test_onnx_export_gives_the_same_frames(tiny_model, training_corpus, cli):
    assert_cli_success(cli("export", tiny_model.folder, "--out", "onnx"))
    expected = fpdetect.load(tiny_model.folder).frames(training_corpus / "dev0.wav")
    assert np.allclose(
        fpdetect.load("onnx").frames(training_corpus / "dev0.wav"), expected, atol=1e-3
    )


def test_batches_give_the_same_frames_and_shrink_on_oom(tiny_model):
    """Runs the GPU code path on the CPU."""
    import torch

    from fpdetect.inference.backends.torch import TorchBackend

    rng = np.random.default_rng(0)
    windows = [rng.normal(size=(length, 160)).astype(np.float32) for length in range(40, 64)]
    backend = TorchBackend(tiny_model.folder, "cpu", batch=8)
    compute = backend._compute
    batch_sizes = []

    def compute_with_oom(batch):
        batch_sizes.append(len(batch))
        time.sleep(0.05)
        if len(batch) > 3:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return compute(batch)

    backend._compute = compute_with_oom
    with ThreadPoolExecutor(12) as pool:
        batched = list(pool.map(backend, windows))
    assert max(batch_sizes) > 3
    assert 1 < backend.batch <= 3
    unbatched = map(TorchBackend(tiny_model.folder, "cpu"), windows)
    assert all(np.allclose(a, b, atol=1e-5) for a, b in zip(batched, unbatched, strict=True))
