"""Pushing and downloading, against a loopback server with the Hub's protocol."""

import json
import os
import shutil
import socket
import subprocess
import sys

import pytest
from huggingface_hub import ModelCard, constants

import fpdetect
from fpdetect import FpdetectError
from tests.compatibility.inputs import MODELS
from tests.support import (
    ROOT,
    TYPED_TONE_MODEL,
    assert_cli_error,
    assert_cli_success,
    write_recording,
)
from tests.support.hub_server import REPO_ID, serve_hub

LOCAL_PATHS = ["C:\\Users\\ana\\talks", "~/talks", "../talks", "file:///home/ana", "/home/ana"]


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A server that this process's Hub client uses. `hub.environment` does that for a child."""
    with serve_hub() as server:
        server.environment = server.get_environment(tmp_path)
        monkeypatch.setenv("HF_TOKEN", "full")
        monkeypatch.setattr(constants, "ENDPOINT", server.url)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", server.environment["HF_HUB_CACHE"])
        monkeypatch.setattr(constants, "HF_TOKEN_PATH", str(tmp_path / "token"))
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_XET", True)
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        template = server.url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        yield server


@pytest.fixture
def model(tmp_path):
    """A trained compact model, beside files that are not to be uploaded."""
    directory = shutil.copytree(MODELS / "compact", tmp_path / "m")
    for name in ("optimizer.pt", "talk.wav", "fpdetect_private.py"):
        (directory / name).write_text("private")
    return directory


def test_a_pushed_model_runs_by_the_snippet_in_its_card(hub, model, cli, training_corpus, tmp_path):
    assert assert_cli_success(cli("push", model, REPO_ID)).stdout == f"{hub.url}/{REPO_ID}\n"
    assert hub.is_private is True
    assert {name for name in hub.files if not name.endswith(".py")} == {
        "README.md",
        "config.json",
        "fpdetect.json",
        "model.onnx",
        "model.safetensors",
        "preprocessor_config.json",
        "training.json",
    }
    assert "fpdetect_private.py" not in hub.files
    assert not any(bytes(tmp_path) in data for data in hub.files.values())
    hub.files["optimizer.pt"] = b"large"
    recording = shutil.copy(training_corpus / "dev0.wav", tmp_path / "talk.wav")
    snippet = hub.files["README.md"].decode().split("```python")[1].split("```")[0]
    printed = subprocess.check_output(
        [sys.executable, "-c", snippet], env=os.environ | hub.environment, text=True
    )
    expected = [f"{span.start} {span.end} {span.label}" for span in fpdetect.load(model)(recording)]
    assert expected
    assert printed.splitlines() == expected
    assert "optimizer.pt" not in hub.requested_files


def test_the_card_has_scores_types_and_presets_but_no_local_path(hub, tmp_path):
    directory = shutil.copytree(TYPED_TONE_MODEL, tmp_path / "m")
    record = json.loads((MODELS / "compact/training.json").read_text())
    record["train"][0]["sources"] = ["parlaspeech", *LOCAL_PATHS]
    record["recipe"]["model"]["base"] = "C:\\Users\\ana\\base"
    record["dev"][0]["score"] |= {"recall": 0.5, "precision": 0.75, "f1": 0.6}
    (directory / "training.json").write_text(json.dumps(record))
    fpdetect.push(directory, REPO_ID)
    card = ModelCard(hub.files["README.md"].decode())
    assert {result.metric_name: result.metric_value for result in card.data.eval_results} == {
        "one-to-one event recall": 0.5,
        "one-to-one event precision": 0.75,
        "one-to-one event F1": 0.6,
    }
    for text in ("uh or um", "| precision ", "| recall ", "parlaspeech"):
        assert text in card.text
    for name in ("README.md", "training.json"):
        assert b"ana" not in hub.files[name].replace(b"balanced", b"")
        assert b"talks" not in hub.files[name]


def test_a_second_push_deletes_stale_weights_and_keeps_an_edited_card(hub, model):
    fpdetect.push(model, REPO_ID)
    edited_card = b"Edited on the Hub.\n" + hub.files["README.md"]
    hub.files["README.md"] = edited_card
    (model / "model.onnx").unlink()
    fpdetect.push(model, REPO_ID)
    assert "model.onnx" not in hub.files
    assert hub.files["README.md"] == edited_card


def test_the_card_of_an_export_is_regenerated_unless_edited(hub, model, tmp_path):
    exported = fpdetect.export(model, tmp_path / "exported", format="transformers")
    fpdetect.push(exported, REPO_ID)
    assert f'load("{REPO_ID}")'.encode() in hub.files["README.md"]
    (exported / "README.md").write_text("My card.")
    fpdetect.push(exported, REPO_ID)
    assert hub.files["README.md"] == b"My card."


def test_a_public_repository_needs_the_public_flag(hub, model, cli):
    hub.is_private = False
    assert_cli_error(cli("push", model, REPO_ID), "is public", "--public")
    assert not hub.files
    assert_cli_success(cli("push", model, REPO_ID, "--public"))
    assert "model.safetensors" in hub.files


def test_visibility_changes_only_after_the_commit(hub, model, cli):
    hub.is_private = True
    hub.rejects_commits = True
    assert_cli_error(cli("push", model, REPO_ID, "--public"), "quota exceeded")
    assert hub.is_private is True
    hub.rejects_commits = False
    assert_cli_success(cli("push", model, REPO_ID, "--public"))
    assert hub.is_private is False


def test_a_token_that_cannot_create_pushes_to_an_existing_repository(hub, model, cli, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "write-only")
    assert_cli_error(cli("push", model, REPO_ID), "403", "write access")
    hub.is_private = True
    assert_cli_success(cli("push", model, REPO_ID))
    assert "model.safetensors" in hub.files


@pytest.mark.parametrize("name", ["text", "fusion"])
def test_a_vocabulary_is_uploaded_only_on_request(name, hub, cli):
    assert_cli_error(cli("push", MODELS / name, REPO_ID), "3 words", "--include-vocabulary")
    assert hub.is_private is None
    assert_cli_success(cli("push", MODELS / name, REPO_ID, "--include-vocabulary"))
    assert any(b'"well"' in data for path, data in hub.files.items() if "config" in path)


def test_push_names_a_missing_token_or_connection(hub, model, cli, monkeypatch):
    with socket.socket() as unconnected:
        unconnected.bind(("127.0.0.1", 0))
        port = unconnected.getsockname()[1]
        monkeypatch.setattr(constants, "ENDPOINT", f"http://127.0.0.1:{port}")
        assert_cli_error(cli("push", model, REPO_ID), REPO_ID, "cannot be reached")
    monkeypatch.delenv("HF_TOKEN")
    assert_cli_error(cli("push", model, REPO_ID), REPO_ID, "no Hugging Face token")


def test_a_partly_cached_model_never_runs_without_its_settings(hub, model, monkeypatch):
    from huggingface_hub import hf_hub_download

    hub.is_private = True
    hub.files = {path.name: path.read_bytes() for path in (MODELS / "compact").iterdir()}
    for name in ("config.json", "model.safetensors"):  # What transformers would cache.
        hf_hub_download(REPO_ID, name, revision=hub.commit)
    pinned_id = f"{REPO_ID}@{hub.commit}"
    with monkeypatch.context() as patch:
        patch.setattr(constants, "HF_HUB_OFFLINE", True)
        with pytest.raises(FpdetectError, match=r"has no fpdetect\.json"):
            fpdetect.load(pinned_id)
    assert fpdetect.load(pinned_id).settings == fpdetect.load(model).settings
    assert "fpdetect.json" in hub.requested_files


def test_a_cached_onnx_model_loads_offline(hub, monkeypatch, tmp_path):
    directory = shutil.copytree(TYPED_TONE_MODEL, tmp_path / "m")
    (directory / "config.json").unlink()
    fpdetect.push(directory, REPO_ID)
    fpdetect.load(REPO_ID)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    recording = write_recording(tmp_path / "a.wav")
    for hub_id in (REPO_ID, f"{REPO_ID}@{hub.commit}"):
        assert len(fpdetect.load(hub_id)(recording)) == 3


def test_a_failed_download_names_its_cause(hub, monkeypatch):
    hub.is_private = True
    with pytest.raises(FpdetectError, match=r"me/typo: .*no such repository.*private"):
        fpdetect.load("me/typo")
    with pytest.raises(FpdetectError, match="no such revision"):
        fpdetect.load(f"{REPO_ID}@v9")
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(FpdetectError, match="offline mode is on"):
        fpdetect.load(REPO_ID)


@pytest.mark.torch
def test_train_refuses_to_push_a_vocabulary_before_it_starts(hub, cli, tmp_path):
    result = cli("train", ROOT / "recipes/word-rnn.toml", "--out=new", "--push-to-hub", REPO_ID)
    assert_cli_error(result, "--include-vocabulary")
    assert not (tmp_path / "new").exists()


@pytest.mark.torch
def test_train_pushes_its_result(hub, cli, training_corpus, tmp_path):
    data = [training_corpus / "tiny.toml", "--train", training_corpus / "dev.jsonl"]
    options = ["--out=new", "--set=max_steps=2", "--push-to-hub", REPO_ID]
    assert_cli_success(cli("train", *data, *options))
    assert hub.is_private is True
    assert hub.files["model.safetensors"] == (tmp_path / "new/model.safetensors").read_bytes()
