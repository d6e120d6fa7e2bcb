"""Finding a model directory, and reading its settings."""

import json
import shutil

import pytest

import fpdetect
from fpdetect import FpdetectError
from fpdetect.checkpoints.provenance import is_local_path
from fpdetect.checkpoints.settings import read_settings, save_settings
from tests.support import TONE_MODEL, TYPED_TONE_MODEL, assert_cli_error, write_recording


def test_a_bundled_name_beside_a_local_model_is_ambiguous(cli, tmp_path):
    recording = write_recording(tmp_path / "a.wav")
    (tmp_path / "default").mkdir()
    bundled_settings = fpdetect.load("default").settings
    shutil.copytree(TYPED_TONE_MODEL, tmp_path / "default", dirs_exist_ok=True)
    assert_cli_error(cli("detect", recording, "--model", "default"), "./default")
    assert fpdetect.load("./default").settings == read_settings(TYPED_TONE_MODEL)
    assert fpdetect.load().settings == bundled_settings


def test_settings_are_saved_as_format_1_and_read_back(tmp_path):
    settings = read_settings(TYPED_TONE_MODEL)
    save_settings(settings, tmp_path)
    assert json.loads((tmp_path / "fpdetect.json").read_text())["format_version"] == 1
    assert read_settings(tmp_path) == settings


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format_version": 2}, "format_version is 2, and this fpdetect reads 1; upgrade"),
        ({"format_version": None}, "'format_version' is missing"),
        ({"features": None}, "'features' is missing"),
        ({"features": "mfcc"}, "unknown features 'mfcc'"),
        ({"labels": "filled_pause"}, "labels must be a list of strings"),
        ({"decoding": {"threshold": 2}}, "from 0 to 1"),
        ({"window": {"length": 10, "context": 5}}, "under half its length"),
    ],
)
def test_invalid_settings_are_refused(changes, message, tmp_path):
    path = shutil.copytree(TONE_MODEL, tmp_path / "m") / "fpdetect.json"
    record = json.loads(path.read_text()) | changes
    path.write_text(json.dumps({key: value for key, value in record.items() if value is not None}))
    with pytest.raises(FpdetectError, match=rf"fpdetect\.json: .*{message}"):
        fpdetect.load(path.parent)


@pytest.mark.parametrize(
    "value",
    [
        "/home/ana/talks",
        "C:\\Users\\ana",
        "D:talks",
        "\\\\server\\share",
        "~/talks",
        "~ana",
        "../talks",
        "./talks",
        "file:///home/ana",
        "smb://server/share",
        "$HOME/talks",
        "%USERPROFILE%",
        "home/ana/talks",
    ],
)
def test_local_paths_are_recognized(value):
    assert is_local_path(value)


@pytest.mark.parametrize("value", ["ami", "ROG 1.0", "classla/ParlaSpeech-HR", "https://a.org/b/c"])
def test_dataset_names_are_not_local_paths(value):
    assert not is_local_path(value)
