"""Resolution of a model name, path or Hub id to a local model directory."""

import logging
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any

from fpdetect.checkpoints.directory import (
    CONFIG_FILE,
    MODEL_FILE_PATTERNS,
    ONNX_FILE,
    SETTINGS_FILE,
    WEIGHTS_FILE,
    read_optional_json,
)
from fpdetect.checkpoints.provenance import is_hub_id
from fpdetect.checkpoints.settings import BACKGROUND, EMBEDDED_SETTINGS_KEY
from fpdetect.errors import FpdetectError, summarize_exception

BUNDLED_DIRECTORY = Path(__file__).parents[1] / "bundled"
BUNDLED_NAMES = ("default", "large")
FIRST_PASS_FILE = BUNDLED_DIRECTORY / "first_pass" / ONNX_FILE

log = logging.getLogger(__name__)


def resolve_model_directory(model: str | Path | None) -> Path:
    """Return the local directory of a model, downloading it if necessary.

    Args:
        model: A bundled model's name, a path, or a Hub id (`owner/name[@revision]`). None is the
            bundled default model, whatever the working directory holds.

    Raises:
        FpdetectError: There is no such model, or a bundled model's name is also that of a model
            in the working directory.
    """
    if model is None:
        return BUNDLED_DIRECTORY / "default"
    if isinstance(model, str) and model in BUNDLED_NAMES:
        return _resolve_bundled_name(model)
    path = Path(model).expanduser()
    if path.name in (ONNX_FILE, WEIGHTS_FILE, CONFIG_FILE, SETTINGS_FILE) and path.is_file():
        path = path.parent
    if not path.exists():
        if isinstance(model, Path) or not is_hub_id(model):
            raise FpdetectError(
                f"{model}: no such model; give {', '.join(BUNDLED_NAMES)}, a directory or a Hub id"
            )
        path = download_model(model)
    if not is_model_directory(path):
        raise FpdetectError(f"{model}: not a model directory (it has no {CONFIG_FILE})")
    return path


def is_model_directory(path: Path) -> bool:
    """Return whether `path` has a transformers config or fpdetect's settings."""
    return (path / CONFIG_FILE).exists() or (path / SETTINGS_FILE).exists()


def _resolve_bundled_name(name: str) -> Path:
    bundled = BUNDLED_DIRECTORY / name
    if is_model_directory(Path(name)) and not bundled.samefile(name):
        raise FpdetectError(
            f"{name}: ambiguous model name; give ./{name} for the local directory, "
            f"or {bundled} for the bundled model"
        )
    return bundled


def download_model(hub_id: str) -> Path:
    """Return the directory of a Hub model's snapshot, downloading the files that it lacks.

    A complete snapshot needs no network if `hub_id` pins a commit, and is used when the Hub
    cannot be reached.

    Raises:
        FpdetectError: The model cannot be downloaded, and the cache has no complete snapshot.
    """
    from huggingface_hub import snapshot_download, utils

    repo, _, revision = hub_id.partition("@")
    request: dict[str, Any] = {
        "repo_id": repo,
        "revision": revision or None,
        "allow_patterns": list(MODEL_FILE_PATTERNS),
    }
    try:
        byte_count = _count_missing_bytes(request)
        if byte_count:
            size = (
                f"{byte_count / 1e9:.1f} GB" if byte_count > 1e9 else f"{byte_count / 1e6:.0f} MB"
            )
            log.info("Downloading %s from the Hugging Face Hub, once: %s", repo, size)
        with nullcontext() if byte_count else utils.disable_progress_bars():
            snapshot = Path(snapshot_download(**request))
    except Exception as error:  # The client does not wrap the errors of its HTTP library.
        raise FpdetectError(f"{hub_id}: {_describe_download_error(error)}") from error
    if byte_count is None and _lacks_settings(snapshot):
        raise FpdetectError(
            f"{hub_id}: the cached snapshot has no {SETTINGS_FILE}, and the Hub cannot be reached"
        )
    return snapshot


def _count_missing_bytes(request: dict[str, Any]) -> int | None:
    """Return the size of the files that are not cached, or None if the Hub does not list them."""
    from huggingface_hub import errors, snapshot_download, utils

    with suppress(errors.DryRunError), utils.disable_progress_bars():
        files = snapshot_download(dry_run=True, **request)
        return sum(file.file_size or 0 for file in files if file.will_download)
    return None


def _lacks_settings(snapshot: Path) -> bool:
    """Detect a model of fpdetect's of which transformers cached only the config and weights."""
    config = read_optional_json(snapshot / CONFIG_FILE)
    has_settings = (snapshot / SETTINGS_FILE).exists() or EMBEDDED_SETTINGS_KEY in config
    return not has_settings and BACKGROUND in (config.get("label2id") or {})


def _describe_download_error(error: Exception) -> str:
    from huggingface_hub import errors, is_offline_mode

    if isinstance(error, errors.GatedRepoError):
        return "the Hub repository is gated; request access, and run hf auth login"
    if isinstance(error, errors.RevisionNotFoundError):
        return "the Hub repository has no such revision"
    if isinstance(error, errors.RepositoryNotFoundError):
        return (
            "no such directory, and no such repository on the Hugging Face Hub; "
            "if it is private, run hf auth login"
        )
    prefix = "no such directory, no complete copy in the cache, and"
    if is_offline_mode():
        return f"{prefix} offline mode is on (HF_HUB_OFFLINE)"
    cause = summarize_exception(error.__cause__ or error)
    return f"{prefix} the download from the Hugging Face Hub failed ({cause})"
