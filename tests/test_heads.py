"""The CNN and the text heads: their inputs, training, and `classify`."""

import json
from pathlib import Path

import numpy as np
import pytest

import fpdetect
from fpdetect import Clip
from fpdetect.audio.spectrogram import compute_spectrogram
from fpdetect.classification import segments, tokens
from fpdetect.classification.examples import iterate_audio_examples
from fpdetect.core.types import FILLER_WORDS, Word
from tests.compatibility.inputs import MODELS, write_utterances
from tests.support import (
    EXAMPLE,
    ROOT,
    TONE_MODEL,
    TONE_SCORES,
    assert_cli_error,
    assert_cli_success,
    make_record,
    read_example_audio,
    read_jsonl,
    write_jsonl,
    write_recording,
)

QUICK_OVERRIDES = [
    "per_device_train_batch_size=16",
    "eval_steps=0.5",
    "bf16=false",
    "augment=false",
]


@pytest.fixture(scope="module")
def manifests(training_corpus):
    """The training corpus as utterances with words, and with their kind of `sound` as a field."""
    paths = {}
    for name in "train", "dev":
        path = training_corpus / f"{name}-sounds.jsonl"
        records = read_jsonl(write_utterances(training_corpus / f"{name}.jsonl", path))
        for record in records:
            labels = [
                span["label"]
                for span in record["spans"]
                if record["start"] <= span["start"] < record["end"]
            ]
            record["sound"] = labels[0] if labels else "noise"
        paths[name] = write_jsonl(path, records)
    return paths


def train_head(recipe_name, manifests, directory, *overrides):
    recipe = ROOT / "recipes" / f"{recipe_name}.toml"
    overrides = [*QUICK_OVERRIDES, *overrides]
    return fpdetect.train(recipe, out=directory, overrides=overrides, **manifests)


@pytest.fixture(scope="module")
def cnn_result(manifests, training_corpus):
    overrides = ["max_steps=50", "model.config.channels=[4, 8, 8, 16]", "learning_rate=5e-3"]
    return train_head("cnn", manifests, training_corpus / "cnn", *overrides)


def test_temporal_grid_matches_the_papers_example():
    words = [Word(0, 0.2, "t1"), Word(0.27, 0.4, "t2")]
    assert tokens.build_temporal_grid(words, 0, 0.4) == [0, 0, 0, 0, None, 1, 1, 1]


def test_word_times_may_be_numpy_numbers():
    start, end = np.array([0.1, 0.3])
    clip = Clip(Path("a"), fields={"words": [{"start": start, "end": end, "text": "so"}]})
    assert tokens.get_required_words(clip, "").items == [Word(0.1, 0.3, "so")]


def test_filler_words_are_encoded_as_silence():
    words = [Word(0, 0.1, "So,"), Word(0.1, 0.2, "Umm..."), Word(0.2, 0.3, "new")]
    index = tokens.get_required_words(Clip(Path("a")).replace_words(words), FILLER_WORDS)
    encoded = tokens.encode_words(index, 0, 0.3, {"so": 3})
    assert encoded["words"].tolist() == [3, tokens.UNKNOWN_ID]
    assert encoded["temporal"].tolist() == [
        3,
        3,
        *[tokens.SILENCE_ID] * 2,
        *[tokens.UNKNOWN_ID] * 2,
    ]


def test_streamed_examples_match_the_segments_of_a_whole_spectrogram():
    assert segments.list_segments(10, 14.5) == [(10, 13), (11, 14), (11.5, 14.5)]
    samples = read_example_audio()
    whole = np.concatenate(list(compute_spectrogram([samples[:72_000]])))
    examples = iterate_audio_examples(Clip(EXAMPLE, start=0, end=4.5))
    expected = [whole[start_row : start_row + 121] for start_row in (0, 40, 60)]
    assert np.allclose([example["spectrogram"] for example in examples], expected, atol=1e-3)
    blocks = compute_spectrogram(np.split(samples[:48_000], 100))
    assert np.concatenate(list(blocks)).shape == (121, 128)


@pytest.mark.parametrize(("aggregate", "expected"), [("max", 0.8), ("vote", 0.25)])
def test_aggregation_of_one_positive_segment(aggregate, expected):
    probabilities = np.array([[0.9, 0.1], [0.2, 0.8], [0.7, 0.3], [0.6, 0.4]])
    assert segments.aggregate_probabilities(probabilities, aggregate, True)[1] == expected


def test_frame_model_classifies_by_its_best_event_and_copies_no_label(cli):
    path = write_recording("talk.wav")
    records = [
        make_record(path, filled_pause=False),
        make_record(path, (0.1, 0.3), start=0, end=0.9, filled_pause=True),
    ]
    write_jsonl("in.jsonl", records)
    assert_cli_success(cli("classify", "in.jsonl", "--model", TONE_MODEL, "--out", "out.jsonl"))
    results = read_jsonl(Path("out.jsonl"))
    assert [result["filled_pause"] for result in results] == [True, False]
    probabilities = [result["probability"] for result in results]
    assert probabilities == pytest.approx([TONE_SCORES["uh"], 0], abs=0.03)
    assert not any(result.get("spans") for result in results)
    assert_cli_success(cli("classify", "in.jsonl", "--model", TONE_MODEL, "--out", "out.tsv"))
    assert Path("out.tsv").read_text().splitlines()[2].endswith("\t0.9\t0.0\tFalse")


@pytest.mark.torch
@pytest.mark.parametrize("kind", ["cnn", "text"])
def test_numpy_head_agrees_with_torch_whatever_the_padding(kind):
    from fpdetect.classification import heads
    from fpdetect.classification.numpy_heads import NumpyHead

    rng = np.random.default_rng(0)
    examples = [
        {"spectrogram": rng.normal(-8, 4, (121, 128)).astype(np.float32)}
        if kind == "cnn"
        else {"words": rng.integers(1, 5, length), "temporal": rng.integers(1, 5, 3 * length)}
        for length in (2, 7, 1)
    ]
    model = heads.load_head(MODELS / kind, kind)
    expected = np.concatenate([heads.predict_segments(model, [example]) for example in examples])
    assert np.ptp(expected[:, 1]) > 1e-3
    assert np.allclose(heads.predict_segments(model, examples), expected, atol=1e-5)
    assert np.allclose(
        NumpyHead(MODELS / kind, kind).predict_segments(examples), expected, atol=1e-5
    )


@pytest.mark.torch
def test_cnn_learns_and_classifies(cnn_result, manifests, cli):
    model = cnn_result.folder
    report = json.loads(cli("evaluate", manifests["dev"], "--model", model, "--json").stdout)
    assert report["f1"] == cnn_result.after.f1 > 0.9 and report["macro_f1"] > 0.9
    assert (report["tp"] + report["fn"], report["fp"] + report["tn"]) == (8, 12)
    assert_cli_success(cli("classify", manifests["dev"], "--model", model, "--out", "out.jsonl"))
    assert fpdetect.evaluate(manifests["dev"], "out.jsonl").f1 == report["f1"]
    assert_cli_error(cli("detect", EXAMPLE, "--model", model), "no frames", "classify")


@pytest.mark.torch
def test_cnn_has_gradients_when_its_hidden_biases_are_very_negative():
    import torch

    from fpdetect.models.cnn import CnnConfig, CnnModel

    torch.manual_seed(0)
    model = CnnModel(CnnConfig(channels=[2, 2, 2, 2]))
    model.hidden[0].bias.data -= 100
    model.compute_logits(torch.randn(2, 121, 128))[:, 1].sum().backward()
    assert model.blocks[0].weight.grad.abs().sum() > 0


@pytest.mark.torch
def test_cnn_transfers_to_another_target(cnn_result, manifests, tmp_path):
    overrides = [f"base={cnn_result.folder}", "target=sound", "max_steps=60", "learning_rate=5e-3"]
    result = train_head("cnn", manifests, tmp_path / "model", *overrides)
    assert result.before is None and result.after.f1 > 0.85
    classifier = fpdetect.load_classifier(tmp_path / "model")
    assert classifier.settings.classes == ("filled_pause", "laughter", "noise")
    (output,) = classifier.run([Clip(EXAMPLE, end=3, fields={"filled_pause": True})])
    assert output.clip.fields.keys() == {"sound", "probability"}


@pytest.mark.torch
@pytest.mark.parametrize("recipe_name", ["word-rnn", "temporal-rnn", "word-temporal-rnn"])
def test_text_head_learns(manifests, tmp_path, recipe_name, cli):
    assert train_head(recipe_name, manifests, tmp_path / "model", "max_steps=60").after.f1 == 1
    assert fpdetect.evaluate(manifests["dev"], model=tmp_path / "model").f1 == 1
    assert_cli_error(cli("classify", EXAMPLE, "--model", "model"), "no words", "transcribe")


@pytest.mark.torch
@pytest.mark.parametrize("header", ["", "4 2\n"], ids=["glove", "fasttext"])
def test_vocabulary_comes_from_an_embedding_file(manifests, tmp_path, header):
    path = tmp_path / "vectors.txt"
    path.write_text(f"{header}so 1 0\nWell 0 1 \nthen -1 0\nlater 0 -1\n")
    train_head("word-rnn", manifests, tmp_path / "model", "max_steps=2", f"embeddings={path}")
    config = json.loads((tmp_path / "model/config.json").read_text())
    assert config["vocabulary"] == ["so", "well", "then", "later"]


@pytest.mark.torch
def test_fusion_is_the_weighted_mean_of_its_parts(manifests):
    directory = MODELS / "fusion"
    weight = json.loads((directory / "fpdetect.json").read_text())["weight"]
    clip = fpdetect.read_manifest(manifests["dev"])[0]
    first, second, fused = (
        fpdetect.load_classifier(directory / part)(clip) for part in ("first", "second", "")
    )
    assert first != second and fused == pytest.approx(weight * first + (1 - weight) * second)
