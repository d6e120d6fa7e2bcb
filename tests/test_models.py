"""The model classes as transformers models, on each backbone."""

import numpy as np
import pytest

import fpdetect
from fpdetect import FpdetectError
from tests.compatibility.inputs import MODELS
from tests.support import synthesize_audio
from tests.support.networks import NETWORKS, build_network, save_network

pytestmark = pytest.mark.torch

TYPES = ("uh", "um")


def extract_features(settings, *durations):
    recordings = [synthesize_audio([(0.1, 0.3)], duration) for duration in durations]
    extractor = fpdetect.FrameFeatureExtractor(settings.features)
    return extractor(recordings, sampling_rate=16_000, return_tensors="pt")


@pytest.mark.parametrize("name", NETWORKS)
def test_padding_and_ignored_frames_change_neither_logits_nor_loss(name):
    import torch

    model, settings = build_network(name)
    batch = extract_features(settings, 1.0, 0.5, 0.8)
    assert batch["attention_mask"].sum(1).tolist() == [49, 24, 39]
    labels = torch.randint(2, (3, 49))
    labels[[0, 2]] = -100
    padded = model(**batch, labels=labels)
    alone = model(**extract_features(settings, 0.5), labels=labels[1:2, :24])
    assert torch.allclose(padded.logits[1, :24], alone.logits[0], atol=1e-4)
    assert padded.loss.item() == pytest.approx(alone.loss.item(), abs=1e-5)
    assert model(**batch, labels=torch.full((3, 49), -100)).loss == 0


@pytest.mark.parametrize("name", NETWORKS)
def test_save_pretrained_keeps_the_weights_and_settings(name, tmp_path):
    import torch

    source = save_network(tmp_path / "source", name, TYPES)
    samples = synthesize_audio([(0.1, 0.3)], 1.0)
    detector = fpdetect.load(source)
    model = fpdetect.load_pretrained(source)
    model.save_pretrained(tmp_path / "copy")
    reloaded = type(model).from_pretrained(tmp_path / "copy")
    extractor = fpdetect.FrameFeatureExtractor.from_config(reloaded.config)
    with torch.no_grad():
        outputs = reloaded(**extractor(samples, return_tensors="pt"))
    expected = detector.frames(samples, 16_000)
    assert reloaded.config.id2label == {0: "background", 1: "filled_pause"}
    assert outputs.type_logits.shape == (1, 49, 2)
    assert np.allclose(outputs.logits.softmax(-1)[0, :, 1:], expected, atol=1e-5)
    copy = fpdetect.load(tmp_path / "copy")
    assert copy.settings == detector.settings
    assert np.allclose(copy.frames(samples, 16_000), expected, atol=1e-6)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("name", ["w2v-bert", "wav2vec2", "wavlm"])
def test_linear_classifiers_equal_the_standard_classes(name, weighted, tmp_path):
    import torch
    from transformers import AutoFeatureExtractor, AutoModelForAudioFrameClassification

    save_network(tmp_path, name, use_weighted_layer_sum=weighted)
    (tmp_path / "fpdetect.json").unlink()
    samples = synthesize_audio([(0.1, 0.3)], 1.0)[: 49 * 320 + 240]
    standard = AutoModelForAudioFrameClassification.from_pretrained(tmp_path)
    assert type(standard).__module__.startswith("transformers.models")
    extractor = AutoFeatureExtractor.from_pretrained(tmp_path)
    with torch.no_grad():
        logits = standard(**extractor(samples, sampling_rate=16_000, return_tensors="pt")).logits
    actual = fpdetect.load(tmp_path).frames(samples, 16_000)
    assert np.allclose(actual, logits.softmax(-1)[0, :, 1:], atol=2e-3)


@pytest.mark.parametrize("frozen_layers", [0, 1, 2])
@pytest.mark.parametrize("name", ["w2v-bert", "wav2vec2", "xls-r", "wavlm", "hubert"])
def test_frozen_and_trainable_layers_compose_to_the_standard_encoder(name, frozen_layers):
    import torch

    from fpdetect.models.backbone import FrozenEncoder, LayerRange

    model, settings = build_network(name, frozen_layers=frozen_layers)
    features = extract_features(settings, 1.0)["input_features"]
    expected = model.base_model(model.get_standard_input(features)).last_hidden_state
    actual = LayerRange(model, frozen_layers, 2)(FrozenEncoder(model)(features))
    assert torch.allclose(actual, expected, atol=1e-4)


def test_convolutional_heads_never_load_as_the_standard_class(tmp_path):
    import json

    from transformers import CONFIG_MAPPING

    backbone = save_network(tmp_path / "backbone", "w2v-bert")
    heads = save_network(tmp_path / "heads", "w2v-bert-heads", backbone=str(backbone))
    model_type = json.loads((heads / "config.json").read_text())["model_type"]
    assert model_type not in CONFIG_MAPPING._mapping
    fpdetect.register_auto_classes()
    from transformers import AutoModelForAudioFrameClassification

    with pytest.raises(ValueError, match="holds only the heads"):
        AutoModelForAudioFrameClassification.from_pretrained(heads)
    assert fpdetect.load_pretrained(heads).config.backbone is None


def test_a_new_classifier_is_initialized():
    import torch

    from fpdetect.models.compact import CompactModel

    directory = MODELS / "compact"
    original = CompactModel.from_pretrained(directory)
    resized = CompactModel.from_pretrained(directory, num_labels=40, ignore_mismatched_sizes=True)
    assert torch.equal(resized.project.weight, original.project.weight)
    bound = original.config.width**-0.5
    assert 0.9 * bound < resized.classifier.weight.abs().max() <= bound


@pytest.mark.parametrize("name", ["cnn", "text"])
def test_heads_return_a_masked_loss_and_survive_save_pretrained(name, tmp_path):
    import torch

    model = fpdetect.load_pretrained(MODELS / name)
    model.save_pretrained(tmp_path)
    reloaded = type(model).from_pretrained(tmp_path)
    torch.manual_seed(0)
    inputs = {"words": torch.randint(1, 6, (2, 4)), "temporal": torch.randint(1, 6, (2, 9))}
    if name == "cnn":
        inputs = {"spectrogram": torch.randn(2, 121, 128)}
    outputs = reloaded(**inputs, labels=torch.tensor([1, -100]))
    assert torch.equal(outputs.logits, model(**inputs).logits)
    assert outputs.loss.item() == pytest.approx(-outputs.logits.log_softmax(-1)[0, 1].item())
    mask = torch.ones(inputs[model.main_input_name].shape[:2])
    assert torch.equal(model(**inputs, attention_mask=mask).logits, outputs.logits)
    mask[:, 2:] = 0
    assert not torch.equal(model(**inputs, attention_mask=mask).logits, outputs.logits)


def train_with_plain_trainer(model, dataset, output_directory, **arguments):
    from transformers import Trainer, TrainingArguments

    extractor = fpdetect.FrameFeatureExtractor.from_config(model.config)
    defaults = {"remove_unused_columns": False, "save_strategy": "no", "use_cpu": True}
    training_arguments = TrainingArguments(output_directory, **defaults | arguments)
    collator = fpdetect.FrameCollator(extractor)
    Trainer(model, training_arguments, collator, dataset).train()


def test_a_plain_trainer_trains_a_detector(training_corpus, tmp_path):
    model = fpdetect.load_pretrained(save_network(tmp_path / "initial", "compact", TYPES))
    dataset = fpdetect.load_dataset(training_corpus / "train.jsonl", ["filled_pause"])
    options = {"max_steps": 30, "per_device_train_batch_size": 2, "learning_rate": 1e-2}
    train_with_plain_trainer(model, dataset, tmp_path, **options)
    model.save_pretrained(tmp_path / "trained")
    manifest = training_corpus / "dev.jsonl"
    assert fpdetect.evaluate(manifest, model=tmp_path / "initial", rule="collar").f1 < 0.2
    assert fpdetect.evaluate(manifest, model=tmp_path / "trained", rule="collar").f1 > 0.8
    with pytest.raises(FpdetectError, match="remove_unused_columns=False"):
        train_with_plain_trainer(model, dataset, tmp_path, remove_unused_columns=True)


def test_gradient_accumulation_equals_one_large_batch(tmp_path):
    import torch

    rng = np.random.default_rng(0)
    rows = [
        {"input_features": rng.normal(size=(length, 160)), "labels": rng.integers(2, size=length)}
        for length in (10, 50)
    ]
    weights = []
    for batch_size, step_count in ((2, 1), (1, 2)):
        model, _ = build_network("compact")
        train_with_plain_trainer(
            model,
            rows,
            tmp_path,
            max_steps=1,
            optim="sgd",
            learning_rate=1.0,
            max_grad_norm=0,
            per_device_train_batch_size=batch_size,
            gradient_accumulation_steps=step_count,
        )
        weights.append(model.classifier.weight)
    assert not torch.allclose(weights[0], build_network("compact")[0].classifier.weight, atol=1e-3)
    assert torch.allclose(*weights, atol=1e-5)


@pytest.mark.parametrize(
    ("samples", "rate", "message"),
    [
        (np.zeros(8000), 8000, "must be 16000"),
        (np.zeros(100), 16_000, "at least 560 samples"),
        ([np.zeros((8000, 2))], 16_000, "mono"),
    ],
)
def test_the_feature_extractor_rejects_unusable_audio(samples, rate, message):
    with pytest.raises(ValueError, match=message):
        fpdetect.FrameFeatureExtractor()(samples, sampling_rate=rate)


@pytest.mark.parametrize(
    ("name", "override"),
    [
        ("wav2vec2", "frozen_layers=0"),
        ("xls-r", "augment=true"),
        ("wavlm", "augment=false"),
        ("hubert", "augment=false"),
    ],
)
def test_train_accepts_each_backbone(name, override, training_corpus, tmp_path):
    model, _ = build_network(name)
    model.base_model.save_pretrained(tmp_path / "backbone")
    shape = ["frozen_layers=1", "head_width=8", "max_steps=2", "per_device_train_batch_size=2"]
    overrides = [f"base={tmp_path / 'backbone'}", *shape, override]
    recipe = tmp_path / "recipe.toml"
    recipe.write_text("[trainer]\nuse_cpu = true\nbf16 = false\neval_steps = 2\n")
    manifest = training_corpus / "dev.jsonl"
    fpdetect.train(recipe, train=manifest, out=tmp_path / "model", overrides=overrides)
    detector = fpdetect.load(tmp_path / "model")
    assert detector.settings.features == "waveform"
    assert detector.frames(training_corpus / "dev0.wav").shape[0] == 299
    trained = fpdetect.load_pretrained(tmp_path / "model").base_model.encoder.layers
    for index, is_frozen in enumerate([override != "frozen_layers=0", False]):
        initial_weight = model.base_model.encoder.layers[index].attention.q_proj.weight
        assert trained[index].attention.q_proj.weight.equal(initial_weight) == is_frozen


def test_a_bare_backbone_with_no_recipe_gets_frozen_layers_and_heads(training_corpus, tmp_path):
    build_network("hubert")[0].base_model.save_pretrained(tmp_path / "backbone")
    options = {"base": tmp_path / "backbone", "overrides": ["max_steps=1"], "device": "cpu"}
    fpdetect.train(train=training_corpus / "dev.jsonl", out=tmp_path / "model", **options)
    config = fpdetect.load_pretrained(tmp_path / "model").config
    assert (config.frozen_layers, config.head_count) == (2, 3)


def test_a_backbone_with_another_frame_rate_is_refused():
    with pytest.raises(ValueError, match="a frame for every 320 samples"):
        build_network("hubert", conv_stride=[5, 2, 2, 2, 2, 2, 1])


def test_auto_avoids_mps_and_a_gpu_that_cannot_compute(monkeypatch, caplog):
    import torch

    from fpdetect.models import devices

    def fail_probe(name):
        raise RuntimeError("no kernel image is available")

    monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda **_: torch.device("mps"))
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert devices.choose_device("auto").type == "cpu"
    with pytest.raises(FpdetectError, match="'meta' is not available"):
        devices.choose_device("meta")  # It allocates, but cannot compute.
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(devices, "_probe_device", fail_probe)
    monkeypatch.setattr(devices.log, "handlers", [caplog.handler])
    assert devices.choose_device("auto").type == "cpu"
    assert "no kernel image" in caplog.text
