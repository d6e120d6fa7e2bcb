"""The public names, the imports at start-up, and what all commands share."""

import io
import subprocess
import sys
from pathlib import Path

import pytest

import fpdetect
from fpdetect.cli import COMMANDS, main
from tests.support import (
    TONE_MODEL,
    assert_cli_error,
    assert_cli_success,
    read_jsonl,
    write_recording,
)

# The top-level modules of all extras.
OPTIONAL_MODULES = [
    "accelerate",
    "dask",
    "datasets",
    "distributed",
    "evaluate",
    "gradio",
    "matplotlib",
    "onnx",
    "onnxscript",
    "parselmouth",
    "pyarrow",
    "torch",
    "transformers",
]
BLOCK_OPTIONAL_MODULES = f"import sys; sys.modules.update(dict.fromkeys({OPTIONAL_MODULES}))\n"


def run_python(code, *args):
    """Run `code` in a new interpreter, and return its standard output."""
    completed = subprocess.run(
        [sys.executable, "-c", code, *map(str, args)], capture_output=True, text=True
    )
    assert completed.returncode == 0, completed.stderr
    return completed.stdout


def list_modules_after_command(*args):
    code = (
        "import contextlib, sys\n"
        "from fpdetect.cli import main\n"
        "with contextlib.suppress(SystemExit):\n"
        "    assert main(sys.argv[1:]) == 0\n"
        "print(*sys.modules)"
    )
    return set(run_python(code, *args).splitlines()[-1].split())


def test_star_import_and_missing_extra_note_without_extras():
    code = (
        "from fpdetect import *\n"
        "from fpdetect import audio\n"
        "import fpdetect\n"
        "assert callable(load) and callable(review) and callable(audio.read)\n"
        "try:\n"
        "    fpdetect.train\n"
        "except ModuleNotFoundError as error:\n"
        "    print(error.__notes__)"
    )
    assert "needs the 'train' extra" in run_python(BLOCK_OPTIONAL_MODULES + code)


@pytest.mark.torch
@pytest.mark.phonetics
def test_every_public_name_resolves_to_a_callable():
    assert "train" in dir(fpdetect)
    for name in dir(fpdetect):
        assert callable(getattr(fpdetect, name)), name


def test_unknown_name_raises_attribute_error():
    with pytest.raises(AttributeError, match="no_such_name"):
        _ = fpdetect.no_such_name


def test_help_imports_no_numerical_library():
    assert not list_modules_after_command("--help") & {"numpy", "av", "lxml", *OPTIONAL_MODULES}


def test_detect_imports_no_extra(tmp_path):
    path = write_recording(tmp_path / "a.wav")
    modules = list_modules_after_command("detect", path, "--model", TONE_MODEL, "--jobs", 1)
    assert "onnxruntime" in modules
    assert not modules & {"scipy", "huggingface_hub", *OPTIONAL_MODULES}


@pytest.mark.parametrize("command", COMMANDS)
def test_command_prints_help(cli, command):
    assert assert_cli_success(cli(command, "--help")).stdout.startswith(
        f"usage: fpdetect {command}"
    )


def test_usage_error_is_one_line(cli):
    result = cli("split", "all.jsonl", "--seed", "-1")
    assert_cli_error(result, "--seed", "non-negative", exit_code=2)
    assert result.stderr.count("\n") == 1


def test_wildcards_are_expanded_without_a_shell(cli):
    for name in "b.wav", "a.wav", "c.flac":
        write_recording(name, duration=2.0)
    options = "--model", TONE_MODEL, "--format", "jsonl", "--jobs", 1
    records = read_jsonl(assert_cli_success(cli("detect", "*.wav", *options)).stdout)
    assert [Path(record["audio"]).name for record in records] == ["a.wav", "b.wav"]
    assert_cli_error(cli("detect", "*.mp3", *options), "*.mp3")


def test_csv_on_a_windows_console_has_no_doubled_carriage_return(cli, monkeypatch):
    """The stream is configured as Windows configures a redirected standard output."""
    write_recording("žaba.wav")
    stream = io.TextIOWrapper(io.BytesIO(), encoding="cp1252", newline="\r\n")
    with monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", stream)
        assert (
            main(["detect", "žaba.wav", f"--model={TONE_MODEL}", "--format=csv", "--jobs=1"]) == 0
        )
    output = stream.buffer.getvalue()
    assert len(output.splitlines()) == 1 + 3
    assert "žaba.wav".encode() in output
