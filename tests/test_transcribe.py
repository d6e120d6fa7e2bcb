"""`transcribe`, and the Whisper and CTC models behind it."""

import json
from pathlib import Path

import numpy as np
import pytest

from fpdetect.transcripts import ctc
from tests.support import (
    EXAMPLE,
    assert_cli_error,
    assert_cli_success,
    download_hub_model,
    make_record,
    read_example_audio,
    read_jsonl,
    write_jsonl,
    write_recording,
)

VOCABULARY = {"<pad>": 0, "|": 1, "A": 2, "B": 3, "<unk>": 4}


def test_cut_does_not_copy_the_utterance_label(cli):
    path = write_recording("talk.wav")
    write_jsonl("in.jsonl", [make_record(path, (1.0, 1.4), words=[], filled_pause=True)])
    parts = read_jsonl(cli("transcribe", "in.jsonl", "--cut", "2").stdout)
    assert len(parts) > 2 and not any("filled_pause" in part for part in parts)
    assert sum(len(part["spans"]) for part in parts) == 1


@pytest.mark.parametrize("command", ["transcribe", "classify"])
def test_output_replaces_no_input_and_no_earlier_result(cli, command):
    write_jsonl("in.jsonl", [make_record(write_recording("talk.wav"), words=[])])
    Path("old.jsonl").write_text("old")
    assert_cli_error(cli(command, "in.jsonl", "--out", "in.jsonl", "--overwrite"), "also an input")
    assert_cli_error(cli(command, "in.jsonl", "--out", "old.jsonl"), "--overwrite")
    assert_cli_error(cli(command, "in.jsonl", "--out", "new.srt"), "new.srt", "jsonl")
    assert Path("old.jsonl").read_text() == "old"


def test_ctc_word_times_with_an_adapter():
    """An adapter halves the frame rate, and its padding makes the ratio 3.995 for 40 ms."""
    indices = [0] * 300 + [2, 2, 0, 2, 3, 1, 3] + [0] * 68
    settings = ctc.CtcSettings(VOCABULARY, 0, 1, is_lower_case=True, is_normalized=False)
    model = ctc.CtcModel(settings, lambda samples: np.eye(len(VOCABULARY))[indices])
    words = model.recognize_words(np.zeros(round(3.995 * 160 * len(indices)), np.float32), None)
    assert [word.text for word in words] == ["aab", "b"]
    assert [*words[0][:2], *words[1][:2]] == pytest.approx([12.0, 12.2, 12.24, 12.28])


@pytest.mark.torch
@pytest.mark.parametrize("norm", ["group", "layer"])
def test_converted_ctc_model_agrees_with_transformers(tmp_path, monkeypatch, norm):
    import torch
    import transformers

    torch.manual_seed(0)
    config = transformers.Wav2Vec2Config(
        vocab_size=len(VOCABULARY),
        hidden_size=32,
        num_hidden_layers=1,
        num_attention_heads=2,
        intermediate_size=32,
        conv_dim=[32] * 7,
        num_conv_pos_embeddings=8,
        num_conv_pos_embedding_groups=2,
        feat_extract_norm=norm,
        do_stable_layer_norm=norm == "layer",
        conv_bias=norm == "layer",
    )
    reference = transformers.Wav2Vec2ForCTC(config).eval()
    extractor = transformers.Wav2Vec2FeatureExtractor()
    (tmp_path / "vocab.json").write_text(json.dumps(VOCABULARY))
    for part in reference, extractor, transformers.Wav2Vec2CTCTokenizer(tmp_path / "vocab.json"):
        part.save_pretrained(tmp_path)
    ctc.load_ctc_model(str(tmp_path), "cpu")
    monkeypatch.delattr(ctc, "_load_pretrained")
    samples = read_example_audio()[:43_210]
    logits = ctc.load_ctc_model(str(tmp_path)).compute_logits(samples)
    expected = reference(**extractor(samples, sampling_rate=16_000, return_tensors="pt")).logits
    assert np.corrcoef(logits.ravel(), expected.detach().numpy().ravel())[0, 1] > 0.98


@pytest.mark.torch
def test_whisper_network_agrees_with_transformers():
    import torch
    import transformers

    from fpdetect.transcripts.whisper_network import WhisperNetwork

    torch.manual_seed(0)
    sizes = {"layers": 2, "attention_heads": 2, "ffn_dim": 24}
    config = transformers.WhisperConfig(
        d_model=16,
        max_source_positions=20,
        init_std=0.3,
        attn_implementation="eager",
        **{f"{side}_{key}": sizes[key] for side in ("encoder", "decoder") for key in sizes},
    )
    reference = transformers.WhisperForConditionalGeneration(config).eval()
    features = torch.randn(80, 40)
    token_ids = torch.tensor([[5, 70, 900]])
    with torch.no_grad():
        expected = reference(features[None], decoder_input_ids=token_ids, output_attentions=True)
        network = WhisperNetwork(config.to_dict(), reference.state_dict())
        state = network.encode(features)
        output, attention = [network.decode(index, state) for index in token_ids[0].tolist()][-1]
    assert torch.allclose(network.compute_logits(output), expected.logits[0, -1], atol=1e-4)
    assert torch.allclose(attention, torch.cat(expected.cross_attentions)[:, :, -1], atol=1e-4)


@pytest.mark.torch
def test_whisper_tokens_become_timed_words():
    from fpdetect.transcripts.whisper_timing import find_start_frames, group_tokens

    attention = np.repeat(np.eye(4, dtype=np.float32), [10, 25, 8, 12], axis=1)
    assert find_start_frames(attention[None]) == [0, 10, 35, 43]
    words = group_tokens(['Ġ"', "Ka", "Ä", "į", ",", "Ġda"], range(7), "hr")
    assert [word[:3] for word in words] == [(1, 4, ' "Kač,'), (5, 6, " da")]


@pytest.mark.torch
@pytest.mark.download
@pytest.mark.parametrize("model", ["facebook/wav2vec2-base-960h", "openai/whisper-tiny"])
def test_words_have_the_times_at_which_they_are_spoken(cli, model):
    write_jsonl("in.jsonl", [make_record(EXAMPLE, (2.8, 3.0), start=1.0)])
    result = cli("transcribe", "in.jsonl", "--model", download_hub_model(model), "--cut", "5")
    assert_cli_success(result)
    parts = read_jsonl(result.stdout)
    words = {word["text"].lower().strip(".,"): word for part in parts for word in part["words"]}
    assert 4.0 < words["book"]["start"] < 4.4 and 11.1 < words["week"]["end"] < 11.9
    assert len(parts) > 2 and sum(len(part["spans"]) for part in parts) == 1
