"""The files of a model directory: names, listing, copying and hashing."""

import fnmatch
import json
import shutil
from pathlib import Path
from typing import Any

from fpdetect.errors import FpdetectError, summarize_exception
from fpdetect.utils.hashing import hash_bytes

SETTINGS_FILE = "fpdetect.json"
CONFIG_FILE = "config.json"
PREPROCESSOR_FILE = "preprocessor_config.json"
WEIGHTS_FILE = "model.safetensors"
ONNX_FILE = "model.onnx"
RUN_RECORD_FILE = "training.json"
CARD_FILE = "README.md"
CODE_FILE_PREFIX = "fpdetect_"
"""The prefix of the modules that an export has for transformers. fpdetect never executes them."""
FUSION_PARTS = ("first", "second")
"""The subdirectories that hold the two models of a fusion."""
MODEL_FILE_PATTERNS = tuple(
    prefix + name
    for prefix in ("", *(f"{part}/" for part in FUSION_PARTS))
    for name in (
        SETTINGS_FILE,
        CONFIG_FILE,
        ONNX_FILE,
        RUN_RECORD_FILE,
        "model*.safetensors",
        "model.safetensors.index.json",
        PREPROCESSOR_FILE,
        f"{CODE_FILE_PREFIX}*.py",
    )
)
"""Every file that belongs to a model. Optimizer states and pickles do not."""
_MAX_HASHED_BYTES = 200e6


def list_model_files(directory: Path) -> list[Path]:
    """Return the files in `directory` that match `MODEL_FILE_PATTERNS`, in name order."""
    return sorted({path for pattern in MODEL_FILE_PATTERNS for path in directory.glob(pattern)})


def is_model_file(name: str) -> bool:
    """Return whether the relative POSIX path `name` matches `MODEL_FILE_PATTERNS`."""
    return any(fnmatch.fnmatchcase(name, pattern) for pattern in MODEL_FILE_PATTERNS)


def copy_model(source: Path, target: Path) -> None:
    """Copy the model files of the directory `source` into the directory `target`."""
    for path in list_model_files(source):
        destination = target / path.relative_to(source)
        destination.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, destination)


def hash_weights(directory: Path) -> str:
    """Return a digest that changes with a model's weights.

    A file over 200 MB is represented by its size and modification time, to save reading it.
    """
    excluded = (SETTINGS_FILE, RUN_RECORD_FILE)
    paths = [path for path in list_model_files(directory) if path.name not in excluded]
    return hash_bytes(map(_read_identity, paths))


def _read_identity(path: Path) -> bytes:
    status = path.stat()
    if status.st_size > _MAX_HASHED_BYTES:
        return f"{status.st_size} {status.st_mtime_ns}".encode()
    return path.read_bytes()


def read_json(path: Path) -> dict[str, Any]:
    """Return the JSON object in the file `path`.

    Raises:
        FpdetectError: The file is unreadable, or does not hold a JSON object.
    """
    try:
        record = json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        raise FpdetectError(f"{path}: {summarize_exception(error)}") from error
    if not isinstance(record, dict):
        raise FpdetectError(f"{path}: not a JSON object")
    return record


def read_optional_json(path: Path) -> dict[str, Any]:
    """`read_json`, with an empty object for a file that does not exist."""
    return read_json(path) if path.exists() else {}


def write_json(path: Path, record: dict[str, Any]) -> None:
    """Write `record` to `path` as indented UTF-8 JSON."""
    text = json.dumps(record, indent=2, ensure_ascii=False) + "\n"
    # A lone surrogate from an undecodable file name becomes a JSON escape.
    path.write_text(text, encoding="utf-8", errors="backslashreplace")
