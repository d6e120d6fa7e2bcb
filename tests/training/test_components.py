"""Losses, the optimizer, the compact network and augmentation."""

import numpy as np
import pytest

import fpdetect

pytestmark = pytest.mark.torch


def make_example(labels, rng):
    return {
        "inputs": rng.normal(size=(len(labels), 160)),
        "labels": labels,
        "targets": (labels[:, None] == np.arange(2)).astype(np.float32),
        "type_targets": np.zeros((len(labels), 0)),
    }


def test_padding_and_ignored_frames_have_no_loss():
    import torch
    from transformers import Wav2Vec2BertConfig

    from fpdetect.models.wav2vec2bert import Wav2Vec2BertFrameClassifier
    from fpdetect.training.data.crops import collate_crops
    from fpdetect.training.losses import EncoderLoss
    from fpdetect.training.recipe import LossRecipe

    config = Wav2Vec2BertConfig(
        hidden_size=16, intermediate_size=16, num_hidden_layers=1, num_attention_heads=2
    )
    loss_module = EncoderLoss(
        Wav2Vec2BertFrameClassifier(config), torch.ones(2), LossRecipe()
    ).eval()
    rng = np.random.default_rng(0)
    labeled = {"example": make_example(rng.integers(2, size=20), rng)}
    ignored = {"example": make_example(np.full(50, -100), rng)}
    expected = loss_module(**collate_crops([labeled]))["loss"]
    assert expected > 0.1
    assert torch.allclose(loss_module(**collate_crops([labeled, ignored]))["loss"], expected)


def test_class_weights_follow_the_papers_equation():
    from fpdetect.training.losses import compute_class_weights

    frequent, rare = compute_class_weights([1600, 100], 0.25).tolist()
    assert rare / frequent == pytest.approx(2)
    assert (1600 * frequent + 100 * rare) / 1700 == pytest.approx(1)
    assert compute_class_weights([1600, 100], 0).tolist() == [1, 1]


def test_muon_matches_torch():
    import torch

    from fpdetect.training.optimizer import MuonWithAdamW

    torch.manual_seed(0)
    layer = torch.nn.Linear(32, 48)
    initial = layer.weight.detach().clone()
    expected = initial.clone().requires_grad_()
    reference = torch.optim.Muon([expected], 0.01, 0.1, adjust_lr_fn="match_rms_adamw")
    optimizer = MuonWithAdamW(layer, 0.01, 0.1)
    for _ in range(3):
        layer.weight.grad = torch.randn(48, 32)
        expected.grad = layer.weight.grad.clone()
        optimizer.step()
        reference.step()
    assert (layer.weight - expected).norm() < 0.05 * (expected - initial).norm()


@pytest.mark.parametrize("full_rate_blocks", [None, 1])
def test_compact_model_depends_only_on_its_receptive_field(full_rate_blocks):
    import torch

    from fpdetect.models.compact import CompactConfig, CompactModel

    torch.manual_seed(0)
    config = CompactConfig(width=32, dilations=(1, 2, 1), full_rate_blocks=full_rate_blocks)
    model = CompactModel(config)
    features = torch.randn(2, 120, 160, requires_grad=True)
    logits = model.eval().frame_logits(features)
    assert torch.allclose(model.train().frame_logits(features), logits, atol=1e-5)
    logits[0, 0, 60:62].sum().backward()
    used_frames = features.grad[0].any(1).nonzero()
    assert used_frames.min() >= 60 - config.receptive_field
    assert used_frames.max() <= 61 + config.receptive_field
    assert model.frame_logits(features[:, :7]).shape[2] == 7


def test_waveform_augmentation_keeps_time_alignment(training_corpus):
    from fpdetect.training.data.cache import SpeedPerturbedClip
    from fpdetect.training.data.extractors import SAMPLES
    from fpdetect.training.data.waveform_augmentation import augment_waveform

    clip = SpeedPerturbedClip(fpdetect.Clip(training_corpus / "train0.wav"))
    SAMPLES.fill_cache([clip])
    burst = np.zeros(16_000, np.float32)
    burst[8000:8320] = np.random.default_rng(0).normal(size=320)
    changed_count = 0
    for seed in range(150):
        augmented = augment_waveform(burst, np.random.default_rng(seed), [SAMPLES.get_array(clip)])
        energies = np.square(augmented).reshape(-1, 320).sum(1)
        assert augmented.dtype == np.float32
        assert len(energies) == 50
        assert np.flatnonzero(energies > 0.3 * energies.max())[0] in (25, 26)
        changed_count += not np.array_equal(augmented, burst)
    assert 90 < changed_count < 130
